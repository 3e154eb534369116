"""A table's columns, with the names and units that its file states."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillheart_core.arrays import Floats
from stillheart_core.errors import StillheartError, build_unknown_name_error
from stillheart_core.tables.cells import is_date, parse_dates, parse_number
from stillheart_core.tables.headings import LENGTH_UNITS, TIME_UNITS, parse_heading

MAX_ROW_COUNT = 5_000_000
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")


@dataclasses.dataclass(frozen=True)
class FileProperties:
    """What a file states outside its column names."""

    length_unit: str = ""
    time_unit: str = ""
    rate_hz: float = 0.0
    default_length_unit: str = ""
    """The convention of the file's format, which an option may override."""
    has_decimal_comma: bool = False


@dataclasses.dataclass(frozen=True)
class Table:
    """Each of `columns` holds numbers, or else strings. An unnamed column has an empty name."""

    names: list[str]
    columns: list[NDArray[Any]]
    line_numbers: NDArray[np.intp]
    properties: FileProperties = FileProperties()
    dropped_row_count: int = 0

    @property
    def row_count(self) -> int:
        return len(self.line_numbers)

    def get_label(self, index: int) -> str:
        return self.names[index] or str(index + 1)

    def select_rows(self, rows: NDArray[Any]) -> Table:
        columns = [column[rows] for column in self.columns]
        return dataclasses.replace(self, columns=columns, line_numbers=self.line_numbers[rows])

    def find_column(self, name: str) -> int:
        """Return the index of the column with this name, or with this number counted from 1."""
        if (name := name.strip()).isdecimal():
            if not 1 <= int(name) <= len(self.names):
                raise StillheartError(
                    f"there is no column {name}; there are {len(self.names)}, counted from 1"
                )
            return int(name) - 1
        requested, headings = parse_heading(name), list(enumerate(map(parse_heading, self.names)))
        matches = (
            [index for index, heading in headings if heading == requested]
            or [index for index, heading in headings if heading.words == requested.words]
            or [index for index, heading in headings if set(heading.words) >= set(requested.words)]
        )
        if not matches or not requested.words:
            raise build_unknown_name_error("column", name, map(self.get_label, range(len(self.names))))
        if len(matches) > 1:
            numbers = ", ".join(str(index + 1) for index in matches)
            raise StillheartError(f"columns {numbers} all match {name!r}; give --columns a number instead")
        return matches[0]

    def get_text(self, index: int) -> list[str]:
        """Return a column's cells. A whole number has no decimal point, and a missing one is empty."""
        if (column := self.columns[index]).dtype == object:
            return [cell.strip() for cell in column]
        return ["" if value != value else str(value).removesuffix(".0") for value in column.tolist()]

    def get_numbers(self, indices: Sequence[int] | None = None) -> Floats:
        """Return rows x `indices`, by default all columns. A missing value is NaN; a date is in seconds."""
        indices = range(len(self.columns)) if indices is None else indices
        self._check_decimal_marks([index for index in indices if not self._has_dates(index)])
        return np.stack([self._parse_column(index) for index in indices], axis=1)

    def get_metres_per_unit(self, index: int, units_option: str = "") -> float:
        heading = parse_heading(self.names[index])
        stated = heading.unit or self.properties.length_unit
        if stated and units_option and stated != units_option:
            raise StillheartError(
                f"column {self.get_label(index)!r} is in {stated}, but --units says {units_option}"
            )
        if (unit := stated or units_option or self.properties.default_length_unit) not in LENGTH_UNITS:
            raise StillheartError(
                f"column {self.get_label(index)!r} states no length unit; "
                f"give --units ({', '.join(LENGTH_UNITS)})"
            )
        return LENGTH_UNITS[unit] * heading.factor

    def get_seconds_per_unit(self, index: int) -> float | None:
        """Return None if the file states no time unit for this column."""
        if self._has_dates(index):
            return 1.0
        heading = parse_heading(self.names[index])
        unit = heading.unit or self.properties.time_unit
        return TIME_UNITS[unit] * heading.factor if unit in TIME_UNITS else None

    def _has_dates(self, index: int) -> bool:
        column = self.columns[index]
        return column.dtype == object and any(map(is_date, column[:: len(column) // 5 + 1]))

    def _parse_column(self, index: int) -> Floats:
        if (column := self.columns[index]).dtype != object:
            return column.astype(float)
        try:
            return np.array([cell.replace(",", ".") or "nan" for cell in column], float)
        except ValueError:
            parsed = [parse_number(cell) for cell in column]
        values, text_rows = (
            np.array(parsed, float),
            [row for row, value in enumerate(parsed) if value is None],
        )
        if text_rows and self._has_dates(index):
            values[:], values[text_rows] = np.nan, parse_dates(column[text_rows].tolist())
        if invalid_rows := [row for row in text_rows if np.isnan(values[row])]:
            line, cell = self.line_numbers[invalid_rows[0]], column[invalid_rows[0]][:40]
            raise StillheartError(
                f"line {line} has {cell!r} in column {self.get_label(index)!r}, which is not a number"
            )
        return values

    def _check_decimal_marks(self, indices: Sequence[int]) -> None:
        """Raise `StillheartError` if a comma may separate thousands."""
        columns = [self.columns[index] for index in indices]
        texts = [(column, "\n".join(column)) for column in columns if column.dtype == object]
        comma_columns = [column for column, text in texts if re.search(r"\d,\d+\b(?![.,])", text)]
        if not comma_columns:
            return
        has_point = any(re.search(r"\d\.\d+\b(?![.,])", text) for _, text in texts) or any(
            (column % 1 > 0).any() for column in columns if column.dtype != object
        )
        cells = (cell.strip() for column in comma_columns for cell in column if "," in cell)
        is_ambiguous = not self.properties.has_decimal_comma and all(map(THOUSANDS.fullmatch, cells))
        if has_point or is_ambiguous:
            row, cell = next((row, cell) for row, cell in enumerate(comma_columns[0]) if "," in cell)
            raise StillheartError(
                f"line {self.line_numbers[row]} has {cell[:40]!r}, whose comma may separate thousands; "
                "save the file with decimal points and no thousands separator"
            )
