"""Frame accuracy, edit score and segmental F1, in percent, as Lea et al. define them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stillheart_core.errors import StillheartError


class Segment(NamedTuple):
    """A run of one label over `start <= t < end`, in frames or in seconds."""

    start: float
    end: float
    label: Any


class Scores(NamedTuple):
    accuracy: float
    edit: float
    f1_10: float
    f1_25: float
    f1_50: float


def find_segments(labels: ArrayLike) -> list[Segment]:
    """The runs of one label per frame, which may be class indices or names."""
    labels = np.asarray(labels)
    if not len(labels):
        return []
    starts = [0, *(np.flatnonzero(labels[1:] != labels[:-1]) + 1).tolist()]
    return list(map(Segment, starts, [*starts[1:], len(labels)], labels[starts].tolist()))


def compute_edit_score(predicted: Sequence[Segment], true: Sequence[Segment]) -> float:
    """100 less the Levenshtein distance between the two orders of labels, as a fraction of the longer."""
    labels = np.array([segment.label for segment in true])
    columns = np.arange(len(true) + 1)
    row = columns
    for segment in predicted:
        row = np.append(row[0] + 1, np.minimum(row[1:] + 1, row[:-1] + (labels != segment.label)))
        row = np.minimum.accumulate(row - columns) + columns  # insertions, for the whole row at once
    return 100 * (1 - int(row[-1]) / max(len(predicted), len(true)))


def compute_f1_scores(
    predicted: Sequence[Segment], true: Sequence[Segment], overlaps: Iterable[float]
) -> list[float]:
    """F1 at each minimum intersection over union. A true segment can be matched once."""
    starts, ends, labels = map(np.array, zip(*true, strict=True))
    best = np.zeros(len(true))
    for start, end, label in predicted:
        intersection = np.minimum(ends, end) - np.maximum(starts, start)
        overlap = (labels == label) * intersection / (np.maximum(ends, end) - np.minimum(starts, start))
        match = overlap.argmax()
        best[match] = max(best[match], overlap[match])
    return [200 * int((best >= min_overlap).sum()) / (len(predicted) + len(true)) for min_overlap in overlaps]


def score_labels(predicted: ArrayLike, true: ArrayLike) -> Scores:
    """The scores of one trial, from one label per frame."""
    predicted, true = np.asarray(predicted), np.asarray(true)
    if predicted.shape != true.shape or true.ndim != 1 or not len(true):
        raise StillheartError(f"cannot score labels of shape {predicted.shape} against {true.shape}")
    pair = find_segments(predicted), find_segments(true)
    accuracy = 100 * float((predicted == true).mean())
    return Scores(accuracy, compute_edit_score(*pair), *compute_f1_scores(*pair, (0.1, 0.25, 0.5)))


def compute_mean_scores(pairs: Iterable[tuple[ArrayLike, ArrayLike]]) -> Scores:
    """The mean over trials, each a pair of predicted and true labels."""
    return Scores(*np.mean([score_labels(*pair) for pair in pairs], axis=0).tolist())


def compute_calibration_error(confidences: ArrayLike, is_correct: ArrayLike, bin_count: int = 10) -> float:
    """Return the expected calibration error: |accuracy - confidence| averaged over confidence bins."""
    confidences = np.asarray(confidences, float)
    bins = np.minimum(confidences * bin_count, bin_count - 1).astype(int)
    return float(abs(np.bincount(bins, np.asarray(is_correct) - confidences)).sum() / len(bins))
