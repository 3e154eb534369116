"""Fits a tracker's registration and latency together, from its poses of a moving tool's tip."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize import minimize_scalar

from stillheart_core.arrays import Floats
from stillheart_core.calibration.identification import Track
from stillheart_core.calibration.paired_points import (
    align_points,
    compute_rms,
    compute_scale,
    fit_registration,
)
from stillheart_core.control.reasons import format_mm
from stillheart_core.control.registration import MAX_RESIDUAL, Registration
from stillheart_core.errors import StillheartError

SEARCH_STEP = 0.02
CANDIDATE_LATENCIES = np.arange(-0.1, 0.5, SEARCH_STEP)
MAX_LATENCY = 0.3
LATENCY_TOLERANCE = 0.003
MIN_POSE_RATE_HZ = 5.0
MIN_OUTLIER_DISTANCE = 0.0004
MAX_OUTLIER_FRACTION = 0.2
MAX_SCALE_ERROR = 0.05


class TrackerFit(NamedTuple):
    registration: Registration
    latency: float
    """From a pose's capture to its stamp, s."""
    scale: float
    """The tracker's lengths over the arm's. The registration does not correct it."""
    held_out_error: float
    """RMS distance between the registered poses and the tip, m, over the inliers that were not fitted."""
    pose_count: int
    outlier_count: int


def fit_tracker(tracked: Track, tip: Track, tracker_frame: str, arm_frame: str, fit_end: float) -> TrackerFit:
    """Fit the `tracked` poses stamped before `fit_end` to the arm's `tip`, and check the fit on the rest."""
    spline, (start, end) = CubicSpline(tip.times, tip.positions), tip.times[[0, -1]]
    is_usable = (tracked.times > start + CANDIDATE_LATENCIES[-1]) & (
        tracked.times < end + CANDIDATE_LATENCIES[0]
    )
    is_usable &= np.isfinite(tracked.positions).all(axis=1)
    times, positions = tracked.times[is_usable], tracked.positions[is_usable]
    is_held_out = times > fit_end
    if (
        rate := min((~is_held_out).sum() / (fit_end - start), is_held_out.sum() / (end - fit_end))
    ) < MIN_POSE_RATE_HZ:
        raise StillheartError(
            f"the tracker gave {rate:.1f} poses a second in part of the motion, under {MIN_POSE_RATE_HZ:g}: "
            "keep the tip in view, and check that the clocks agree"
        )
    is_inlier = np.full(len(times), True)
    for _ in range(3):
        is_fitted = is_inlier & ~is_held_out
        latency = _find_latency(Track(times[is_fitted], positions[is_fitted]), spline)
        tips = spline(times - latency)
        if not np.ptp(positions[is_fitted], axis=0).any():
            raise StillheartError("the tracked point did not move: the tracker must follow the tool's tip")
        rotation, translation, _ = align_points(positions[is_fitted], tips[is_fitted])
        distances = np.linalg.norm(rotation.apply(positions) + translation - tips, axis=1)
        is_inlier = distances < max(4 * np.median(distances[is_fitted]), MIN_OUTLIER_DISTANCE)
    scale = compute_scale(positions[is_fitted], tips[is_fitted])
    _check_residual(positions[is_fitted], tips[is_fitted], compute_rms(distances[is_fitted]), scale)
    _check_latency(latency, compute_rms(distances[is_fitted]), spline(times[is_fitted] - latency, 1))
    for part, rows in (("fitted", ~is_held_out), ("held-out", is_held_out)):
        fraction = 1 - is_inlier[rows].mean()
        if fraction > MAX_OUTLIER_FRACTION or compute_rms(distances[rows & is_inlier]) > MAX_RESIDUAL:
            raise StillheartError(
                f"the {part} poses are {format_mm(compute_rms(distances[rows]))} RMS from the tip, and "
                f"{fraction:.0%} are outliers: check that the camera stayed still and the tracker on the tip"
            )
    if tracker_frame != arm_frame:
        registration, _ = fit_registration(positions[is_fitted], tips[is_fitted], tracker_frame, arm_frame)
    else:
        registration, distances = Registration(), np.linalg.norm(positions - tips, axis=1)
        if (error := compute_rms(distances[is_inlier])) > MAX_RESIDUAL:
            raise StillheartError(
                f"the poses are labelled {arm_frame!r}, but are {format_mm(error)} RMS from the tip in that "
                "frame: give them a frame_id of their own, so that they can be registered"
            )
    held_out_error = compute_rms(distances[is_held_out & is_inlier])
    latency = round(max(latency, 0.0), 4)
    return TrackerFit(registration, latency, scale, held_out_error, len(times), int((~is_inlier).sum()))


def _find_latency(tracked: Track, spline: CubicSpline) -> float:
    centred = tracked.positions - tracked.positions.mean(axis=0)

    def compute_cost(latency: float) -> float:
        """Return the sum of squares after the best orthogonal fit, less a constant."""
        tips = spline(tracked.times - latency)
        tips -= tips.mean(axis=0)
        return float(np.square(tips).sum() - 2 * np.linalg.svd(tips.T @ centred, compute_uv=False).sum())

    coarse = min(CANDIDATE_LATENCIES, key=compute_cost)
    return float(minimize_scalar(compute_cost, bounds=(coarse - SEARCH_STEP, coarse + SEARCH_STEP)).x)


def _check_residual(positions: Floats, tips: Floats, residual: float, scale: float) -> None:
    if abs(scale - 1) <= MAX_SCALE_ERROR and residual <= MAX_RESIDUAL:
        return
    if compute_rms(align_points(positions / scale, tips)[2]) <= MAX_RESIDUAL:
        cause = f"moves {scale:.3g} times as far as the tip: check its units and the camera's calibration"
    elif compute_rms(align_points(-positions / scale, tips)[2]) <= MAX_RESIDUAL:
        cause = "moves as the tip's mirror image: the tracker's axes are left-handed"
    else:
        cause = f"is {format_mm(residual)} RMS from any fit: the tracker must follow the tool's tip"
    raise StillheartError(f"the tracked point {cause}")


def _check_latency(latency: float, residual: float, velocities: Floats) -> None:
    if not -LATENCY_TOLERANCE <= latency <= MAX_LATENCY:
        raise StillheartError(
            f"the latency is {1e3 * latency:.0f} ms, outside 0 to {1e3 * MAX_LATENCY:g} ms: "
            "check the tracker's stamps, and synchronise the clocks"
        )
    if (standard_error := residual / np.sqrt(3 * np.square(velocities).sum())) > LATENCY_TOLERANCE:
        raise StillheartError(
            f"the latency's standard error is {1e3 * standard_error:.1f} ms, "
            f"over {1e3 * LATENCY_TOLERANCE:g} ms: the tracker is too noisy or too slow"
        )
