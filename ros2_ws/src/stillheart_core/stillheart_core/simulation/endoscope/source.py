"""Pixels to pose with no clock and no ROS: the renderer in series with the stereo tracker."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np

from stillheart_core.arm.tool_shape import Segment, compute_tool_shafts
from stillheart_core.geometry import Vector
from stillheart_core.simulation.endoscope.model import EndoscopeModel
from stillheart_core.simulation.endoscope.renderer import EndoscopeRenderer
from stillheart_core.simulation.scene import HEART_POSITION
from stillheart_core.vision.camera import Image
from stillheart_core.vision.tracker import StereoTracker
from stillheart_core.vision.types import TrackingResult


class RenderedTracker:
    """Selects the true target in the first pair. Results are in the world's frame, exactly registered."""

    def __init__(self, model: EndoscopeModel = EndoscopeModel(), look_at: Vector = HEART_POSITION) -> None:
        self.renderer = EndoscopeRenderer(model, look_at)
        self._tracker = StereoTracker(self.renderer.camera)
        self._images: tuple[Image, Image] | None = None

    def track_frame(
        self,
        time: float,
        position: Vector,
        tools: Sequence[Segment] = (),
        *,
        occluders: Sequence[Segment] = (),
        smoke: float = 0.0,
        brightness: float = 1.0,
        is_frozen: bool = False,
    ) -> TrackingResult:
        """Render and track the pair captured at `time`. The tracker knows `tools`, and not `occluders`."""
        renderer, is_first = self.renderer, self._images is None
        if self._images is None or not is_frozen:
            segments = [*tools, *occluders]
            self._images = renderer.render_pair(time, position, segments, smoke=smoke, brightness=brightness)
        shafts = compute_tool_shafts(tools, renderer.camera_pose)
        if is_first:
            result = self._tracker.select_target(
                *self._images, renderer.project_points(position).tolist(), shafts
            )
        else:
            result = self._tracker.track_pair(*self._images, shafts)
        if (point := result.point) is None:
            return result
        rotation, origin = renderer.camera_rotation, np.array(renderer.camera_pose.position)
        point = dataclasses.replace(
            point,
            position=origin + rotation @ point.position,
            covariance=rotation @ point.covariance @ rotation.T,
            normal=rotation @ point.normal,
            neighbours=origin + point.neighbours @ rotation.T,
        )
        return dataclasses.replace(result, point=point)
