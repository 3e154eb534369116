"""Reads gesture annotations: spans in frames or seconds, or one label for each frame."""

from __future__ import annotations

import csv
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stillheart_core.arrays import Floats
from stillheart_core.errors import StillheartError
from stillheart_core.gestures.annotation_rows import (
    DURATION_WORDS,
    END_WORDS,
    LABEL_WORDS,
    NUMBER,
    POSITION_WORDS,
    START_WORDS,
    TIME_WORDS,
    split_annotation,
)
from stillheart_core.gestures.metrics import Segment, find_segments
from stillheart_core.gestures.settings import UNKNOWN_LABEL
from stillheart_core.tables import name_file_in_errors, read_text
from stillheart_core.tables.headings import TIME_UNITS, parse_heading

MAX_FILE_BYTES = 32 * 2**20


class Annotation(NamedTuple):
    """Sorted segments, in seconds or else in frames counted from 0 with the end excluded."""

    segments: list[Segment]
    in_seconds: bool
    is_per_frame: bool = False

    def sample_labels(self, positions: Floats) -> NDArray[Any]:
        """Return the label at each position, in the annotation's unit. Of two spans, the later applies."""
        starts, ends, labels = map(np.array, zip(*self.segments, strict=True))
        indices = np.searchsorted(starts, positions, side="right") - 1
        return np.where((indices >= 0) & (positions < ends[indices]), labels[indices], UNKNOWN_LABEL)


def read_annotations(paths: Sequence[Path]) -> list[Annotation]:
    """Read files that share one convention for frame numbers, which is inferred from all of them.

    Ends are excluded if spans mostly start at the previous end, and included if they start one after it.
    Frames count from 0 if any span starts there, or if ends are excluded and no span starts at 1.
    """
    annotations = [_read_file(path) for path in paths]
    spans = [each.segments for each in annotations if not (each.in_seconds or each.is_per_frame)]
    gaps = [after.start - before.end for own in spans for before, after in itertools.pairwise(own)]
    first_frames = {own[0].start for own in spans}
    is_end_excluded = gaps.count(0) + 0.5 * (0 in first_frames) > gaps.count(1)
    base = 0 if 0 in first_frames or (is_end_excluded and 1 not in first_frames) else 1
    for own in spans:
        own[:] = [
            Segment(start - base, end - base + (not is_end_excluded), label) for start, end, label in own
        ]
    return annotations


def write_transcription(path: Path, segments: Sequence[Segment]) -> None:
    """Write JIGSAWS's `first_frame last_frame label`, with frames counted from 1."""
    path.write_text("".join(f"{start + 1} {end} {label}\n" for start, end, label in segments), "utf-8")


def _read_file(path: Path) -> Annotation:
    with name_file_in_errors(path):
        if path.stat().st_size > MAX_FILE_BYTES:
            raise StillheartError(f"over the limit of {MAX_FILE_BYTES >> 20} MiB")
        try:
            return _parse_rows(*split_annotation(read_text(path)))
        except csv.Error as error:
            raise StillheartError(f"not a table of labels: {error}") from error


def _select_columns(header: list[str], columns: list[tuple[str, ...]]) -> tuple[int, list[int]]:
    """Return the index of the labels, and those of a span's bounds, of each row's position, or neither."""
    words = [set(parse_heading(name).words) for name in header[: len(columns)]]

    def find_columns(keywords: set[str]) -> list[int]:
        return [index for index, name in enumerate(words) if keywords & name]

    numeric = [
        index for index, column in enumerate(columns) if any(map(NUMBER.fullmatch, (column[0], column[-1])))
    ]
    texts = [index for index, column in enumerate(columns) if index not in numeric and any(column)]
    starts, ends = find_columns(START_WORDS)[:1], find_columns(END_WORDS)[:1]
    if ends and not starts:
        raise StillheartError(f"column {header[ends[0]]!r} gives each span's end, but none gives its start")
    bounds = (
        starts + (ends or find_columns(DURATION_WORDS)[:1]) if starts else find_columns(POSITION_WORDS)[:1]
    )
    named = sorted(
        set(find_columns(LABEL_WORDS)) - set(bounds), key=lambda index: (len(words[index]) > 1, index)
    )
    following = [index for index in texts if numeric and index > numeric[0]]
    label_index = next(iter(named + following + texts), min(2, len(columns) - 1))
    if label_index in bounds:
        raise StillheartError(f"none of its columns holds the labels: {', '.join(header)}")
    if not header:
        return label_index, [index for index in numeric if index != label_index][:2]
    # Two leading columns of one quantity, such as frame_in and frame_out, are bounds under other names.
    leading = [index for index in numeric if index < min(label_index, len(words))][:2]
    is_pair = len(leading) == 2 and not (words[leading[0]] ^ words[leading[1]]) & POSITION_WORDS
    return label_index, leading if is_pair and not starts else bounds


def _parse_rows(header: list[str], rows: list[list[str]]) -> Annotation:
    columns, headings = list(zip(*rows, strict=True)), [parse_heading(name) for name in header]
    label_index, bounds = _select_columns(header, columns)
    labels = [cell or UNKNOWN_LABEL for cell in columns[label_index]]
    if not bounds:
        return Annotation(find_segments(labels), in_seconds=False, is_per_frame=True)

    values = np.array([[_parse_number(cell) for cell in columns[index]] for index in bounds])
    heading = headings[bounds[0]] if headings else parse_heading("")
    # Whole numbers with a decimal mark are seconds, unless spans follow one another as frame numbers do.
    has_decimal_mark = len(bounds) == 2 and not columns[bounds[1]][0].isdecimal()
    in_seconds = "frame" not in heading.words and bool(
        heading.unit in TIME_UNITS
        or TIME_WORDS & set(heading.words)
        or (values % 1).any()
        or (has_decimal_mark and 1 not in values[0, 1:] - values[1, :-1])
        or ":" in columns[bounds[0]][0]
    )
    if in_seconds and headings:
        values *= [[TIME_UNITS.get(headings[index].unit or heading.unit, 1.0)] for index in bounds]
    if len(bounds) == 1:
        return _join_frames(values[0], labels, in_seconds)
    if headings and DURATION_WORDS & set(headings[bounds[1]].words):
        values[1] += values[0]
    segments = sorted(map(Segment, *(values if in_seconds else values.astype(int)).tolist(), labels))
    for start, end, label in segments:
        if end < start:
            raise StillheartError(f"the span {start:g} to {end:g} of {label!r} ends before it starts")
    for before, after in itertools.pairwise(segments):
        if after.end <= before.end and after.start < before.end:
            raise StillheartError(
                f"{after.start:g} to {after.end:g} has two labels: {before.label!r} and {after.label!r}"
            )
    return Annotation(segments, in_seconds)


def _join_frames(positions: Floats, labels: list[str], in_seconds: bool) -> Annotation:
    """Each label lasts until the next row's position, and the last for one median interval."""
    intervals = np.diff(positions)
    if (intervals <= 0).any():
        raise StillheartError(f"the rows are not in order after {positions[intervals.argmin()]:g}")
    edges = np.append(positions, positions[-1] + (np.median(intervals) if len(intervals) else 1))
    edges = edges if in_seconds else edges.astype(int) - (positions[0] == 1)
    segments = [
        Segment(edges.item(int(start)), edges.item(int(end)), label)
        for start, end, label in find_segments(labels)
    ]
    return Annotation(segments, in_seconds, is_per_frame=not in_seconds)


def _parse_number(cell: str) -> float:
    """Parse a number, or a time such as 01:02.5."""
    if not NUMBER.fullmatch(cell) or len(cell) > 32:
        raise StillheartError(f"expected a frame number or a time, not {cell[:40]!r}")
    value = sum(float(part) * 60**power for power, part in enumerate(cell.replace(",", ".").split(":")[::-1]))
    if value > 1e12:
        raise StillheartError(f"{cell} is too large for a frame number or a time from the recording's start")
    return value
