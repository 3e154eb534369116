"""The simulated arm's dynamics: joints under their servos, joints under efforts, or the paper's plant."""

from collections.abc import Sequence

from stillheart_core.arm import kinematics
from stillheart_core.arm.joints import MAX_STEP_TICKS, TICK, WRIST_DECAY, WRIST_LAG, Joint
from stillheart_core.geometry import (
    ZERO,
    Pose,
    Vector,
    add_vectors,
    compute_dot_product,
    scale_vector,
    subtract_vectors,
)
from stillheart_core.plant import Plant

START_JOINTS = (0.0, 0.0, 0.12, 0.0, 0.0, 0.0, 0.0)
DIFFERENCE_STEP = 1e-6
"""The time step of finite differences, s."""


class Mechanism:
    """Lists of joint values hold the six joints, then the jaw. Vectors are in the RCM's frame."""

    def __init__(self, inertia: Vector, plant: Plant) -> None:
        self.joints = [Joint(index, inertia[index], START_JOINTS[index]) for index in range(3)]
        self.wrist = list(START_JOINTS[3:])
        self.goal = list(START_JOINTS)
        self.jammed = False
        self.efforts: Sequence[float] | None = None
        """The joint efforts while the servos are off."""
        self.force: Vector | None = None
        """The force on the plant, in force mode."""
        self.rest = ZERO
        self._pose, self._velocity = kinematics.compute_forward_kinematics(START_JOINTS), ZERO
        self._transitions = [plant.compute_transition(ticks * TICK) for ticks in range(MAX_STEP_TICKS + 1)]

    def step(self, ticks: int) -> None:
        if self.jammed:
            self._velocity = ZERO
            for joint in self.joints:
                joint.velocity = 0.0
        elif self.force is not None:
            self._step_plant(self.force, ticks)
        elif self.efforts is not None:
            for joint, effort in zip(self.joints, self.efforts, strict=False):
                joint.apply_effort(effort, ticks)
        else:
            for joint in self.joints:
                joint.step_servo(ticks)
            # No inertia or friction is published for the wrist, so only its servos' lag is modelled.
            decay, (a, b, c, d), (_, _, _, e, f, g, h) = WRIST_DECAY[ticks], self.wrist, self.goal
            self.wrist = [e + decay * (a - e), f + decay * (b - f), g + decay * (c - g), h + decay * (d - h)]

    def set_goal(self, goal: list[float], velocities: Sequence[float] = ZERO) -> None:
        if self.force is not None:
            self._leave_plant()
        self.efforts, self.goal = None, goal
        yaw, pitch, insertion = self.joints
        yaw.goal, pitch.goal, insertion.goal = goal[:3]
        yaw.goal_velocity, pitch.goal_velocity, insertion.goal_velocity = velocities[:3]

    def apply_efforts(self, efforts: Sequence[float]) -> None:
        if self.force is not None:
            self._leave_plant()
        self.efforts = efforts

    def apply_force(self, force: Vector) -> None:
        """The pivot becomes the plant, from its present position and velocity. Its orientation stays."""
        if self.force is None:
            self._pose, self._velocity = self.get_pose(), self.get_velocity()
        self.force, self.efforts = force, None

    @property
    def is_servoing(self) -> bool:
        return self.force is None and self.efforts is None

    def get_positions(self) -> list[float]:
        if self.force is not None:
            return self._solve_joints(self._pose.position)
        yaw, pitch, insertion = self.joints
        return [yaw.position, pitch.position, insertion.position, *self.wrist]

    def get_velocities(self) -> list[float]:
        if self.force is not None:
            next_value = self._solve_joints(add_vectors(self._pose.position, self._velocity, DIFFERENCE_STEP))
            return [(b - a) / DIFFERENCE_STEP for a, b in zip(self.get_positions(), next_value, strict=True)]
        rate = 1 / WRIST_LAG if self.efforts is None and not self.jammed else 0.0
        wrist = [rate * (goal - q) for goal, q in zip(self.goal[3:], self.wrist, strict=True)]
        return [joint.velocity for joint in self.joints] + wrist

    def get_motor_efforts(self) -> list[float]:
        if self.force is not None:
            columns = kinematics.compute_jacobian(self.get_positions())
            return [compute_dot_product(linear, self.force) for linear, _ in columns] + [0.0]
        efforts = self.efforts or [joint.compute_servo_effort() for joint in self.joints]
        return [joint.limit_effort(effort) for joint, effort in zip(self.joints, efforts, strict=False)] + [
            0.0
        ] * 4

    def get_pose(self) -> Pose:
        return (
            self._pose
            if self.force is not None
            else kinematics.compute_forward_kinematics(self.get_positions())
        )

    def get_velocity(self) -> Vector:
        if self.force is not None:
            return self._velocity
        positions = self.get_positions()
        next_value = [
            q + DIFFERENCE_STEP * speed for q, speed in zip(positions, self.get_velocities(), strict=True)
        ]
        return scale_vector(
            subtract_vectors(
                kinematics.compute_pivot_position(next_value), kinematics.compute_pivot_position(positions)
            ),
            1 / DIFFERENCE_STEP,
        )

    def _step_plant(self, force: Vector, ticks: int) -> None:
        xx, xv, xf, vx, vv, vf = self._transitions[ticks]
        offset, velocity = subtract_vectors(self._pose.position, self.rest), self._velocity
        position = add_vectors(add_vectors(add_vectors(self.rest, offset, xx), velocity, xv), force, xf)
        self._pose = Pose(position, self._pose.orientation)
        self._velocity = add_vectors(add_vectors(scale_vector(offset, vx), velocity, vv), force, vf)

    def _solve_joints(self, position: Vector) -> list[float]:
        solution = kinematics.solve_inverse_kinematics(Pose(position, self._pose.orientation), self.wrist[0])
        return [*(solution or self.goal[:6]), self.wrist[3]]

    def _leave_plant(self) -> None:
        positions, velocities = self.get_positions(), self.get_velocities()
        for joint, position, velocity in zip(self.joints, positions, velocities, strict=False):
            joint.position, joint.velocity = position, velocity
        self.wrist, self.force = positions[3:], None
