"""A linear correction of a forecast from its own latest errors, fitted online.

It reacts within a frame to a beat that starts early or late, which the kernels learn only a block later.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from stillheart_core.forecasting.regression import Singles
from stillheart_core.forecasting.sampled import HORIZON_COUNT

MEMORY_STEPS = 500
RIDGE_STEPS = 15.0
"""The ridge, as a number of steps of typical errors."""
MIN_EXPLAINED_FRACTION = 0.025
"""Gains shrink to zero as the variance that they explain falls to this, since they then only add noise."""


class ErrorFeedback:
    """The regressors are the newest two-step error and the one-step errors of the last step's frames.

    The three axes share the gains.
    """

    def __init__(self, stride: int, ring_size: int) -> None:
        count = 2 + stride
        self._stride, self._step_count = stride, 0.0
        self._regressors = np.zeros((ring_size, count, 3), np.float32)
        self._gains = np.zeros((HORIZON_COUNT, count), np.float32)
        self._gram, self._cross = np.zeros((count, count)), np.zeros((count, HORIZON_COUNT))
        self._squares = np.zeros(HORIZON_COUNT)

    def compute_correction(self, errors: Singles, slot: int) -> Singles:
        """Return horizons x 3, given the frame's errors by horizon and its slot in the ring buffer."""
        regressors = self._regressors[slot]
        regressors[:2], regressors[2:] = errors[1::-1], self._regressors[slot - 1, 1:-1]
        return self._gains.dot(regressors)

    def learn_block(
        self, slots: NDArray[np.intp], new_errors: Singles, block_size: int, variance: float
    ) -> None:
        """`new_errors` is `slots` x horizons x 3, and zero but for outcomes in the last block."""
        regressors = (
            self._regressors.take(slots, axis=0, mode="wrap").swapaxes(0, 1).reshape(len(self._gram), -1)
        )
        latest = regressors[:, -3 * block_size * self._stride :]
        outcomes = new_errors.swapaxes(1, 2).reshape(-1, HORIZON_COUNT)
        # Blocks with large errors count for less, so that the first seconds do not dominate.
        retained, weight = 1 - block_size / MEMORY_STEPS, variance**-0.5
        self._gram = retained * self._gram + weight * latest.dot(latest.T)
        self._cross = retained * self._cross + weight * regressors.dot(outcomes)
        self._squares = retained * self._squares + weight * np.einsum("nh,nh->h", outcomes, outcomes)
        self._step_count = retained * self._step_count + block_size
        ridge = self._gram.diagonal() * (RIDGE_STEPS / self._stride / self._step_count) + 1e-9
        gains = np.linalg.solve(self._gram + np.diag(ridge), self._cross)
        explained = np.einsum("rh,rh->h", gains, self._cross) + 1e-12
        gains *= np.maximum(1 - MIN_EXPLAINED_FRACTION * self._squares / explained, 0.0)
        self._gains = gains.T.astype(np.float32)
