"""Kernel ridge regression from a window of frames to the next steps, over a sliding span of samples."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from stillheart_core.forecasting.history import MAX_BLOCK_SIZE, History
from stillheart_core.forecasting.kernels import Kernel
from stillheart_core.forecasting.regression import IncrementalRegression, Singles, build_new_outcome_mask
from stillheart_core.forecasting.sampled import HORIZON_COUNT

SIZE_POWER = 0.75
"""Features are divided by this power of the beat's size, so that one kernel suits all sizes."""
CONDITIONING = 0.001
"""This fraction of a sample's self-similarity is added to the ridge, for single precision."""
MIN_EXPONENT = np.float32(-30.0)
"""Avoids subnormal numbers, which are slow."""
MIN_SMOOTHER_WEIGHT = 1e-5
OUTPUT_COUNT = 3 * HORIZON_COUNT


class BlockUpdate(NamedTuple):
    regression: IncrementalRegression
    gram_rows: Singles
    outcomes: Singles


class KernelModel:
    """Predicts the outcomes' residuals from the kernel's prior mean.

    A regression lasts twice `memory` samples, and its successor starts halfway, so the cost is bounded.
    """

    def __init__(self, kernel: Kernel, metrics: Singles, history: History, memory: int) -> None:
        self._memory = memory
        self._exponent_scales = np.array([[1.0], [kernel.local_linear[1]], [kernel.smoother[1]]], np.float32)
        self._kernel, (self._linear_metric, self._gaussian_metric) = kernel, metrics
        self._regressions = [IncrementalRegression(HORIZON_COUNT)]
        self._count = self._learned_count = 0
        capacity = 2 * memory
        # A column for each sample of the older regression, and one for a query that is not stored.
        self._features = np.zeros((metrics.shape[1], capacity + 1), np.float32)
        self._half_norms = np.zeros(capacity + 1, np.float32)
        # The outcomes, zero until they are known, and then 1 for each that is known.
        self._outcomes = np.zeros((capacity, 2 * OUTPUT_COUNT), np.float32)
        self._gram_rows = np.zeros((MAX_BLOCK_SIZE, capacity + 1), np.float32)
        self._set_scale(history)

    def predict_residuals(self, offsets: Singles, is_sample: bool) -> Singles:
        """Return `OUTPUT_COUNT` values for the feature map's output. If `is_sample`, keep it for training."""
        index, learned_count = self._count, self._learned_count
        local_weight, smoother_weight = self._kernel.local_linear[0], self._kernel.smoother[0]
        query = offsets.reshape(-1, 3).dot(self._scale).ravel()
        self._features[:, index] = query
        # Two vector products take half the time of one product with a two-row matrix.
        features = self._features[:, : index + 1]
        linear = (self._linear_metric * query) @ features
        exponents = (self._gaussian_metric * query) @ features
        self._half_norms[index] = half_norm = 0.5 * exponents[index]
        exponents -= self._half_norms[: index + 1]
        exponents -= half_norm
        terms = self._exponent_scales * exponents if local_weight or smoother_weight else exponents[None]
        np.exp(np.maximum(terms, MIN_EXPONENT, out=terms), out=terms)
        if local_weight:
            linear += linear * terms[1] * local_weight
        similarities = self._gram_rows[index - learned_count, : index + 1]
        np.add(linear, terms[0], out=similarities)
        self._count += is_sample
        weights = self._regressions[0].weights
        residuals = similarities[: len(weights)].dot(weights)
        if smoother_weight and learned_count > HORIZON_COUNT:
            sums = terms[2, :learned_count].dot(self._outcomes[:learned_count])
            totals = sums[OUTPUT_COUNT:]
            correction = (sums[:OUTPUT_COUNT] - totals * residuals) / (totals + MIN_SMOOTHER_WEIGHT)
            residuals += correction * smoother_weight
        return residuals

    def close_block(self, residuals: Singles, history: History) -> list[BlockUpdate]:
        """Take the outcomes of the block's samples and of `HORIZON_COUNT` before them.

        Return the updates, most urgent first, to apply before the next call.
        """
        kernel, count, start, memory = self._kernel, self._count, self._learned_count, self._memory
        block_size, row_count = count - start, min(len(residuals), count)
        mask = build_new_outcome_mask(block_size, HORIZON_COUNT)[-row_count:]
        self._outcomes[count - row_count : count, :OUTPUT_COUNT] += residuals[-row_count:] * mask
        self._outcomes[count - row_count : count, OUTPUT_COUNT:] += mask
        size_power, noise_power = kernel.ridge_powers
        diagonal = np.einsum("ii->i", self._gram_rows[:block_size, start:count])
        diagonal *= 1 + CONDITIONING
        diagonal += kernel.ridge * history.size**size_power * history.noise**noise_power
        gram_rows = self._gram_rows[:block_size, :count].copy()
        if count == 2 * memory:
            for table in (self._features.T, self._half_norms, self._outcomes):
                table[:memory] = table[memory:count]
            self._outcomes[memory:] = 0.0
            self._count, gram_rows = memory, gram_rows[:, memory:]
            del self._regressions[0]
        updates = []
        for regression in self._regressions:
            sample_count = len(regression.weights) + block_size
            outcomes = self._outcomes[self._count - sample_count : self._count, :OUTPUT_COUNT]
            updates.append(BlockUpdate(regression, gram_rows[:, -sample_count:], outcomes))
        if self._count == memory:
            self._regressions.append(IncrementalRegression(HORIZON_COUNT))
        self._learned_count = self._count
        self._set_scale(history)
        return updates

    def _set_scale(self, history: History) -> None:
        whitening = history.whitening if self._kernel.is_whitened else np.eye(3)
        whitening = whitening @ history.noise_whitening
        self._scale = (whitening / history.size**SIZE_POWER).astype(np.float32)
