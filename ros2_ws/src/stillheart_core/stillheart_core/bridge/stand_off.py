"""The tip's height over the target: large enough that a fault too small to detect cannot close it.

A predictable heart gets a multiple of the measured error. Any fault raises that error, and so the stand-off,
up to the height at which the tip clears the whole envelope whatever the tracker reports.
"""

import math

from stillheart_core.bridge.envelope import RELATIVE_TOLERANCE
from stillheart_core.bridge.ramp import step_damped_filter
from stillheart_core.bridge.settings import CAPPED_STAND_OFF, UNCAPPED, BridgeSettings
from stillheart_core.bridge.tissue_monitor import TissueMonitor
from stillheart_core.control.reasons import Check, Reason, format_mm
from stillheart_core.control.virtual_tool import PathPoint
from stillheart_core.geometry import Vector, add_vectors, compute_dot_product

ERROR_GAIN = 4.0
MARGIN, RELATIVE_MARGIN = 0.0002, 0.05
"""Over the envelope: m, and a fraction of its height."""
LARGE_HEIGHT, LARGE_MARGIN = 0.007, 0.3
"""A large heart may exceed its record by more, so height past the first, m, adds this fraction too."""
ANOMALY_LIFT = 0.006
"""Added after an anomalous error, since it may be a cough, m."""
MIN_LIFT = 0.002
"""After any other anomaly. A tracker that copies the tool follows the lift, and so reveals itself, m."""
EVASION_GAIN, EVASION_RETURN_SPEED = 15.0, 0.015
"""A cough cannot wait for an anomaly, so a surge lifts the tip by this multiple of itself, up to
`ANOMALY_LIFT`. Most surges are twitches, so the tip returns at this speed, m/s."""
DEPTH_TOLERANCE = 0.0003
"""A pose further than this under the envelope may be the start of a slide that breathing then hides, m."""
MAX_CLIPPING = 0.001
"""A heart within this of the minimum stand-off keeps it, and the tool omits the deepest part of a beat, m."""
# Until one beat has been seen the heart may be this large; until a breath has, this much larger, m.
FIRST_BEAT_TIME, MAX_HEART_SIZE, BREATH_SIZE = 1.5, 0.025, 0.004
# Engaging ends with a slow descent from at least this far over the minimum, m.
DESCENT_HEIGHT = 0.005
NARROWING_SPEED, NARROWING_RATE = 0.001, 0.5
"""The stand-off narrows at this speed, m/s, plus this fraction of the excess per second."""
BANDWIDTH = 50.0  # rad/s


class StandOff:
    """The surgeon's offset starts at `minimum`; `widening` is added to it along the normal."""

    def __init__(self, settings: BridgeSettings) -> None:
        self._settings, self._is_capped = settings, settings.amplitude < UNCAPPED
        self.minimum = max(settings.stand_off, CAPPED_STAND_OFF if self._is_capped else 0.0)
        # Force mode has no set-point to add a widening to.
        self._maximum = (
            max(settings.max_stand_off, self.minimum) if settings.mode == "position" else self.minimum
        )
        self.required = self._safe = self.minimum
        self.clear_height = self._floor = -math.inf
        """`clear_height` is above all that the tissue is known to reach."""
        self._ceiling, self._time, self._clipping = math.inf, 0.0, 0.0
        self.widening = self._velocity = self._acceleration = 0.0
        self._goal = self._steady_goal = self._evasion = 0.0
        """Of the widening, with and without the evasion."""

    def update_requirement(self, now: float, monitor: TissueMonitor, *, is_trusted: bool) -> None:
        envelope = monitor.envelope
        top, self._floor, self._ceiling = envelope.top, envelope.floor, envelope.ceiling
        height = top - self._floor
        margin = MARGIN + RELATIVE_MARGIN * height + LARGE_MARGIN * max(height - LARGE_HEIGHT, 0.0)
        self.clear_height = top + margin
        self._safe = self.clear_height - self._floor
        excursion = max(*envelope.excursion[:2], 0.0) if envelope.is_learned else 0.0
        self._clipping = min(max(self.minimum + 2 * MAX_CLIPPING - self._safe, 0.0), MAX_CLIPPING)
        required = self._safe - self._clipping + ERROR_GAIN * max(excursion - MAX_CLIPPING, 0.0)
        self._evasion = min(EVASION_GAIN * monitor.surge, ANOMALY_LIFT)
        if not envelope.is_learned:
            required = max(required + BREATH_SIZE, MAX_HEART_SIZE if envelope.age < FIRST_BEAT_TIME else 0.0)
        elif now < monitor.error_expiry:
            required = max(required, self.minimum) + ANOMALY_LIFT
        elif now < monitor.anomaly_expiry:
            # While the poses may be wrong, a beat that exceeds the envelope would go unseen.
            lift = min(max(RELATIVE_TOLERANCE * height, MIN_LIFT), ANOMALY_LIFT)
            required = max(required, self.minimum) + lift
        elif is_trusted and not self._is_capped:
            predicted = max(ERROR_GAIN * monitor.peak_error, monitor.peak_rise)
            if (slide := envelope.unexplained_depth - DEPTH_TOLERANCE) > 0:
                predicted = max(predicted, self.minimum + ERROR_GAIN * slide)
            if predicted < max(required, self.minimum):
                # The forecast protects the tip, so the floor need not cut into any beat.
                required, self._safe, self._clipping = predicted, min(self._safe, predicted), -MAX_CLIPPING
        self.required = min(max(required, self.minimum), self._maximum)

    @property
    def is_reachable(self) -> bool:
        return self._safe <= max(self._settings.max_stand_off, self.minimum)

    def check_reachable(self) -> Check:
        limit = f"max_stand_off is {format_mm(self._settings.max_stand_off)}"
        detail = f"this heart needs a stand-off of {format_mm(max(self._safe, self.minimum))}; {limit}"
        return Check(Reason.STAND_OFF_UNREACHABLE, self.is_reachable, detail)

    def compute_rest_offset(self, normal: Vector, height: float) -> Vector:
        lateral = self._settings.lateral_offset
        return add_vectors(lateral, normal, height - compute_dot_product(lateral, normal))

    def start_descent(self, now: float) -> None:
        start = min(max(self.required, self.minimum + DESCENT_HEIGHT), self._maximum)
        self.widening = self._goal = self._steady_goal = start - self.minimum
        self._time, self._velocity, self._acceleration = now, 0.0, 0.0

    def advance(self, now: float, surgeon_height: float, *, is_at_tissue: bool) -> None:
        """Narrowing never takes the tip under `minimum`, and nothing moves a tip that is at the tissue."""
        dt, self._time = min(now - self._time, 0.02), now
        goal = self._goal
        if not (goal or self.widening or self._evasion) and self.required == self.minimum:
            return
        if not is_at_tissue:
            required = max(self.required - self.minimum, min(goal, self.minimum - surgeon_height - 1e-9), 0.0)
            previous = self._steady_goal
            steady = self._steady_goal = max(
                required, previous - dt * (NARROWING_SPEED + NARROWING_RATE * (previous - required))
            )
            evasion = max(self._evasion, goal - max(previous, steady) - dt * EVASION_RETURN_SPEED)
            goal = self._goal = min(steady + evasion, self._maximum - self.minimum)
        if abs(self.widening - goal) < 1e-9 and abs(self._velocity) < 1e-7:
            self.widening, self._velocity, self._acceleration = goal, 0.0, 0.0
        else:
            self.widening, self._velocity, self._acceleration = step_damped_filter(
                self.widening, self._velocity, goal, BANDWIDTH, dt
            )

    def constrain_path(
        self, tool: PathPoint, normal: Vector, *, is_at_tissue: bool, is_grasping: bool
    ) -> PathPoint:
        """Clamp the tool to the envelope's floor, and in a grasp to its ceiling; then add the widening."""
        position, velocity, acceleration = tool
        height, rate = compute_dot_product(position, normal), compute_dot_product(velocity, normal)
        # Where the tool would come to rest if it braked at half the acceleration limit.
        rest_height = height + rate * abs(rate) / self._settings.limits.acceleration
        floor = self._floor - MARGIN
        if not is_at_tissue:
            clear_floor = self.clear_height - self.minimum - self.widening
            floor = min(max(clear_floor, self._floor - MAX_CLIPPING), self._floor + self._clipping)
        if height < floor or rest_height < floor:
            bound = floor
        elif is_grasping and max(height, rest_height) > self._ceiling + MARGIN:
            bound = self._ceiling + MARGIN
        elif self.widening:
            bound = None
        else:
            return tool
        lift = self.widening, self._velocity, self._acceleration
        if bound is not None:
            lift = (
                lift[0] + bound - height,
                lift[1] - rate,
                lift[2] - compute_dot_product(acceleration, normal),
            )
        return PathPoint(
            add_vectors(position, normal, lift[0]),
            add_vectors(velocity, normal, lift[1]),
            add_vectors(acceleration, normal, lift[2]),
        )
