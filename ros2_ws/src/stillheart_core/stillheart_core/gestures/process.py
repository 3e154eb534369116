"""The decision process that training and decoding share: its states and actions."""

from __future__ import annotations

from typing import Any, NamedTuple


class State(NamedTuple):
    """Each field is an integer, or an array of them for a batch of agents."""

    position: Any  # the first frame with no label yet
    label: Any  # the last label given; `class_count` before the first
    elapsed: Any  # frames for which that label has lasted


class Process(NamedTuple):
    """Action `a` gives class `a % class_count` to a short step if `a < class_count`, else to a long one."""

    class_count: int
    short: int
    long: int

    def apply_action(self, state: State, action: Any) -> State:
        """Return the state after `action`. Its position may lie past the end."""
        label = action % self.class_count
        length = self.short + (action // self.class_count) * (self.long - self.short)
        return State(state.position + length, label, state.elapsed * (label == state.label) + length)
