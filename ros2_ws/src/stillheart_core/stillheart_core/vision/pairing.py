"""Pair the frames of two eyes whose stamps differ slightly."""

from __future__ import annotations

import math
from collections import deque

MAX_SKEW = 0.02
"""s: half a frame at 25 Hz, the most by which the nearest stamps of two free-running eyes differ."""
INITIAL_PERIOD = 1 / 60
"""s, assumed until an eye has sent two frames."""
QUEUE_LENGTH = 64


class StereoPairer[Frame]:
    """Pairs each frame, on arrival, with the other eye's unpaired frame of the nearest stamp."""

    def __init__(self, max_skew: float = MAX_SKEW, queue_length: int = QUEUE_LENGTH) -> None:
        self._max_skew = max_skew
        self._queues: list[deque[tuple[float, Frame]]] = [deque(maxlen=queue_length) for _ in range(2)]
        self._last_stamps = [-math.inf] * 2
        self._periods = [0.0, 0.0]

    def add_frame(self, eye_index: int, stamp: float, frame: Frame) -> tuple[float, Frame, Frame] | None:
        """Return (left stamp, left, right) if `frame` completes a pair. The left eye's index is 0."""
        if 0 < (interval := stamp - self._last_stamps[eye_index]) < math.inf:
            period = min(self._periods[eye_index] or interval, 2 * interval)
            self._periods[eye_index] = 0.9 * period + 0.1 * min(interval, 2 * period)
        self._last_stamps[eye_index] = stamp
        own_queue, other_queue = self._queues[eye_index], self._queues[1 - eye_index]
        skews = [abs(other_stamp - stamp) for other_stamp, _ in other_queue]
        # Beyond half a period, the nearest frame is one that was dropped or has not arrived yet.
        half_periods = ((period or INITIAL_PERIOD) / 2 for period in self._periods)
        if not skews or min(skews) > min(self._max_skew, *half_periods):
            own_queue.append((stamp, frame))
            return None
        for _ in range(skews.index(min(skews)) + 1):
            other_stamp, other_frame = other_queue.popleft()
        own_queue.clear()
        return (other_stamp, other_frame, frame) if eye_index else (stamp, frame, other_frame)
