"""The surgeon's motion, as an offset from the target: to the surgeon, the heart seems still."""

import math
from dataclasses import dataclass

from stillheart_core.arm.kinematics import LOWER, UPPER
from stillheart_core.arm.master import normalise_quaternion, rotate_towards
from stillheart_core.bridge.master_filter import GLITCH_DURATION, MASTER_TIMEOUT, MasterFilter
from stillheart_core.bridge.ramp import step_damped_filter
from stillheart_core.control.virtual_tool import PathPoint
from stillheart_core.geometry import (
    IDENTITY,
    ZERO,
    Pose,
    Quaternion,
    Vector,
    add_vectors,
    clamp_length,
    compute_dot_product,
    conjugate_quaternion,
    multiply_quaternions,
    subtract_vectors,
)
from stillheart_core.settings import Settings, define_setting
from stillheart_core.timing.liveness import Timing

STATIONARY_SPEED = 0.005  # m/s
SMOOTHING_BANDWIDTH = 50.0  # rad/s
WRIST_SPEED = 3.0  # rad/s
JAW_SPEED = 4.0  # rad/s
JAW_CATCH_UP_SPEED = 0.8
"""The jaw's speed until it first matches the gripper, after engaging or a clutch, rad/s."""
JAW_MATCH_TOLERANCE = 0.03  # rad
GRIPPER_RANGE = math.radians(60)
MAX_TIME_STEP = 0.02


@dataclass(frozen=True)
class TeleoperationSettings(Settings):
    scale: float = define_setting(0.2, "tool motion for each unit of the master's", (0.01, 1.0))
    reach: float = define_setting(
        0.05, "how far the surgeon may take the tip from the target, m", (0.005, 0.15)
    )
    depth: float = define_setting(
        0.001, "how far under the tissue's plane the surgeon may take it, m", (0.0, 0.02)
    )
    align: bool = define_setting(
        True, "rotate the master's wrist to the tool's before following it; false for a master with no motors"
    )
    jaw_range: float = define_setting(
        UPPER[6], "jaw angle for a gripper angle of 60 degrees, rad", (0.1, 1.6)
    )


class Teleoperation:
    """Follows increments only, so neither clutching nor a change of scale moves the tool."""

    def __init__(self, settings: TeleoperationSettings, normal: Vector) -> None:
        self.settings, self.normal = settings, normal
        self.scale = self.requested_scale = settings.scale
        self.clutched = False
        self.widening = 0.0
        """What the bridge adds to `offset` along `normal`, m. The surgeon may descend that much further."""
        self.is_aligned = True
        """`MasterControl` clears this while the master's wrist differs from the tool's."""
        self.master = MasterFilter()
        self.gripper: float | None = None
        self.begin(0.0, ZERO, IDENTITY, None)

    def begin(self, now: float, offset: Vector, orientation: Quaternion, jaw: float | None) -> None:
        """Reset the tool's goals. The master is ignored until `active` is set."""
        self.active = False
        self._time = self._unclamped_time = now
        self._offset_goal = self._unclamped_goal = offset
        self.offset = PathPoint(offset, ZERO, ZERO)
        self._orientation_goal = self.orientation = orientation
        self._initial_jaw = jaw
        self._jaw_goal: float | None = None
        self.jaw: float | None = None
        """The jaw's set-point; None until a gripper angle has been followed."""
        self.is_jaw_following = False
        """False while the jaw is catching up with the gripper."""

    @property
    def is_following(self) -> bool:
        return self.active and self.is_aligned and not self.clutched

    def handle_master_pose(self, timing: Timing, pose: Pose) -> None:
        if not (increment := self.master.accept_pose(timing, pose)):
            return
        previous, dt = increment
        displacement = subtract_vectors(pose.position, previous.position)
        is_stationary = math.hypot(*displacement) < STATIONARY_SPEED * dt
        if self.requested_scale < self.scale or self.clutched or is_stationary:
            self.scale = self.requested_scale
        if not self.is_following:
            self._unclamped_goal = self._offset_goal
            return
        self._move_goal(timing.received, displacement)
        if pose.orientation != previous.orientation:
            rotation = multiply_quaternions(pose.orientation, conjugate_quaternion(previous.orientation))
            self._orientation_goal = normalise_quaternion(
                multiply_quaternions(rotation, self._orientation_goal)
            )

    def handle_gripper(self, timing: Timing, angle: float) -> None:
        if not (timing.is_recent(MASTER_TIMEOUT) and math.isfinite(angle)):
            return
        self.gripper = angle
        if self.is_following:
            jaw_range = self.settings.jaw_range
            self._jaw_goal = min(max(angle * jaw_range / GRIPPER_RANGE, LOWER[6]), jaw_range)

    def advance(self, now: float) -> None:
        """Move `offset`, `orientation` and `jaw` towards their goals."""
        dt, self._time = min(now - self._time, MAX_TIME_STEP), now
        if self.offset.position != self._offset_goal:
            self.offset = _smooth_path(self.offset, self._offset_goal, dt)
        if self.orientation is not self._orientation_goal:
            self.orientation = rotate_towards(self.orientation, self._orientation_goal, WRIST_SPEED * dt)
        if self._jaw_goal is None:
            return
        jaw = self._initial_jaw if self.jaw is None else self.jaw
        if not self.is_following:
            self._jaw_goal, self.is_jaw_following = None, False
        elif jaw is not None:
            self.is_jaw_following |= abs(self._jaw_goal - jaw) < JAW_MATCH_TOLERANCE
            max_step = dt * (JAW_SPEED if self.is_jaw_following else JAW_CATCH_UP_SPEED)
            self.jaw = min(max(self._jaw_goal, jaw - max_step), jaw + max_step)

    def _move_goal(self, now: float, displacement: Vector) -> None:
        """Motion past `reach` or `depth` is remembered briefly, so that a clamped glitch still cancels."""
        unclamped = add_vectors(self._unclamped_goal, displacement, self.scale)
        goal = clamp_length(unclamped, self.settings.reach)
        if (
            excess_depth := -self.settings.depth - self.widening - compute_dot_product(goal, self.normal)
        ) > 0:
            goal = add_vectors(goal, self.normal, excess_depth)
        if self._unclamped_goal == self._offset_goal:
            self._unclamped_time = now
        is_sustained = now - self._unclamped_time > GLITCH_DURATION
        self._offset_goal, self._unclamped_goal = goal, goal if is_sustained else unclamped


def _smooth_path(point: PathPoint, goal: Vector, dt: float) -> PathPoint:
    (position, velocity, _), rate = point, SMOOTHING_BANDWIDTH
    x, u, a = step_damped_filter(position[0], velocity[0], goal[0], rate, dt)
    y, v, b = step_damped_filter(position[1], velocity[1], goal[1], rate, dt)
    z, w, c = step_damped_filter(position[2], velocity[2], goal[2], rate, dt)
    return PathPoint((x, y, z), (u, v, w), (a, b, c))
