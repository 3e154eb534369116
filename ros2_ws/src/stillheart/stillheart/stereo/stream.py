"""Turns image and CameraInfo messages, live or from a bag, into the newest calibrated pair."""

from __future__ import annotations

from typing import Any, NamedTuple

from stillheart.node_settings.stereo_tracker import StereoTrackerSettings
from stillheart_core.errors import StillheartError
from stillheart_core.images import Pixels, decode_image, split_side_by_side
from stillheart_core.vision.calibration_files import load_stereo_camera
from stillheart_core.vision.camera import Camera, StereoCamera
from stillheart_core.vision.pairing import StereoPairer

DEFAULT_FRAME = "camera"
# Each queued frame can be 6 MB.
MAX_UNPAIRED_COUNT = 8


class MessagePair(NamedTuple):
    stamp: float
    left: Any
    right: Any
    """None if `left` has both eyes."""

    @property
    def frame(self) -> str:
        """dvrk_video's frame_id has a leading slash, which tf forbids."""
        return str(self.left.header.frame_id).lstrip("/") or DEFAULT_FRAME

    def decode_images(self) -> tuple[Pixels, Pixels]:
        left = decode_image(self.left)
        return split_side_by_side(left) if self.right is None else (left, decode_image(self.right))


class StereoStream:
    """The left eye's index is 0."""

    def __init__(self, settings: StereoTrackerSettings) -> None:
        self.settings = settings
        self.pair_count = 0
        self._pairer = StereoPairer[Any](queue_length=MAX_UNPAIRED_COUNT)
        self.latest_pair: MessagePair | None = None
        self._taken_count = 0
        self._last_stamps: list[float | None] = [None, None]
        self._camera_infos: list[Any] = [None, None]
        self._camera = (
            self._adapt_camera(load_stereo_camera(*settings.calibration)) if settings.calibration else None
        )

    def handle_image(self, eye_index: int, stamp: float, message: Any) -> None:
        if stamp == self._last_stamps[eye_index]:
            return
        self._last_stamps[eye_index] = stamp
        is_side_by_side = not self.settings.right_topic
        if (
            pair := (stamp, message, None)
            if is_side_by_side
            else self._pairer.add_frame(eye_index, stamp, message)
        ):
            self.latest_pair = MessagePair(*pair)
            self.pair_count += 1

    def handle_camera_info(self, eye_index: int, message: Any) -> None:
        self._camera_infos[eye_index] = message

    def take_pair(self) -> MessagePair | None:
        """Return the newest pair once. Older ones that were not taken are dropped."""
        is_new, self._taken_count = self.pair_count > self._taken_count, self.pair_count
        return self.latest_pair if is_new else None

    def get_camera(self) -> StereoCamera:
        """Return the first valid calibration, or raise `StillheartError`."""
        if self._camera is None:
            for topic, info in zip(self.settings.info_topics, self._camera_infos, strict=True):
                if info is None:
                    raise StillheartError(f"no CameraInfo on {topic}; publish it, or set `calibration`")
            self._camera = self._adapt_camera(StereoCamera(*map(Camera.from_camera_info, self._camera_infos)))
        return self._camera

    def describe_missing_input(self) -> str:
        """Return why no pair has been formed."""
        for topic, stamp in zip(self.settings.image_topics, self._last_stamps, strict=False):
            if stamp is None:
                return f"no image on {topic}"
        return "no stereo pair: the images have stopped, or the eyes' stamps do not match"

    def _adapt_camera(self, camera: StereoCamera) -> StereoCamera:
        is_rectified = self.settings.rectified or "image_rect" in self.settings.left_topic
        return camera.remove_distortion() if is_rectified else camera
