"""Cubic interpolation as a matrix, for the control loop, where SciPy's import and set-up are too slow."""

from __future__ import annotations

import numpy as np

from stillheart_core.arrays import Floats


def compute_spline_weights(knot_count: int, points: Floats) -> Floats:
    """Return W such that W @ y is the natural cubic spline through y, at the indices `points`."""
    values = np.eye(knot_count)
    inner_count = knot_count - 2
    curvatures = np.zeros((knot_count, knot_count))
    bands = 4 * np.eye(inner_count) + np.eye(inner_count, k=1) + np.eye(inner_count, k=-1)
    curvatures[1:-1] = np.linalg.solve(bands, np.diff(values, 2, axis=0))
    left = np.minimum(points.astype(int), inner_count)
    u = (points - left)[:, None]
    v = 1 - u
    linear = v * values[left] + u * values[left + 1]
    return linear + (v**3 - v) * curvatures[left] + (u**3 - u) * curvatures[left + 1]
