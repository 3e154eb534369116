"""The logic of stereo_tracker, with no ROS: it serves the live node and the replay of a bag's images."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from stillheart.node_settings.stereo_tracker import StereoTrackerSettings
from stillheart.stereo.stream import MessagePair, StereoStream
from stillheart_core.arm.tool_history import ToolHistory
from stillheart_core.arm.tool_shape import compute_tool_shafts
from stillheart_core.errors import StillheartError
from stillheart_core.geometry import Pose
from stillheart_core.images import Pixels
from stillheart_core.vision.tracker import StereoTracker
from stillheart_core.vision.types import ToolShaft, TrackingResult, TrackingStatus


class TrackedPair(NamedTuple):
    stamp: float
    frame: str
    selection: int
    result: TrackingResult
    left_image: Pixels | None
    """None if it could not be decoded."""


class TrackerLoop:
    """Give images and CameraInfo to `stream`, and each arm's poses to `tools[arm]`; then call `step`."""

    def __init__(self, settings: StereoTrackerSettings) -> None:
        self.settings, self.stream = settings, StereoStream(settings)
        has_masks = settings.mask_tools and settings.registration.tracker_frame
        self.tools = {arm: ToolHistory() for arm in (settings.arm, *settings.other_arms) if has_masks}
        self._tracker: StereoTracker | None = None
        self._latest: tuple[MessagePair, Pixels, Pixels] | None = None
        self._selection = 0

    def step(self) -> TrackedPair | None:
        """Track the newest pair, if there is a new one. Bad input gives a reason in place of a point."""
        if (pair := self.stream.take_pair()) is None:
            return None
        left = self._latest = None
        try:
            left, right = pair.decode_images()
            self._latest = pair, left, right
            if self.settings.pixel and not self._selection:
                result = self.select_target(self.settings.pixel)
            else:
                result = self._get_tracker().track_pair(left, right, self._compute_shafts(pair))
        except StillheartError as error:
            status = TrackingStatus.LOST if self._selection else TrackingStatus.IDLE
            result = TrackingResult(status, reason=str(error))
        return TrackedPair(pair.stamp, pair.frame, self._selection, result, left)

    def select_target(self, pixel: Sequence[float]) -> TrackingResult:
        """Select in the latest pair. On `StillheartError`, the previous target stays selected."""
        if self._latest is None:
            raise StillheartError(self.stream.describe_missing_input())
        pair, left, right = self._latest
        result = self._get_tracker().select_target(left, right, pixel, self._compute_shafts(pair))
        self._selection += 1
        return result

    def stabilise_image(self, left_image: Pixels, step: int = 1) -> Pixels:
        return (
            self._tracker.stabilise_image(left_image, step) if self._tracker else left_image[::step, ::step]
        )

    def _get_tracker(self) -> StereoTracker:
        self._tracker = self._tracker or StereoTracker(self.stream.get_camera())
        return self._tracker

    def _compute_shafts(self, pair: MessagePair) -> list[ToolShaft]:
        registration, capture_stamp = (
            self.settings.registration,
            pair.stamp - max(self.settings.target.latency, 0.0),
        )
        segments = [
            segment
            for tool in self.tools.values()
            if (pair.frame, tool.frame) == (registration.tracker_frame, registration.arm_frame)
            for segment in tool.compute_segments(capture_stamp)
        ]
        return compute_tool_shafts(segments, Pose(registration.translation, registration.rotation))
