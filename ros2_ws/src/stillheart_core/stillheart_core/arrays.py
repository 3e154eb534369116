"""Array types, and the check on vectors that come from outside."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stillheart_core.errors import StillheartError

Floats = NDArray[np.float64]


def parse_measurement(value: ArrayLike, name: str) -> Floats | None:
    """A copy of `value` as three floats, or None if one of them is not finite."""
    try:
        vector = np.array(value, dtype=np.float64)
    except (TypeError, ValueError):
        vector = np.empty(0)
    if vector.shape != (3,):
        raise StillheartError(f"{name} must be three numbers, not {value!r}")
    return vector if math.isfinite(sum(vector.tolist())) else None


def require_finite_vector(value: ArrayLike, name: str) -> Floats:
    """A copy of `value` as three finite floats."""
    vector = parse_measurement(value, name)
    if vector is None:
        raise StillheartError(f"{name} must be three finite numbers, not {value!r}")
    return vector
