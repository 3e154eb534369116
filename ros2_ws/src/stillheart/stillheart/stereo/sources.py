"""Open recorded stereo video of any supported type."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from stillheart.bags import is_bag
from stillheart.stereo.bag import BagVideo
from stillheart.stereo.files import ImageDirectory, SideBySideVideo, TwoFileVideo, VideoFile, list_images
from stillheart.stereo.video import StereoVideo
from stillheart_core.errors import StillheartError

RATE_LIMITS = (1.0, 1000.0)


def open_stereo_video(
    left: Path, right: Path | None = None, rate: float | None = None, topics: Sequence[str] = ()
) -> StereoVideo:
    """Open two videos or image directories; or, with no `right`, a side-by-side one or a bag.

    A directory that contains `left` and `right` subdirectories stands for those two.
    """
    if rate is not None and not RATE_LIMITS[0] <= rate <= RATE_LIMITS[1]:
        raise StillheartError(f"rate is {rate:g} Hz, outside {RATE_LIMITS[0]:g} to {RATE_LIMITS[1]:g} Hz")
    if right is None and (left / "left").is_dir() and (left / "right").is_dir():
        left, right = left / "left", left / "right"
    if right is None and is_bag(left) and not _is_image_directory(left):
        if rate is not None:
            raise StillheartError(f"--rate does not apply to the bag {left}, whose frames have stamps")
        if len(topics) > 2:
            raise StillheartError(f"--topics takes one or two topics, not {len(topics)}")
        return BagVideo(left, topics)
    if topics:
        raise StillheartError(f"--topics applies only to a bag, and {left} is not one")
    if right is None:
        return SideBySideVideo(_open_source(left, rate))
    return TwoFileVideo(_open_source(left, rate), _open_source(right, rate))


def _is_image_directory(path: Path) -> bool:
    has_bag = (path / "bag").is_dir() or any(is_bag(file) for file in path.glob("*") if file.is_file())
    return not has_bag and bool(list_images(path))


def _open_source(path: Path, rate: float | None) -> VideoFile | ImageDirectory:
    if not path.exists():
        raise StillheartError(f"{path} does not exist")
    return ImageDirectory(path, rate) if path.is_dir() else VideoFile(path, rate)
