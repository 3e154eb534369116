"""The gestures of a run: their segments, their accuracy, and the tracking error during each."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillheart.bags import Columns
from stillheart.bags.poses import STAMP
from stillheart.report.run import Run, find_latest_rows
from stillheart.ros import topics
from stillheart_core.arrays import Floats
from stillheart_core.evaluation.metrics import compute_rms
from stillheart_core.gestures.metrics import Segment, find_segments, score_labels
from stillheart_core.simulation.closed_loop import Trace

RIBBON_TOPICS = {"true": topics.GESTURE_TRUTH, "recognised": topics.GESTURE}
FRAME_PERIOD = 0.1
MAX_LABEL_AGE = 1.0


def find_ribbon_segments(run: Run) -> dict[str, list[Segment]]:
    """Return the segments of each ribbon, in seconds from the run's start."""
    ribbons = {}
    for name, topic in RIBBON_TOPICS.items():
        if gestures := run.columns.get(topic):
            edges = np.append(gestures[STAMP], gestures[STAMP][-1] + FRAME_PERIOD) - run.start
            segments = find_segments(gestures["label"])
            ribbons[name] = [
                Segment(edges[int(start)], edges[int(end)], label) for start, end, label in segments
            ]
    return ribbons


def find_gesture_labels(run: Run, times: Floats) -> NDArray[Any]:
    """Return the recognised gesture at each time, or an empty string."""
    if (gestures := run.columns.get(topics.GESTURE)) is None:
        return np.full(len(times), "", object)
    is_known = (times >= gestures[STAMP][0]) & (times <= gestures[STAMP][-1] + MAX_LABEL_AGE)
    return np.where(is_known, _get_labels(gestures, times), "")


def compute_gesture_metrics(run: Run, trace: Trace | None) -> dict[str, Any] | None:
    """The error is grouped by the recognised gesture, since the bridge acts on that."""
    recognised, true = run.columns.get(topics.GESTURE), run.columns.get(topics.GESTURE_TRUTH)
    if recognised is None:
        return None
    stamps = recognised[STAMP]
    metrics: dict[str, Any] = {
        "delay_s": float(np.median(recognised["received"] - stamps)),
        "searched_share": float(recognised["searched"].mean()),
        "names": run.gesture_names,
        "error": {},
    }
    if true and (end := min(stamps[-1], true[STAMP][-1])) > (start := max(stamps[0], true[STAMP][0])):
        times = np.arange(start + FRAME_PERIOD / 2, end + FRAME_PERIOD, FRAME_PERIOD)
        metrics |= score_labels(_get_labels(recognised, times), _get_labels(true, times))._asdict()
    if trace:
        labels = find_gesture_labels(run, trace.times[:, -1])
        for label in sorted(set(labels) - {""}, key=lambda name: (len(name), name)):
            rows = labels == label
            errors = 1000 * (trace.tool[rows] - trace.target[rows])
            metrics["error"][label] = {
                "seconds": compute_duration(trace.times[rows]),
                "rmse_mm": compute_rms(errors[:, -1]),
                "peak_mm": float(np.linalg.norm(errors, axis=-1).max()),
            }
    return metrics


def compute_duration(times: Floats) -> float:
    """Return the time that these rows of a trace cover."""
    return float((times[:, 1] - times[:, 0]).sum() * times.shape[1])


def _get_labels(gestures: Columns, times: Floats) -> NDArray[Any]:
    return gestures["label"][find_latest_rows(gestures[STAMP], times)]
