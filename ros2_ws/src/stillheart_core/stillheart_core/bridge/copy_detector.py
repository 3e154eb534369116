"""Recognises a tracker that has locked onto the tool.

Good tracking also keeps target and tip together. A copy differs in its error: either a bias that the
controller cannot remove, or, if it starts exactly at the target, nothing but the tracker's noise.
"""

import math
from collections import deque

from stillheart_core.geometry import ZERO, Vector, add_vectors, subtract_vectors

OFFSET_TOLERANCE, MIN_TRAVEL, MIN_BIAS = 0.0006, 0.001, 0.0003
MIN_DURATION, MIN_POSE_COUNT = 0.2, 4
AVERAGING_TIME = 0.12
MEMORY_TIME = 3.5
PRECISION_WINDOW, PRECISION_RATIO = 1.5, 1.5
"""Tracking is suspect if its precision over the window, s, exceeds the earlier best by the ratio."""
PRECISION_MIN_AGE = 13.0
"""Until then a learning controller improves as quickly as a copy would, s."""
NOISE_FILTER_TIME, MIN_VARIANCE = 0.025, 1e-9


class CopyDetector:
    """A run is a sequence of poses whose offset from the tip stays within `OFFSET_TOLERANCE`."""

    def __init__(self) -> None:
        self.offset = self._start_position = ZERO
        self._start_time = self._time = self._biased_time = -math.inf
        self._pose_count, self._bias, self.travel = 0, 0.0, 0.0
        self._errors: deque[tuple[float, Vector]] = deque()
        self._error_sum, self._squared_error_sum = ZERO, 0.0

    @property
    def is_copying(self) -> bool:
        """Whether the present run has moved, and has recently had a bias."""
        is_biased = self._biased_time > max(self._start_time, self._time - MEMORY_TIME)
        return is_biased and self.travel >= MIN_TRAVEL

    def add_pose(self, time: float, position: Vector, tip: Vector, error: float) -> float:
        """Return the size of the mean of the signed `error` in a long enough run, or else zero."""
        offset, interval, self._time = subtract_vectors(position, tip), time - self._time, time
        if math.dist(offset, self.offset) > OFFSET_TOLERANCE or not self._pose_count:
            self._start_position, self._start_time, self._pose_count, self.travel = position, time, 0, 0.0
        self._pose_count += 1
        weight = max(1 / self._pose_count, 1 - math.exp(-interval / AVERAGING_TIME))
        self.offset = add_vectors(self.offset, subtract_vectors(offset, self.offset), weight)
        self._bias += weight * (error - self._bias)
        self.travel = max(self.travel, math.dist(position, self._start_position))
        if self._pose_count < MIN_POSE_COUNT or time - self._start_time < AVERAGING_TIME - 0.005:
            return 0.0
        if abs(self._bias) > MIN_BIAS:
            self._biased_time = time
        return abs(self._bias) if time - self._start_time >= MIN_DURATION else 0.0

    def measure_precision(self, time: float, error: Vector) -> float:
        """Return the inverse variance of the tool's `error`, with the tracker's noise attenuated."""
        errors = self._errors
        if errors:
            last_time, last_error = errors[-1]
            weight = 1 - math.exp((last_time - time) / NOISE_FILTER_TIME)
            error = add_vectors(last_error, subtract_vectors(error, last_error), weight)
        errors.append((time, error))
        self._accumulate_error(error, 1.0)
        while errors[0][0] < time - PRECISION_WINDOW:
            self._accumulate_error(errors.popleft()[1], -1.0)
        variance = self._squared_error_sum / len(errors) - (math.hypot(*self._error_sum) / len(errors)) ** 2
        return 1 / max(variance, MIN_VARIANCE)

    def _accumulate_error(self, error: Vector, sign: float) -> None:
        self._error_sum = add_vectors(self._error_sum, error, sign)
        self._squared_error_sum += sign * math.hypot(*error) ** 2
