"""The recent peak of a signal, and the threshold from which a sample is anomalous."""

from collections import deque

from stillheart_core.timing.sliding_maximum import SlidingMaximum

ANOMALY_RATIO = 2.0
"""An error, a bias or a pause is anomalous from this multiple of its baseline."""
BASELINE_DELAY = 0.5
"""A baseline is the peak as of this long ago, so that a growing fault does not raise its own threshold, s."""


class Peak:
    def __init__(self, ratio: float = ANOMALY_RATIO, delay: float = BASELINE_DELAY) -> None:
        self._ratio, self._delay = ratio, delay
        self._maximum, self._history = SlidingMaximum(), deque[tuple[float, float]]()
        self.value = self.threshold = 0.0

    def add_sample(self, time: float, value: float, window: float) -> None:
        """`_history` holds only the changes of `value`."""
        history, peak = self._history, self._maximum.add_sample(time, value, window)
        if peak != self.value or not history:
            self.value = peak
            history.append((time, peak))
        while len(history) > 1 and history[1][0] <= time - self._delay:
            history.popleft()
        self.threshold = self._ratio * history[0][1]
