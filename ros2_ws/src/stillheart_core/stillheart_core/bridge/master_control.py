"""Aligns, frees and parks the master arm, which the dVRK holds in position while its teleoperation is off."""

import math
from typing import NamedTuple

from stillheart_core.bridge.teleoperation import Teleoperation
from stillheart_core.geometry import Pose, Quaternion, compute_rotation_angle

COMMAND_PERIOD = 0.1
"""Commands repeat at this period, s, since the dVRK sends its own `hold` at each clutch release."""
ALIGNMENT_TOLERANCE = math.radians(5)
SETTLED_ROTATION = math.radians(1)
"""The wrist has finished its move if it rotates less than this in one `COMMAND_PERIOD`."""
PRESENCE_GRIPPER_RANGE = math.radians(10)
"""Gripper motion that shows a hand on the master. A free master with no hand on it drifts."""


class MasterCommand(NamedTuple):
    move_goal: Pose | None = None
    free: bool = False
    """Gravity compensation and a zero wrench, with the wrist at `locked_orientation` or else unlocked."""
    locked_orientation: Quaternion | None = None
    hold: bool = False


class MasterControl:
    """Sends nothing unless `teleoperation` is active and the master's poses arrive."""

    def __init__(self, teleoperation: Teleoperation) -> None:
        self._teleoperation = teleoperation
        self._reset()

    def _reset(self) -> None:
        self._teleoperation.is_aligned = not self._teleoperation.settings.align
        self._is_hand_present = self._was_clutched = False
        self._gripper_min, self._gripper_max = math.inf, -math.inf
        self._command_time = -math.inf
        self._previous_pose: Pose | None = None

    def step(self, now: float) -> MasterCommand | None:
        teleoperation = self._teleoperation
        if not teleoperation.active:
            if self._previous_pose is None:
                return None
            self._reset()
            return MasterCommand(hold=True)
        pose = teleoperation.master.pose
        if pose is None or now > teleoperation.master.deadline:
            return None
        if teleoperation.gripper is not None and not self._is_hand_present:
            self._gripper_min = min(self._gripper_min, teleoperation.gripper)
            self._gripper_max = max(self._gripper_max, teleoperation.gripper)
            self._is_hand_present = self._gripper_max - self._gripper_min > PRESENCE_GRIPPER_RANGE
        if self._previous_pose is None or teleoperation.clutched != self._was_clutched:
            self._was_clutched, self._entry_pose, self._previous_pose = teleoperation.clutched, pose, pose
            teleoperation.is_aligned = not teleoperation.settings.align
        elif now < self._command_time + COMMAND_PERIOD:
            return None
        previous, self._previous_pose, self._command_time = self._previous_pose, pose, now
        if teleoperation.clutched:
            locked = self._entry_pose.orientation if teleoperation.settings.align else None
            return MasterCommand(free=True, locked_orientation=locked) if self._is_hand_present else None
        if not teleoperation.is_aligned:
            teleoperation.is_aligned = (
                self._is_hand_present
                and compute_rotation_angle(pose.orientation, teleoperation.orientation) < ALIGNMENT_TOLERANCE
                and compute_rotation_angle(pose.orientation, previous.orientation) < SETTLED_ROTATION
            )
        if not teleoperation.is_aligned:
            return MasterCommand(move_goal=Pose(self._entry_pose.position, teleoperation.orientation))
        return MasterCommand(free=True) if self._is_hand_present else None
