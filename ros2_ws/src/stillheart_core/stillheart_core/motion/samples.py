"""From a table, of a file or a bag, to a motion. Rows without a valid position and time are dropped."""

from __future__ import annotations

import dataclasses

import numpy as np
from numpy.typing import NDArray

from stillheart_core.arrays import Floats
from stillheart_core.errors import StillheartError
from stillheart_core.motion.columns import select_columns
from stillheart_core.motion.dropouts import find_dropouts
from stillheart_core.motion.options import MotionOptions
from stillheart_core.motion.resample import MIN_SAMPLE_COUNT, resample_motion
from stillheart_core.motion.signal import Motion
from stillheart_core.motion.stamps import find_seconds_per_unit, read_stamps, sort_rows
from stillheart_core.tables import Table

MAX_RANGE = 0.5
MAX_TOOL_COUNT = 32
CHECKED_ROW_COUNT = 5000
MIN_INTERLEAVING_RATIO = 2.5
"""Rows mix tools if the mean step between rows is this multiple of the mean step within each tool's rows."""


def build_motion(name: str, table: Table, options: MotionOptions, source: str) -> Motion:
    if options.point != MotionOptions.point:
        raise StillheartError("--point applies to a Hamlyn recording only; choose a marker with --columns")
    if options.rows:
        table = _select_rows(table, options.rows)
    time_index, axes = select_columns(table, options.columns, bool(options.rate))
    stamps = np.arange(table.row_count, dtype=float) if time_index is None else read_stamps(table, time_index)
    # The time column is parsed with the others, since it shows which decimal mark the file has.
    positions = table.get_numbers(axes if time_index is None else [time_index, *axes])[:, -3:]
    rows = np.flatnonzero(np.isfinite(stamps) & ~find_dropouts(positions))
    stamps, positions = stamps[rows], positions[rows]
    require_single_tool(table, rows, positions, has_rows_option=True)
    if (sample_count := len(np.unique(stamps))) < MIN_SAMPLE_COUNT:
        raise StillheartError(f"{sample_count} valid samples; a motion needs {MIN_SAMPLE_COUNT}")
    order = sort_rows(stamps, positions)
    stamps = stamps[order]
    positions = positions[order] * [table.get_metres_per_unit(axis, options.units) for axis in axes]
    if (extent := np.ptp(positions, axis=0).max()) > MAX_RANGE:
        raise StillheartError(
            f"the motion spans {extent:.3g} m, over {MAX_RANGE} m; check --units and --columns"
        )
    times = (stamps - stamps[0]) * find_seconds_per_unit(table, time_index, stamps, options.rate)
    dropped_row_count = table.dropped_row_count + table.row_count - len(order)
    return dataclasses.replace(
        resample_motion(name, times, positions, source), dropped_row_count=dropped_row_count
    )


def _select_rows(table: Table, rows_option: str) -> Table:
    column_name, separator, value = rows_option.rpartition("=")
    if not separator:
        raise StillheartError(f"--rows takes COLUMN=VALUE, not {rows_option!r}")
    cells = np.array(table.get_text(table.find_column(column_name)))
    if not (is_selected := cells == value.strip()).any():
        values = ", ".join(np.unique(cells)[:MAX_TOOL_COUNT])
        raise StillheartError(f"no row has {value!r} in column {column_name!r}; its values: {values}")
    return table.select_rows(is_selected)


def require_single_tool(
    table: Table, rows: NDArray[np.intp], positions: Floats, *, has_rows_option: bool
) -> None:
    """Raise `StillheartError` if `rows` alternate between tools, with or without a column that says so."""
    table, positions = table.select_rows(rows[:CHECKED_ROW_COUNT]), positions[:CHECKED_ROW_COUNT]

    def is_interleaved(tool_indices: np.ndarray) -> bool:
        order = np.argsort(tool_indices, kind="stable")
        tool_steps = np.linalg.norm(np.diff(positions[order], axis=0), axis=1)[
            np.diff(tool_indices[order]) == 0
        ]
        return bool(steps.mean() > MIN_INTERLEAVING_RATIO * tool_steps.mean())

    if len(positions) < 4 * MIN_SAMPLE_COUNT:
        return
    steps = np.linalg.norm(np.diff(positions, axis=0), axis=1)
    for index, column in enumerate(table.columns):
        _, first_rows, tool_indices = np.unique(column, return_index=True, return_inverse=True)
        is_identifier = column.dtype == object or np.array_equal(column, column.round())
        if (
            is_identifier
            and 1 < len(first_rows) <= min(MAX_TOOL_COUNT, len(positions) / 4)
            and is_interleaved(tool_indices)
        ):
            label, values = table.get_label(index), table.select_rows(first_rows).get_text(index)
            fix = (
                f"choose one with --rows '{label}={values[0]}'"
                if has_rows_option
                else "give each its own columns"
            )
            raise StillheartError(
                f"the rows mix {len(values)} tools: column {label!r} has {', '.join(values)}; {fix}"
            )
    for tool_count in (2, 3, 4):
        if is_interleaved(np.arange(len(positions)) % tool_count):
            raise StillheartError(f"the rows mix {tool_count} tools in turn; keep the rows of one tool")
