"""What the exports of particular trackers and tools state outside their column names."""

from __future__ import annotations

import dataclasses
import itertools
import re

import numpy as np

from stillheart_core.tables.headings import LENGTH_UNITS, TIME_UNITS, parse_unit
from stillheart_core.tables.table import FileProperties, Table

VICON_SECTION = re.compile(r"(Trajectories|Objects)[,;\t]*")
UNIT_STATEMENT = re.compile(r"\bunits?\W+(\w+)", re.IGNORECASE)
RATE_STATEMENT = re.compile(
    r"(?:^FREQUENCY|^Trajectories|^Objects|(?i:(?<!capture )(?:data|frame|sampl\w+)[ _]?(?:rate|frequency)))"
    r"[\s:=]*(?:[(\[]Hz[)\]][\s:=]*)?(\d+(?:[.,]\d+)?)(?![\d.,]*\s*(?i:khz|ms))",
    re.MULTILINE,
)
QUATERNION_NAMES = ["qx", "qy", "qz", "qw"]


def select_vicon_section(lines: list[str]) -> list[str]:
    """Blank all but the trajectories of a Vicon export, which may also hold devices and events."""
    if not re.fullmatch(
        r"(Devices|Events|Joints|Model Outputs|Segments|Trajectories|Objects)[,;\t]*", lines[0]
    ):
        return lines
    start = next((index for index, line in enumerate(lines) if VICON_SECTION.fullmatch(line)), 0)
    section = itertools.takewhile(lambda line: line.strip(",;\t "), lines[start:])
    return [*[""] * start, *section, *lines[-1:] * (not lines[-1])]


def apply_export_conventions(table: Table, preamble: list[list[str]], delimiter: str) -> Table:
    """Return `table` with the units and the rate from `preamble`, and the names that its format implies."""
    statements = [" ".join(filter(None, row)) for row in preamble]
    for keys, values in itertools.pairwise(preamble):
        # TRC has a row of keys over a row of values.
        if keys[:1] == ["DataRate"]:
            statements += map(" ".join, zip(keys, values, strict=False))
    text = "\n".join(statements)
    units = {parse_unit(word) for word in UNIT_STATEMENT.findall(re.sub(r"(?i)(units?) in\b", r"\1", text))}
    rate = RATE_STATEMENT.search(text)
    names, default_unit = _get_implied_names(table, preamble)
    properties = FileProperties(
        length_unit=_get_only_item(units & LENGTH_UNITS.keys()),
        time_unit=_get_only_item(units & TIME_UNITS.keys()),
        rate_hz=float(rate[1].replace(",", ".")) if rate else 0.0,
        default_length_unit=default_unit,
        has_decimal_comma=delimiter == ";" and not any(map(_has_bare_hundreds, table.columns)),
    )
    return dataclasses.replace(table, names=names, properties=properties)


def _get_only_item(items: set[str]) -> str:
    return items.pop() if len(items) == 1 else ""


def _has_bare_hundreds(column: np.ndarray) -> bool:
    """Return whether a column has cells like 950 beside cells like 1,050."""
    text = "\n".join(column) if column.dtype == object else ""
    return "," in text and bool(re.search(r"^-?\d{3}$", text, re.MULTILINE))


def _is_text_column(column: np.ndarray) -> bool:
    """An empty column counts as text, since a message's frame_id may be empty."""
    return column.dtype == object or bool(np.isnan(column).all())


def _get_implied_names(table: Table, preamble: list[list[str]]) -> tuple[list[str], str]:
    """Return the columns' names, and the length unit that is the convention of the format."""
    names, width = table.names, len(table.names)
    if markers := next((row[1:] for row in preamble if row[:1] == ["MARKER_NAMES"]), None):  # Qualisys
        implied = [f"{marker} {axis}" for marker in markers if marker for axis in "XYZ"]
        implied = ["Frame", "Time (s)"] * (width == len(implied) + 2) + implied
        return implied if len(implied) == width else names, "mm"
    if names[0] == "Tools" and "Markers" in names:  # NDI: each tool's pose, then its markers' positions.
        is_marker = itertools.accumulate(
            names,
            lambda state, name: name == "Markers" or (state and not name.startswith("Port")),
            initial=False,
        )
        return [
            f"marker {name}" if flag else name for name, flag in zip(names, is_marker, strict=False)
        ], "mm"
    if any(re.search(r"[./](position|translation|point)[./]x$", name) for name in names):  # ROS field names
        return names, "m"
    types = "".join("t" if _is_text_column(column) else column.dtype.kind for column in table.columns)
    # ros2 topic echo --csv: a point, a pose or a transform, then any covariance and twist.
    if not any(names) and (match := re.fullmatch("ii(tt?)[fi]{3}([fi]{4}(f{36}|f{78})?)?", types)):
        frames = ["frame_id", "child_frame_id"][: len(match[1])]
        fields = ["stamp sec", "stamp nanosec", *frames, "x", "y", "z", *QUATERNION_NAMES]
        return (fields + names)[:width], "m"
    is_tum = not any(names) and re.fullmatch("[fi]{8}", types)
    if is_tum and np.allclose(np.linalg.norm(table.get_numbers(range(4, 8))[0]), 1, atol=0.01):
        return ["timestamp", "tx", "ty", "tz", *QUATERNION_NAMES], ""
    return names, ""
