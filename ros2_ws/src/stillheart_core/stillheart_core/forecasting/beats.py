"""Corrects a forecast with R peaks, which are known before the motion that they cause has been seen."""

from __future__ import annotations

import math
from collections import deque
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from stillheart_core.arrays import Floats
from stillheart_core.forecasting.beat_template import MAX_AGE, BeatTemplate
from stillheart_core.forecasting.sampled import HORIZON_COUNT, PAST_COUNT

REFRACTORY_PERIOD = 0.38
REFRACTORY_FRACTION = 0.47
"""A trigger within both this fraction of the median interval and `REFRACTORY_PERIOD` is a T wave."""
MAX_INTERVAL = 2.5
MIN_BEAT_COUNT = 4
INTERVAL_COUNT = 24
"""The next beat's distribution is that of this many past intervals."""
MAX_ACTIVE_BEATS = 6
IRREGULARITY = 0.15
"""An interval is premature if the logarithm of its ratio to the median is below minus this."""
RESIDUAL_LAGS = np.array([0, 1, 2, 3, 4, 6, 8, 12, 16, 24])
INCONSISTENCY = 10.0
"""The latest residual displacement is inconsistent if its square exceeds the median by this factor."""
MIN_EXPLAINED_FRACTION = 0.15
"""A weight shrinks to zero as the fraction of the error that the beats explain falls to this."""
# In steps.
BUFFER_STEPS = 384
FIT_INTERVAL = 16
FIT_DELAY = 6
WEIGHT_MEMORY = 400
VARIANCE_MEMORY = 64
# The fraction of the regular situation's sums that each situation starts from, since the others are rare.
# A premature beat is assumed to be as useful as a regular one; the last two situations, to be useless.
_PRIORS = 0.1 * np.array([[0, 1, 0, 0], [0, 1, 0, 0], [0, 1, 1, 1]])[:, :, None]
_STEPS_AHEAD = np.arange(1, HORIZON_COUNT + 1)


class Situation(IntEnum):
    """Each has its own weights, so that false or missing triggers do not discredit the true ones."""

    REGULAR = 0
    PREMATURE = 1
    OVERDUE = 2
    INCONSISTENT = 3


class IssuedForecast(NamedTuple):
    frame_count: int
    situation: Situation
    base: Floats
    difference: Floats
    """The beat forecast minus `base`."""
    weights: Floats


class BeatModel:
    """Forecasts the template's motion plus an autoregression of the remainder, in mm.

    That forecast enters with least-squares weights from its past errors, so it is ignored where it does not
    help.
    """

    def __init__(self, stride: int, period: float) -> None:
        self._stride, self._template = stride, BeatTemplate()
        self._offsets = stride * period * np.append(-RESIDUAL_LAGS, _STEPS_AHEAD)
        self._beats, self._intervals = np.zeros((0, 3)), np.zeros(0)
        self._frames = np.zeros((BUFFER_STEPS * stride, 4))
        """Newest first: the time, then the position."""
        self._frame_count = self._fitted_count = 0
        self._query_time = -math.inf
        self._latencies: deque[float] = deque([0.0], maxlen=INTERVAL_COUNT)
        self._residual_gains = np.zeros((HORIZON_COUNT, len(RESIDUAL_LAGS)))
        self._max_square = math.inf
        self._issued: deque[IssuedForecast] = deque()
        self._sums = np.zeros((3, len(Situation), HORIZON_COUNT))
        self._weights = np.zeros((len(Situation), HORIZON_COUNT, 1))
        self._squares, self._square_count = np.zeros(HORIZON_COUNT), 0.0

    def add_beat(self, time: float) -> None:
        interval = time - self._beats[-1, 0] if len(self._beats) else math.inf
        median = float(np.median(self._intervals)) if len(self._intervals) >= MIN_BEAT_COUNT else 0.5
        if interval < min(REFRACTORY_PERIOD, max(REFRACTORY_FRACTION * median, 0.2)):
            return
        modulation = 0.0
        if interval < MAX_INTERVAL:
            self._intervals = np.append(self._intervals[1 - INTERVAL_COUNT :], interval)
            modulation = min(max(math.log(interval / np.median(self._intervals)), -0.7), 0.35)
        # The trigger had not arrived at the last query, which bounds its latency from below.
        self._latencies.append(max(self._query_time - time, 0.0))
        self._beats = np.vstack([self._beats[self._beats[:, 0] > time - 20.0], [time, 1.0, modulation]])

    def append_frame(self, time: float, frame: Floats) -> None:
        self._frames[1:] = self._frames[:-1]
        self._frames[0, 0], self._frames[0, 1:] = time, frame
        self._frame_count += 1
        # Each fit runs in a frame of its own, which bounds the latency.
        phase = self._frame_count % (FIT_INTERVAL * self._stride)
        if phase == 0:
            self._fit_template()
        elif phase == 1 and self._frame_count > 4 * FIT_INTERVAL * self._stride:
            self._fit_residual_gains()
        elif phase % (4 * self._stride) == 2:
            self._score_forecasts()

    def correct_path(self, now: float, path: Floats, variances: Floats) -> tuple[Floats, Floats]:
        self._query_time = now
        last_time, _, last_modulation = self._beats[-1].tolist()
        if (
            len(self._intervals) < MIN_BEAT_COUNT
            or now - last_time > MAX_INTERVAL
            or self._max_square == math.inf
        ):
            return path, variances
        pending = self._intervals[self._intervals > now - max(self._latencies) - last_time]
        expected_beats = np.zeros((len(pending), 3))
        expected_beats[:, 0], expected_beats[:, 1] = last_time + pending, 1 / max(len(pending), 1)
        beats = np.concatenate([self._beats[-MAX_ACTIVE_BEATS:], expected_beats])
        motion = self._template.compute_motion(self._frames[0, 0] + self._offsets, beats)
        residuals = self._frames[self._stride * RESIDUAL_LAGS, 1:] - motion[: len(RESIDUAL_LAGS)]
        base = path[PAST_COUNT:]
        difference = motion[len(RESIDUAL_LAGS) :] + self._residual_gains @ residuals - base
        if np.square(residuals[0] - residuals[1]).sum() > self._max_square:
            situation = Situation.INCONSISTENT
        elif not len(pending):
            situation = Situation.OVERDUE
        else:
            situation = Situation.PREMATURE if last_modulation < -IRREGULARITY else Situation.REGULAR
        weights = self._weights[situation]
        if not self._issued or self._issued[-1].frame_count < self._frame_count:
            self._issued.append(IssuedForecast(self._frame_count, situation, base, difference, weights))
        if situation < Situation.OVERDUE and self._square_count:
            variances = np.minimum(variances, self._squares / self._square_count)
        return np.concatenate([path[:PAST_COUNT], base + weights * difference]), variances

    def _fit_template(self) -> None:
        # The delay lets late triggers arrive before their frames are used.
        stride, delay = self._stride, FIT_DELAY * self._stride
        end = min(self._frame_count - self._fitted_count + stride, self._frame_count)
        rows = self._frames[delay:end][::-1]
        self._fitted_count = self._frame_count - delay
        beats = self._beats[self._beats[:, 0] > rows[0, 0] - MAX_AGE]
        if len(beats):
            self._template.fit_frames(rows[:, 0], rows[:, 1:], beats, stride)

    def _fit_residual_gains(self) -> None:
        rows = self._frames[: self._frame_count : self._stride][FIT_DELAY:]
        residuals = rows[:, 1:] - self._template.compute_motion(rows[:, 0], self._beats)
        self._max_square = (
            INCONSISTENCY * float(np.median(np.square(np.diff(residuals, axis=0)).sum(axis=1))) + 1e-4
        )
        origins = np.arange(HORIZON_COUNT, len(rows) - RESIDUAL_LAGS[-1])
        changes = (
            residuals[origins + np.append(RESIDUAL_LAGS[1:], -_STEPS_AHEAD)[:, None]] - residuals[origins]
        )
        regressors, outcomes = np.split(changes.reshape(len(changes), -1), [len(RESIDUAL_LAGS) - 1])
        gram = regressors @ regressors.T
        gains = np.linalg.solve(
            gram + np.diag(gram.diagonal() / len(origins) / 3 + 1e-9), regressors @ outcomes.T
        ).T
        self._residual_gains = np.column_stack([1 - gains.sum(axis=1), gains])

    def _score_forecasts(self) -> None:
        self._sums *= 1 - 4 / WEIGHT_MEMORY
        retained = 1 - 4 / VARIANCE_MEMORY
        self._squares, self._square_count = retained * self._squares, retained * self._square_count
        while (
            self._issued
            and (age := self._frame_count - self._issued[0].frame_count) >= HORIZON_COUNT * self._stride
        ):
            _, situation, base, difference, weights = self._issued.popleft()
            errors = self._frames[age - self._stride * _STEPS_AHEAD, 1:] - base
            self._sums[:, situation] += np.einsum(
                "kha,kha->kh", [errors, difference, errors], [difference, difference, errors]
            )
            self._squares += np.square(errors - weights * difference).sum(axis=1)
            self._square_count += 1
        cross, difference_squares, error_squares = self._sums + _PRIORS * self._sums[:, :1] + 1e-9
        explained = np.maximum(cross**2 / (difference_squares * error_squares), MIN_EXPLAINED_FRACTION)
        shrinkage = 1 - (MIN_EXPLAINED_FRACTION / explained) ** 2
        self._weights = ((cross - 1e-9) / difference_squares * shrinkage).clip(0.0, 1.0)[:, :, None]
