"""The age and rate of an input."""

import math
from typing import NamedTuple

# Stamps may lead the receiver's clock by the offset that engagement tolerates, and as much again.
FUTURE_TOLERANCE = 0.01
RATE_SMOOTHING = 0.1


class Timing(NamedTuple):
    """A message's receipt time on the steady clock, its stamp, and the stamp's age on receipt."""

    received: float
    stamp: float
    age: float

    @property
    def steady_time(self) -> float:
        """The stamp on the steady clock."""
        return self.received - self.age

    def is_recent(self, max_age: float) -> bool:
        return self.stamp > 0 and -FUTURE_TOLERANCE <= self.age <= max_age


class Liveness:
    """Timeout and rate of one input. An input that was never received has timed out."""

    def __init__(self, name: str, timeout: float, min_rate_hz: float) -> None:
        self._name, self._timeout, self._min_rate_hz = name, timeout, min_rate_hz
        self._last_received, self._mean_interval = -math.inf, 0.0
        self.deadline = -math.inf
        self.rate_error = ""
        """Describes the rate while it is below the minimum."""

    def record_message(self, received: float) -> None:
        interval, self._last_received = received - self._last_received, received
        if interval <= self._timeout:
            self._mean_interval += RATE_SMOOTHING * (interval - self._mean_interval)
        self.deadline, self.rate_error = received + self._timeout, ""
        if self._mean_interval * self._min_rate_hz > 1:
            rate = f"{1 / self._mean_interval:.1f} Hz, below the minimum of {self._min_rate_hz:g} Hz"
            self.rate_error = f"{self._name} rate is {rate}"

    def describe_timeout(self, now: float) -> str:
        if (silence := now - self._last_received) == math.inf:
            return f"no valid {self._name} received"
        return f"no valid {self._name} for {silence:.3f} s, over the timeout of {self._timeout:g} s"
