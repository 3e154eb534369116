"""Fits an `ArmModel` to the set-points that an arm was sent and the positions that it reported."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import nnls

from stillheart_core.arm.kinematics import JOINT_NAMES
from stillheart_core.arm.lead import SETPOINT_RATE_HZ, ArmModel
from stillheart_core.arrays import Floats
from stillheart_core.errors import StillheartError
from stillheart_core.geometry import Vector

TIME_STEP = 0.001
# The next four are in time steps. The Gaussian filters both sides of the model alike.
CANDIDATE_DELAYS = np.arange(46)
SMOOTHING_WIDTH = 15
WINDOW_MARGIN = 4 * SMOOTHING_WIDTH + len(CANDIDATE_DELAYS)
WINDOW_LENGTH = 2000
MAX_SAMPLE_GAP = 0.06
SETPOINT_HOLD_DELAY = 0.5 / SETPOINT_RATE_HZ
STICTION_SPEED = 1e-4
MIN_WINDOW_COUNT = 2
MIN_SPEED = 0.002
MAX_RESIDUAL_FRACTION = 0.3


class Track(NamedTuple):
    """Positions at increasing times."""

    times: Floats
    positions: Floats

    @classmethod
    def from_rows(cls, rows: Sequence[tuple[float, Vector]]) -> Track:
        return cls(np.array([row[0] for row in rows]), np.reshape([row[1] for row in rows], (-1, 3)))


class Identification(NamedTuple):
    model: ArmModel
    fitted_duration: float
    error: Floats
    """RMS distance of the pivot from its set-point, in the direction of each joint, m."""
    residual: Floats
    """The part of `error` that the model does not explain, m."""


class _Moments(NamedTuple):
    """Least squares' products, by window and joint. x: the model's terms; y: the error, for each delay."""

    xx: Floats
    xy: Floats
    yy: Floats
    lever: Floats


def identify_arm(
    commanded: Track, measured: Track, unobserved_delay: float = SETPOINT_HOLD_DELAY, fit_end: float = np.inf
) -> Identification:
    """Fit tracks of the jaw pivot in the RCM's frame. Each set-point holds until the next.

    Windows that start after `fit_end`, if any, are held out, and they alone give the error and residual.
    """
    starts = np.array(list(_find_window_starts(commanded, measured)))
    if (starts <= fit_end).sum() < MIN_WINDOW_COUNT:
        raise StillheartError(
            f"fewer than {MIN_WINDOW_COUNT * WINDOW_LENGTH * TIME_STEP + 1:g} s have both set-points and "
            f"measured positions at {1 / MAX_SAMPLE_GAP:.0f} Hz or more, stamped on the same clock"
        )
    windows = [_compute_moments(commanded, measured, start) for start in starts]
    moments = _Moments(*map(np.array, zip(*windows, strict=True)))
    speeds, is_held_out = np.sqrt(moments.xx[:, :, 0, 0]), starts > fit_end
    if (is_slow := np.sort(speeds, axis=0)[-MIN_WINDOW_COUNT] < MIN_SPEED).any():
        raise StillheartError(
            f"{' and '.join(np.compress(is_slow, JOINT_NAMES))} moved too little to measure: "
            f"each joint must reach {MIN_SPEED * 1e3:g} mm/s at the tool"
        )
    is_moving = is_inlier = (speeds.max(axis=1) >= MIN_SPEED) & ~is_held_out
    # Windows in which the arm was paused, blocked or saturated fit far worse than the rest, and are left out.
    for _ in range(3):
        is_fitted = is_inlier
        delay, terms, misfit = _fit_terms(moments, is_fitted)
        fraction = misfit.sum(axis=1) / np.maximum(moments.yy[:, :, delay].sum(axis=1), 1e-18)
        is_inlier = is_moving & (fraction <= 4 * np.median(fraction[is_moving]))
    is_scored = is_held_out if is_held_out.any() else is_fitted
    error, residual = (
        np.sqrt(moments.yy[is_scored, :, 0].mean(axis=0)),
        np.sqrt(misfit[is_scored].mean(axis=0)),
    )
    if (is_unexplained := residual > MAX_RESIDUAL_FRACTION * error).any():
        raise StillheartError(
            f"{JOINT_NAMES[is_unexplained.argmax()]} does not follow its set-points as a servo does: check "
            "that the arm was free to move, had no other commander, and that the clocks agree"
        )
    terms[:, 2] /= moments.lever[is_fitted].mean(axis=0)
    lag, inertia, friction = ([float(f"{term:.4g}") for term in row] for row in terms.T)
    total_delay = round(delay * TIME_STEP + unobserved_delay, 4)
    model = ArmModel().replace_values(
        {"lag": lag, "inertia": inertia, "friction": friction, "delay": total_delay}
    )
    return Identification(model, is_fitted.sum() * WINDOW_LENGTH * TIME_STEP, error, residual)


def _fit_terms(moments: _Moments, is_fitted: np.ndarray) -> tuple[int, Floats, Floats]:
    """Return the best delay, each joint's terms, and the mean squared misfit of each window and joint."""
    roots = np.linalg.cholesky(moments.xx[is_fitted].sum(axis=0) + 1e-12 * np.eye(3))
    sides = np.linalg.solve(roots, moments.xy[is_fitted].sum(axis=0))
    terms = np.array([[nnls(roots[j].T, sides[j, :, d])[0] for j in range(3)] for d in CANDIDATE_DELAYS])
    misfit = np.einsum("dja,wjab,djb->wjd", terms, moments.xx, terms, optimize=True)
    misfit = np.maximum(misfit - 2 * np.einsum("dja,wjad->wjd", terms, moments.xy) + moments.yy, 0.0)
    best_delay = int(misfit[is_fitted].sum(axis=(0, 1)).argmin())
    return best_delay, terms[best_delay], misfit[:, :, best_delay]


def _find_window_starts(*tracks: Track) -> Iterator[float]:
    """Yield the start of each window that fits, with its margins, between the gaps of all the tracks."""
    if min(len(track.times) for track in tracks) < 2:
        return
    gaps = [(-np.inf, max(track.times[0] for track in tracks))]
    for times, _ in tracks:
        gaps += [
            (times[index], times[index + 1]) for index in np.flatnonzero(np.diff(times) > MAX_SAMPLE_GAP)
        ]
        gaps.append((times[-1], np.inf))
    start = -np.inf
    for gap_start, gap_end in sorted(gaps):
        while start > -np.inf and start + (WINDOW_LENGTH + 2 * WINDOW_MARGIN) * TIME_STEP <= gap_start:
            yield start
            start += WINDOW_LENGTH * TIME_STEP
        start = max(start, gap_end)


def _compute_joints(track: Track, start: float, duration: float) -> tuple[Floats, Floats]:
    """Return the times from `start`, and yaw, pitch and insertion, of the samples that cover the interval."""
    first, last = np.searchsorted(track.times, [start, start + duration], side="right")
    rows = slice(max(first - 1, 0), last + 1)
    x, y, z = track.positions[rows].T
    radius = np.hypot(x, z)
    joints = [np.arctan2(x, -z), np.arctan2(-y, radius), np.hypot(radius, y)]
    return track.times[rows] - start, np.stack(joints)


def _compute_moments(commanded: Track, measured: Track, start: float) -> _Moments:
    grid = np.arange(WINDOW_LENGTH + 2 * WINDOW_MARGIN) * TIME_STEP
    # Joints are scaled by their levers, so that all three are fitted in metres of the pivot's motion.
    times, joints = _compute_joints(measured, start, grid[-1])
    _, pitch, length = joints.mean(axis=1)
    lever = np.array([[length * np.cos(pitch)], [length], [1.0]])
    spline = CubicSpline(times, joints * lever, axis=1)
    velocity = spline(grid, 1)
    direction = velocity / (np.abs(velocity) + STICTION_SPEED)
    terms = np.stack([velocity, spline(grid, 2), direction, spline(grid)], axis=1)

    # The mean of the held set-point over each step comes from its integral, which keeps the timing exact.
    times, joints = _compute_joints(commanded, start, grid[-1])
    integrals = np.cumsum(joints[:, :-1] * lever * np.diff(times), axis=1)
    edges = np.append(grid, grid[-1] + TIME_STEP) - TIME_STEP / 2
    held = np.diff([np.interp(edges, times, np.append(0.0, integral)) for integral in integrals]) / TIME_STEP

    rows = np.arange(WINDOW_MARGIN, WINDOW_MARGIN + WINDOW_LENGTH, SMOOTHING_WIDTH)
    terms = gaussian_filter1d(terms, SMOOTHING_WIDTH)[:, :, rows]
    y = gaussian_filter1d(held, SMOOTHING_WIDTH)[:, rows - CANDIDATE_DELAYS[:, None]] - terms[:, 3:]
    # A constant offset, as from gravity, is not part of the model.
    x, y = ((side - side.mean(axis=2, keepdims=True)) / np.sqrt(len(rows)) for side in (terms[:, :3], y))
    return _Moments(x @ x.swapaxes(1, 2), x @ y.swapaxes(1, 2), np.square(y).sum(axis=2), lever[:, 0])
