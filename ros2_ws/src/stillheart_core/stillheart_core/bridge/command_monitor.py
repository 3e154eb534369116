"""The bridge's checks on the controller's commands."""

import math

from stillheart_core.control.command import Command
from stillheart_core.control.reasons import FAULT_HOLD_TIME, Fault, Reason
from stillheart_core.timing.liveness import Liveness, Timing

TIMEOUT = 0.15
MIN_RATE_HZ = 15.0


class CommandMonitor:
    def __init__(self, max_force: float) -> None:
        self._max_force = max_force * (1 + 1e-6)
        self._liveness = Liveness("command", TIMEOUT, MIN_RATE_HZ)
        self._held_fault, self._held_until = Fault(Reason.CONTROLLER_INVALID), -math.inf
        self._source, self._last_received = "", -math.inf
        self.latest: Command | None = None
        self.issue_time = -math.inf
        """The latest command's stamp, on the steady clock."""

    def accept_command(self, timing: Timing, command: Command, epoch: int) -> bool:
        fault = self._validate_command(command)
        if command.source != self._source and timing.received - self._last_received < TIMEOUT:
            fault = Fault(Reason.TWO_CONTROLLERS, f"commands come from {self._source} and {command.source}")
        self._source, self._last_received = command.source, timing.received
        if fault:
            self._held_fault, self._held_until = fault, timing.received + FAULT_HOLD_TIME
            return False
        if command.epoch != epoch or not timing.is_recent(TIMEOUT) or timing.steady_time <= self.issue_time:
            return False
        self.latest, self.issue_time = command, timing.steady_time
        self._liveness.record_message(timing.received)
        return True

    def find_fault(self, now: float) -> Fault | None:
        liveness = self._liveness
        if now < self._held_until:
            return self._held_fault
        if now > liveness.deadline:
            return Fault(Reason.CONTROLLER_LOST, liveness.describe_timeout(now))
        return Fault(Reason.CONTROLLER_SLOW, liveness.rate_error) if liveness.rate_error else None

    def _validate_command(self, command: Command) -> Fault | None:
        for force in (*command.force, *command.next_force):
            if not abs(force) <= self._max_force:
                detail = f"force {force:.3g} N is outside plant.max_force ({self._max_force:.3g} N)"
                return Fault(Reason.CONTROLLER_INVALID, detail)
        if (
            0 < command.valid_for <= TIMEOUT
            and 0.001 <= command.forecast_step <= 1
            and len(command.forecast) == 3 * len(command.forecast_sigma) > 0
            and math.isfinite(sum(command.forecast) + sum(command.forecast_sigma))
        ):
            return None
        return Fault(Reason.CONTROLLER_INVALID, "valid_for, forecast_step or the forecast is malformed")
