"""Whether the jaw holds tissue, in which case a retreat would tear it."""

import math

from stillheart_core.geometry import Vector

JAW_CLOSED_ANGLE = 0.1
CONTACT_HEIGHT = 0.002
"""The tip is at the tissue once the surgeon has taken it under this height, m."""
RELEASE_DISTANCE = 0.012
"""Tissue does not stretch this far, so a jaw that has been moved this far no longer holds any, m."""


class Grasp:
    """A grasp starts only when the surgeon closes an open jaw at the tissue."""

    def __init__(self) -> None:
        self.is_active = self._is_open = False

    def update_engaged(
        self, height: float, jaw: float | None, is_following: bool, is_in_contact: bool
    ) -> None:
        """`jaw` is the set-point, since a full jaw stays ajar. `is_following`: it matches the gripper."""
        if jaw is None:
            self._is_open = False
        elif jaw >= JAW_CLOSED_ANGLE:
            self.is_active, self._is_open = self.is_active and not is_following, True
        elif self._is_open:
            self.is_active, self._is_open = self.is_active or is_in_contact, False
        if height > RELEASE_DISTANCE:
            self.is_active = False

    def update_stopped(self, tip: Vector, held_tip: Vector) -> None:
        """End the grasp if the stopped tool has been moved by hand."""
        self.is_active = self.is_active and math.dist(tip, held_tip) <= RELEASE_DISTANCE
