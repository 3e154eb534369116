"""CRTK's operating states, and the events that an arm reports."""

import math
from collections import deque
from typing import NamedTuple

POWERING_TIME = 0.1
HOMING_TIME = 0.3
WARNING_PERIOD = 2.0

ACCEPTED_COMMANDS = {
    "DISABLED": ("enable", "disable", "unhome"),
    "ENABLED": ("enable", "disable", "pause", "home", "unhome"),
    "PAUSED": ("resume", "pause", "disable", "unhome"),
    "FAULT": ("enable", "disable", "unhome"),
}
RESULTING_STATES = {"enable": "ENABLED", "disable": "DISABLED", "pause": "PAUSED", "resume": "ENABLED"}


class OperatingState(NamedTuple):
    state: str
    is_homed: bool
    is_busy: bool


class Event(NamedTuple):
    topic: str
    """The name under the arm's namespace."""
    value: OperatingState | bool | float | str


class Operation:
    """The owner calls `finish_transition` at `due`, and drains `events`."""

    def __init__(self, homed: bool) -> None:
        self.events: deque[Event] = deque(maxlen=100)
        self.due = math.inf
        self._warning_time = -math.inf
        self.current = self._next_state = OperatingState("ENABLED" if homed else "DISABLED", homed, False)
        self.update_state()

    def update_state(self, **changes: str | bool) -> None:
        """Report the state even when nothing changes: the official client waits for that."""
        state, homed, _ = self.current = self.current._replace(**changes)  # type: ignore[arg-type]
        self.powered = state in ("ENABLED", "PAUSED")
        self.ready = state == "ENABLED" and homed and self.due == math.inf
        self.events.append(Event("operating_state", self.current))

    def handle_command(self, now: float, command: str) -> None:
        state, homed, _ = self.current
        if command not in ACCEPTED_COMMANDS[state]:
            self.events.append(Event("warning", f"state command {command!r} is refused while {state}"))
        elif command == "enable" and not self.powered:
            self._begin_transition(now + POWERING_TIME, OperatingState("ENABLED", homed, False))
        elif command == "home" and not homed:
            self._begin_transition(now + HOMING_TIME, OperatingState("ENABLED", True, False))
        elif command in ("enable", "resume", "home"):
            self.update_state(state="ENABLED")
        else:
            self.due = math.inf
            self.update_state(
                state=RESULTING_STATES.get(command, state),
                is_homed=homed and command != "unhome",
                is_busy=False,
            )

    def finish_transition(self) -> None:
        self.due = math.inf
        self.update_state(**self._next_state._asdict())

    def enter_fault(self, reason: str) -> None:
        self.due = math.inf
        self.events.append(Event("error", reason))
        self.update_state(state="FAULT", is_busy=False)

    def report_warning(self, now: float, text: str) -> None:
        """Warn of a dropped motion command, at most once in `WARNING_PERIOD`."""
        if now - self._warning_time >= WARNING_PERIOD:
            self._warning_time = now
            self.events.append(Event("warning", text))

    def _begin_transition(self, due: float, result: OperatingState) -> None:
        self.due, self._next_state = min(self.due, due), result
        self.update_state(is_busy=True)
