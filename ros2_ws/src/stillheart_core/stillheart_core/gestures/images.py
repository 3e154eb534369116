"""The spatial CNN's input from pixels, and the descriptors by which novel images are detected."""

from typing import Any

import cv2
import numpy as np

from stillheart_core.gestures.language import Features
from stillheart_core.images import Pixels

ZERO_MOTION = 128
BLACK_LEVEL = 24  # a frame with no brighter value shows nothing


class MotionStack:
    """Shrinks each frame to `size` (width, height), and adds the motion image as a fourth channel."""

    def __init__(self, size: tuple[int, int]) -> None:
        self._size = size
        self._previous: Any = None

    def __call__(self, pixels: Pixels, periods: int) -> Any:
        """`periods` counts the frame periods since the last frame; 0 means that there was none."""
        small = cv2.resize(pixels, self._size, interpolation=cv2.INTER_AREA)
        grey = cv2.cvtColor(small, cv2.COLOR_BGR2GRAY)
        gain = 1 / max(periods, 1)
        motion = cv2.addWeighted(grey, gain, self._previous if periods else grey, -gain, ZERO_MOTION)
        self._previous = grey
        return cv2.merge([small, motion])


def describe_stack(stack: Pixels) -> Features:
    """Return the colours of a 4 x 3 grid, each colour's log contrast, and the log amount of fine detail."""
    grid = cv2.resize(stack, (4, 3), interpolation=cv2.INTER_AREA)[..., :3]
    contrast = cv2.meanStdDev(stack)[1][:3, 0]
    detail = cv2.mean(cv2.absdiff(stack[1:], stack[:-1]))[:3]
    return np.concatenate([grid.ravel(), np.log1p([*contrast, *detail])], dtype=np.float32)


def is_stack_repeated(stack: Pixels) -> bool:
    return bool((stack[..., 3] == ZERO_MOTION).all())


def is_stack_black(stack: Pixels) -> bool:
    return bool(stack[..., :3].max() <= BLACK_LEVEL)
