"""Turns the master's poses into increments, such that a glitch adds no net motion."""

import itertools
import math
from collections import deque
from collections.abc import Iterator

from stillheart_core.geometry import (
    Pose,
    add_vectors,
    compute_rotation_angle,
    is_valid_pose,
    subtract_vectors,
)
from stillheart_core.timing.liveness import Timing

MASTER_TIMEOUT = 0.1
MAX_HAND_SPEED = 0.8  # m/s
MAX_WRIST_SPEED = 25.0  # rad/s
MIN_INTERVAL, MAX_INTERVAL = 0.002, 0.02
"""The speed limits are applied to the sample interval clipped to this range, s."""
GLITCH_DURATION = 0.25
"""A discontinuity that lasts longer than this becomes the new reference, with no increment, s."""


class MasterFilter:
    """Increments run between accepted poses, so those of a glitch and its return sum to zero.

    A pose is accepted if a hand could reach it in one sample from any pose accepted in the last
    `GLITCH_DURATION`, or from where the hand would be had it kept the velocity that it had then.
    The return from an accepted glitch is therefore accepted too, however fast it is.
    """

    def __init__(self) -> None:
        self.pose: Pose | None = None
        """The last accepted pose."""
        self.deadline = -math.inf
        """The master is lost from this time on."""
        self._accepted: deque[tuple[float, Pose]] = deque()
        self._stamp = 0.0

    def accept_pose(self, timing: Timing, pose: Pose) -> tuple[Pose, float] | None:
        """Return the previous accepted pose and its age in s, or None if `pose` gives no increment."""
        if not (timing.is_recent(MASTER_TIMEOUT) and is_valid_pose(pose)):
            return None
        accepted, stamp = self._accepted, timing.stamp
        if timing.received > self.deadline:
            accepted.clear()
        elif stamp <= self._stamp:
            return None
        interval = min(max(stamp - self._stamp, MIN_INTERVAL), MAX_INTERVAL)
        self._stamp, self.deadline = stamp, timing.received + MASTER_TIMEOUT
        while accepted and accepted[0][0] < stamp - GLITCH_DURATION:
            accepted.popleft()
        increment = (accepted[-1][1], stamp - accepted[-1][0]) if accepted else None
        if increment and not any(_is_reachable(start, pose, interval) for start in self._list_starts(stamp)):
            return None
        accepted.append((stamp, pose))
        self.pose = pose
        return increment

    def _list_starts(self, stamp: float) -> Iterator[Pose]:
        for _, pose in reversed(self._accepted):
            yield pose
        for (earlier_stamp, earlier), (later_stamp, later) in itertools.pairwise(self._accepted):
            displacement = subtract_vectors(later.position, earlier.position)
            factor = (stamp - later_stamp) / (later_stamp - earlier_stamp)
            yield Pose(add_vectors(later.position, displacement, factor), later.orientation)


def _is_reachable(start: Pose, end: Pose, interval: float) -> bool:
    return (
        math.dist(start.position, end.position) <= MAX_HAND_SPEED * interval
        and compute_rotation_angle(start.orientation, end.orientation) <= MAX_WRIST_SPEED * interval
    )
