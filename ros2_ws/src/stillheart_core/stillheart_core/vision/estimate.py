"""The 3-D result of an alignment, and the tests that it must pass to be reported."""

from __future__ import annotations

import math

import numpy as np
from scipy.linalg import block_diag

from stillheart_core.vision.camera import StereoCamera
from stillheart_core.vision.mesh import compute_point_weights, fit_affine
from stillheart_core.vision.surface import DISPARITY, FINE_GRID, MIDPOINT, TissueSurface
from stillheart_core.vision.template import Match
from stillheart_core.vision.types import TissuePoint, TrackingResult, TrackingStatus

NEIGHBOUR_DISTANCE = 24
POINTS = NEIGHBOUR_DISTANCE * np.array([(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1)])
"""The target and its neighbours on the grid, in samples."""
MIN_SUPPORT = 0.06
MIN_VISIBILITY = 0.4
MAX_DEVIATION = 0.00035
"""m: the largest RMS error, predicted by the covariance, of a reported point."""
SCALE_LIMITS = (0.5, 2.0)


def _build_windows(points: np.ndarray, sigma: float) -> np.ndarray:
    profiles = np.exp(-np.square((FINE_GRID.offsets - points[..., None]) / sigma) / 2)
    windows = (profiles[:, 1, :, None] * profiles[:, 0, None]).reshape(len(points), -1)
    return (windows / windows.sum(axis=1, keepdims=True)).astype(np.float32)


_DIFFERENCE_STEPS = 1e-3 * np.array([(0, 0, 0), (1, 0, 0), (0, 1, 0), (0.5, 0, 1)])
_POINT_WEIGHTS = compute_point_weights(POINTS)
_FUNCTIONALS = block_diag(_POINT_WEIGHTS, _POINT_WEIGHTS)
_SUPPORT_WINDOW, _VISIBILITY_WINDOW = _build_windows(POINTS[:1], 30.0)[0], _build_windows(POINTS[:1], 4.0)[0]


def estimate_target(
    camera: StereoCamera, surface: TissueSurface, match: Match, spacing: float
) -> TrackingResult:
    count = len(POINTS)
    inliers = match.inliers.ravel()
    support = float(_SUPPORT_WINDOW @ (inliers * np.square(surface.templates[-1].texture).ravel()))
    if not support >= MIN_SUPPORT:
        return _report_loss("too little of the tissue around the target is recognisable")
    midpoints, disparities = spacing * surface.fields.reshape(2, 2, -1) @ _POINT_WEIGHTS.T
    coordinates = np.array([*(midpoints + disparities / 2), disparities[0]]).T
    (a, b, _), (c, d, _) = fit_affine(surface.fields[MIDPOINT]).tolist()
    # The singular values of the patch's Jacobian are `scale` plus and minus `shear`.
    scale, shear = math.hypot(a + d, b - c) / 2, math.hypot(a - d, b + c) / 2
    is_in_range = (coordinates[:, 2] - camera.disparity_offset).min() > 0
    if not (is_in_range and SCALE_LIMITS[0] < scale - shear <= scale + shear < SCALE_LIMITS[1]):
        return _report_loss("the tissue's shape is implausible")

    # Derivatives of each point by the midpoint's x and y and by the disparity, per sample.
    points = camera.triangulate_points(coordinates[:, None] + spacing * _DIFFERENCE_STEPS)
    positions, derivatives = points[:, 0], (points[:, 1:] - points[:, :1]) / 1e-3
    midpoint_covariance = (
        surface.estimators[MIDPOINT].compute_covariance(_FUNCTIONALS).reshape(2, count, 2, count)
    )
    covariances = np.zeros((count, 3, 3))
    covariances[:, :2, :2] = midpoint_covariance.diagonal(axis1=1, axis2=3).transpose(2, 0, 1)
    covariances[:, 2, 2] = surface.estimators[DISPARITY].compute_covariance(_FUNCTIONALS[:count]).diagonal()
    covariances = derivatives.transpose(0, 2, 1) @ covariances @ derivatives
    deviations = np.sqrt(np.trace(covariances, axis1=1, axis2=2))
    if not deviations[0] <= MAX_DEVIATION:
        return _report_loss(f"the target's position is uncertain by more than {1e3 * MAX_DEVIATION:g} mm")

    (x, y, z), downward = (positions[1] - positions[3]).tolist(), positions[2] - positions[4]
    normal = np.array([[0, z, -y], [-z, 0, x], [y, -x, 0]]) @ downward
    neighbours = np.where(deviations[1:, None] <= MAX_DEVIATION, positions[1:], np.nan)
    u, v = camera.left.unrectify_pixels(coordinates[:1, :2])[0].tolist()
    point = TissuePoint(positions[0], covariances[0], normal / math.hypot(*normal), neighbours, (u, v))
    is_visible = _VISIBILITY_WINDOW @ inliers >= MIN_VISIBILITY
    status = TrackingStatus.TRACKING if is_visible else TrackingStatus.INFERRED
    return TrackingResult(status, point, float(1 - (deviations[0] / MAX_DEVIATION) ** 2))


def _report_loss(reason: str) -> TrackingResult:
    return TrackingResult(TrackingStatus.LOST, reason=reason)
