"""The maximum of a signal over a time window, in amortised constant time."""

from collections import deque


class SlidingMaximum:
    def __init__(self) -> None:
        self._samples: deque[tuple[float, float]] = deque()

    def add_sample(self, time: float, value: float, window: float) -> float:
        """Return the maximum over the last `window` s. Expired samples do not return if the window grows."""
        samples = self._samples
        while samples and samples[-1][1] <= value:
            samples.pop()
        samples.append((time, value))
        while samples[0][0] < time - window:
            samples.popleft()
        return samples[0][1]
