"""What the bridge knows of the arm, all from its CRTK topics."""

import itertools
import math
from collections import deque

from stillheart_core.control.reasons import FAULT_HOLD_TIME, Fault, Reason, format_mm
from stillheart_core.geometry import (
    IDENTITY,
    ZERO,
    Pose,
    Vector,
    add_vectors,
    compose_poses,
    compute_rotation_angle,
    invert_pose,
    is_valid_pose,
    subtract_vectors,
)
from stillheart_core.timing.liveness import Liveness, Timing

TIMEOUT = 0.12
MIN_RATE_HZ = 25.0
# The arm's loop runs at 1.5 kHz, and two topics of one publishing cycle can come from successive iterations.
PAIRING_TOLERANCE = 0.002
MAX_BASE_TRANSLATION = 0.001
MAX_BASE_ROTATION = 0.01
# A new base must leave at most this fraction of the old one's residual. One that moves steadily leaves half.
MAX_RESIDUAL_RATIO = 0.7
FOLLOWING_TIMEOUT = 0.06
SETTLING_TIME = 0.1
MOTOR_ACCELERATION = 4.0
"""Yaw and pitch saturate near this, m/s^2, so a fast arm overshoots its path by its braking distance."""
SPEED_SAMPLE_PERIOD, SPEED_SAMPLE_COUNT = 0.02, 10


class ArmMonitor:
    """`base` places the remote centre's frame (the local one) in the arm's frame, that of measured_cp."""

    def __init__(self, following_tolerance: float) -> None:
        self._tolerance = following_tolerance
        self._liveness = Liveness("arm pose", TIMEOUT, MIN_RATE_HZ)
        self._unpaired: tuple[deque[tuple[Timing, Pose]], ...] = (deque(maxlen=20), deque(maxlen=20))
        self._base_moved_until = self._suspended_until = -math.inf
        self._candidate_base: Pose | None = None
        self._expected: deque[tuple[float, Vector]] = deque(maxlen=100)
        self._off_path_since = math.inf
        self._history: deque[tuple[float, Pose]] = deque(maxlen=256)
        self._ages: deque[float] = deque(maxlen=100)
        self._operating_state, self._path_error = "no operating_state received", 0.0
        self.ready = False
        self.frame = ""
        self.base = self.base_inverse = self.pose = self.local = Pose(ZERO, IDENTITY)
        self.sample_time = -math.inf
        """When `pose` and `local` were measured, on the steady clock."""
        self.jaw: float | None = None

    @property
    def clock_offset(self) -> float:
        """The minimum recent age of the arm's stamps: its clock's offset plus the link's delay."""
        return abs(min(self._ages, default=0.0))

    def handle_operating_state(self, state: str, homed: bool, busy: bool) -> None:
        self.ready = state == "ENABLED" and homed and not busy
        self._operating_state = f"state {state}, is_homed {homed}, is_busy {busy}"

    def handle_pose(self, timing: Timing, frame: str, pose: Pose, *, local: bool) -> None:
        """One measured_cp or local/measured_cp. A sample counts once both have come."""
        if not (timing.is_recent(TIMEOUT) and is_valid_pose(pose)):
            return
        if not local and frame != self.frame:
            self._record_base_motion(timing.received)
            self.frame = frame
        others = self._unpaired[not local]
        while others and others[0][0].stamp < timing.stamp - PAIRING_TOLERANCE:
            others.popleft()
        if not others or others[0][0].stamp > timing.stamp + PAIRING_TOLERANCE:
            self._unpaired[local].append((timing, pose))
        elif local:
            self._handle_sample(timing, others.popleft()[1], pose)
        else:
            self._handle_sample(timing, pose, others.popleft()[1])

    def handle_jaw(self, timing: Timing, angle: float) -> None:
        if timing.is_recent(TIMEOUT) and math.isfinite(angle):
            self.jaw = angle

    def interpolate_pose(self, time: float) -> Pose:
        """The measured pose at a recent time. Only its position is interpolated."""
        later_time, later = math.inf, self.pose
        for sample_time, pose in reversed(self._history):
            if sample_time <= time:
                fraction = (time - sample_time) / (later_time - sample_time)
                step = subtract_vectors(later.position, pose.position)
                return Pose(add_vectors(pose.position, step, fraction), pose.orientation)
            later_time, later = sample_time, pose
        return later

    def record_expected_position(self, now: float, local_position: Vector) -> None:
        self._expected.append((now, local_position))

    def suspend_following_check(self, now: float) -> None:
        self._suspended_until = now + SETTLING_TIME

    def clear_expected_positions(self) -> None:
        self._expected.clear()
        self._off_path_since = math.inf

    def find_fault(self, now: float) -> Fault | None:
        liveness = self._liveness
        if not self.ready:
            return Fault(Reason.ARM_NOT_READY, self._operating_state)
        if now > liveness.deadline:
            return Fault(Reason.ARM_LOST, liveness.describe_timeout(now))
        if now < self._base_moved_until:
            limits = f"{format_mm(MAX_BASE_TRANSLATION)} or {MAX_BASE_ROTATION} rad"
            return Fault(Reason.BASE_MOVED, f"the base frame was renamed, or moved by more than {limits}")
        if self.sample_time - self._off_path_since >= FOLLOWING_TIMEOUT:
            error, limit = format_mm(self._path_error), format_mm(self._tolerance)
            return Fault(
                Reason.ARM_NOT_FOLLOWING,
                f"the arm is {error} off its path, over following_tolerance ({limit})",
            )
        return Fault(Reason.ARM_SLOW, liveness.rate_error) if liveness.rate_error else None

    def _handle_sample(self, timing: Timing, pose: Pose, local: Pose) -> None:
        if timing.steady_time <= self.sample_time:
            return
        candidate, self._candidate_base = self._candidate_base, None
        is_local = self.base.orientation is IDENTITY and self.base.position is ZERO and pose == local
        if not is_local and (residual := _compute_residual(self.base, local, pose)) > 1:
            # One corrupt sample must not redirect the retreat, so a new base counts once it is seen twice.
            self._candidate_base = compose_poses(pose, invert_pose(local))
            if candidate is None or _compute_residual(candidate, local, pose) > MAX_RESIDUAL_RATIO * residual:
                return
            self._record_base_motion(timing.received)
            self.base, self.base_inverse = self._candidate_base, invert_pose(self._candidate_base)
        self.pose, self.local, self.sample_time = pose, local, timing.steady_time
        self._ages.append(timing.age)
        self._history.append((self.sample_time, pose))
        self._liveness.record_message(timing.received)

        expected = self._expected
        while len(expected) > 1 and expected[0][0] + expected[1][0] < 2 * self.sample_time:
            expected.popleft()
        self._path_error = math.dist(expected[0][1], local.position) if expected else 0.0
        if (
            self._path_error > self._tolerance
            and self.sample_time > self._suspended_until
            and self._path_error > self._tolerance + self._compute_braking_distance()
        ):
            self._off_path_since = min(self._off_path_since, self.sample_time)
        else:
            self._off_path_since = math.inf

    def _compute_braking_distance(self) -> float:
        """From the peak of the arm's recent measured speed, so a blocked arm gets no allowance."""
        times = (self.sample_time - index * SPEED_SAMPLE_PERIOD for index in range(SPEED_SAMPLE_COUNT))
        positions = (self.interpolate_pose(time).position for time in times)
        speed = max(itertools.starmap(math.dist, itertools.pairwise(positions))) / SPEED_SAMPLE_PERIOD
        return speed**2 / (2 * MOTOR_ACCELERATION)

    def _record_base_motion(self, now: float) -> None:
        if self.sample_time > -math.inf:
            self._base_moved_until = now + FAULT_HOLD_TIME


def _compute_residual(base: Pose, local: Pose, pose: Pose) -> float:
    """Over 1 if `base` does not transform `local` to `pose`."""
    implied = compose_poses(base, local)
    return max(
        math.dist(implied.position, pose.position) / MAX_BASE_TRANSLATION,
        compute_rotation_angle(implied.orientation, pose.orientation) / MAX_BASE_ROTATION,
    )
