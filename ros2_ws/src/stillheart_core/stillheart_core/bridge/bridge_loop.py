"""The logic of dvrk_bridge, which the ROS node and the offline graph share."""

import math
from typing import NamedTuple

from stillheart_core.arm.lead import SETPOINT_RATE_HZ
from stillheart_core.bridge.bridge import Bridge
from stillheart_core.bridge.master_control import MasterCommand, MasterControl
from stillheart_core.bridge.outputs import ArmCommand, BridgeReport, SafetyReport
from stillheart_core.bridge.settings import BridgeSettings
from stillheart_core.bridge.supervision import Supervision
from stillheart_core.control.reasons import Fault, Reason
from stillheart_core.geometry import Vector

PERIOD = 1 / SETPOINT_RATE_HZ
TICKS_PER_REPORT = 5
TICKS_PER_SAFETY_REPORT = 25
SHUTDOWN_FLUSH_DELAY = 0.06
"""Lets the last `hold` and heartbeat leave before the publishers are destroyed, s."""


class BridgeEvents(NamedTuple):
    """The outputs that are not sent on every tick."""

    master_command: MasterCommand | None
    report: BridgeReport | None
    safety_report: SafetyReport | None
    target_fault: str
    """The reason's label, on the tick that stops the arm for a fault in the target."""
    spring_rest_position: Vector | None
    """For the simulator, on engaging in force mode."""


class BridgeLoop:
    """Inputs go to the `handle_*` methods of `bridge`, `supervision` and `teleoperation`."""

    def __init__(
        self,
        settings: BridgeSettings,
        first_epoch: int = 1,
        source: str = "offline",
        reports_safety: bool = True,
    ) -> None:
        self.supervision = Supervision(requires_simulator=settings.mode == "force")
        self.bridge = Bridge(settings, self.supervision, first_epoch, source)
        self.teleoperation = self.bridge.teleoperation
        self._master_control = MasterControl(self.teleoperation)
        self._source, self._reports_safety = source, reports_safety
        self._tick_count, self._state = 0, self.bridge.state
        self._sent_jaw: float | None = None
        self._spring_rest_position: Vector | None = None
        self._is_exiting = False
        self._command_time = -math.inf

    def handle_heartbeat(self, received: float, source: str) -> None:
        if source != self._source:
            self.supervision.handle_duplicate_bridge(received)

    def handle_clutch(self, is_pressed: bool) -> None:
        self.teleoperation.clutched = is_pressed

    def handle_target_fault(self, received: float, reason: str) -> None:
        """A bridge receives its own `target_fault` too, by when it has already stopped."""
        if self.bridge.state.is_following:
            self.supervision.handle_partner_fault(received, reason)

    def handle_engage(self, now: float) -> Fault | None:
        """Start to engage, or return the refusal."""
        if refusal := Fault(Reason.SHUTDOWN) if self._is_exiting else self.bridge.engage(now):
            return refusal
        self._sent_jaw = None
        if self.bridge.settings.mode == "force":
            self._spring_rest_position = self.bridge.get_spring_rest_position()
        return None

    def handle_release(self, now: float) -> None:
        self.bridge.stop(now, Fault(Reason.RELEASED))

    def handle_exit_request(self, now: float) -> None:
        self._is_exiting = True
        if self.bridge.is_moving_arm:
            self._command_time = now
        self.bridge.stop(now, Fault(Reason.SHUTDOWN))

    def can_exit(self, now: float) -> bool:
        """Call `handle_exit_request` before each step until this is true."""
        return self._is_exiting and now > self._command_time + SHUTDOWN_FLUSH_DELAY

    def step(self, now: float) -> tuple[ArmCommand, BridgeEvents | None]:
        bridge = self.bridge
        command = bridge.step(now)
        if command.jaw is not None:
            if command.jaw == self._sent_jaw:
                command = ArmCommand(command.pose, None, command.force, command.hold)
            else:
                self._sent_jaw = command.jaw
        master_command = self._master_control.step(now)
        self._tick_count += 1
        previous_state, self._state = self._state, bridge.state
        has_changed = self._state is not previous_state
        is_report_due = has_changed or self._tick_count % TICKS_PER_REPORT == 0
        if not (is_report_due or master_command):
            return command, None
        is_safety_due = self._reports_safety and (
            has_changed or self._tick_count % TICKS_PER_SAFETY_REPORT == 0
        )
        fault = bridge.stop_fault if has_changed and previous_state.is_following else None
        rest_position, self._spring_rest_position = self._spring_rest_position, None
        return command, BridgeEvents(
            master_command,
            bridge.build_report(now) if is_report_due else None,
            bridge.build_safety_report(now) if is_safety_due else None,
            fault.reason.label if fault and fault.reason.is_target_fault else "",
            rest_position,
        )
