"""The safety state machine. It knows nothing of ROS, clocks or geometry."""

from enum import StrEnum, auto

from stillheart_core.control.reasons import Fault, Reason


class State(StrEnum):
    WAITING = auto()
    SHADOW = auto()
    ENGAGING = auto()
    ENGAGED = auto()
    STOPPING = auto()
    STOPPED = auto()

    def __init__(self, value: str) -> None:
        self.is_following = value in ("engaging", "engaged")
        self.is_commanding = self.is_following or value == "stopping"


class SafetyGate:
    """Starts with the arm uncommanded. Only `engage` starts motion, so every stop is latched."""

    def __init__(self) -> None:
        self.state = State.WAITING
        self.stop_fault: Fault | None = None

    def update_health(self, input_fault: Fault | None) -> None:
        """Until the first engagement, the state shows whether the inputs are healthy."""
        if self.state is State.WAITING or self.state is State.SHADOW:
            self.state = State.WAITING if input_fault else State.SHADOW

    def engage(self, failed_precondition: Fault | None) -> Fault | None:
        """Start the ramp, or return why not."""
        if refusal := Fault(Reason.STILL_MOVING) if self.state.is_commanding else failed_precondition:
            return refusal
        self.state, self.stop_fault = State.ENGAGING, None
        return None

    def finish_ramp(self) -> None:
        if self.state is State.ENGAGING:
            self.state = State.ENGAGED

    def restart_ramp(self) -> None:
        if self.state is State.ENGAGED:
            self.state = State.ENGAGING

    def stop(self, fault: Fault) -> bool:
        """Begin a stop; false if there was no motion to stop. The first fault is kept."""
        if not self.state.is_following:
            return False
        self.state, self.stop_fault = State.STOPPING, fault
        return True

    def yield_to_watchdog(self, detail: str) -> None:
        """The watchdog retreats when it receives this reason."""
        self.state, self.stop_fault = State.STOPPED, Fault(Reason.BRIDGE_STALLED, detail)

    def finish_stop(self) -> None:
        if self.state is State.STOPPING:
            self.state = State.STOPPED
