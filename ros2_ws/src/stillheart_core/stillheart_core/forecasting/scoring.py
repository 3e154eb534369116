"""Running errors of forecasts at each horizon, scored as their outcomes arrive."""

from __future__ import annotations

import functools

import numpy as np
from numpy.typing import NDArray

from stillheart_core.forecasting.regression import Singles
from stillheart_core.forecasting.sampled import HORIZON_COUNT

ERROR_MEMORY = 50
"""In steps."""
INITIAL_ERROR = 3.0
"""The RMS error assumed before forecasts have been scored, mm."""
MIN_SQUARED_ERROR = 1e-6


class ErrorTracker:
    """For each frame, call `score_frame`, and write the new forecasts into `get_forecast_slot()`."""

    def __init__(self, forecast_count: int, stride: int) -> None:
        self.effective_count = np.zeros(HORIZON_COUNT, np.float32)
        """The discounted number of scored steps."""
        self.squares = np.full((forecast_count, HORIZON_COUNT), MIN_SQUARED_ERROR, np.float32)
        """The discounted sums of squared errors."""
        self._stride, self._frame_count = stride, 0
        self._forgetting = 1 - 1 / (ERROR_MEMORY * stride)
        self._axis_weights = np.full(3, 1 / stride, np.float32)
        self._forecasts = np.zeros((HORIZON_COUNT * stride, forecast_count, HORIZON_COUNT, 3), np.float32)
        self._due_rows = _build_due_rows(forecast_count, stride)

    def score_frame(self, frame: Singles) -> Singles:
        """Return the errors of the forecasts of this frame, (forecasts x horizons) x 3."""
        due_rows = self._due_rows[self._frame_count % len(self._forecasts)]
        errors = frame - self._forecasts.reshape(-1, 3).take(due_rows, axis=0)
        step_count = self._frame_count // self._stride
        if step_count < HORIZON_COUNT:
            errors.reshape(-1, HORIZON_COUNT, 3)[:, step_count:] = 0.0
        if step_count < 6 * ERROR_MEMORY:
            self.effective_count *= self._forgetting
            self.effective_count[:step_count] += 1 / self._stride
        squares = self.squares.ravel()
        squares *= self._forgetting
        squares += (errors * errors).dot(self._axis_weights) + MIN_SQUARED_ERROR
        self._frame_count += 1
        return errors

    def get_forecast_slot(self) -> Singles:
        """Return the forecasts x horizons x 3 array for the forecasts from the last frame."""
        return self._forecasts[(self._frame_count - 1) % len(self._forecasts)]

    def compute_variances(self) -> Singles:
        """Return the mean squared error of the last forecast of the slot, at each horizon."""
        prior_weight = self._forgetting ** (4 * self._frame_count)
        if prior_weight < 1e-6:
            return self.squares[-1] / self.effective_count
        return (self.squares[-1] + prior_weight * INITIAL_ERROR**2) / (self.effective_count + prior_weight)


@functools.cache
def _build_due_rows(forecast_count: int, stride: int) -> NDArray[np.intp]:
    """Return, for each slot of the ring buffer, the rows of the flattened buffer that predict its frame."""
    horizons, slot_count = np.arange(HORIZON_COUNT), HORIZON_COUNT * stride
    slots = (np.arange(slot_count)[:, None, None] - stride * (horizons + 1)) % slot_count
    rows = (slots * forecast_count + np.arange(forecast_count)[:, None]) * HORIZON_COUNT + horizons
    return rows.reshape(slot_count, -1)
