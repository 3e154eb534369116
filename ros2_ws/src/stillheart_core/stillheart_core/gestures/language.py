"""Which gesture follows which, and how long each lasts."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stillheart_core.arrays import Floats
from stillheart_core.gestures.metrics import find_segments

Labels = NDArray[np.int64]
Features = NDArray[np.float32]

TRANSITION_PSEUDOCOUNT = 0.01  # keeps possible a transition that is absent from the training data
COST_PER_NAT = 1 / 6  # of the base cost


@dataclass(frozen=True)
class LanguageModel:
    """Segment transition frequencies, and the mean and standard deviation of each class's duration in frames.

    `transitions` has one more row than there are classes: the last is for the start of a trial.
    """

    transitions: Floats
    mean: Floats
    spread: Floats

    @classmethod
    def fit_labels(cls, trials: Iterable[Labels], class_count: int) -> LanguageModel:
        """Negative labels mark unlabelled frames, which are skipped."""
        counts = TRANSITION_PSEUDOCOUNT * (1 - np.eye(class_count + 1, class_count))
        durations: list[list[float]] = [[] for _ in range(class_count)]
        for labels in trials:
            previous = class_count
            for start, end, label in find_segments(labels[labels >= 0]):
                counts[previous, label] += 1
                durations[label].append(end - start)
                previous = label
        pooled = [duration for own in durations for duration in own]
        mean = np.array([np.mean(own or pooled) for own in durations])
        spread = np.array([np.std(own if len(own) > 1 else pooled) for own in durations])
        return cls(counts / counts.sum(axis=1, keepdims=True), mean, np.maximum(spread, 1.0))

    def compute_costs(self, base_cost: float, max_cost: float) -> Features:
        """Return the cost of each change of label, in frames. A rare transition costs more."""
        costs = base_cost * (1 - COST_PER_NAT * np.log(np.maximum(self.transitions, 1e-9)))
        return (np.minimum(costs, max_cost) * (1 - np.eye(*costs.shape))).astype(np.float32)

    def compute_log_transitions(self) -> Floats:
        """Return the log transition matrix between frames, with a last row for the first frame."""
        leave = 1 / np.maximum(self.mean, 2.0)
        return np.log(
            np.vstack([np.diag(1 - leave) + leave[:, None] * self.transitions[:-1], self.transitions[-1]])
        )
