"""The retreat of last resort, for when the bridge dies or freezes with the arm engaged."""

import math

from stillheart_core.bridge.gate import State
from stillheart_core.bridge.outputs import NO_COMMAND, RETREAT_DWELL, ArmCommand
from stillheart_core.control.reasons import Reason
from stillheart_core.geometry import IDENTITY, ZERO, Pose, Vector, add_vectors, clamp_length

RATE_HZ = 100.0
# Three heartbeats missed. On the phantom, a frozen tool is touched in little more than 0.1 s.
TIMEOUT = 0.065
# These set-points have no lead compensation, so the first steps are long. Later ones are short enough
# for the arm to stay within its tracking tolerance, m.
FAST_STEP, FAST_DISTANCE, SLOW_STEP = 0.005, 0.015, 0.0025
COMMANDING_STATES = tuple(state for state in State if state.is_commanding)


class Watchdog:
    def __init__(self) -> None:
        self.armed = False
        self.tripped = False
        """True from the timeout until the retreat is over and a bridge has said that it is not commanding."""
        self.deadline = self._hold_time = math.inf
        self._pose, self._retreat = Pose(ZERO, IDENTITY), ZERO
        self._source, self._distance = "", 0.0

    def handle_heartbeat(
        self, received: float, source: str, state: str, reason: str, pose: Pose, retreat: Vector
    ) -> bool:
        """False if it was ignored: only the bridge that is moving the arm can disarm the watchdog."""
        if self.armed and source != self._source:
            return False
        if self.tripped:
            self.tripped = self.armed or state in COMMANDING_STATES
        elif self.armed and reason == Reason.BRIDGE_STALLED.label:
            self.deadline = received
        else:
            self.armed, self.deadline = state in COMMANDING_STATES, received + TIMEOUT
            self._source, self._pose, self._retreat = source, pose, retreat
        return True

    def step(self, now: float) -> ArmCommand:
        if not self.armed or now < self.deadline:
            return NO_COMMAND
        if not self.tripped:
            self.tripped, self._distance = True, 0.0
            self._hold_time = now if self._retreat == ZERO else math.inf
        if now >= self._hold_time:
            self.armed = False
            return ArmCommand(hold=True)
        self._distance += FAST_STEP if self._distance < FAST_DISTANCE - 1e-9 else SLOW_STEP
        if self._distance >= math.hypot(*self._retreat) - 1e-9:
            self._hold_time = min(self._hold_time, now + 1 / RATE_HZ + RETREAT_DWELL)
        position = add_vectors(self._pose.position, clamp_length(self._retreat, self._distance))
        return ArmCommand(Pose(position, self._pose.orientation))
