"""Viterbi decoding of the TCN's scores: the baselines for the tree search."""

from __future__ import annotations

import numpy as np

from stillheart_core.arrays import Floats
from stillheart_core.gestures.agent import WindowLayout
from stillheart_core.gestures.language import Features, Labels


def _compute_forward_scores(scores: Features, log_transitions: Floats) -> Floats:
    """Return the score of the best path that ends in each class at each frame."""
    best = np.array(scores, float)
    best[0] += log_transitions[-1]
    for frame in range(1, len(best)):
        best[frame] += (best[frame - 1, :, None] + log_transitions[:-1]).max(axis=0)
    return best


def decode_viterbi(scores: Features, log_transitions: Floats) -> Labels:
    """Return the path with the highest sum of frames x classes `scores` and `log_transitions`."""
    best = _compute_forward_scores(scores, log_transitions)
    labels = best.argmax(axis=1)
    for frame in range(len(best) - 1, 0, -1):
        labels[frame - 1] = (best[frame - 1] + log_transitions[:-1, labels[frame]]).argmax()
    return labels


def decode_fixed_lag(scores: Features, log_transitions: Floats, horizon: int) -> Labels:
    """Label each frame from the best path to `horizon` frames after it. `scores` has lags."""
    windows = WindowLayout(0, horizon).gather_scores(scores, np.arange(len(scores)))
    backward: np.ndarray = np.zeros_like(windows[:, 0])
    for frame in range(horizon, 0, -1):
        backward = ((backward + windows[:, frame])[:, None] + log_transitions[:-1]).max(axis=2)
    return (_compute_forward_scores(windows[:, 0], log_transitions) + backward).argmax(axis=1)
