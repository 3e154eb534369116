"""A Classic PSM with its CRTK commands, free of ROS. Methods carry CRTK's names.

Like the real arm it has no command watchdog, interpolates nothing, and drops commands unless it is ready.
"""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from stillheart_core.arm import kinematics
from stillheart_core.arm.executor import CommandExecutor
from stillheart_core.arm.joints import MAX_STEP_TICKS, TICK
from stillheart_core.arm.mechanism import Mechanism
from stillheart_core.arm.operating import OperatingState, Operation
from stillheart_core.errors import StillheartError
from stillheart_core.geometry import (
    IDENTITY,
    ZERO,
    Pose,
    Quaternion,
    Vector,
    is_valid_pose,
    rotate_vector,
)
from stillheart_core.plant import Plant
from stillheart_core.settings import Settings, define_setting

MAX_GAP_TICKS = round(10.0 / TICK)
"""Of a longer gap between calls only this much is simulated: a jump in time cannot stall the caller."""


@dataclass(frozen=True)
class ArmSettings(Settings):
    arm: str = define_setting("PSM1", "the arm's name, which is also its namespace")
    version: str = define_setting(
        "2.4", "dVRK release: invalid data is stamped zero by 2.4, withheld by 2.3", None, ("2.3", "2.4")
    )
    homed: bool = define_setting(False, "start ENABLED and homed, which a real arm never does")
    transport_delay: float = define_setting(
        0.004, "from a position command's arrival to its effect, s", (0.0, 0.2)
    )
    # None is published for yaw and pitch: the defaults are those that the real gains damp critically.
    inertia: Vector = define_setting(
        (0.075, 0.052, 0.71), "of yaw, pitch and insertion: kg m^2, kg m^2, kg", (0.01, 10.0)
    )
    base_frame: str = define_setting("", "frame_id of measured_cp; empty for the remote centre's frame")
    base_position: Vector = define_setting(ZERO, "of the remote centre in that frame, m", (-10.0, 10.0))
    base_orientation: Quaternion = define_setting(
        IDENTITY, "of the remote centre's axes in that frame: x, y, z, w", (-1.0, 1.0)
    )
    plant: Plant = Plant()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not is_valid_pose(Pose(self.base_position, self.base_orientation)):
            raise StillheartError(
                f"base_orientation must have length 1, not {math.hypot(*self.base_orientation):.4f}"
            )


class SimulatedArm(CommandExecutor):
    """Each command first advances the arm to `now`. Each measurement is as of `time`."""

    def __init__(self, settings: ArmSettings, now: float) -> None:
        super().__init__(
            Mechanism(settings.inertia, settings.plant), Operation(settings.homed), settings.version, now
        )
        self.settings = settings
        self.set_base_frame(Pose(settings.base_position, settings.base_orientation))
        self._delay = round(settings.transport_delay / TICK)
        self._in_transit: deque[tuple[int, Callable[[Any], None], Any]] = deque()
        self._rest: Vector | None = None

    @property
    def operating_state(self) -> OperatingState:
        return self.operation.current

    @property
    def valid(self) -> bool:
        """Whether the measurements are valid: the arm is powered and homed."""
        return self.operation.powered and self.operation.current.is_homed

    def advance(self, now: float) -> None:
        end = round((now - self._epoch) / TICK)
        tick, in_transit = self._tick, self._in_transit
        if end - tick > MAX_GAP_TICKS:
            self._epoch += (end - tick - MAX_GAP_TICKS) * TICK
            end = tick + MAX_GAP_TICKS
        while tick < end:
            while in_transit and in_transit[0][0] <= tick:
                _, execute, argument = in_transit.popleft()
                if self.operation.ready:
                    execute(argument)
                else:
                    self._warn_not_ready()
            stop = tick + (MAX_STEP_TICKS if self._move is None else self._follow_move(self._move))
            if in_transit and in_transit[0][0] < stop:
                stop = in_transit[0][0]
            if end < stop:
                stop = end
            self.mechanism.step(stop - tick)
            tick = self._tick = stop
            if self.operation.due <= self._epoch + tick * TICK:
                self.operation.finish_transition()
                self._hold()

    def local_measured_cp(self) -> Pose:
        return self.mechanism.get_pose()

    def measured_cp(self) -> Pose:
        return self.from_local(self.mechanism.get_pose())

    def measured_velocity(self) -> Vector:
        """The jaw pivot's velocity in the axes of `measured_cp`."""
        return rotate_vector(self.base_frame.orientation, self.mechanism.get_velocity())

    def measured_jaw(self) -> float:
        return self.mechanism.wrist[3]

    def local_setpoint_cp(self) -> Pose:
        return kinematics.compute_forward_kinematics(self.setpoint_jp())

    def state_command(self, now: float, command: str) -> None:
        self.advance(now)
        self.operation.handle_command(now, command)
        self._apply_operating_state()

    def fault(self, now: float, reason: str = "a fault was injected") -> None:
        self.advance(now)
        self.operation.enter_fault(reason)
        self._apply_operating_state()

    def jam(self, now: float, jammed: bool = True) -> None:
        """Stop the arm following, as an obstacle would, with nothing reported."""
        self.advance(now)
        self.mechanism.jammed = jammed

    def set_rest_position(self, position: Vector) -> None:
        """Where force mode's spring rests the jaw pivot, in the frame of `measured_cp`."""
        if math.isfinite(sum(position)):
            self._rest = self.mechanism.rest = self.to_local(Pose(position, IDENTITY)).position

    def servo_cp(self, now: float, pose: Pose) -> None:
        self._enqueue_command(now, self._servo_cp, pose)

    def servo_cs(self, now: float, pose: Pose, velocity: Vector) -> None:
        """As `servo_cp`, with the pivot's velocity fed to the servos' D term until the next command."""
        self._enqueue_command(now, self._servo_cs, (pose, velocity))

    def servo_jp(self, now: float, positions: Sequence[float], velocities: Sequence[float] = ()) -> None:
        self._enqueue_command(now, self._servo_jp, (positions, velocities or [0.0] * 6))

    def servo_jr(self, now: float, steps: Sequence[float]) -> None:
        self._enqueue_command(
            now, lambda steps: self._servo_jp((self._add_to_setpoint(steps), [0.0] * 6)), steps
        )

    def servo_jaw(self, now: float, angle: float) -> None:
        self._enqueue_command(now, self._servo_jaw, angle)

    def servo_jf(self, now: float, efforts: Sequence[float]) -> None:
        self._enqueue_command(now, self._servo_jf, efforts)

    def servo_jaw_effort(self, now: float) -> None:
        """The jaw's own dynamics are not modelled; what matters is that every other servo goes off too."""
        self._enqueue_command(
            now, lambda _: self._servo_jf([0.0] * 6) if self.mechanism.is_servoing else None, None
        )

    def move_cp(self, now: float, pose: Pose) -> None:
        self._enqueue_command(now, lambda pose: self._start_move(self._solve_goal(pose)), pose)

    def move_jp(self, now: float, positions: Sequence[float]) -> None:
        self._enqueue_command(
            now, lambda positions: self._start_move(self._build_joint_goal(positions)), positions
        )

    def move_jr(self, now: float, steps: Sequence[float]) -> None:
        self._enqueue_command(
            now, lambda steps: self._start_move(self._build_joint_goal(self._add_to_setpoint(steps))), steps
        )

    def move_jaw(self, now: float, angle: float) -> None:
        self._enqueue_command(
            now, lambda angle: self._start_move(self._build_jaw_goal(angle), jaw=True), angle
        )

    def hold(self, now: float) -> None:
        self._enqueue_command(now, self._hold, None)

    def servo_cf(self, now: float, force: Vector) -> None:
        """Drive the paper's plant, with no delay, until another command comes. Axes as `measured_cp`."""
        self.advance(now)
        self._in_transit.clear()
        if not self.operation.ready:
            self._warn_not_ready()
        elif self._validate_values(force, 3) and self._enter_cartesian():
            self._end_move(False)
            if self.mechanism.force is None:
                self.mechanism.rest = self._rest or self.mechanism.get_pose().position
            limit = self.settings.plant.max_force
            x, y, z = (max(-limit, min(limit, part)) for part in force)
            self.mechanism.apply_force(rotate_vector(self._base_inverse.orientation, (x, y, z)))

    def _enqueue_command(self, now: float, execute: Callable[[Any], None], argument: Any) -> None:
        self.advance(now)
        self._in_transit.append((self._tick + self._delay, execute, argument))
