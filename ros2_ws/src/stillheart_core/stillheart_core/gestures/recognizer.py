"""Stamped features to stamped gestures."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stillheart_core.errors import StillheartError
from stillheart_core.gestures.bundle import Bundle
from stillheart_core.gestures.clock import FrameClock
from stillheart_core.gestures.decoder import Step
from stillheart_core.gestures.labeller import Labeller
from stillheart_core.gestures.settings import UNKNOWN_LABEL, SearchSettings


class Decision(NamedTuple):
    """The gesture from `stamp`, a frame's capture time, until the next decision's."""

    stamp: float
    label: str
    confidence: float
    searched: bool


class Recognizer:
    """With a live model, a frame's decision comes `delay` seconds of frames after it; else `delay` is None.

    A lost frame is replaced by the one before it. After a long gap or a jump of time the recogniser resets,
    and drops the undecided frames unless `finish` is called first.
    """

    def __init__(self, bundle: Bundle, settings: SearchSettings | None = None) -> None:
        description = bundle.description
        self.gestures: list[str] = description["gestures"]
        self.names = bundle.names
        self.rate: float = description["rate_hz"]
        self.delay = None if description["horizon"] is None else description["horizon"] / self.rate
        self.clock = FrameClock(self.rate, tolerance=0.5)
        self._labeller = Labeller(bundle, settings or SearchSettings())
        self.reset()

    def reset(self) -> None:
        self.clock.reset()
        self._labeller.reset()
        self._stamps: list[float] = []  # of the undecided frames
        self._last_frame = (math.nan, np.zeros(0, np.float32))

    def push(self, stamp: float, values: ArrayLike) -> list[Decision]:
        """Append one frame's features, and return the decisions that they allow."""
        features = np.array(values, dtype=np.float32)
        self._labeller.validate_rows(features[None])
        if not math.isfinite(stamp):
            raise StillheartError(f"a frame's stamp is {stamp}")
        if self.clock.is_discontinuous(stamp):
            self.reset()
        periods = self.clock.advance(stamp)
        if periods is None:
            return []
        last_stamp, last_features = self._last_frame
        self._last_frame = stamp, features
        self._stamps += [*(last_stamp + lost / self.rate for lost in range(1, periods)), stamp]
        return self._stamp_steps(self._labeller.push(np.array([*[last_features] * (periods - 1), features])))

    def finish(self) -> list[Decision]:
        """Decide the remaining frames of a sequence that has ended, and reset."""
        decisions = self._stamp_steps(self._labeller.finish())
        self.reset()
        return decisions

    def _stamp_steps(self, steps: list[Step]) -> list[Decision]:
        decisions, labels = [], [*self.gestures, UNKNOWN_LABEL]
        for start, end, label, confidence, searched in steps:
            decisions.append(Decision(self._stamps[0], labels[label], confidence, searched))
            del self._stamps[: end - start]
        return decisions
