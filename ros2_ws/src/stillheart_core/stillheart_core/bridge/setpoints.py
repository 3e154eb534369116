"""Converts the tip's goal into limited, lead-compensated set-points for the jaw pivot."""

import math

from stillheart_core.arm.lead import AccelerationStep
from stillheart_core.bridge.arm_monitor import ArmMonitor
from stillheart_core.bridge.limiter import Limiter
from stillheart_core.bridge.outputs import RETREAT_DWELL
from stillheart_core.bridge.ramp import PEAK_SPEED_FACTOR, Ramp
from stillheart_core.bridge.settings import UNCAPPED, BridgeSettings
from stillheart_core.bridge.tissue import Tissue
from stillheart_core.control.virtual_tool import PathPoint
from stillheart_core.geometry import (
    IDENTITY,
    ZERO,
    Pose,
    Quaternion,
    Vector,
    add_vectors,
    compose_poses,
    compute_dot_product,
    multiply_quaternions,
    rotate_vector,
    scale_vector,
    subtract_vectors,
)

APPROACH_SPEED = 0.04
RETREAT_CLEARANCE = 0.004
"""A retreat ends at least this far over the envelope, m."""
ARRIVAL_TOLERANCE = 0.0001


class SetpointGenerator:
    """Paths are the jaw pivot's, in the remote centre's frame. Set-points are in the arm's frame."""

    def __init__(self, settings: BridgeSettings, arm: ArmMonitor, tissue: Tissue) -> None:
        self._settings, self._arm, self._tissue = settings, arm, tissue
        self._limiter = Limiter(settings.limits, 0.0, ZERO)
        self._wrist, self._arrival_time = IDENTITY, math.inf
        self.ramp = Ramp(0.0, 0.0, ZERO)
        self.retreat_position = self.centre = ZERO

    @property
    def position(self) -> Vector:
        return self._limiter.position

    def restart_from_arm(self, now: float) -> None:
        self._limiter = Limiter(self._settings.limits, now, self._arm.local.position)

    def start_approach(self, now: float, centre: Vector, offset: Vector) -> None:
        """`centre` is the virtual tool's position, about which `amplitude` caps the motion."""
        self.centre, normal = centre, self._tissue.normal
        approach = subtract_vectors(add_vectors(centre, offset), self.locate_tip(self._arm.pose))
        # Motion away from the tissue need not be slow.
        distance = math.dist(approach, scale_vector(normal, max(compute_dot_product(approach, normal), 0.0)))
        duration = max(self._settings.ramp_time, PEAK_SPEED_FACTOR * distance / APPROACH_SPEED)
        self.ramp = Ramp(now, duration, self._arm.local.position)
        self.restart_from_arm(now)

    def start_retreat(self, now: float, retreat: Vector, orientation: Quaternion) -> None:
        """The retreat has no ramp: it is as fast as the limits allow."""
        self.retreat_position = add_vectors(self.position, retreat)
        self.ramp, self._arrival_time = Ramp(now, 0.0, self.position), math.inf
        self._wrist = multiply_quaternions(self._arm.base_inverse.orientation, orientation)

    def cap_amplitude(self, tool: PathPoint) -> PathPoint:
        if (cap := self._settings.amplitude) >= UNCAPPED:
            return tool
        excursion = subtract_vectors(tool.position, self.centre)
        gain = cap / math.hypot(cap, *excursion)
        return PathPoint(
            add_vectors(self.centre, excursion, gain),
            scale_vector(tool.velocity, gain**3),
            scale_vector(tool.acceleration, gain**3),
        )

    def compute_goal(self, tool: PathPoint, offset: PathPoint, orientation: Quaternion) -> PathPoint:
        """The pivot's path that puts the tip at `tool` plus `offset`, both in the arm's frame."""
        position, velocity, acceleration = tool
        pivot = self.locate_pivot(add_vectors(position, offset.position), orientation)
        if offset.velocity is not ZERO:
            velocity = add_vectors(velocity, offset.velocity)
            acceleration = add_vectors(acceleration, offset.acceleration)
        origin, rotation = self._arm.base_inverse
        if rotation is IDENTITY and origin is ZERO:
            return PathPoint(pivot, velocity, acceleration)
        return PathPoint(
            add_vectors(origin, rotate_vector(rotation, pivot)),
            rotate_vector(rotation, velocity),
            rotate_vector(rotation, acceleration),
        )

    def follow_goal(
        self, now: float, goal: PathPoint, force_change: AccelerationStep | None = None
    ) -> Vector:
        requested = self.ramp.blend_goal(now, goal)
        path = self._limiter.limit_path(now, requested)
        if path != requested:
            # At its limits the arm lags further than its model says, which is not a collision.
            self._arm.suspend_following_check(now)
        step = self._validate_force_change(force_change, path) if force_change and path == goal else None
        setpoint = self._limiter.limit_setpoint(self._settings.arm_model.compute_setpoint(*path, step))
        return self.transform_to_arm(setpoint)

    def follow_retreat(self, now: float) -> Pose:
        position = self.follow_goal(now, PathPoint(self.retreat_position, ZERO, ZERO))
        if math.dist(self.position, self.retreat_position) < ARRIVAL_TOLERANCE:
            self._arrival_time = min(self._arrival_time, now)
        return Pose(position, compose_poses(self._arm.base, Pose(ZERO, self._wrist)).orientation)

    def has_retreated(self, now: float) -> bool:
        return now >= self._arrival_time + RETREAT_DWELL

    def compute_retreat(self, pivot: Vector) -> Vector:
        """The retreat from `pivot`, cut short at the edge of the workspace."""
        return subtract_vectors(self._settings.limits.clamp_point(self._locate_retreat_end(pivot)), pivot)

    def is_in_workspace(self, pivot: Vector) -> bool:
        limits = self._settings.limits
        return limits.contains(pivot) and limits.contains(self._locate_retreat_end(pivot))

    def _locate_retreat_end(self, pivot: Vector) -> Vector:
        """Along the shaft, towards this frame's origin, and along the normal until clear of the envelope."""
        length, normal = self._settings.retreat, self._tissue.normal
        tip = self.locate_tip(Pose(self.transform_to_arm(pivot), self._arm.pose.orientation))
        rise = self._tissue.stand_off.clear_height + RETREAT_CLEARANCE - compute_dot_product(tip, normal)
        shaft = scale_vector(pivot, -length / max(math.hypot(*pivot), 1e-6))
        normal = rotate_vector(self._arm.base_inverse.orientation, normal)
        return add_vectors(
            add_vectors(pivot, shaft), normal, max(rise, length) - compute_dot_product(shaft, normal)
        )

    def transform_to_arm(self, local: Vector) -> Vector:
        origin, rotation = self._arm.base
        return add_vectors(origin, rotate_vector(rotation, local))

    def locate_pivot(self, tip: Vector, orientation: Quaternion) -> Vector:
        return add_vectors(tip, rotate_vector(orientation, (0.0, 0.0, -self._settings.tip_offset)))

    def locate_tip(self, pose: Pose) -> Vector:
        position, orientation = pose
        return add_vectors(position, rotate_vector(orientation, (0.0, 0.0, self._settings.tip_offset)))

    def _validate_force_change(self, step: AccelerationStep, path: PathPoint) -> AccelerationStep | None:
        """The planned change in the remote centre's frame, unless a limit would clip it."""
        change = rotate_vector(self._arm.base_inverse.orientation, step.change)
        peak = max(map(abs, add_vectors(path.acceleration, change)))
        is_allowed = self._settings.amplitude >= UNCAPPED and peak <= self._settings.limits.acceleration
        return AccelerationStep(step.delay, change) if is_allowed else None
