"""The logic of dvrk_sim: the simulated arm with its frame names, wrench conventions and events."""

from stillheart_core.arm.kinematics import compute_cross_product
from stillheart_core.arm.operating import Event
from stillheart_core.arm.simulated import ArmSettings, SimulatedArm
from stillheart_core.geometry import (
    Pose,
    Vector,
    add_vectors,
    compute_dot_product,
    rotate_vector,
    scale_vector,
)


class ArmLoop(SimulatedArm):
    def __init__(self, settings: ArmSettings, now: float) -> None:
        super().__init__(settings, now)
        self.local_frame = f"{settings.arm.rpartition('/')[2]}_base"
        self.frame = settings.base_frame or self.local_frame
        self._is_force_absolute = False
        self.handle_move_ratio(self.move_ratio)

    def step(self, now: float) -> list[Event]:
        """Advance to `now`, and return the events since the last call."""
        self.advance(now)
        events = list(self.operation.events)
        self.operation.events.clear()
        return events

    def handle_base_frame(self, now: float, frame: str, pose: Pose) -> None:
        self.advance(now)
        if self.set_base_frame(pose):
            self.frame = frame or self.local_frame

    def handle_absolute_force_flag(self, is_absolute: bool) -> None:
        self._is_force_absolute = is_absolute

    def handle_body_force(self, now: float, force: Vector) -> None:
        """`force` is in the tip's axes or, once the absolute flag is set, in those of `measured_cp`."""
        if not self._is_force_absolute:
            force = rotate_vector(self.measured_cp().orientation, force)
        self.servo_cf(now, force)

    def handle_spatial_wrench(self, now: float, force: Vector, torque: Vector) -> None:
        """The wrench acts about the RCM: `force` drives insertion only, and `torque` yaw and pitch."""
        lever = self.local_measured_cp().position
        tip_force = add_vectors(
            compute_cross_product(torque, lever), lever, compute_dot_product(force, lever)
        )
        tip_force = scale_vector(tip_force, 1 / compute_dot_product(lever, lever))
        self.servo_cf(now, rotate_vector(self.base_frame.orientation, tip_force))

    def handle_move_ratio(self, ratio: float) -> None:
        if 0 < ratio <= 1:
            self.move_ratio = ratio
            self.operation.events.append(Event("trajectory_j/ratio", ratio))
        else:
            self.operation.events.append(Event("warning", f"the trajectory ratio is {ratio}, outside (0, 1]"))

    def handle_gravity_compensation(self, is_enabled: bool) -> None:
        if is_enabled:
            self.operation.events.append(Event("warning", "a Classic PSM has no gravity compensation"))
