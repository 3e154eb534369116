"""Whether accepted poses still describe the tissue. It trusts neither the tracker nor the controller.

An anomaly only lifts the tool, so its threshold can be low. A fault stops it, so it needs confirmation.
"""

import math
from collections import deque
from typing import NamedTuple

from stillheart_core.bridge.copy_detector import (
    MIN_BIAS,
    PRECISION_MIN_AGE,
    PRECISION_RATIO,
    PRECISION_WINDOW,
    CopyDetector,
)
from stillheart_core.bridge.envelope import EnvelopeSettings, TissueEnvelope
from stillheart_core.bridge.peak import BASELINE_DELAY, Peak
from stillheart_core.control.reasons import Check, Fault, Reason, format_mm
from stillheart_core.geometry import ZERO, Vector, compute_dot_product, subtract_vectors
from stillheart_core.timing.liveness import Timing
from stillheart_core.timing.sliding_maximum import SlidingMaximum

CONFIRMING_POSE_COUNT = 2
# Peaks cover this fraction of the time observed, so start-up errors expire and rare beats do not.
WINDOW_FRACTION, MAX_WINDOW = 0.45, 120.0
# From a pose's receipt to the tool's response, and from a dead bridge to the watchdog's retreat, s.
RESPONSE_TIME, MIN_BLIND_TIME = 0.03, 0.07
# The smallest anomalous error, and the smallest that stops a tip at the tissue, m.
MIN_ANOMALY, CONTACT_ERROR = 0.001, 0.002
MIN_SURGE = 0.0006
"""An upward error under this is noise, m."""
LAG_FILTER_TIME, MIN_LAG = 0.5, 0.0001
"""A slide keeps the target under its forecast. The time constant, s, and the smallest anomalous mean, m."""
LAG_RATIO, LAG_BASELINE_DELAY = 1.5, 2.0
MIN_REPEAT_TIME = 0.07
"""A live tracker has noise, so identical poses for this long, s, may be a frozen one."""


class Observation(NamedTuple):
    """An accepted pose, and what the bridge can compare it with at its capture time."""

    timing: Timing
    position: Vector
    tool: Vector
    """The virtual tool."""
    forecast: Vector
    tip: Vector
    tracked_point: Vector
    """The measured tip less its commanded offset; `tool` while the arm is not tracking."""
    contact_error: float = math.inf
    """The smallest error worth stopping for: infinite unless the tip is at the tissue."""


class TissueMonitor:
    """`peak_error` and `peak_rise` size the stand-off; `fault` is the verdict on the last pose."""

    def __init__(self, settings: EnvelopeSettings, normal: Vector) -> None:
        self._settings = settings
        self.envelope, self._copy = TissueEnvelope(settings, normal), CopyDetector()
        self._errors, self._pauses, self._biases, self._rises = Peak(), Peak(), Peak(), SlidingMaximum()
        self._precisions = Peak(PRECISION_RATIO, PRECISION_WINDOW)
        self._upward_errors, self._lags = Peak(1.0), Peak(LAG_RATIO, LAG_BASELINE_DELAY)
        self._repeats, self._position, self._change_time = Peak(), ZERO, 0.0
        self._heights: deque[tuple[float, float]] = deque()
        self._suspect_count, self._time, self._lag = 0, -math.inf, 0.0
        self.peak_rise = self.surge = 0.0
        """`surge` is how far the last pose's upward error exceeds its baseline: the first sign of a cough."""
        self.anomaly_expiry = self.error_expiry = -math.inf
        """The second is for anomalous errors and biases alone."""
        self.fault: Fault | None = None

    @property
    def peak_error(self) -> float:
        return self._errors.value

    def add_pose(self, observation: Observation) -> None:
        timing, position, tool, forecast, tip, tracked_point, contact_error = observation
        envelope, time = self.envelope, timing.steady_time
        envelope.add_pose(time, position)
        height = compute_dot_product(position, envelope.normal)
        tool_error, forecast_error = (
            height - compute_dot_product(p, envelope.normal) for p in (tool, forecast)
        )
        error, bias = (
            max(abs(tool_error), abs(forecast_error)),
            self._copy.add_pose(time, position, tip, tool_error),
        )
        rise = self._measure_rise(time, height, max(timing.age + RESPONSE_TIME, MIN_BLIND_TIME))
        window = min(max(WINDOW_FRACTION * envelope.age, 1.0), MAX_WINDOW)
        self.peak_rise = self._rises.add_sample(time, rise, window)
        self._errors.add_sample(time, max(error, *envelope.excursion[:2]), window)
        self._pauses.add_sample(time, envelope.still_time, window)
        self._biases.add_sample(time, bias, window)
        precision = self._copy.measure_precision(time, subtract_vectors(position, tracked_point))
        self._precisions.add_sample(time, precision, window)

        is_biased = bias > max(MIN_BIAS, self._biases.threshold)
        is_too_precise = precision > self._precisions.threshold and envelope.age > PRECISION_MIN_AGE
        is_paused = envelope.still_time > self._pauses.threshold
        is_sliding = self._detect_slide(time, forecast_error, window)
        is_repeating = self._detect_repeat(time, position, window)
        if envelope.is_learned and (is_too_precise or is_paused or is_sliding or is_repeating):
            self._record_anomaly(timing.received)
        self.detect_anomaly(timing.received, math.inf if is_biased else error)
        self._measure_surge(time, (tool_error + forecast_error) / 2, window)
        fault = self._find_fault(error, is_biased, contact_error) if envelope.is_learned else None
        if not fault and is_repeating and contact_error < math.inf:
            fault = Fault(Reason.TARGET_FROZEN, f"poses are identical for {time - self._change_time:.2f} s")
        if not fault and envelope.still_time > self._settings.motion_timeout:
            fault = Fault(Reason.TARGET_FROZEN, self._describe_stillness())
        if fault and self._copy.is_copying:
            distance, travel = format_mm(math.hypot(*self._copy.offset)), format_mm(self._copy.travel)
            detail = f"the target stayed {distance} from the tip over {travel} of travel, and {fault.detail}"
            fault = Fault(Reason.TARGET_COPIES_TOOL, detail)
        self.fault = fault

    def detect_anomaly(self, now: float, error: float) -> bool:
        if is_anomaly := self.envelope.is_learned and error > max(MIN_ANOMALY, self._errors.threshold):
            self._record_anomaly(now)
            self.error_expiry = self.anomaly_expiry
        return is_anomaly

    def check_motion(self) -> Check:
        return Check(Reason.TARGET_FROZEN, self.envelope.has_moved, self._describe_stillness())

    def _record_anomaly(self, now: float) -> None:
        """An anomaly stays in force until even a frozen target would have been confirmed."""
        self.anomaly_expiry = now + self._settings.motion_timeout + BASELINE_DELAY

    def _measure_surge(self, time: float, upward_error: float, window: float) -> None:
        self._upward_errors.add_sample(time, upward_error, window)
        baseline = max(MIN_SURGE, self._upward_errors.threshold)
        self.surge = max(upward_error - baseline, 0.0) if self.envelope.is_learned else 0.0

    def _detect_slide(self, time: float, forecast_error: float, window: float) -> bool:
        weight, self._time = 1 - math.exp((self._time - time) / LAG_FILTER_TIME), time
        self._lag -= weight * (forecast_error + self._lag)
        self._lags.add_sample(time, abs(self._lag), window)
        return self._lag > max(MIN_LAG, self._lags.threshold)

    def _detect_repeat(self, time: float, position: Vector, window: float) -> bool:
        """The baseline allows for a tracker that is quantised, or that republishes its poses."""
        if position != self._position or not self._settings.min_motion:
            self._position, self._change_time = position, time
        self._repeats.add_sample(time, time - self._change_time, window)
        return time - self._change_time > max(MIN_REPEAT_TIME, self._repeats.threshold)

    def _find_fault(self, error: float, is_biased: bool, contact_error: float) -> Fault | None:
        """A tip at the tissue cannot be lifted, so there an anomaly stops it at once."""
        fault = self._find_excursion(contact_error) or _find_contradiction(
            error, self.envelope.diagonal + CONTACT_ERROR
        )
        self._suspect_count = self._suspect_count + 1 if fault else 0
        if self._suspect_count >= CONFIRMING_POSE_COUNT:
            return fault
        if is_biased and contact_error < math.inf and self._copy.is_copying:
            return Fault(Reason.TARGET_COPIES_TOOL, f"its error stayed over {format_mm(MIN_BIAS)}")
        return _find_contradiction(error, max(contact_error, self._errors.threshold))

    def _find_excursion(self, contact_error: float) -> Fault | None:
        envelope = self.envelope
        if (depth := envelope.excursion[1]) > contact_error:
            limit = f"a tip at the tissue allows {format_mm(contact_error)}"
            detail = f"the target is {format_mm(depth)} under the envelope; {limit}"
            return Fault(Reason.TARGET_OUTSIDE_ENVELOPE, detail)
        distance, tolerance = max(envelope.excursion), envelope.compute_tolerance()
        if distance > tolerance:
            face = envelope.excursion.index(distance)
            return Fault(
                Reason.TARGET_SURGED if face == 0 else Reason.TARGET_OUTSIDE_ENVELOPE,
                f"the target is {format_mm(distance)} {('over', 'under', 'beside')[face]} the envelope; "
                f"envelope.tolerance and its size allow {format_mm(tolerance)}",
            )
        if envelope.sinking > self._settings.tolerance:
            limit = f"envelope.tolerance ({format_mm(self._settings.tolerance)})"
            detail = f"the whole motion is {format_mm(envelope.sinking)} under the envelope, over {limit}"
            return Fault(Reason.TARGET_OUTSIDE_ENVELOPE, detail)
        return None

    def _describe_stillness(self) -> str:
        envelope = self.envelope
        return (
            f"motion has been under {format_mm(envelope.motion_threshold)} for {envelope.still_time:.1f} s; "
            f"envelope.motion_timeout is {self._settings.motion_timeout:g} s"
        )

    def _measure_rise(self, time: float, height: float, blind_time: float) -> float:
        """How far the target rose in the last `blind_time` s."""
        heights, start = self._heights, time - blind_time
        heights.append((time, height))
        while len(heights) > 2 and heights[1][0] <= start:
            heights.popleft()
        if len(heights) == 1:
            return 0.0
        (first_time, first), (second_time, second) = heights[0], heights[1]
        fraction = min(max((start - first_time) / max(second_time - first_time, 1e-9), 0.0), 1.0)
        return height - min(first + fraction * (second - first), second)


def _find_contradiction(error: float, limit: float) -> Fault | None:
    if error <= limit:
        return None
    detail = f"the target is {format_mm(error)} from its forecast; this heart explains {format_mm(limit)}"
    return Fault(Reason.TARGET_CONTRADICTS_FORECAST, detail)
