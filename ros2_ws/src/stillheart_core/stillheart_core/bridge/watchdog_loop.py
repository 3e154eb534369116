"""The logic of bridge_watchdog, which the ROS node and the offline graph share."""

import math

from stillheart_core.bridge.bridge_loop import SHUTDOWN_FLUSH_DELAY
from stillheart_core.bridge.outputs import ArmCommand
from stillheart_core.bridge.watchdog import RATE_HZ, Watchdog
from stillheart_core.geometry import Pose, Vector

PERIOD = 1 / RATE_HZ
HEARTBEAT_PERIOD = 0.035


class WatchdogLoop:
    def __init__(self) -> None:
        self.watchdog = Watchdog()
        self.frame = ""
        """The arm's frame; empty until a bridge has reported one."""
        self._heartbeat_time = self._armed_time = -math.inf

    def handle_bridge_state(
        self, received: float, frame: str, source: str, state: str, reason: str, pose: Pose, retreat: Vector
    ) -> None:
        if self.watchdog.handle_heartbeat(received, source, state, reason, pose, retreat):
            self.frame = frame

    def step(self, now: float, is_available: bool = True) -> tuple[ArmCommand, bool | None]:
        """Return the arm's command and, when one is due, the heartbeat: whether the watchdog has tripped.

        With `is_available` false (no link to the arm, or exiting) the heartbeat ends, which stops the bridge.
        """
        watchdog = self.watchdog
        if watchdog.armed:
            self._armed_time = now
        was_tripped, command = watchdog.tripped, watchdog.step(now)
        is_due = now >= self._heartbeat_time + HEARTBEAT_PERIOD and self.frame and is_available
        if is_due or (watchdog.tripped and not was_tripped):
            self._heartbeat_time = now
            return command, watchdog.tripped
        return command, None

    def limit_tick_time(self, now: float, tick_time: float) -> float:
        """Return `tick_time`, or the bridge's deadline if that comes first."""
        return self.watchdog.deadline if now < self.watchdog.deadline < tick_time else tick_time

    def can_exit(self, now: float) -> bool:
        return not self.watchdog.armed and now > self._armed_time + SHUTDOWN_FLUSH_DELAY
