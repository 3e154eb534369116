"""Adapts a model of evenly spaced frames to frames and queries at arbitrary times."""

from __future__ import annotations

import functools
import math
from abc import abstractmethod
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from stillheart_core.arrays import Floats, parse_measurement
from stillheart_core.errors import StillheartError
from stillheart_core.forecasting.base import ROW_COUNT, BaseForecaster, Forecast
from stillheart_core.forecasting.frames import FrameClass, OutlierGate, PeriodEstimator
from stillheart_core.forecasting.splines import compute_spline_weights
from stillheart_core.plant import PERIOD

HORIZON_COUNT = 16
PAST_COUNT = 3
"""Knots of a path that are measured: the newest frame and those one and two steps before it."""
KNOT_COUNT = PAST_COUNT + HORIZON_COUNT
MILLIMETRE = 0.001
SUBSTEP_COUNT = 200
# Fractions of the frame period: how far past a frame a grid point may lie, and the grid's slew per frame.
MAX_EXTRAPOLATION = 0.1
MAX_SLEW = 0.02
PERIOD_TOLERANCE = 0.1
"""The model is discarded if the frame period changes by more than this fraction."""
STALE_ERROR_RATE = 0.01
"""Past the last horizon the path is constant, and its expected error grows at this rate, m/s."""

_SPLINE = compute_spline_weights(KNOT_COUNT, np.arange((KNOT_COUNT - 1) * SUBSTEP_COUNT + 1) / SUBSTEP_COUNT)


class FrameModel(Protocol):
    """Works in mm from the first frame. A *step* is `stride` frames, the number nearest to 40 ms."""

    def append_frame(self, frame: Floats) -> None: ...

    def predict_path(self) -> tuple[Floats, Floats]:
        """Return `KNOT_COUNT` positions a step apart, and the mean squared error at each horizon."""
        ...


class SampledForecaster(BaseForecaster):
    """Rejects outliers, resamples frames to an even grid and interpolates the model's path."""

    def __init__(self) -> None:
        self._gate, self._period_estimator = OutlierGate(), PeriodEstimator()
        self._period, self._stride = PERIOD, 1
        self._grid_time = self._frame_time = -math.inf
        self._frame = self._origin = np.zeros(3)
        self._model: FrameModel | None = None
        self._needs_new_model = False

    @abstractmethod
    def create_model(self, stride: int, period: float) -> FrameModel:
        """Return an untrained model for frames `period` s apart."""

    @property
    def ready(self) -> bool:
        """Whether a frame has been accepted, which `predict` requires."""
        return self._frame_time > -math.inf

    def observe(self, capture_time: float, position: ArrayLike) -> None:
        """Take a frame. One that is not finite, late, repeated or an outlier is dropped."""
        frame = parse_measurement(position, "target_position")
        if frame is None or not math.isfinite(capture_time):
            return
        frame_class = self._gate.classify_frame(capture_time, frame.tolist(), self._period * self._stride)
        if frame_class is FrameClass.REJECTED:
            return
        if frame_class is FrameClass.CONTINUATION:
            self._period_estimator.add_gap(capture_time - self._frame_time)
        previous_period, self._period = self._period, self._period_estimator.period
        if (
            self._model is None
            or abs(self._period / previous_period - 1) > PERIOD_TOLERANCE
            or self._needs_new_model
        ):
            self._stride = max(round(PERIOD / self._period), 1)
            self._model = self.create_model(self._stride, self._period)
            self._origin, self._grid_time, self._needs_new_model = frame, capture_time, False
            self._append_frame(self._model, capture_time, np.zeros(3))
        elif frame_class is FrameClass.SEGMENT_START:
            # The origin moves so that the new segment continues the last, and the model stays valid.
            expected = self._interpolate_path(self._model, np.array([self._period]))[0]
            self._origin, self._grid_time = frame - MILLIMETRE * expected, capture_time
            self._append_frame(self._model, capture_time, expected)
        else:
            frame = self._filter_frame(self._model, capture_time, frame)
            self._resample_frames(self._model, capture_time, frame)
        self._frame_time, self._frame = capture_time, frame

    def predict(self, now: float) -> Forecast:
        """Return `ROW_COUNT` positions, 40 ms apart and starting at `now`, with their expected RMS errors."""
        if self._model is None or not math.isfinite(now):
            raise StillheartError("a forecast needs a finite time, and at least one frame before it")
        path, variances = self._predict_path(self._model, now)
        step = self._period * self._stride
        position_weights, sigma_weights, stale_steps = _compute_row_weights(
            round((now - self._grid_time) / step * SUBSTEP_COUNT), round(PERIOD / step, 3)
        )
        sigmas = sigma_weights.dot(np.sqrt(variances))
        if stale_steps is not None:
            sigmas += STALE_ERROR_RATE * step * stale_steps
        return Forecast(position_weights.dot(path) + self._origin, sigmas)

    def _filter_frame(self, model: FrameModel, capture_time: float, frame: Floats) -> Floats:
        return frame

    def _append_frame(self, model: FrameModel, time: float, frame_mm: Floats) -> None:
        model.append_frame(frame_mm)

    def _predict_path(self, model: FrameModel, now: float) -> tuple[Floats, Floats]:
        return model.predict_path()

    def _interpolate_path(self, model: FrameModel, lead_times: Floats) -> Floats:
        steps = lead_times / (self._period * self._stride)
        return _get_spline_rows(steps) @ model.predict_path()[0]

    def _resample_frames(self, model: FrameModel, time: float, frame: Floats) -> None:
        """Append the grid points up to `time`: the forecast, shifted to pass through the adjacent frames."""
        period, start = self._period, self._grid_time
        if time < start + (1 - MAX_EXTRAPOLATION) * period:
            return
        slew = min(max(math.remainder(time - start, period) / 4, -MAX_SLEW * period), MAX_SLEW * period)
        count = int((time - start) / period + MAX_EXTRAPOLATION + 1e-9) or 1
        self._grid_time = start + count * period + slew
        if count == 1 and abs(time - self._grid_time) < period * self._stride / SUBSTEP_COUNT:
            self._append_frame(model, time, (frame - self._origin) / MILLIMETRE)
            return
        times = np.append([self._frame_time, time], self._grid_time - period * np.arange(count)[::-1])
        expected = self._interpolate_path(model, times - start)
        before, after = (np.array([self._frame, frame]) - self._origin) / MILLIMETRE - expected[:2]
        # The upper limit bounds the extrapolation from two frames that are very close in time.
        fractions = ((times[2:, None] - times[0]) / (time - times[0])).clip(0.0, 1 + 2 * MAX_EXTRAPOLATION)
        frames = expected[2:] + before + fractions * (after - before)
        for grid_time, grid_frame in zip(times[2:].tolist(), frames, strict=True):
            self._append_frame(model, grid_time, grid_frame)


def _get_spline_rows(steps_ahead: Floats) -> Floats:
    rows = (steps_ahead + (PAST_COUNT - 1)) * SUBSTEP_COUNT + 0.5
    return _SPLINE[rows.clip(0, len(_SPLINE) - 1).astype(int)]


@functools.lru_cache(maxsize=1024)
def _compute_row_weights(first_substep: int, steps_per_row: float) -> tuple[Floats, Floats, Floats | None]:
    """Return the matrices from a path and its RMS errors to a forecast's rows, and the steps past its end."""
    steps = float(first_substep) / SUBSTEP_COUNT + steps_per_row * np.arange(ROW_COUNT)
    distances = np.abs(steps.clip(1, HORIZON_COUNT)[:, None] - np.arange(1, HORIZON_COUNT + 1))
    stale_steps = np.maximum(steps - HORIZON_COUNT, 0.0) if steps[-1] > HORIZON_COUNT else None
    return MILLIMETRE * _get_spline_rows(steps), MILLIMETRE * np.maximum(1 - distances, 0.0), stale_steps
