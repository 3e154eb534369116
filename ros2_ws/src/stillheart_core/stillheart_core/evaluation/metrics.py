"""Error measures, shared by offline evaluation and the reports of live runs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stillheart_core.arrays import Floats
from stillheart_core.plant import PERIOD
from stillheart_core.simulation.closed_loop import Trace

STAND_OFF = 0.005
TISSUE_NORMAL = (0.0, 0.0, 1.0)
SETTLING_WINDOW = 25
SETTLING_TOLERANCE = 1.2
MIN_BASELINE_ERROR_MM = 0.001


@dataclass(frozen=True)
class Scores:
    """For reports, hence in millimetres. The field names are keys of stored results."""

    rmse_mm: float
    """At frames, as in the paper."""
    rmse_continuous_mm: float
    p99_mm: float
    peak_mm: float
    least_clearance_mm: float
    rms_force_n: float


def compute_rms(vectors: Floats) -> float:
    """Return the root mean square length along the last axis."""
    return float(np.sqrt(np.mean(np.sum(vectors * vectors, axis=-1))))


def compute_scores(traces: Sequence[Trace], stand_off: float = STAND_OFF) -> Scores:
    """Pool the traces, as the paper's equation 10 does."""
    errors = 1000 * np.concatenate([trace.tool - trace.target for trace in traces])
    distances = np.linalg.norm(errors, axis=-1)
    return Scores(
        rmse_mm=compute_rms(errors[:, -1]),
        rmse_continuous_mm=compute_rms(errors),
        p99_mm=float(np.percentile(distances, 99)),
        peak_mm=float(distances.max()),
        least_clearance_mm=1000 * stand_off + float((errors @ TISSUE_NORMAL).min()),
        rms_force_n=compute_rms(np.concatenate([trace.forces for trace in traces])),
    )


def compute_forecast_rmse(traces: Sequence[Trace]) -> list[float]:
    """Return the RMSE in mm of each row of the controller's forecasts that lie within the motion."""
    errors = np.concatenate([trace.forecast_errors for trace in traces if trace.forecast_errors is not None])
    return (1000 * np.sqrt(np.nanmean(errors[:, np.isfinite(errors).any(axis=0)] ** 2, axis=0))).tolist()


def compute_settling_time(trace: Trace) -> float | None:
    """Return when the RMSE over one second first comes within 20% of the last fifth's, s.

    Return None if a tool held at the target's mean would also be that close: there is no tracking to settle.
    """
    first = len(trace.target) * 4 // 5
    squares = np.sum((trace.tool[:, -1] - trace.target[:, -1]) ** 2, axis=-1)
    threshold = SETTLING_TOLERANCE**2 * squares[first:].mean()
    window = min(SETTLING_WINDOW, len(squares))
    settled = np.flatnonzero(np.convolve(squares, np.ones(window) / window, mode="valid") <= threshold)
    if not len(settled) or threshold >= trace.target[first:, -1].var(axis=0).sum():
        return None
    return PERIOD * float(settled[0])


def compute_ratio(error_mm: float, baseline_mm: float) -> float:
    """Errors under a micrometre count as equal: PD has none on a stationary target."""
    return max(error_mm, MIN_BASELINE_ERROR_MM) / max(baseline_mm, MIN_BASELINE_ERROR_MM)


def compute_rmse_interval(run_errors: Sequence[float]) -> tuple[float, float] | None:
    """Return the 95% confidence interval of the pooled RMSE: Student's t on the runs' mean squares."""
    if len(run_errors) < 2:
        return None
    from scipy.special import stdtrit

    squares = np.square(run_errors)
    half_width = stdtrit(len(squares) - 1, 0.975) * squares.std(ddof=1) / np.sqrt(len(squares))
    return float(np.sqrt(max(squares.mean() - half_width, 0.0))), float(np.sqrt(squares.mean() + half_width))
