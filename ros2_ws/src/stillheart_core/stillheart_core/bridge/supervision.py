"""The conditions for motion that lie outside the control loop: pedals, other nodes and clocks."""

import math

from stillheart_core.control.reasons import FAULT_HOLD_TIME, Check, Fault, Reason
from stillheart_core.timing.liveness import Timing

WATCHDOG_TIMEOUT = 0.18
PEDAL_MAX_AGE = 0.5
"""The pedal's topic is latched, so a press that is older than this on receipt is replayed history, s."""
MAX_CLOCK_OFFSET = 0.005

_PEDAL_UP = Fault(Reason.PEDAL_UP, "the operator-present pedal is not pressed")
_CAMERA_PEDAL = Fault(Reason.CAMERA_PEDAL, "the camera pedal is pressed")
_WATCHDOG_TRIPPED = Fault(Reason.BRIDGE_STALLED, "the watchdog has taken over the arm")
_WATCHDOG_LOST = Fault(Reason.WATCHDOG_LOST, f"no watchdog heartbeat for {1000 * WATCHDOG_TIMEOUT:g} ms")
_TWO_BRIDGES = Fault(Reason.TWO_BRIDGES, "another bridge publishes this arm's state")
_NOT_A_SIMULATOR = Fault(Reason.NOT_A_SIMULATOR, "mode is force, and dvrk_sim's handshake is unanswered")


class Supervision:
    def __init__(self, requires_simulator: bool = False) -> None:
        self.is_simulator_pending = requires_simulator
        self.interlock_fault: Fault | None = None
        """Set while the dVRK's own teleoperation is on, or its state is unknown."""
        self.clock_offset, self.clock_source = 0.0, ""
        """The largest offset of a control node's or the arm's clock, s, and the name of its owner."""
        self.watchdog_tripped = False
        self._watchdog_deadline = self._duplicate_expiry = self._partner_expiry = -math.inf
        self._pedal_fault: Fault | None = _PEDAL_UP
        self._camera_fault: Fault | None = None
        self._partner_fault: Fault | None = None

    def handle_pedal(self, timing: Timing, is_pressed: bool) -> None:
        if not is_pressed:
            self._pedal_fault = _PEDAL_UP
        elif timing.is_recent(PEDAL_MAX_AGE):
            self._pedal_fault = None
        else:
            detail = f"the press was {timing.age:.2f} s old on receipt, outside 0 to {PEDAL_MAX_AGE:g} s"
            self._pedal_fault = Fault(Reason.PEDAL_STALE, detail)

    def handle_camera_pedal(self, is_pressed: bool) -> None:
        self._camera_fault = _CAMERA_PEDAL if is_pressed else None

    def handle_watchdog(self, received: float, is_tripped: bool) -> None:
        self._watchdog_deadline, self.watchdog_tripped = received + WATCHDOG_TIMEOUT, is_tripped

    def handle_duplicate_bridge(self, received: float) -> None:
        self._duplicate_expiry = received + FAULT_HOLD_TIME

    def handle_partner_fault(self, received: float, reason: str) -> None:
        """Another arm's bridge has stopped for `reason`, a fault in the target that both follow."""
        self._partner_expiry = received + FAULT_HOLD_TIME
        self._partner_fault = Fault(Reason.PARTNER_FAULT, f"another arm stopped with {reason}")

    def find_fault(self, now: float) -> Fault | None:
        """Return the first condition that must stop the arm. The pedal's comes last."""
        if self.watchdog_tripped:
            return _WATCHDOG_TRIPPED
        if now > self._watchdog_deadline:
            return _WATCHDOG_LOST
        if now < self._duplicate_expiry:
            return _TWO_BRIDGES
        if now < self._partner_expiry:
            return self._partner_fault
        return self.interlock_fault or self._camera_fault or self._pedal_fault

    def run_checks(self, now: float) -> list[Check]:
        """Return every precondition for engaging."""
        clock_fault = None
        if self.clock_offset > MAX_CLOCK_OFFSET:
            clock_fault = Fault(
                Reason.CLOCKS_APART,
                f"the clock of {self.clock_source} is {1000 * self.clock_offset:.1f} ms from the bridge's, "
                f"over the limit of {1000 * MAX_CLOCK_OFFSET:g} ms",
            )
        watchdog_fault = _WATCHDOG_LOST if now > self._watchdog_deadline else None
        faults = {
            Reason.TWO_BRIDGES: _TWO_BRIDGES if now < self._duplicate_expiry else None,
            Reason.NOT_A_SIMULATOR: _NOT_A_SIMULATOR if self.is_simulator_pending else None,
            Reason.WATCHDOG_LOST: _WATCHDOG_TRIPPED if self.watchdog_tripped else watchdog_fault,
            Reason.PARTNER_FAULT: self._partner_fault if now < self._partner_expiry else None,
            Reason.TELEOPERATION_ON: self.interlock_fault,
            Reason.CAMERA_PEDAL: self._camera_fault,
            Reason.PEDAL_UP: self._pedal_fault,
            Reason.CLOCKS_APART: clock_fault,
        }
        return [
            Check(fault.reason, False, fault.detail) if fault else Check(reason, True, "")
            for reason, fault in faults.items()
        ]
