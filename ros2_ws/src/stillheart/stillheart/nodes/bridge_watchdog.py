"""Retracts the tool, once, if the bridge exits or stalls while it is moving the arm."""

from std_msgs.msg import Bool
from stillheart_msgs.msg import BridgeState

from stillheart.node_settings.bridge_watchdog import WatchdogSettings
from stillheart.ros import qos, topics
from stillheart.ros.arm_commands import ArmCommandPublisher
from stillheart.ros.cdr import Heartbeat
from stillheart.ros.node import ERROR, OK, PacedNode, Status
from stillheart_core.bridge.watchdog import TIMEOUT
from stillheart_core.bridge.watchdog_loop import PERIOD, WatchdogLoop

TRIPPED_MESSAGE = f"no bridge heartbeat for {1000 * TIMEOUT:g} ms: the watchdog stops the arm"


class BridgeWatchdog(PacedNode[WatchdogSettings]):
    period = PERIOD
    priority = 45

    def __init__(self) -> None:
        super().__init__("bridge_watchdog", WatchdogSettings())
        self._arm = ArmCommandPublisher(self, self.settings.arm)
        self._heartbeat = self.create_publisher(Bool, topics.WATCHDOG, qos.PERIODIC)
        self.add_decoded_subscription(BridgeState, topics.STATE, self._handle_state)
        self.reset()

    def reset(self) -> None:
        self._loop = WatchdogLoop()

    def tick(self, now: float) -> None:
        was_tripped = self._loop.watchdog.tripped
        command, heartbeat = self._loop.step(now, self._arm.is_connected and not self.exit_requested)
        if heartbeat is not None:
            self._heartbeat.publish(Bool(data=heartbeat))
        self._arm.send_command(self.get_ros_time(), self._loop.frame, command)
        if heartbeat and not was_tripped:
            self.get_logger().error(TRIPPED_MESSAGE)

    def get_next_tick_time(self, due: float, now: float) -> float:
        return self._loop.limit_tick_time(now, super().get_next_tick_time(due, now))

    def can_exit(self) -> bool:
        return self._loop.can_exit(self.now())

    def get_status(self) -> Status:
        if self._loop.watchdog.tripped:
            return Status(ERROR, TRIPPED_MESSAGE, {})
        return Status(OK, "armed" if self._loop.watchdog.armed else "idle", {})

    def _handle_state(self, message: Heartbeat, received: float) -> None:
        self._loop.handle_bridge_state(
            received,
            message.frame,
            message.source,
            message.state,
            message.reason,
            message.pose,
            message.retreat,
        )


main = BridgeWatchdog.main

if __name__ == "__main__":
    main()
