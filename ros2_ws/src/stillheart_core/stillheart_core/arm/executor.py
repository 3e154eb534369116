"""What the simulated arm does with a motion command once it has arrived."""

import math
from collections.abc import Sequence

from stillheart_core.arm import kinematics
from stillheart_core.arm.joints import (
    DISC_TOLERANCE,
    TICK,
    TOLERANCES,
    clip_to_joint_limits,
    compute_max_disc_error,
)
from stillheart_core.arm.mechanism import DIFFERENCE_STEP, Mechanism
from stillheart_core.arm.move import Move
from stillheart_core.arm.operating import Event, Operation
from stillheart_core.geometry import (
    IDENTITY,
    ZERO,
    Pose,
    Vector,
    add_vectors,
    compose_poses,
    invert_pose,
    is_valid_pose,
)

ORIGIN = Pose(ZERO, IDENTITY)
CARTESIAN_INSERTION = 0.043 + kinematics.SHAFT_SETBACK
"""A Cartesian mode cannot be entered with less insertion than this, m."""
GOAL_INSERTION = 0.045 + kinematics.SHAFT_SETBACK
MOVE_STEP_TICKS = 10


class CommandExecutor:
    """Turns commands into joint goals. `SimulatedArm` adds their transport and advances the time."""

    def __init__(self, mechanism: Mechanism, operation: Operation, version: str, now: float) -> None:
        self.mechanism, self.operation = mechanism, operation
        self.base_frame = self._base_inverse = ORIGIN
        self.move_ratio = 1.0
        self._epoch, self._tick = now, 0
        self._tolerances = TOLERANCES[version]
        self._move: Move | None = None
        self._cartesian = False

    @property
    def time(self) -> float:
        return self._epoch + self._tick * TICK

    def setpoint_jp(self) -> list[float]:
        """The six joints, then the jaw. With the servos off, the set-point follows the measurement."""
        return self.mechanism.goal if self.mechanism.is_servoing else self.mechanism.get_positions()

    def set_base_frame(self, pose: Pose) -> bool:
        """Return whether `pose` was valid and applied."""
        if is_valid := is_valid_pose(pose):
            self.base_frame, self._base_inverse = pose, ORIGIN if pose == ORIGIN else invert_pose(pose)
        return is_valid

    def from_local(self, pose: Pose) -> Pose:
        return pose if self._base_inverse is ORIGIN else compose_poses(self.base_frame, pose)

    def to_local(self, pose: Pose) -> Pose:
        return pose if self._base_inverse is ORIGIN else compose_poses(self._base_inverse, pose)

    def _servo_cp(self, pose: Pose) -> None:
        self._servo(self._solve_goal(pose))

    def _servo_cs(self, command: tuple[Pose, Vector]) -> None:
        pose, velocity = command
        goal = self._solve_goal(pose)
        next_goal = goal and self._solve_goal(
            pose._replace(position=add_vectors(pose.position, velocity, DIFFERENCE_STEP))
        )
        if goal and next_goal:
            self._servo(goal, [(b - a) / DIFFERENCE_STEP for a, b in zip(goal, next_goal, strict=True)])

    def _servo_jp(self, command: tuple[Sequence[float], Sequence[float]]) -> None:
        if self._validate_values(command[1], 6):
            self._servo(self._build_joint_goal(command[0]), command[1])

    def _servo_jaw(self, angle: float) -> None:
        self._servo(self._build_jaw_goal(angle))

    def _servo_jf(self, efforts: Sequence[float]) -> None:
        if self._validate_values(efforts, 6):
            self._cartesian = False
            self._end_move(False)
            self.mechanism.apply_efforts(efforts)

    def _hold(self, _: None = None) -> None:
        self._cartesian = False
        self._servo(list(self.setpoint_jp()))

    def _solve_goal(self, pose: Pose) -> list[float] | None:
        if not (self._cartesian or self._enter_cartesian()):
            return None
        goal = kinematics.solve_inverse_kinematics(self.to_local(pose), self.mechanism.wrist[0])
        if goal is None:
            self.operation.events.append(Event("error", "no inverse kinematics for this goal"))
            return None
        if goal[2] < GOAL_INSERTION:
            goal[2] = GOAL_INSERTION
        goal.append(self.mechanism.goal[6])
        return clip_to_joint_limits(goal)

    def _build_joint_goal(self, positions: Sequence[float]) -> list[float] | None:
        if not self._validate_values(positions, 6):
            return None
        self._cartesian = False
        return clip_to_joint_limits([*positions, self.mechanism.goal[6]])

    def _build_jaw_goal(self, angle: float) -> list[float] | None:
        return (
            clip_to_joint_limits([*self.setpoint_jp()[:6], angle])
            if self._validate_values([angle], 1)
            else None
        )

    def _add_to_setpoint(self, steps: Sequence[float]) -> Sequence[float]:
        return [q + step for q, step in zip(self.setpoint_jp(), steps, strict=False)]

    def _servo(self, goal: list[float] | None, velocities: Sequence[float] = ZERO) -> None:
        if goal is not None:
            if self._move is not None:
                self._end_move(False)
            self._track_goal(goal, velocities)

    def _track_goal(self, goal: list[float], velocities: Sequence[float]) -> None:
        mechanism = self.mechanism
        mechanism.set_goal(goal, velocities)
        (yaw, pitch, insertion), wrist, limits = mechanism.joints, mechanism.wrist, self._tolerances
        if (
            abs(goal[0] - yaw.position) > limits[0]
            or abs(goal[1] - pitch.position) > limits[1]
            or abs(goal[2] - insertion.position) > limits[2]
            or (
                math.dist(goal[3:], wrist) > DISC_TOLERANCE / 2
                and compute_max_disc_error(goal[3:], wrist) > DISC_TOLERANCE
            )
        ):
            self.operation.enter_fault("the tracking error passed its tolerance: motor power is off")
            self._apply_operating_state()

    def _start_move(self, goal: list[float] | None, jaw: bool = False) -> None:
        """A move of the jaw keeps the goal of the arm's move under way, and the other way round."""
        if goal is not None:
            if self._move is not None:
                goal = self._move.goal[:6] + goal[6:] if jaw else goal[:6] + self._move.goal[6:]
            self._move = Move(self.time, self.setpoint_jp(), goal, self.move_ratio)
            self.operation.update_state(is_busy=True)

    def _follow_move(self, move: Move) -> int:
        self._track_goal(*move.compute_state(self.time))
        if self.time >= move.end:
            self._end_move(True)
        return MOVE_STEP_TICKS

    def _end_move(self, reached: bool) -> None:
        if self._move is not None:
            self._move = None
            self.operation.events.append(Event("goal_reached", reached))
            self.operation.update_state(is_busy=self.operation.due < math.inf)

    def _apply_operating_state(self) -> None:
        if self._move is not None and not self.operation.ready:
            self._hold()
        if not self.operation.powered:
            self.mechanism.apply_efforts(ZERO)

    def _enter_cartesian(self) -> bool:
        self._cartesian = self._cartesian or self.mechanism.get_positions()[2] >= CARTESIAN_INSERTION
        if not self._cartesian:
            self.operation.report_warning(
                self.time, "the tool is too near the remote centre for Cartesian commands"
            )
        return self._cartesian

    def _validate_values(self, values: Sequence[float], count: int) -> bool:
        is_valid = len(values) == count and math.isfinite(sum(values))
        if not is_valid:
            self.operation.report_warning(
                self.time, f"a command was dropped: it needs {count} finite numbers"
            )
        return is_valid

    def _warn_not_ready(self) -> None:
        self.operation.report_warning(
            self.time, "a motion command was dropped: the arm must be ENABLED and homed"
        )
