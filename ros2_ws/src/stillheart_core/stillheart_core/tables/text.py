"""Delimited text as trackers write it and spreadsheets save it. pandas parses the rows."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillheart_core.errors import StillheartError
from stillheart_core.tables import exports
from stillheart_core.tables.cells import is_number, is_text, parse_number
from stillheart_core.tables.layout import COMMENT_PREFIX, Layout, find_layout, split_line
from stillheart_core.tables.table import MAX_ROW_COUNT, Table

MAX_CELL_COUNT = 100_000_000
TAIL_ROW_COUNT = 50
SPACED_DATE = re.compile(r"(\d{4}-\d\d-\d\d) (?=\d\d:\d\d:[\d.]+ )")


def parse_text(text: str, min_number_count: int) -> Table:
    if SPACED_DATE.search(text[-1000:]):
        text = SPACED_DATE.sub(r"\1T", text)  # The space would split the cell if it is also the delimiter.
    lines = text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n").split("\n")
    if len(lines) > MAX_ROW_COUNT:
        raise StillheartError(f"over the limit of {MAX_ROW_COUNT:,} lines")
    lines = exports.select_vicon_section(lines)
    try:
        layout = find_layout(lines, min_number_count)
        if is_terminated := not lines[-1]:
            lines.pop()
        tail = lines[layout.first_line :][-TAIL_ROW_COUNT:]
        is_truncated = _is_last_line_truncated(tail, layout.delimiter, is_terminated)
        columns, line_numbers = _parse_rows(lines[: len(lines) - is_truncated], layout, min_number_count)
    except (csv.Error, ValueError) as error:
        raise StillheartError(f"not a table of text: {error}") from error
    preamble = [split_line(line, layout.delimiter) for line in lines[: layout.first_line]]
    table = Table(layout.names, columns, line_numbers, dropped_row_count=int(is_truncated))
    return exports.apply_export_conventions(table, preamble, layout.delimiter)


def _parse_rows(
    lines: list[str], layout: Layout, min_number_count: int
) -> tuple[list[NDArray[Any]], NDArray[np.intp]]:
    """Return the columns and the line numbers of the data rows."""
    width, body = len(layout.names), lines[layout.first_line :]
    while body and _is_footer(body[-1], body[len(body) // 2], layout.delimiter):
        body.pop()
    line_numbers = np.arange(len(body)) + layout.first_line + 1
    if len(body) * width > MAX_CELL_COUNT:
        raise StillheartError(f"over the limit of {MAX_CELL_COUNT:,} cells")
    frame = _read_frame(body, layout)
    if frame is not None and all(dtype.kind in "fi" for dtype in frame.dtypes):
        rows = frame.notna().any(axis=1).to_numpy()
        return [frame[index].to_numpy()[rows] for index in range(width)], line_numbers[rows]
    # There is text: keep the data rows only, without comments, remarks and repeated headers.
    headers = set(lines[: layout.first_line])
    numeric_cell = re.compile(
        rf"(^|[{layout.delimiter}\t])[^\w{layout.delimiter}]*(\d|nan\b|N/A)", re.IGNORECASE
    )
    row_indices = [
        index
        for index, line in enumerate(body)
        if numeric_cell.search(line) and not COMMENT_PREFIX.match(line) and line not in headers
    ]
    body, line_numbers = [body[index] for index in row_indices], line_numbers[row_indices]
    for index, line in enumerate(body if frame is None else ()):
        row = split_line(line, layout.delimiter)
        if any(row[width:]) and layout.names[0] != "Tools" and sum(map(is_number, row)) >= min_number_count:
            raise StillheartError(
                f"line {line_numbers[index]} has {len(row)} cells, but the table has {width} columns"
            )
        body[index] = layout.delimiter.join('"' + cell.replace('"', "'") + '"' for cell in row[:width])
    if (frame := _read_frame(body, layout)) is None or not len(frame):
        raise StillheartError("no table found below the header")
    columns = [
        column.to_numpy() if column.dtype.kind in "fi" else column.fillna("").astype(str).to_numpy(object)
        for _, column in frame.items()
    ]
    return columns, line_numbers


def _read_frame(body: list[str], layout: Layout) -> Any:
    """Return a DataFrame with one row for each line, or None if a line has too many cells."""
    import pandas as pd

    # The first line sets the number of columns: pandas would take a longer first row's start as an index.
    first_line = layout.delimiter.join(["0"] * len(layout.names))
    text = "\n".join([first_line, *body, ""])
    if body and body[0].endswith(layout.delimiter):
        text = re.sub(f"[{layout.delimiter}]+$", "", text, flags=re.MULTILINE)
    try:
        frame = pd.read_csv(
            io.StringIO(text),
            sep=r"\s+" if layout.delimiter == " " else layout.delimiter,
            header=None,
            skipinitialspace=True,
            skip_blank_lines=False,
            keep_default_na=False,
            na_values=[""],
            low_memory=False,
        )
    except pd.errors.ParserError:
        return None
    return frame.iloc[1:] if len(frame) == len(body) + 1 else None


def _is_footer(line: str, data_line: str, delimiter: str) -> bool:
    """Return whether `line` is empty, or has text where `data_line` starts with a number, as a total has."""
    cells = [
        (cell, other)
        for cell, other in zip(split_line(line, delimiter), split_line(data_line, delimiter), strict=False)
        if other
    ]
    return not line.strip() or (bool(cells) and is_text(cells[0][0]) and is_number(cells[0][1]))


def _is_last_line_truncated(lines: Sequence[str], delimiter: str, is_terminated: bool) -> bool:
    """Return whether the file ends within a row, as when its logger was killed.

    If an editor added the last newline, only the last cell may be short, and it must be an outlier.
    """
    *rows, last_row = (split_line(line, delimiter) for line in lines or [""])
    rows = [row for row in rows if row and is_number(row[-1]) and not is_text(row[0])] or [
        row for row in rows if row
    ]
    if not (rows and any(map(is_number, last_row))):
        return False
    if len(last_row) != len(rows[-1]):
        return not is_terminated and len(last_row) < min(map(len, rows))
    cells, last_cell = [row[-1] for row in rows], last_row[-1]
    values, last_value = np.array([parse_number(cell) for cell in cells], float), parse_number(last_cell)
    if len(last_cell) >= len(cells[-1]) or np.isnan(values).any() or len(values) < 3:
        return False
    is_outlier = last_value is None or bool(abs(last_value - values[-1]) > 2 * np.abs(np.diff(values)).max())
    decimal_counts = set(map(_count_decimals, cells))
    is_short = _count_decimals(last_cell) < min(decimal_counts)
    if is_terminated:
        is_rest_complete = [*map(_count_decimals, last_row[:-1])] == [*map(_count_decimals, rows[-1][:-1])]
        return is_short and is_outlier and is_rest_complete
    return is_outlier or (is_short and len(decimal_counts) == 1)


def _count_decimals(cell: str) -> int:
    return len(re.split("[.,]", f"{cell}.")[1])
