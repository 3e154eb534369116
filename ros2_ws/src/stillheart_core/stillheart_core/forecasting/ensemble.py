"""Combines the kernel forecasts with simple ones by their recent errors, separately for each horizon."""

from __future__ import annotations

import functools
from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stillheart_core.arrays import Floats
from stillheart_core.forecasting import kernels
from stillheart_core.forecasting.feedback import ErrorFeedback
from stillheart_core.forecasting.history import MAX_BLOCK_SIZE, WINDOW_STEPS, History
from stillheart_core.forecasting.kernel_model import BlockUpdate, KernelModel
from stillheart_core.forecasting.regression import Singles
from stillheart_core.forecasting.sampled import HORIZON_COUNT, PAST_COUNT
from stillheart_core.forecasting.scoring import ErrorTracker

PRIORS = np.array([[2.0], [0.5], [0.7], [0.3], [1.5], [0.3]], np.float32)
"""In order: the two kernels, the last frame, its damped trend, a reversion to the mean, and the mean."""
# A candidate's weight is its prior over a power of its squared error. The power grows with the evidence.
INITIAL_POWER = 2.0
POWER_PER_SAMPLE = 0.3
MIN_ERROR_RATIO = 0.03
WEIGHT_INTERVAL = 2
MAX_RESIDUAL = 2.0
"""SHORT's training targets are clipped to this multiple of the RMS error from the forecast."""
BLOCK_SIZES = ((8, 4), (128, 8))
"""Up to each sample count, the samples in a training block; `MAX_BLOCK_SIZE` after the last."""
MEMORY_TIME = 15.4
"""The kernels are trained on between this span of motion and twice it, s."""
CANDIDATE_ROWS = len(PRIORS) * HORIZON_COUNT
_STEPS_AHEAD = np.arange(1, HORIZON_COUNT + 1)


class LinearMaps(NamedTuple):
    matrix: Singles
    """From `History.frames` to the candidates' prior means, the path's past, and each kernel's features."""
    feature_rows: list[slice]
    metrics: list[Singles]


class KernelEnsemble:
    """A `FrameModel` that predicts from every frame. The kernels train on one frame in each step."""

    def __init__(self, stride: int, period: float, neighbour_count: int = 0) -> None:
        pair = kernels.select_kernels(stride, neighbour_count > 0)
        memory = MAX_BLOCK_SIZE * round(MEMORY_TIME / max(stride * period, 0.03) / MAX_BLOCK_SIZE)
        ring_size = (HORIZON_COUNT + MAX_BLOCK_SIZE) * stride
        self.history = History(stride, 2 + neighbour_count if neighbour_count else 1)
        self._maps = _build_linear_maps(pair, stride, neighbour_count)
        self._models = [
            KernelModel(*args, self.history, memory) for args in zip(pair, self._maps.metrics, strict=True)
        ]
        # The candidates are followed by their weighted mean, and by that mean after error feedback.
        self._errors = ErrorTracker(len(PRIORS) + 2, stride)
        self._feedback = ErrorFeedback(stride, ring_size)
        self._frame_count, self._block_start, self._block_end = 0, 0, BLOCK_SIZES[0][1]
        self._updates: deque[BlockUpdate] = deque()
        self._is_training_due = False
        self._path = np.zeros((PAST_COUNT + HORIZON_COUNT, 3), np.float32)
        # For the latest frames: each kernel's prior mean, then the weighted mean of the candidates.
        self._recent = np.zeros((ring_size, 3, HORIZON_COUNT, 3), np.float32)

    def append_frame(self, frame: Floats) -> None:
        self.train_model()
        history, tracker = self.history, self._errors
        history.append_frame(frame)
        errors = tracker.score_frame(history.frames[0, :3])
        sample_index, phase = divmod(self._frame_count, history.stride)
        slot = self._frame_count % len(self._recent)
        self._frame_count += 1

        mapped = self._maps.matrix.dot(history.frames)
        forecasts, recent = tracker.get_forecast_slot(), self._recent[slot]
        candidates = forecasts[:-2]
        candidates.reshape(-1, 3)[:] = mapped[:CANDIDATE_ROWS, :3]
        recent[:2] = candidates[:2]
        for model, rows, candidate in zip(
            self._models, self._maps.feature_rows, forecasts.reshape(len(forecasts), -1), strict=False
        ):
            candidate += model.predict_residuals(mapped[rows], is_sample=not phase)

        if not phase and (sample_index < HORIZON_COUNT or sample_index % WEIGHT_INTERVAL == 0):
            self._update_weights()
        forecasts[-2] = recent[2] = mean = np.add.reduce(candidates * self._weights)
        self._path = mapped[CANDIDATE_ROWS : CANDIDATE_ROWS + PAST_COUNT + HORIZON_COUNT, :3]
        correction = self._feedback.compute_correction(errors[CANDIDATE_ROWS:], slot)
        self._path[PAST_COUNT:] = forecasts[-1] = mean + correction
        self._is_training_due = True

    def train_model(self) -> None:
        """Train on the last frame, once. It does not change the present path, so it can follow a command."""
        if not self._is_training_due:
            return
        self._is_training_due = False
        if self._frame_count == (self._block_end - 1) * self.history.stride + 1:
            self._close_block()
        # One update in each frame bounds the latency. A block has at least as many frames as updates.
        if self._updates:
            regression, gram_rows, outcomes = self._updates.popleft()
            regression.add_samples(gram_rows, outcomes)

    def predict_path(self) -> tuple[Floats, Floats]:
        return self._path, self._errors.compute_variances()  # type: ignore[return-value]

    def _update_weights(self) -> None:
        squares = self._errors.squares[:-2]
        power = INITIAL_POWER + POWER_PER_SAMPLE * self._errors.effective_count
        weights = np.maximum(np.minimum.reduce(squares) / squares, MIN_ERROR_RATIO) ** power * PRIORS
        self._weights = (weights / np.add.reduce(weights)).repeat(3).reshape(-1, HORIZON_COUNT, 3)

    def _close_block(self) -> None:
        history, count, block_size = self.history, self._block_end, self._block_end - self._block_start
        self._block_start = count
        self._block_end += next((size for end, size in BLOCK_SIZES if count < end), MAX_BLOCK_SIZE)
        history.update_statistics(block_size, count)
        outcome_ages, is_new = _build_outcome_ages(block_size, history.stride)
        slots = np.arange(self._frame_count - len(outcome_ages), self._frame_count)
        outcomes = history.frames[:, :3].take(outcome_ages, axis=0)
        residuals = outcomes[:, None] - self._recent.take(slots, axis=0, mode="wrap")
        errors, variances = residuals[:, 2], self._errors.compute_variances()
        self._feedback.learn_block(slots, errors * is_new, block_size, float(variances[1]))
        residuals = residuals[history.stride - 1 :: history.stride]
        errors = residuals[:, 2]
        ratios = np.sqrt(np.einsum("sha,sha->sh", errors, errors) / variances)
        residuals[:, 0] -= errors * (1 - MAX_RESIDUAL / np.maximum(ratios, MAX_RESIDUAL))[:, :, None]
        for index, model in enumerate(self._models):
            self._updates += model.close_block(residuals[:, index].reshape(len(residuals), -1), history)


@functools.cache
def _build_outcome_ages(block_size: int, stride: int) -> tuple[NDArray[np.intp], Singles]:
    """Return the age in frames of the latest frames' outcomes, and 1 for those in the last block."""
    ages = np.arange((HORIZON_COUNT + block_size) * stride)[::-1, None] - stride * _STEPS_AHEAD
    return ages.clip(0), ((ages >= 0) & (ages < block_size * stride))[:, :, None].astype(np.float32)


@functools.cache
def _build_linear_maps(pair: tuple[kernels.Kernel, ...], stride: int, neighbour_count: int) -> LinearMaps:
    frames = np.eye(WINDOW_STEPS * stride + 1)
    newest, mean, displacement = frames[0], frames[-1], frames[0] - frames[stride]
    steps = _STEPS_AHEAD[:, None]
    features, priors, metrics = zip(*(kernel.build_maps(stride) for kernel in pair), strict=True)
    simple = [
        newest + 0 * steps,
        newest + np.cumsum(0.6**steps, axis=0) * displacement,
        mean + 0.94 * 0.8**steps * (newest - 0.35 * displacement - mean),
        mean + 0 * steps,
    ]
    path = [frames[(PAST_COUNT - 1) * stride :: -stride], np.zeros((HORIZON_COUNT, len(frames)))]
    ends = np.cumsum([CANDIDATE_ROWS + PAST_COUNT + HORIZON_COUNT, *map(len, features)]).tolist()
    group_sizes = np.array([1, 1, neighbour_count] if neighbour_count else [1])
    point_metrics = [np.repeat(metric / group_sizes, 3 * group_sizes, axis=2) for metric in metrics]
    return LinearMaps(
        np.vstack([*priors, *simple, *path, *features]).astype(np.float32),
        list(map(slice, ends, ends[1:])),
        [metric.reshape(2, -1).astype(np.float32) for metric in point_metrics],
    )
