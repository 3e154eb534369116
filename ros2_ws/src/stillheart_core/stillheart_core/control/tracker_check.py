"""Compares the live tracker's rate and latency with what a controller was trained for."""

import itertools
import statistics
from collections import deque

from stillheart_core.controllers import Controller
from stillheart_core.timing.liveness import Timing

WINDOW_SIZE = 25
MIN_RATE_SAMPLE_COUNT = 5


class TrackerCheck:
    """A mismatch withholds commands. After a whole window has matched, it only warns."""

    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self._timings: deque[Timing] = deque(maxlen=WINDOW_SIZE)
        self._pose_count, self._has_matched = 0, False
        self.mismatch: str | None = None

    @property
    def is_blocking(self) -> bool:
        return self.mismatch is not None and not self._has_matched

    def handle_pose(self, timing: Timing) -> None:
        self._timings.append(timing)
        self._pose_count += 1
        if self._has_matched and self._pose_count % WINDOW_SIZE:
            return
        # The median ignores poses that a stall of this process delayed.
        delay = statistics.median(timing.age for timing in self._timings)
        rate_hz = float("inf")
        if len(self._timings) >= MIN_RATE_SAMPLE_COUNT:
            gaps = (later.stamp - earlier.stamp for earlier, later in itertools.pairwise(self._timings))
            rate_hz = 1 / max(statistics.median(gaps), 1e-6)
        self.mismatch = self._controller.find_tracker_mismatch(rate_hz, delay)
        self._has_matched |= self.mismatch is None and self._pose_count >= WINDOW_SIZE
