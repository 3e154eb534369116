"""Keeps a loop's ticks just after the arrivals of a periodic input, so that it waits for no tick."""

import math
from collections import deque

from stillheart_core.plant import PERIOD
from stillheart_core.timing.liveness import Timing

MAX_SLEW = 0.004
"""The fraction by which a period may stretch or shrink."""


class PhaseLock:
    """One tick in every `input_period` comes `margin` after nine messages in ten have arrived."""

    def __init__(self, period: float, margin: float, input_period: float = PERIOD) -> None:
        self._period, self._margin, self._input_period = period, margin, input_period
        self._ages: deque[float] = deque(maxlen=25)
        self._last_stamp = -math.inf
        self._ideal_tick: float | None = None

    def handle_message(self, timing: Timing) -> None:
        periods = (timing.steady_time - self._last_stamp) / self._input_period
        is_periodic = periods == math.inf or abs(periods - max(round(periods), 1)) < 0.1
        self._last_stamp = timing.steady_time
        self._ages.append(timing.age)
        # Nothing is gained by ticking before a message's own stamp.
        wait = max(sorted(self._ages)[len(self._ages) * 9 // 10], 0.0) + self._margin
        self._ideal_tick = timing.steady_time + wait if is_periodic else None

    def compute_shift(self, tick: float, *, slew_limited: bool = True) -> float:
        """The delay to add to the tick that follows the one at `tick`."""
        if self._ideal_tick is None:
            return 0.0
        shift, max_shift = math.remainder(self._ideal_tick - tick, self._period), MAX_SLEW * self._period
        return math.copysign(max_shift, shift) if slew_limited and abs(shift) > max_shift else shift
