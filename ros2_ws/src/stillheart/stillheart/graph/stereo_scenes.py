"""The parameters that place a camera, a target and the simulated arm in one scene."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from stillheart.graph.parameter_files import EVERY_NODE, Parameters
from stillheart.graph.routing import build_settings
from stillheart.node_settings.simulated_endoscope import ENDOSCOPE_FRAME
from stillheart.node_settings.video_player import VideoPlayerSettings
from stillheart.ros import topics
from stillheart_core.control.registration import MIN_SPREAD, Registration
from stillheart_core.geometry import Pose

REHEARSAL_PARAMETERS: Parameters = {
    "dvrk_sim": {"homed": True},
    "scripted_operator": {"engage": False},
    # As in a lab, the camera's pose and the stamps' delay are not given to any other node.
    "simulated_endoscope": {
        "delay": 0.08,
        "stamp_delay": 0.08,
        "camera.azimuth": 25.0,
        "camera.tilt": 32.0,
        "camera.roll": 8.0,
    },
}
REHEARSAL_OVERRIDES: Parameters = {
    "stereo_tracker": {"left_topic": topics.LEFT_IMAGE, "right_topic": topics.RIGHT_IMAGE, "calibration": []}
}
"""Applied after a lab's files, so that its description of a real camera can stay in them."""
PLACEMENT_DURATION = 3.0
"""A video's target is placed by its highest position in this time, s."""


class StereoVideo(NamedTuple):
    """A recorded video: two files or directories, or one with both eyes, and the pixel to track."""

    paths: Sequence[Path]
    calibration: Sequence[Path]
    pixel: Sequence[float]
    rate: float


def build_scene(parameters: Parameters, video: StereoVideo | None = None) -> Parameters:
    """Return the exact registration, latency and first pixel of the simulated endoscope, or of `video`."""
    endoscope = build_settings(parameters, "simulated_endoscope")
    scene: Parameters
    if video:
        player: dict[str, Any] = dict(zip(("left", "right"), map(str, video.paths), strict=False))
        player |= {
            "calibration": list(map(str, video.calibration)),
            "rate": video.rate,
            "wait_for_tracker": True,
        }
        pose = _place_video(VideoPlayerSettings().replace_values(player), video.pixel, endoscope.position)
        # The simulated arm is not in the video.
        scene = {"video_player": player, "stereo_tracker": {"pixel": list(video.pixel), "mask_tools": False}}
    else:
        pose = endoscope.camera.compute_camera_pose(endoscope.position)
        scene = {"stereo_tracker": {"pixel": list(endoscope.camera.look_at_pixel)}}
    registration = Registration(ENDOSCOPE_FRAME, endoscope.frame, *pose, spread=MIN_SPREAD)
    shared = {f"registration.{name}": value for name, value in asdict(registration).items()}
    return scene | {EVERY_NODE: shared | {"target.latency": 0.0 if video else endoscope.stamp_delay}}


def _place_video(settings: VideoPlayerSettings, pixel: Sequence[float], position: Sequence[float]) -> Pose:
    """Return the camera's pose that has the tissue face up, with the top of its motion at `position`."""
    import numpy as np
    from scipy.spatial.transform import Rotation

    from stillheart.stereo.playback import open_calibrated_video
    from stillheart_core.vision.tracker import StereoTracker

    video, camera = open_calibrated_video(settings)
    tracker, frames = StereoTracker(camera), itertools.takewhile(lambda f: f.time < PLACEMENT_DURATION, video)
    results = [tracker.select_target(*next(frames)[1:], pixel)]
    results += [tracker.track_pair(left, right) for _, left, right in frames]
    points = [result.point for result in results if result.point]
    normal = np.mean([point.normal for point in points], axis=0)
    rotation = Rotation.align_vectors([[0.0, 0.0, 1.0]], [normal])[0]
    positions = rotation.apply([point.position for point in points])
    translation = position - positions[positions[:, 2].argmax()]
    return Pose(tuple(translation.tolist()), tuple(rotation.as_quat().clip(-1, 1).tolist()))
