"""A simulated master arm (MTM). Like the real one, it holds its position until it is sent a wrench."""

import math

from stillheart_core.geometry import (
    IDENTITY,
    ZERO,
    Pose,
    Quaternion,
    Vector,
    add_vectors,
    clamp_length,
    conjugate_quaternion,
    multiply_quaternions,
    subtract_vectors,
)

MOVE_SPEED = 0.2  # m/s
WRIST_SPEED = 3.0  # rad/s
SAG_VELOCITY = (0.0, 0.0, -0.02)
"""Added to the hand's velocity in effort mode without gravity compensation, m/s."""


class SimulatedMaster:
    """Commands carry CRTK's names. There are no dynamics: a free master moves with the hand."""

    def __init__(self) -> None:
        self.pose = Pose(ZERO, IDENTITY)
        self.is_free = False
        self.is_orientation_locked = False
        self._has_gravity_compensation = False
        self._move_goal: Pose | None = None

    def hold(self) -> None:
        self.is_free, self._move_goal = False, None

    def move_cp(self, goal: Pose) -> None:
        self.is_free, self._move_goal = False, goal

    def servo_cf(self) -> None:
        """Enter effort mode with a zero wrench."""
        self.is_free, self._move_goal = True, None

    def use_gravity_compensation(self, is_enabled: bool) -> None:
        self._has_gravity_compensation = is_enabled

    def lock_orientation(self, is_locked: bool) -> None:
        self.is_orientation_locked = is_locked

    def handle_clutch(self, is_pressed: bool) -> None:
        """As dVRK 2.4's teleoperation does even while disabled: free on a press, hold on a release."""
        if is_pressed:
            self.servo_cf()
            self._has_gravity_compensation = self.is_orientation_locked = True
        else:
            self.hold()

    def step(self, dt: float, hand_velocity: Vector, hand_orientation: Quaternion) -> None:
        position, orientation = self.pose
        if self._move_goal:
            displacement = subtract_vectors(self._move_goal.position, position)
            position = add_vectors(position, clamp_length(displacement, MOVE_SPEED * dt))
            orientation = rotate_towards(orientation, self._move_goal.orientation, WRIST_SPEED * dt)
        elif self.is_free:
            sag = ZERO if self._has_gravity_compensation else SAG_VELOCITY
            position = add_vectors(position, add_vectors(hand_velocity, sag), dt)
            if not self.is_orientation_locked:
                orientation = rotate_towards(orientation, hand_orientation, WRIST_SPEED * dt)
        self.pose = Pose(position, orientation)


def normalise_quaternion(q: Quaternion) -> Quaternion:
    norm = math.hypot(*q)
    return q[0] / norm, q[1] / norm, q[2] / norm, q[3] / norm


def rotate_towards(start: Quaternion, goal: Quaternion, max_angle: float) -> Quaternion:
    """Return `start` rotated towards `goal` by at most `max_angle`, rad."""
    x, y, z, w = multiply_quaternions(goal, conjugate_quaternion(start))
    sine = math.hypot(x, y, z)
    if 2 * math.atan2(sine, abs(w)) <= max_angle:
        return goal
    factor = math.copysign(math.sin(max_angle / 2) / sine, w)
    rotation = (x * factor, y * factor, z * factor, math.cos(max_angle / 2))
    return normalise_quaternion(multiply_quaternions(rotation, start))
