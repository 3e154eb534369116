"""The default forecaster: kernel regression, with beats, covariances and neighbours where they are given."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from stillheart_core.arrays import Floats
from stillheart_core.errors import StillheartError
from stillheart_core.forecasting.beats import BeatModel
from stillheart_core.forecasting.context import MAX_NEIGHBOUR_COUNT, CovarianceFilter, NeighbourOffsets
from stillheart_core.forecasting.ensemble import KernelEnsemble
from stillheart_core.forecasting.frames import MAX_GAP
from stillheart_core.forecasting.history import WHITENING_INTERVAL
from stillheart_core.forecasting.sampled import MILLIMETRE, FrameModel, SampledForecaster

NEIGHBOUR_ADOPTION_TIME = 1.0
"""Neighbours that first appear later than this are not used, since that would discard the trained model, s.
"""
MAX_BEAT_AGE = 2.0
"""A beat further than this from the newest frame is on another clock, and is dropped, s."""


class Forecaster(SampledForecaster):
    """Learns the motion from the frames that it observes. Time and memory for a call are bounded."""

    def __init__(self) -> None:
        super().__init__()
        self._context_time = self._first_context_time = math.nan
        self._covariance: Floats | None = None
        self._neighbours: Floats | None = None
        self._covariance_filter, self._neighbour_count = CovarianceFilter(), 0
        self._beat_model: BeatModel | None = None
        self._frame_count = 0

    def create_model(self, stride: int, period: float) -> FrameModel:
        self._offsets, self._beat_model = NeighbourOffsets(self._neighbour_count), None
        self._ensemble = KernelEnsemble(stride, period, self._neighbour_count)
        return self._ensemble

    def observe_beat(self, r_peak_time: float) -> None:
        if abs(r_peak_time - self._frame_time) < MAX_BEAT_AGE:
            self._beat_model = self._beat_model or BeatModel(self._stride, self._period)
            self._beat_model.add_beat(r_peak_time)

    def observe_context(
        self, capture_time: float, covariance: ArrayLike | None, neighbours: ArrayLike | None
    ) -> None:
        """A covariance that is zero or not finite counts as unknown. An untracked neighbour is NaN."""
        self._context_time, self._covariance, self._neighbours = capture_time, None, None
        try:
            matrix = (
                None if covariance is None else np.asarray(covariance, float).reshape(3, 3) / MILLIMETRE**2
            )
            points = None if neighbours is None else np.array(neighbours, float).reshape(-1, 3)
        except (TypeError, ValueError) as error:
            raise StillheartError(f"covariance must be 3 x 3 and neighbours N x 3: {error}") from None
        if matrix is not None and math.isfinite(matrix.sum()) and matrix.trace() > 1e-12:
            self._covariance = matrix
        if points is not None and len(points):
            self._neighbours = points[:MAX_NEIGHBOUR_COUNT]
            if not self._neighbour_count and self._frame_count * self._period < NEIGHBOUR_ADOPTION_TIME:
                self._neighbour_count, self._needs_new_model = len(self._neighbours), True

    def train_model(self) -> None:
        if self._model is not None:
            self._ensemble.train_model()

    def _filter_frame(self, model: FrameModel, capture_time: float, frame: Floats) -> Floats:
        # Training reads the whitening, which changes below.
        self.train_model()
        if capture_time != self._context_time:
            return frame
        if self._neighbours is not None:
            self._offsets.update_offsets((self._neighbours - frame) / MILLIMETRE)
        if self._covariance is None:
            return frame
        gain = self._covariance_filter.compute_gain(self._covariance, float(model.predict_path()[1][0]))
        if self._frame_count % WHITENING_INTERVAL == 1:
            self._ensemble.history.noise_whitening = self._covariance_filter.compute_whitening()
        if gain is None:
            return frame
        lead_time = np.array([capture_time - self._grid_time])
        expected = self._origin + MILLIMETRE * self._interpolate_path(model, lead_time)[0]
        return expected + gain @ (frame - expected)

    def _append_frame(self, model: FrameModel, time: float, frame_mm: Floats) -> None:
        self._frame_count += 1
        model.append_frame(self._offsets.append_to_frame(frame_mm) if self._neighbour_count else frame_mm)
        if self._beat_model is not None:
            if abs(time - self._frame_time) > MAX_GAP:
                self._beat_model = None
            else:
                self._beat_model.append_frame(time, frame_mm)

    def _predict_path(self, model: FrameModel, now: float) -> tuple[Floats, Floats]:
        path, variances = model.predict_path()
        return self._beat_model.correct_path(now, path, variances) if self._beat_model else (path, variances)
