"""The interface of every recorded stereo source."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from stillheart_core.errors import StillheartError
from stillheart_core.images import Pixels
from stillheart_core.vision.calibration_files import load_stereo_camera
from stillheart_core.vision.camera import StereoCamera


class StereoFrame(NamedTuple):
    time: float
    """s since the first frame."""
    left: Pixels
    right: Pixels


class StereoVideo(ABC):
    """Decodes one pair at a time. Each iteration starts from the first pair."""

    rate: float
    """Mean frame rate, Hz."""
    frame_count: int
    """As the source declares it, which may be an estimate; 0 if unknown."""
    is_rectified = False
    """Whether the source states that its images are rectified."""

    @property
    def camera(self) -> StereoCamera | None:
        """The calibration that the source contains, if any."""
        return None

    def load_camera(
        self, calibration: Sequence[str | Path] | None, is_rectified: bool = False
    ) -> StereoCamera:
        """Return the camera of these images, from the two `calibration` files or else from the source."""
        camera = load_stereo_camera(*calibration) if calibration else self.camera
        if camera is None:
            raise StillheartError(
                "the video contains no calibration: give --calibration LEFT.yaml RIGHT.yaml"
            )
        return camera.remove_distortion() if is_rectified or self.is_rectified else camera

    @abstractmethod
    def __iter__(self) -> Iterator[StereoFrame]: ...
