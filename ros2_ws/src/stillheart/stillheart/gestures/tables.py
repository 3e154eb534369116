"""The tables of `stillheart gestures score` and `stillheart gestures skill`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.table import Table

from stillheart_core.errors import StillheartError
from stillheart_core.gestures.annotations import Annotation, read_annotations
from stillheart_core.gestures.clock import validate_rate
from stillheart_core.gestures.metrics import Scores, score_labels
from stillheart_core.gestures.names import get_task_names
from stillheart_core.gestures.settings import UNKNOWN_LABEL
from stillheart_core.outputs import require_new_output
from stillheart_core.tables import write_csv

SAMPLE_RATE_HZ = 30.0  # at which two files in seconds are compared
MAX_SAMPLE_COUNT = 5_000_000
LENGTH_TOLERANCE = 0.02  # by which the labels may end before the annotation
MIN_COVERAGE = 0.6  # of the labels, by the annotation


def find_label_files(path: Path) -> dict[str, Path]:
    """Return the files by trial name. Transcriptions from `gestures label` exclude all other files."""
    if not path.is_dir():
        return {path.stem.removesuffix("_gestures"): path}
    files = sorted(path.glob("[!.~]*_gestures.txt")) or [
        file
        for suffix in ("csv", "tsv", "txt")
        for file in sorted(path.glob(f"[!.~]*.{suffix}", case_sensitive=False))
    ]
    if not files:
        raise StillheartError(f"{path} has no .txt, .csv or .tsv file of labels")
    return {file.stem.removesuffix("_gestures"): file for file in files}


def _pair_files(names: Sequence[str], path: Path) -> list[tuple[Annotation, Path]]:
    """Read a whole directory, because its files together show how frames are counted."""
    files = find_label_files(path)
    annotations = dict(
        zip(files, zip(read_annotations(list(files.values())), files.values(), strict=True), strict=True)
    )
    if len(names) == 1 and not path.is_dir():
        return list(annotations.values())
    keys = [
        name if name in files else name.removesuffix("_capture1").removesuffix("_capture2") for name in names
    ]
    if missing := [key for key in keys if key not in files]:
        raise StillheartError(f"{path} has no labels for the trial {missing[0]}")
    return [annotations[key] for key in keys]


def print_scores(labels_path: Path, annotation_path: Path, rate: float | None, out: Path | None) -> None:
    validate_rate(rate)
    names = sorted(find_label_files(labels_path))
    pairs = zip(_pair_files(names, labels_path), _pair_files(names, annotation_path), strict=True)
    rows: list[list[Any]] = [
        [name, *_score_pair(*predicted, *true, rate)]
        for name, (predicted, true) in zip(names, pairs, strict=True)
    ]
    if len(rows) > 1:
        rows.append(["mean", *np.mean([row[1:] for row in rows], axis=0)])
    _print_table(["trial", *Scores._fields, "unknown_percent"], rows, out)


def _score_pair(
    predicted: Annotation, predicted_path: Path, true: Annotation, true_path: Path, rate: float | None
) -> list[float]:
    """Score the frames that the annotation labels. `unknown` there counts as an error."""
    if predicted.in_seconds != true.in_seconds and not rate:
        raise StillheartError(
            f"one of {predicted_path} and {true_path} is in seconds and the other in frames; give --rate"
        )
    scales = [(rate or SAMPLE_RATE_HZ) if each.in_seconds else 1 for each in (predicted, true)]
    predicted_end, true_end = (
        each.segments[-1].end * scale for each, scale in zip((predicted, true), scales, strict=True)
    )
    is_short = predicted_end < true_end * (1 - LENGTH_TOLERANCE) - 1
    if (
        is_short
        or true_end < predicted_end * (1 - LENGTH_TOLERANCE if true.is_per_frame else MIN_COVERAGE) - 1
    ):
        raise StillheartError(
            f"{predicted_path} ends at frame {predicted_end:g}, but {true_path} at {true_end:g}: they "
            "differ in length or rate. "
            f"If the annotation stops early on purpose, label the rest `{UNKNOWN_LABEL}`"
        )
    if true_end > MAX_SAMPLE_COUNT:
        raise StillheartError(f"{true_path} is over the limit of {MAX_SAMPLE_COUNT:,} frames")
    positions = np.arange(math.ceil(true_end)) + 0.5
    labels, true_labels = (
        each.sample_labels(positions / scale) for each, scale in zip((predicted, true), scales, strict=True)
    )
    if not (is_scored := true_labels != UNKNOWN_LABEL).any():
        raise StillheartError(f"{true_path} labels no frame")
    own, expected = (
        {segment.label for segment in each.segments} - {UNKNOWN_LABEL} for each in (predicted, true)
    )
    if own and not own & expected:
        raise StillheartError(
            f"{predicted_path} has labels such as {min(own)!r}, and none of {true_path}'s, such as "
            f"{min(expected)!r}"
        )
    return [
        *score_labels(labels[is_scored], true_labels[is_scored]),
        100 * (labels[is_scored] == UNKNOWN_LABEL).mean(),
    ]


def print_skill(paths: Sequence[Path], labels_path: Path, rate: float, out: Path | None) -> None:
    from stillheart.gestures.dataset import require_coverage
    from stillheart.gestures.label_output import get_trial_names
    from stillheart.gestures.skill import ALL_GESTURES, SkillRow, measure_skill

    validate_rate(rate)
    if not paths:
        raise StillheartError("give at least one table of kinematics or bag")
    if out:
        require_new_output(out)
    names, annotations, frame_times = get_trial_names(paths), {}, {}
    trials_by_gesture: dict[str, dict[str, SkillRow]] = {}
    for name, path, (annotation, annotation_path) in zip(
        names, paths, _pair_files(names, labels_path), strict=True
    ):
        annotations[name] = annotation
        skill_rows, frame_times[name] = measure_skill(path, annotation, annotation_path, rate)
        for row in skill_rows:
            trials_by_gesture.setdefault(row.gesture, {})[name] = row
    require_coverage(annotations, frame_times)
    rows, gesture_names = [], get_task_names(names[0])
    for gesture in sorted(trials_by_gesture, key=lambda label: (label == ALL_GESTURES, len(label), label)):
        trials = trials_by_gesture[gesture]
        medians = np.median([(row.time_s, row.path_length_mm) for row in trials.values()], axis=0)
        for name, row in trials.items():
            ratios = np.divide((row.time_s, row.path_length_mm), medians, out=np.ones(2), where=medians > 0)
            rows.append([gesture, gesture_names.get(gesture, ""), name, *row[1:], *ratios])
    _print_table(["gesture", "name", "trial", *SkillRow._fields[1:], "time_ratio", "path_ratio"], rows, out)


def _print_table(header: list[str], rows: list[list[Any]], out: Path | None) -> None:
    def format_cell(value: Any) -> str:
        return f"{value:.2f}".replace("nan", "") if isinstance(value, float) else str(value)

    def round_cell(value: Any) -> Any:
        """A `Decimal` keeps both decimals, and unlike text its minus sign is not escaped."""
        return (text := format_cell(value)) and Decimal(text) if isinstance(value, float) else value

    if out:
        write_csv(out, [header, *(map(round_cell, row) for row in rows)])
    table = Table(*header, box=None)
    for row in rows:
        table.add_row(*map(format_cell, row))
    Console(width=200, markup=False, highlight=False, emoji=False).print(table)
