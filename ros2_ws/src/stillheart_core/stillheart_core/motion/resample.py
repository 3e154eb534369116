"""From samples at any times to an evenly sampled motion."""

from __future__ import annotations

import numpy as np

from stillheart_core.arrays import Floats
from stillheart_core.errors import StillheartError
from stillheart_core.motion.options import MAX_DURATION, MAX_SAMPLES
from stillheart_core.motion.signal import Motion

MAX_GAP = 2.0
MIN_SAMPLE_COUNT = 4
RATE_LIMITS_HZ = (2.0, 1999.0)
# Times are rounded in files: samples within this fraction of a period of the grid are not interpolated.
STAMP_TOLERANCE = 0.02
# Over a longer gap, in periods, a cubic spline overshoots.
MAX_SPLINE_GAP = 4.5


def resample_motion(name: str, times: Floats, positions: Floats, source: str) -> Motion:
    """Resample at the median rate of the increasing `times` (s), and interpolate across gaps."""
    if len(times) < MIN_SAMPLE_COUNT:
        raise StillheartError(f"{name} has {len(times)} valid samples; a motion needs {MIN_SAMPLE_COUNT}")
    times = times - times[0]
    intervals = np.diff(times)
    period = float(np.median(intervals))
    if not RATE_LIMITS_HZ[0] <= 1 / period <= RATE_LIMITS_HZ[1]:
        raise StillheartError(
            f"{name} would have {1 / period:.3g} samples a second, "
            f"outside {RATE_LIMITS_HZ[0]:g} to {RATE_LIMITS_HZ[1]:g}"
        )
    if intervals.max() > MAX_GAP:
        raise StillheartError(
            f"{name} has no samples for {intervals.max():.1f} s after {times[intervals.argmax()]:.1f} s; "
            f"gaps of up to {MAX_GAP:g} s are bridged, so cut the file there"
        )
    regular_intervals = intervals[intervals < 1.5 * period]
    period_count = round(times[-1] / regular_intervals.mean())
    rate = period_count / times[-1]
    if abs(round(rate) - rate) * times[-1] < 0.5:
        rate = float(round(rate))
    if times[-1] > MAX_DURATION or period_count >= MAX_SAMPLES:
        raise StillheartError(
            f"{name} is over the limit of {MAX_DURATION / 3600:g} hours or {MAX_SAMPLES:,} samples"
        )
    grid = np.arange(period_count + 1) / rate
    if len(grid) == len(times) and np.abs(grid - times).max() < STAMP_TOLERANCE / rate:
        return Motion(name, rate, positions, source)

    from scipy.interpolate import CubicSpline, PchipInterpolator

    # Two nearly simultaneous samples would give the spline the slope of their noise.
    is_distinct = np.append(True, intervals > 0.2 * period)
    times, positions, grid = times[is_distinct], positions[is_distinct], np.minimum(grid, times[-1])
    resampled = CubicSpline(times, positions)(grid)
    enclosing_intervals = np.diff(times)[np.searchsorted(times, grid).clip(1, len(times) - 1) - 1]
    if (is_in_gap := enclosing_intervals > MAX_SPLINE_GAP * period).any():
        resampled[is_in_gap] = PchipInterpolator(times, positions)(grid[is_in_gap])
    return Motion(name, rate, resampled, source)
