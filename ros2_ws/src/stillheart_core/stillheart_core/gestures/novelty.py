"""Detects input that is unlike the training data, by its distance to the nearest training sample."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillheart_core.arrays import Floats
from stillheart_core.gestures.language import Features
from stillheart_core.gestures.motion_features import compute_moving_average

PROTOTYPE_COUNT = 512
DISTANCE_WINDOW = 5.0  # s over which distances are averaged
FROZEN_WINDOW, FROZEN_FRACTION = 1.0, 0.85  # input is frozen if this fraction of so many seconds repeats
THRESHOLD_QUANTILE, THRESHOLD_MARGIN = 0.99, 1.1
MAX_DISTANCE = 2.5  # in thresholds: bounds how long an extreme frame keeps the average above 1
MIN_THRESHOLD = 1.0  # standard deviations
VARIANCE_FLOOR = 0.02  # added to the eigenvalues of the descriptors' correlation matrix
NO_PROTOTYPES = {"rejects_frozen": True}

type Flags = NDArray[np.bool_]


class NoveltyDetector:
    """Takes a stream of descriptors. `parameters` is from `fit_novelty`, or NO_PROTOTYPES."""

    def __init__(self, parameters: Mapping[str, Any], rate: float) -> None:
        self._parameters = {name: np.array(value, np.float32) for name, value in parameters.items()}
        self._rate = rate
        self.reset()

    def reset(self) -> None:
        self._history = np.zeros((0, 2))

    def push(self, descriptors: Features, is_repeated: Flags) -> Flags:
        """Return whether each frame is novel. `is_repeated` is whether it equals the frame before it."""
        parameters, count = self._parameters, len(descriptors)
        distances = np.zeros(count)
        if "prototypes" in parameters:
            scaled = (descriptors - parameters["mean"]) @ parameters["whitening"]
            distances = np.minimum(
                _compute_distances(scaled, parameters["prototypes"]) / parameters["threshold"], MAX_DISTANCE
            )
        history = np.concatenate([self._history, np.column_stack([distances, is_repeated])])
        length = _count_frames(DISTANCE_WINDOW, self._rate)
        self._history = history[-length:]
        is_frozen = (
            compute_moving_average(history[:, 1], _count_frames(FROZEN_WINDOW, self._rate)) > FROZEN_FRACTION
        )
        is_distant = compute_moving_average(history[:, 0], length) > 1
        return (is_distant | (is_frozen & bool(parameters["rejects_frozen"])))[len(history) - count :]


def fit_novelty(
    samples: Sequence[Features], validation: Sequence[Sequence[Features]], is_repeated: Flags, rate: float
) -> dict[str, Any]:
    """Return a `NoveltyDetector`'s parameters.

    `samples[i]` holds the descriptors of one group of operators, and `validation[i]` those of each of its
    trials. The threshold comes from each group's distances to the other groups; a single group is halved.
    """
    if len(samples) == 1:
        samples = np.array_split(np.concatenate(validation[0]), min(2, len(validation[0][0])))
        validation = [[half] for half in samples]
    rng, pooled = np.random.default_rng(0), np.concatenate(samples)
    mean, scale = pooled.mean(axis=0), np.maximum(pooled.std(axis=0), 1e-3)
    # Unrelated input often has ordinary values in an unusual combination, which only whitening exposes.
    standardised = (pooled - mean) / scale
    variances, directions = np.linalg.eigh(standardised.T @ standardised / len(pooled))
    floor = max(VARIANCE_FLOOR, 10 * pooled.shape[1] / len(pooled))  # few samples bias small variances
    whitening = directions / np.sqrt(variances + floor) / scale[:, None]

    def sample_prototypes(descriptors: Features) -> Features:
        return (descriptors[rng.permutation(len(descriptors))[:PROTOTYPE_COUNT]] - mean) @ whitening

    averages = []
    for index, trials in enumerate(validation):
        prototypes = sample_prototypes(np.concatenate([*samples[:index], *samples[index + 1 :]] or samples))
        distances = (_compute_distances((trial - mean) @ whitening, prototypes) for trial in trials)
        averages += [compute_moving_average(each, _count_frames(DISTANCE_WINDOW, rate)) for each in distances]
    threshold = THRESHOLD_MARGIN * float(np.quantile(np.concatenate(averages), THRESHOLD_QUANTILE))
    is_frozen = compute_moving_average(is_repeated, _count_frames(FROZEN_WINDOW, rate)) > FROZEN_FRACTION
    return {
        "mean": mean.tolist(),
        "whitening": whitening.tolist(),
        "prototypes": sample_prototypes(pooled).astype(float).round(2).tolist(),
        "threshold": max(threshold, MIN_THRESHOLD),
        "rejects_frozen": bool(is_frozen.mean() < 0.01),
    }


def _count_frames(duration: float, rate: float) -> int:
    return max(2, round(duration * rate))


def _compute_distances(points: Features, prototypes: Features) -> Floats:
    nearest = (np.square(prototypes).sum(axis=1) - 2 * points @ prototypes.T).min(axis=1)
    return np.sqrt(np.maximum(nearest + np.square(points).sum(axis=1), 0))
