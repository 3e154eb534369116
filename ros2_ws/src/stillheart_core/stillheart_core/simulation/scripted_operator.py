"""The logic of scripted_operator: a simulated surgeon at a simulated console."""

import bisect
import math
from dataclasses import dataclass
from typing import NamedTuple

from stillheart_core.arm.master import SimulatedMaster
from stillheart_core.control.reasons import Reason
from stillheart_core.geometry import (
    ZERO,
    Pose,
    Quaternion,
    Vector,
    clamp_length,
    multiply_quaternions,
    scale_vector,
    subtract_vectors,
)
from stillheart_core.settings import Settings, define_setting

RATE_HZ = 100.0
IDLE_PERIOD = 0.05
REQUEST_INTERVAL = 1.0
HAND_SPEED = 0.1  # m/s
HAND_GAIN = 8.0  # 1/s
OPEN, CLOSED = 0.45, -0.1
PINCH_ANGLE, PINCH_PERIOD = 0.25, 0.5
SETTLING_WINDOW, SETTLING_TOLERANCE = 0.5, 0.0001
"""The exercise starts once the stand-off changes by less than the tolerance, m, over the window, s."""


@dataclass(frozen=True)
class OperatorSettings(Settings):
    teleoperate: bool = define_setting(False, "repeat an exercise with the master arm, clutch and gripper")
    engage: bool = define_setting(True, "call the engage service; if false, only work the pedals and master")
    works_clutch: bool = define_setting(True, "press the clutch in the exercise; false for a second hand")


class _Keyframe(NamedTuple):
    time: float
    x: float
    y: float
    height: float
    """As a fraction of the initial stand-off."""
    roll: float
    """About the tool's own axis, rad."""
    gripper: float


# Move across, close the stand-off, grasp, release, retract, clutch to re-centre the hand, and return.
_EXERCISE = (
    _Keyframe(0.0, 0.0, 0.0, 1.0, 0.0, OPEN),
    _Keyframe(1.5, 0.004, 0.002, 1.0, 0.3, OPEN),
    _Keyframe(3.0, 0.004, 0.002, 0.1, 0.3, OPEN),
    _Keyframe(3.5, 0.004, 0.002, 0.1, 0.3, CLOSED),
    _Keyframe(5.5, 0.004, 0.002, 0.1, 0.3, CLOSED),
    _Keyframe(6.0, 0.004, 0.002, 0.1, 0.3, OPEN),
    _Keyframe(7.5, -0.003, 0.002, 1.0, -0.2, OPEN),
    _Keyframe(9.0, -0.003, 0.002, 1.0, -0.2, OPEN),
    _Keyframe(10.0, 0.0, 0.0, 1.0, 0.0, OPEN),
)
_CLUTCH_INTERVAL = (7.8, 8.8)


class MasterSample(NamedTuple):
    pose: Pose
    gripper: float


class OperatorOutputs(NamedTuple):
    press_pedal: bool
    call_engage: bool
    clutch: bool | None
    """The clutch pedal's new state, if it changes."""
    master: MasterSample | None


class OperatorLoop:
    """The bridge's commands for the master arm go to `master`."""

    def __init__(self, settings: OperatorSettings) -> None:
        self.settings = settings
        self.period = 1 / RATE_HZ if settings.teleoperate else IDLE_PERIOD
        self.master = SimulatedMaster()
        self._state, self._reason, self._offset, self._scale = "", "", ZERO, 1.0
        self._has_engaged = self._is_clutched = self._is_pressing_clutch = False
        self._time = self._request_time = -math.inf
        self._height_sample = -math.inf, math.inf
        self._origin: tuple[float, Vector, Quaternion] | None = None
        """The time, the tip's offset and the master's orientation at the start of the exercise."""

    def handle_bridge_state(self, state: str, reason: str, offset: Vector, scale: float) -> None:
        self._state, self._reason, self._offset, self._scale = state, reason, offset, scale
        self._has_engaged |= state not in ("waiting", "shadow")

    def handle_clutch(self, is_pressed: bool) -> None:
        self._is_clutched = is_pressed
        self.master.handle_clutch(is_pressed)

    def step(self, now: float) -> OperatorOutputs:
        is_idle = self._state in ("waiting", "shadow")
        press_pedal = is_idle and self._reason in (Reason.PEDAL_UP.label, Reason.PEDAL_STALE.label)
        call_engage = (
            self._state == "shadow"
            and not (self._reason or self._has_engaged)
            and self.settings.engage
            and now > self._request_time + REQUEST_INTERVAL
        )
        if call_engage:
            self._request_time = now
        if not self.settings.teleoperate:
            return OperatorOutputs(press_pedal, call_engage, None, None)
        was_pressing = self._is_pressing_clutch
        gripper = self._move_hand(now)
        clutch = None if self._is_pressing_clutch == was_pressing else self._is_pressing_clutch
        return OperatorOutputs(press_pedal, call_engage, clutch, MasterSample(self.master.pose, gripper))

    def _move_hand(self, now: float) -> float:
        """Step the master under the hand, and return the gripper's angle."""
        dt, self._time, master = min(now - self._time, IDLE_PERIOD), now, self.master
        if self._state != "engaged":
            self._origin, self._is_pressing_clutch = None, False
        elif self._origin is None and now >= self._height_sample[0] + SETTLING_WINDOW:
            has_settled = abs(self._offset[2] - self._height_sample[1]) < SETTLING_TOLERANCE
            self._height_sample = now, self._offset[2]
            if has_settled and master.is_free and not master.is_orientation_locked:
                self._origin = now, self._offset, master.pose.orientation
        if self._origin is None:
            # The bridge frees the master only after the gripper has moved.
            master.step(dt, ZERO, master.pose.orientation)
            return OPEN + PINCH_ANGLE * abs(math.remainder(now / PINCH_PERIOD, 1.0)) * 2
        start_time, (x, y, stand_off), start_orientation = self._origin
        keyframe = _interpolate_exercise(now - start_time)
        self._is_pressing_clutch = (
            self.settings.works_clutch and _CLUTCH_INTERVAL[0] <= keyframe.time < _CLUTCH_INTERVAL[1]
        )
        if self._is_clutched:
            velocity = scale_vector(master.pose.position, -HAND_GAIN)
        else:
            goal = (x + keyframe.x, y + keyframe.y, stand_off * keyframe.height)
            velocity = scale_vector(subtract_vectors(goal, self._offset), HAND_GAIN / self._scale)
        roll = (0.0, 0.0, math.sin(keyframe.roll / 2), math.cos(keyframe.roll / 2))
        master.step(dt, clamp_length(velocity, HAND_SPEED), multiply_quaternions(start_orientation, roll))
        return keyframe.gripper


def _interpolate_exercise(elapsed: float) -> _Keyframe:
    time = elapsed % _EXERCISE[-1].time
    index = bisect.bisect(_EXERCISE, time, key=lambda keyframe: keyframe.time)
    before, after = _EXERCISE[index - 1], _EXERCISE[index]
    fraction = (1 - math.cos(math.pi * (time - before.time) / (after.time - before.time))) / 2
    return _Keyframe(time, *(a + fraction * (b - a) for a, b in zip(before[1:], after[1:], strict=True)))
