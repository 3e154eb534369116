"""A recorded stereo video with its calibration, as video_player plays it."""

from __future__ import annotations

from pathlib import Path

from stillheart.node_settings.video_player import VideoPlayerSettings
from stillheart.stereo.sources import open_stereo_video
from stillheart.stereo.video import StereoVideo
from stillheart_core.errors import StillheartError
from stillheart_core.vision.camera import StereoCamera


def open_calibrated_video(settings: VideoPlayerSettings) -> tuple[StereoVideo, StereoCamera]:
    if not settings.left:
        raise StillheartError("the parameter `left` must name a video")
    right = Path(settings.right) if settings.right else None
    video = open_stereo_video(Path(settings.left), right, settings.rate or None)
    return video, video.load_camera(settings.calibration)
