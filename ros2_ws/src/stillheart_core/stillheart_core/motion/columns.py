"""Selects the columns of a table that hold the time and the position."""

from __future__ import annotations

import re
from collections import defaultdict

import numpy as np

from stillheart_core.errors import StillheartError
from stillheart_core.tables import LENGTH_UNITS, Table
from stillheart_core.tables.headings import TIME_UNITS, parse_heading

AXIS_WORD = re.compile(r"(?:[pt]|pos|position)?([xyz])(\d*)")
TIME_WORDS = {
    "t",
    "time",
    "times",
    "timestamp",
    "timestamps",
    "stamp",
    "datetime",
    "elapsed",
    "sec",
    "secs",
    "seconds",
}
COUNTER_WORDS = {"frame", "frames", "sample"}
POSITION_WORDS = {"pos", "position", "pose", "translation", "transform"}
NON_POSITION_WORD = re.compile(
    r"q|quat\w*|rot\w*|orient\w*|euler|ang\w*|v|vel\w*|acc\w*|twist|force|torque|normal|err\w*|std|sigma|cov\w*"
)
MAX_LISTED_COUNT = 30


def is_counter(name: str) -> bool:
    heading = parse_heading(name)
    return bool(COUNTER_WORDS & set(heading.words)) and not (
        heading.unit or {"id", *TIME_WORDS} & set(heading.words)
    )


def select_columns(table: Table, columns_option: str, has_rate_option: bool) -> tuple[int | None, list[int]]:
    """Return the index of the time column, if there is one, and those of x, y and z."""
    if not (columns_option or any(table.names)) and len(table.names) == 4 and _is_increasing(table, 0):
        return 0, [1, 2, 3]
    if "," not in columns_option:
        axes = _find_marker(table, columns_option)
        return _find_time_column(table, axes), axes
    indices = [table.find_column(name) for name in columns_option.split(",")]
    if len(indices) not in (3, 4) or len(set(indices)) < len(indices):
        raise StillheartError(
            f"--columns takes different columns as x,y,z or time,x,y,z, not {columns_option!r}"
        )
    if len(indices) == 4:
        return indices[0], indices[1:]
    return None if has_rate_option else _find_time_column(table, indices), indices


def _is_increasing(table: Table, index: int) -> bool:
    return bool((np.diff(table.get_numbers([index])[:, 0]) > 0).all())


def _find_marker(table: Table, marker_name: str) -> list[int]:
    """Return the columns x, y and z of the only marker, or of the one that `marker_name` matches."""
    if len(table.names) == 3 and not any(table.names) and not marker_name:
        return [0, 1, 2]
    groups: dict[tuple[str, ...], list[tuple[str, int]]] = defaultdict(list)
    for index, (words, unit, _) in enumerate(map(parse_heading, table.names)):
        axes = [match for match in map(AXIS_WORD.fullmatch, words) if match]
        if axes and (not unit or unit in LENGTH_UNITS):
            other_words = [word for word in words if word != axes[-1][0] and word not in POSITION_WORDS]
            groups[*other_words, *filter(None, [axes[-1][2]])].append((axes[-1][1], index))
    requested = set(parse_heading(marker_name).words) - POSITION_WORDS
    markers = {
        words: sorted(axes)
        for words, axes in groups.items()
        if len(axes) >= 3
        and requested <= set(words)
        and not any(map(NON_POSITION_WORD.fullmatch, set(words) - requested))
    }
    with_units = [words for words, axes in markers.items() if parse_heading(table.names[axes[0][1]]).unit]
    # Among several, take the one whose name all the others extend: a rigid body among its markers.
    candidates = with_units or list(markers)
    base = [words for words in candidates if all(set(words) <= set(other) for other in candidates)]
    if len(base) == 1 and [axis for axis, _ in markers[base[0]]] == ["x", "y", "z"]:
        return [index for _, index in markers[base[0]]]
    if len(candidates) > 1 and not base:
        listed = ", ".join(repr(" ".join(words)) for words in candidates[:MAX_LISTED_COUNT])
        raise StillheartError(f"it holds several markers ({listed}); name one with --columns")
    raise _build_column_error(table, f"the position of {marker_name!r}" if marker_name else "the position")


def _find_time_column(table: Table, axes: list[int]) -> int | None:
    words = {
        index: set(parse_heading(name).words) for index, name in enumerate(table.names) if index not in axes
    }
    # A ROS message's own stamp is its capture time; the other times of an export are receipt times.
    stamps = [
        index for index in words if "stamp" in words[index] and parse_heading(table.names[index]).unit != "ns"
    ]
    for index in stamps:
        if table.names[axes[0]].startswith(re.split("header|stamp", table.names[index])[0] or "\0"):
            return index
    times = stamps or [index for index in words if words[index] & TIME_WORDS]
    if not times and 0 in words and parse_heading(table.names[0]).unit in TIME_UNITS:
        return 0
    candidates = times or [index for index in words if is_counter(table.names[index])]
    min_word_count = min((len(words[index]) for index in candidates), default=0)
    candidates = [index for index in candidates if len(words[index]) == min_word_count]
    if len(candidates) > 1:
        raise _build_column_error(table, "the time")
    return candidates[0] if candidates else None


def _build_column_error(table: Table, quantity: str) -> StillheartError:
    listed = ", ".join(
        f"{number} {name}".strip() for number, name in enumerate(table.names[:MAX_LISTED_COUNT], 1)
    )
    return StillheartError(
        f"cannot tell which columns hold {quantity} among: {listed}; "
        "name them with --columns time,x,y,z or x,y,z"
    )
