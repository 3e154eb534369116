"""The two presets' rewards. Errors are tool minus target, in mm, with the axes last."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from stillheart_core.arrays import Floats
from stillheart_core.evaluation.metrics import STAND_OFF, TISSUE_NORMAL

HALFWAY_WEIGHT = 0.35
ON_TARGET, NEAR, OUT_OF_RANGE = 0.3, 2.0, 10.0
NEAR_SLOPE, FAR_SLOPE = 0.5, 0.15


def compute_squared_error_reward(halfway: Floats, error: Floats) -> Floats:
    """Includes the error between frames, which otherwise oscillates while that at frames is small."""
    return -(HALFWAY_WEIGHT * halfway**2 + (1 - HALFWAY_WEIGHT) * error**2).sum(axis=-1)


def compute_paper_reward(previous: Floats, error: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """Equations 1 to 3 with the constants of section 3.3, and whether the episode ends.

    Past `NEAR` the term is the growing penalty that the paper's prose describes. As printed, equation 3
    pays a bonus there, and a learner settles just outside `NEAR` to collect it.
    """
    distance = np.linalg.norm(error, axis=-1)
    gain = np.linalg.norm(previous, axis=-1) - distance
    progress = np.where(gain > 0, gain, 2 * gain) / np.maximum(distance, 1e-3)
    proximity = np.select(
        [distance <= ON_TARGET, distance < NEAR, distance < OUT_OF_RANGE],
        [5.0, (NEAR - distance) * NEAR_SLOPE, (NEAR - distance) * FAR_SLOPE],
        -5.0,
    )
    has_contact = error @ TISSUE_NORMAL <= -1000 * STAND_OFF
    return -0.005 + progress + proximity - 10.0 * has_contact, has_contact | (distance >= OUT_OF_RANGE)
