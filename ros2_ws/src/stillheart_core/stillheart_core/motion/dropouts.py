"""Values that trackers write in place of a position when the marker is hidden."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from stillheart_core.arrays import Floats
from stillheart_core.geometry import Vector

MIN_SENTINEL = 1e8
"""No coordinate is this large in any length unit. NDI trackers write -3.697314e28."""
MIN_LARGE_FILL = 99.0
"""Loggers write 0, -1 or a value at least this large, such as -9999, to all three coordinates."""
MAX_FILL_COUNT = 4
MAX_STEP_RATIO = 1.5


def is_dropout(position: Vector) -> bool:
    """Return whether `position` is not finite, holds a sentinel, or repeats a fill value."""
    x, y, z = position
    return not (abs(x) < MIN_SENTINEL and abs(y) < MIN_SENTINEL and abs(z) < MIN_SENTINEL) or (
        x == y == z and (x in (0, -1) or abs(x) >= MIN_LARGE_FILL)
    )


def find_dropouts(positions: Floats) -> NDArray[np.bool_]:
    """Apply `is_dropout` to each row, but keep a fill value that the motion passes through continuously."""
    is_invalid = ~(np.abs(positions) < MIN_SENTINEL).all(axis=1)
    x, y, z = positions.T
    is_repeated = (x == y) & (y == z) & ~is_invalid
    # A synthetic motion may be the same on every axis: then its values vary, and only 0 and -1 are fills.
    is_large = (np.abs(x) >= MIN_LARGE_FILL) & (len(np.unique(x[is_repeated])) <= MAX_FILL_COUNT)
    is_fill = is_repeated & ((x == 0) | (x == -1) | is_large)
    measured_rows, fill_rows = np.flatnonzero(~is_invalid & ~is_fill), np.flatnonzero(is_fill)
    if len(fill_rows) and len(measured_rows) > 1:
        step = np.percentile(np.linalg.norm(np.diff(positions[measured_rows], axis=0), axis=1), 95)
        following = np.searchsorted(measured_rows, fill_rows)
        neighbours = measured_rows[np.clip([following - 1, following], 0, len(measured_rows) - 1)]
        distances = np.linalg.norm(positions[neighbours] - positions[fill_rows], axis=2)
        is_fill[fill_rows] = distances.max(axis=0) > MAX_STEP_RATIO * step
    return is_invalid | is_fill
