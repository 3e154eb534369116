"""Exact kernel ridge regression on a stream, for many horizons at once, with no refitting.

With the kernel matrix K = L L', the dual weights are L^-T L^-1 y. New samples only append rows to L^-1, and
its top rows are those of the earlier samples alone. One factor therefore serves every horizon, although the
outcome at horizon h is known only for samples at least h steps old. Samples are added in blocks, so that the
cost is in matrix products and a prediction is one vector product.
"""

from __future__ import annotations

import functools

import numpy as np
from numpy.typing import NDArray

Singles = NDArray[np.float32]

PANEL_SIZE = 128
"""Rows of the triangle in one array: few enough to stay in the cache and to keep BLAS on one thread."""


class IncrementalRegression:
    """`weights` is samples x outputs, with three outputs for each horizon."""

    def __init__(self, horizon_count: int) -> None:
        self.weights = np.zeros((0, 3 * horizon_count), np.float32)
        self._panels: list[Singles] = []
        self._last_rows = np.zeros((horizon_count, 0), np.float32)

    def add_samples(self, gram_rows: Singles, outcomes: Singles) -> None:
        """Append a block, which must not cross a multiple of `PANEL_SIZE`.

        `gram_rows` is the block's rows of the lower triangle of K, ridge included. `outcomes` has a row for
        each sample, with any finite value where the outcome is not yet known.
        """
        block_size, count = gram_rows.shape
        start, horizon_count = count - block_size, len(self._last_rows)
        rows = np.zeros((horizon_count + block_size, count), np.float32)
        rows[:horizon_count, :start] = self._last_rows
        new_rows, schur = rows[horizon_count:], gram_rows[:, start:].copy()
        for index, panel in enumerate(self._panels):
            end = min((index + 1) * PANEL_SIZE, start)
            filled = panel[: end - index * PANEL_SIZE, :end]
            projection = gram_rows[:, :end] @ filled.T
            new_rows[:, :end] -= projection @ filled
            schur -= projection @ projection.T
        np.fill_diagonal(new_rows[:, start:], 1.0)
        try:
            new_rows[:] = np.linalg.inv(np.linalg.cholesky(schur)) @ new_rows
        except np.linalg.LinAlgError:
            new_rows[:] = 0.0  # Rounding made the block indefinite, so it is left out of the fit.
        if start % PANEL_SIZE == 0:
            self._panels.append(np.zeros((PANEL_SIZE, start + PANEL_SIZE), np.float32))
        self._panels[-1][start % PANEL_SIZE :][:block_size, :count] = new_rows
        self._last_rows = rows[block_size:]
        weights = rows.T @ (rows @ outcomes * build_new_outcome_mask(block_size, horizon_count))
        weights[:start] += self.weights
        self.weights = weights


@functools.cache
def build_new_outcome_mask(block_size: int, horizon_count: int) -> Singles:
    """Return 1 for each output of the latest samples whose outcome is in the last block."""
    outcome_indices = np.arange(-horizon_count, block_size)[:, None] + np.arange(1, horizon_count + 1)
    return np.repeat((outcome_indices >= 0) & (outcome_indices < block_size), 3, axis=1).astype(np.float32)
