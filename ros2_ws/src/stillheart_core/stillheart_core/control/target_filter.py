"""Validation of target poses. The controller and the bridge each run their own filter."""

import math
from dataclasses import dataclass

from stillheart_core.control.reasons import Fault, Reason, format_mm
from stillheart_core.control.registration import Registration
from stillheart_core.geometry import ZERO, Vector
from stillheart_core.motion.dropouts import is_dropout
from stillheart_core.settings import InvalidSettingError, Settings, define_setting
from stillheart_core.timing.liveness import Liveness, Timing

MIN_RATE_HZ = 7.0
# No tracker in an operating theatre is this many metres from its target.
MAX_TARGET_DISTANCE = 3.0
# Longer than any timeout, so that a lasting jump stops the arm before it is accepted, s.
RESTART_TIMEOUT = 0.6
LATENCY_UNSTATED = -1.0


@dataclass(frozen=True)
class TargetChecks(Settings):
    timeout: float = define_setting(
        0.185, "the target is lost after this long without a good pose, s", (0.05, 0.5)
    )
    max_age: float = define_setting(0.4, "a pose captured longer ago than this is dropped, s", (0.01, 1.0))
    max_jump: float = define_setting(
        0.012, "a pose further than this from the last is dropped, m", (0.001, 0.05)
    )
    latency: float = define_setting(
        LATENCY_UNSTATED,
        "from a pose's capture to its stamp, s; -1 is not stated, which prevents engaging",
        (LATENCY_UNSTATED, 0.3),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if LATENCY_UNSTATED < self.latency < 0:
            raise InvalidSettingError(f"latency is {self.latency:g} s: a stamp cannot precede its capture")

    @property
    def is_latency_stated(self) -> bool:
        return self.latency >= 0

    @property
    def stamp_delay(self) -> float:
        """What to subtract from a stamp to get the capture time, s."""
        return max(self.latency, 0.0)


class TargetFilter:
    """`position` is the last accepted pose in the arm's frame; the stamp of `timing` is its capture time."""

    def __init__(self, checks: TargetChecks, registration: Registration) -> None:
        self._checks, self._registration = checks, registration
        self._liveness = Liveness("target pose", checks.timeout, MIN_RATE_HZ)
        self._rejection: Fault | None = None
        self.timing = Timing(-math.inf, -math.inf, 0.0)
        self.position = ZERO
        self.start_count = 0
        """Counts the poses that were accepted with no predecessor to compare with."""
        self.dropped_count = 0

    def accept_pose(self, timing: Timing, frame: str, position: Vector, arm_frame: str) -> bool:
        """Validate one pose, and return whether it replaced `position` and `timing`."""
        checks, registration = self._checks, self._registration
        is_registered = bool(frame) and (frame, arm_frame) == (
            registration.tracker_frame,
            registration.arm_frame,
        )
        in_arm_frame = registration.transform_to_arm(position) if is_registered else position
        corrected = Timing(
            timing.received, timing.stamp - checks.stamp_delay, timing.age + checks.stamp_delay
        )
        is_start = timing.received - self.timing.received > RESTART_TIMEOUT
        if is_dropout(position) or timing.stamp <= 0:
            fault = Fault(Reason.TARGET_INVALID, f"position {position}, stamp {timing.stamp:.3f} s")
        elif (distance := math.hypot(*position)) > MAX_TARGET_DISTANCE:
            fault = Fault(
                Reason.TARGET_UNITS, f"the target is {distance:.1f} m away, over {MAX_TARGET_DISTANCE:g} m"
            )
        elif not (is_registered or (frame and frame == arm_frame)):
            fault = Fault(Reason.TARGET_FRAME, f"the target's frame is {frame!r}, the arm's is {arm_frame!r}")
        elif not timing.is_recent(checks.max_age - checks.stamp_delay):
            limits = f"outside {checks.stamp_delay:g} s to target.max_age ({checks.max_age:g} s)"
            fault = Fault(Reason.TARGET_CLOCK, f"the pose is {corrected.age:.3f} s old, {limits}")
        elif not is_start and corrected.stamp <= self.timing.stamp:
            fault = Fault(Reason.TARGET_INVALID, f"stamp {timing.stamp:.3f} s is repeated or out of order")
        elif not is_start and (jump := math.dist(in_arm_frame, self.position)) > checks.max_jump:
            limit = f"target.max_jump ({format_mm(checks.max_jump)})"
            fault = Fault(
                Reason.TARGET_JUMPED, f"the target moved {format_mm(jump)} in one pose, over {limit}"
            )
        else:
            self._rejection, self.timing, self.position = None, corrected, in_arm_frame
            self.start_count += is_start
            self._liveness.record_message(timing.received)
            return True
        self._rejection = fault
        self.dropped_count += 1
        return False

    def restart(self) -> None:
        """Accept the next valid pose wherever it is."""
        self.timing = self.timing._replace(received=-math.inf)

    def find_fault(self, now: float) -> Fault | None:
        liveness = self._liveness
        if now > liveness.deadline:
            return self._rejection or Fault(Reason.TARGET_LOST, liveness.describe_timeout(now))
        return Fault(Reason.TARGET_SLOW, liveness.rate_error) if liveness.rate_error else None
