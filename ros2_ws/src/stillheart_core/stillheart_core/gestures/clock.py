"""Assigns stamped frames to the indices of a model's even time grid."""

from __future__ import annotations

import math

from stillheart_core.errors import StillheartError

MAX_GAP = 2.0  # s: a longer gap starts a new sequence
MAX_REORDERING = 0.5  # s: a stamp further back than this means that time has jumped


def validate_rate(rate: float | None) -> None:
    if rate is not None and not 1 <= rate <= 10_000:
        raise StillheartError(f"--rate is {rate}, outside 1 to 10000 Hz")


class FrameClock:
    """A frame takes the next index on the grid if it is at most `tolerance` periods early for it."""

    def __init__(self, rate: float, tolerance: float = 0.25) -> None:
        self._rate, self._tolerance = rate, tolerance
        self.reset()

    def reset(self) -> None:
        self._origin = self._latest = math.nan
        self._frame_index = 0

    def is_discontinuous(self, stamp: float) -> bool:
        """Whether a frame with this stamp would start a new sequence."""
        return not -MAX_REORDERING <= stamp - self._latest <= MAX_GAP + 1 / self._rate

    def advance(self, stamp: float) -> int | None:
        """Periods since the last frame taken: 0 if this one starts a sequence, None if it is not needed."""
        if self.is_discontinuous(stamp):
            self._origin, self._latest, self._frame_index = stamp, stamp, 0
            return 0
        periods = math.floor((stamp - self._origin) * self._rate + self._tolerance) - self._frame_index
        if periods < 1:
            return None
        self._latest, self._frame_index = stamp, self._frame_index + periods
        return periods
