"""Video frames to the spatial CNN's features."""

from __future__ import annotations

from typing import Any

import numpy as np

from stillheart_core.errors import StillheartError
from stillheart_core.gestures.bundle import IMAGE_FEATURE_COUNT, Bundle
from stillheart_core.gestures.clock import FrameClock
from stillheart_core.gestures.images import MotionStack, describe_stack, is_stack_black, is_stack_repeated
from stillheart_core.gestures.language import Features
from stillheart_core.gestures.novelty import NO_PROTOTYPES, NoveltyDetector
from stillheart_core.images import Pixels, decode_image


class FeatureExtractor:
    """Takes frames of any size and rate, and encodes those that fall on the model's rate.

    Black, frozen or novel video gives features that are all zero, which the recogniser labels unknown.
    """

    def __init__(self, bundle: Bundle) -> None:
        if not bundle.has_video:
            raise StillheartError(f"the gesture model {bundle.name} was not trained on video frames")
        description = bundle.description
        self.clock = FrameClock(description["rate_hz"])
        self._stack = MotionStack(tuple(description["frame_size"]))
        self._cnn = bundle.open_part("cnn").session
        self._novelty = NoveltyDetector(
            description.get("image_novelty", NO_PROTOTYPES), description["rate_hz"]
        )

    def reset(self) -> None:
        self.clock.reset()

    def push(self, stamp: float, image: Any) -> Features | None:
        """Return the features of a frame captured at `stamp`, or None for a frame that is skipped.

        `image` is BGR pixels, the bytes of a JPEG or PNG, or an Image or CompressedImage.
        """
        periods = self.clock.advance(stamp)
        if periods is None:
            return None
        try:
            return self.encode_pixels(decode_image(image), periods)
        except StillheartError:
            self.clock.reset()  # the next frame has no predecessor for its motion image
            raise

    def encode_pixels(self, pixels: Pixels, periods: int) -> Features:
        """For a caller with its own `FrameClock`."""
        return self.encode_stack(self._stack(pixels, periods), is_first=not periods)

    def encode_stack(self, stack: Pixels, is_first: bool) -> Features:
        if is_first:
            self._novelty.reset()
        is_repeated = np.array([is_stack_repeated(stack) and not is_first])
        if self._novelty.push(describe_stack(stack)[None], is_repeated)[0] or is_stack_black(stack):
            return np.zeros(IMAGE_FEATURE_COUNT, np.float32)
        return self._cnn.run(["features"], {"frames": stack[None]})[0][0]
