"""Stereo video from video files and image directories."""

from __future__ import annotations

import itertools
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from stillheart.stereo.video import StereoFrame, StereoVideo
from stillheart_core.errors import StillheartError
from stillheart_core.images import Pixels, decode_image, split_side_by_side

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".webp")


class VideoFile:
    """Frames are timed by their stamps in the file, unless `rate` is given."""

    def __init__(self, path: Path, rate: float | None) -> None:
        self.path, self._has_fixed_rate = path, rate is not None
        capture = self._open_capture()
        self.rate = rate or capture.get(cv2.CAP_PROP_FPS)
        self.frame_count = max(0, int(capture.get(cv2.CAP_PROP_FRAME_COUNT)))

    def __iter__(self) -> Iterator[tuple[float, Pixels]]:
        capture, count = self._open_capture(), 0
        pixels: Any
        while (pixels := capture.read()[1]) is not None:
            stamp = 0.0 if self._has_fixed_rate else capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            if not count:
                start = time = stamp
            else:  # A bare stream has no stamps, and OpenCV 4.6 reports 0 for the last few frames.
                time = stamp if stamp > time else time + 1 / self.rate
            yield time - start, pixels
            count += 1
        if not count:
            raise StillheartError(f"{self.path} has no readable frame")
        if count < self.frame_count - 1:
            message = "warning: %s declares %d frames, but only %d can be read"
            logging.getLogger(__name__).warning(message, self.path, self.frame_count, count)

    def count_frames(self) -> int:
        """Return the exact count, which takes a pass through the file."""
        return sum(iter(self._open_capture().grab, False))

    def _open_capture(self) -> cv2.VideoCapture:
        capture = cv2.VideoCapture(str(self.path.resolve()), cv2.CAP_FFMPEG)
        if not capture.isOpened():
            raise StillheartError(f"{self.path} is damaged, or is not a video that OpenCV can read")
        return capture


class ImageDirectory:
    """Images in the numerical order of their names. A gap in consecutive numbers is a dropped frame."""

    def __init__(self, path: Path, rate: float | None) -> None:
        self.path, self._image_paths = path, list_images(path)
        if not self._image_paths:
            raise StillheartError(f"{path} contains no images ({', '.join(IMAGE_SUFFIXES)})")
        if rate is None:
            raise StillheartError(f"{path} is a directory of images: give their frame rate with --rate")
        self.rate, self.frame_count = rate, len(self._image_paths)
        self._frame_indices = np.arange(self.frame_count, dtype=np.float64)
        numbers = [_parse_numbers(image_path) for image_path in self._image_paths]
        if len({len(row) for row in numbers}) == 1 and self.frame_count > 1:
            for column in np.array(numbers, dtype=np.float64).T:
                if (steps := np.diff(column)).min() > 0 and np.median(steps) == 1:
                    self._frame_indices = column - column[0]

    def __iter__(self) -> Iterator[tuple[float, Pixels]]:
        for index, path in zip(self._frame_indices, self._image_paths, strict=True):
            try:
                yield float(index / self.rate), decode_image(path.read_bytes())
            except StillheartError:
                raise StillheartError(f"{path} is damaged, or is not an image") from None

    def count_frames(self) -> int:
        return self.frame_count


class SideBySideVideo(StereoVideo):
    def __init__(self, source: VideoFile | ImageDirectory) -> None:
        self._source, self.rate, self.frame_count = source, source.rate, source.frame_count

    def __iter__(self) -> Iterator[StereoFrame]:
        return (StereoFrame(time, *split_side_by_side(pixels)) for time, pixels in self._source)


class TwoFileVideo(StereoVideo):
    def __init__(self, left: VideoFile | ImageDirectory, right: VideoFile | ImageDirectory) -> None:
        self._left, self._right, self.rate, self.frame_count = left, right, left.rate, left.frame_count
        if left.path.samefile(right.path):
            raise StillheartError(f"both eyes are {left.path}; give a side-by-side video only once")
        if abs(left.rate / right.rate - 1) > 0.01:
            raise StillheartError(
                f"unequal frame rates: {left.path} has {left.rate:g} Hz and {right.path} {right.rate:g} Hz"
            )
        if left.frame_count != right.frame_count:
            self._require_equal_lengths()

    def __iter__(self) -> Iterator[StereoFrame]:
        for left, right in itertools.zip_longest(self._left, self._right):
            if left is None or right is None:
                self._require_equal_lengths()
                return
            if abs(left[0] - right[0]) > 0.75 / self.rate:
                raise StillheartError(
                    f"the eyes are not synchronised: the frame of {self._left.path} at {left[0]:.3f} s pairs "
                    f"with that of {self._right.path} at {right[0]:.3f} s"
                )
            yield StereoFrame(left[0], left[1], right[1])

    def _require_equal_lengths(self) -> None:
        left_count, right_count = self._left.count_frames(), self._right.count_frames()
        if left_count != right_count:
            raise StillheartError(
                f"unequal lengths: {self._left.path} has {left_count} frames and {self._right.path} has "
                f"{right_count}"
            )


def list_images(directory: Path) -> list[Path]:
    paths = (path for path in directory.glob("[!.]*") if path.suffix.lower() in IMAGE_SUFFIXES)
    return sorted(paths, key=lambda path: (_parse_numbers(path), path.name))


def _parse_numbers(path: Path) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", path.stem)]
