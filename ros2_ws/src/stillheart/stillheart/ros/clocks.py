"""A node's two clocks: `now`, for liveness and schedules, and ROS time, for stamps. Both in seconds."""

import bisect
import math
import statistics
import time
from collections import deque

from rclpy.subscription import Subscription

from stillheart.ros.conversions import read_stamp
from stillheart.ros.polling import take_messages

MIN_POLL_INTERVAL, MAX_POLL_INTERVAL = 0.0005, 0.01
"""The rate of /clock is unknown, so a node on simulated time polls it within these bounds, s."""
COARSE_STEP = 0.005
"""A /clock with a longer step is interpolated, s."""
STALL_TIMEOUT = 0.5


class LiveClocks:
    """`now` is steady, while ROS time is the wall clock, which can jump."""

    def update(self) -> None:
        """Take any new /clock messages."""

    @property
    def is_stalled(self) -> bool:
        return False

    def now(self) -> float:
        return time.monotonic()

    def get_ros_time(self) -> float:
        return time.time()

    def convert_to_stamp(self, steady_time: float) -> float:
        # The wall clock is read between two steady readings, so that pre-emption cannot skew the result.
        while True:
            before, wall, after = time.monotonic(), time.time(), time.monotonic()
            if after - before < 1e-4:
                return steady_time + wall - before

    def convert_receipt_time(self, dds_nanoseconds: int) -> float:
        """Return a message's DDS receipt time on the clock of `now`."""
        age = time.time() - dds_nanoseconds * 1e-9
        # Middleware with no receipt times gives zero, and a clock jump gives an age out of range.
        return self.now() - (age if 0 < age < 1 else 0.0)

    def get_sleep_duration(self, interval: float) -> float:
        """Return the real seconds to sleep for `interval` on the clock of `now`."""
        return max(interval, 0.0)


class BagClocks(LiveClocks):
    """Both clocks are /clock, which reads zero until its first message.

    A coarse /clock, such as the 40 Hz of `ros2 bag play --clock`, is extrapolated by at most one step.
    """

    def __init__(self, subscription: Subscription) -> None:
        self._subscription = subscription
        self._history: deque[tuple[int, float]] = deque([(0, 0.0)], maxlen=500)
        """The wall-clock receipt time, ns, and the value of each recent /clock message."""
        self._steps: deque[tuple[float, int]] = deque(maxlen=5)
        self._now = self._step = self._rate = 0.0

    def update(self) -> None:
        for message, info in take_messages(self._subscription):
            self._subscription.callback(message)
            received, value = info["received_timestamp"] or time.time_ns(), read_stamp(message.clock)
            previous_received, previous_value = self._history[-1]
            self._history.append((received, value))
            if value < previous_value:
                self._now = value
            elif previous_value:
                self._steps.append((value - previous_value, received - previous_received))
                self._update_rate()
        self._now = max(self._now, self._interpolate(-1, time.time_ns()))

    @property
    def is_stalled(self) -> bool:
        return not self._step or time.time() - self._history[-1][0] * 1e-9 > STALL_TIMEOUT

    def now(self) -> float:
        return self._now

    def get_ros_time(self) -> float:
        return self._now

    def convert_to_stamp(self, steady_time: float) -> float:
        return steady_time

    def convert_receipt_time(self, dds_nanoseconds: int) -> float:
        if not dds_nanoseconds:
            return self._now
        index = bisect.bisect(self._history, (dds_nanoseconds, math.inf))
        return min(self._interpolate(index - 1, dds_nanoseconds) or math.inf, self._now)

    def get_sleep_duration(self, interval: float) -> float:
        # A coarse clock's rate is known, so one sleep covers the interval.
        duration = 1e-9 * interval / self._rate if self._rate else interval / 4
        return min(max(duration, MIN_POLL_INTERVAL), MAX_POLL_INTERVAL)

    def _update_rate(self) -> None:
        steps, intervals = zip(*self._steps, strict=True)
        self._step = statistics.median_low(steps)
        self._rate = self._step / max(statistics.median(intervals), 1) if self._step > COARSE_STEP else 0.0

    def _interpolate(self, index: int, wall_nanoseconds: int) -> float:
        received, value = self._history[index]
        return value and value + min(max(self._rate * (wall_nanoseconds - received), 0.0), self._step)
