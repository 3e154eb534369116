"""Finds a table in lines of text: its delimiter, its first row, and the header rows above that."""

from __future__ import annotations

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from stillheart_core.errors import StillheartError
from stillheart_core.tables.cells import is_number, is_text
from stillheart_core.tables.headings import parse_unit

DELIMITERS = "\t;|, "
COMMENT_PREFIX = re.compile(r"\s*(#(?![A-Z/0]+[!?]|N/A)|%|//)+ *")
SAMPLE_LINE_COUNT = 60
MAX_PREAMBLE_LINE_COUNT = 10_000
MIN_TABLE_ROW_COUNT = 30
"""A shorter block of numbers is part of the preamble if a longer one follows it."""
MATRIX_SHAPES = ((3, 3), (3, 4), (4, 4))
"""An empty line ends a block of this shape, which is a calibration matrix."""
MAX_HEADER_ROW_COUNT = 8
IGNORED_HEADER_ROWS = (["", "Type"], ["", "ID"], ["", "Parent"])
"""OptiTrack Motive's rows that do not help to name a column."""


class Layout(NamedTuple):
    delimiter: str
    names: list[str]
    first_line: int
    """The index of the first line below the header."""


def split_line(line: str, delimiter: str) -> list[str]:
    line = line.replace("\t", " ").strip() if delimiter == " " else line
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def find_layout(lines: Sequence[str], min_number_count: int) -> Layout:
    """A data row has at least `min_number_count` numbers, and the shape that most lines have."""
    filled_lines = [line for line in lines[: 2 * MAX_PREAMBLE_LINE_COUNT] if line]
    sample = filled_lines[:: len(filled_lines) // SAMPLE_LINE_COUNT | 1]
    sample = [line for line in sample if not COMMENT_PREFIX.match(line)]

    def score_shapes(delimiter: str) -> Counter[tuple[bool, ...]]:
        scores: Counter[tuple[bool, ...]] = Counter()
        for line in sample:
            row = _trim_row(split_line(line, delimiter))
            shape = tuple(map(is_number, row))
            if (count := sum(shape)) >= min_number_count:
                # Prose that contains numbers scores little. Spaces also split the rows of other delimiters.
                weight = 50 if delimiter == " " else 100
                scores[shape] += round(weight * count * (count / (count + sum(map(is_text, row)))) ** 3) + 1
        return scores

    scores = {delimiter: score_shapes(delimiter) for delimiter in DELIMITERS}
    delimiter = max(scores, key=lambda candidate: scores[candidate].total())
    if not scores[delimiter]:
        raise StillheartError(f"no table found: its rows must have at least {min_number_count} numbers")
    shape = scores[delimiter].most_common(1)[0][0]
    finder = _TableFinder(lines, delimiter, shape, min_number_count)
    first_row = finder.find_first_row()
    if (header_line := finder.find_header_line(first_row)) is not None:
        return Layout(delimiter, finder.merge_header_rows(header_line), header_line + 1)
    # pandas names unnamed columns by their indices.
    cells = [cell for cell in split_line(lines[first_row], delimiter) if cell]
    first_row += len(cells) > 2 and cells == [str(index) for index in range(len(cells))]
    rows = (_trim_row(split_line(line, delimiter)) for line in lines[first_row:][:MIN_TABLE_ROW_COUNT])
    width = max([len(shape), *(len(row) for row in rows if sum(map(is_number, row)) >= min_number_count)])
    return Layout(delimiter, [""] * width, first_row)


def _trim_row(row: list[str]) -> list[str]:
    return row[: max((index + 1 for index, cell in enumerate(row) if cell), default=0)]


class _TableFinder(NamedTuple):
    lines: Sequence[str]
    delimiter: str
    shape: tuple[bool, ...]
    """Whether each cell of the most common data row is a number."""
    min_number_count: int

    def find_first_row(self) -> int:
        row_counts: Counter[int] = Counter()
        start, header = None, None
        for index, line in enumerate(self.lines[:MAX_PREAMBLE_LINE_COUNT]):
            if self._is_data_row(line):
                if start is None:
                    start, header = index, self.find_header_line(index)
                row_counts[start] += 1
                if row_counts[start] >= MIN_TABLE_ROW_COUNT:
                    break
            elif self._is_header_row(line):
                start = start if header is not None and line in self.lines[: header + 1] else None
            elif start is not None and header is None and not COMMENT_PREFIX.match(line):
                row = split_line(line, self.delimiter)
                is_prose = any(map(is_text, row)) and sum(map(is_number, row)) < 2
                is_matrix_end = not any(row) and (row_counts[start], len(self.shape)) in MATRIX_SHAPES
                start = None if is_prose or is_matrix_end else start
        if not row_counts:
            raise StillheartError(f"no table starts within the first {MAX_PREAMBLE_LINE_COUNT:,} lines")
        return row_counts.most_common(1)[0][0]

    def find_header_line(self, first_row: int) -> int | None:
        for index in reversed(range(first_row)):
            if self._is_header_row(self.lines[index]):
                return index
            if self._is_data_row(self.lines[index]):
                break
        return None

    def merge_header_rows(self, header_line: int) -> list[str]:
        """Prefix the names with the rows above, while those group columns or the names are incomplete."""
        names = self._split_header(self.lines[header_line])
        for line in reversed(self.lines[:header_line][-MAX_HEADER_ROW_COUNT:]):
            row = self._split_header(line)
            if not any(row) or row[:2] in IGNORED_HEADER_ROWS:
                continue
            filled_names = [name for name in names if name]
            is_incomplete = len(set(filled_names)) < len(filled_names) or any(map(parse_unit, filled_names))
            is_incomplete |= not names[0] and bool(row[0]) and len(_trim_row(row)) > 1
            is_group_row = not row[0] and bool(names[0])
            if (
                len(row) > len(names) + 2
                or any(map(is_number, row[:2]))
                or not (is_incomplete or is_group_row)
            ):
                break
            # A group's name stands over its first column only.
            cells = [*row, *[""] * len(names)]
            groups: Iterator[str] = itertools.accumulate(cells, lambda left, cell: cell or left)
            names = [
                f"{group if name and not parse_unit(name) else cell} {name}".strip()
                for name, group, cell in zip(names, groups, cells, strict=False)
            ]
        return _trim_row(names) + [""] * (len(self.shape) - len(_trim_row(names)))

    def _split_header(self, line: str) -> list[str]:
        row = split_line(
            COMMENT_PREFIX.sub("", line, 1) if COMMENT_PREFIX.match(line) else line, self.delimiter
        )
        if self.delimiter != " " or len(row) <= len(self.shape):
            return row
        # Names with spaces: they are separated by wider gaps, or else only their units are separate words.
        text = " ".join(row)
        if len(columns := re.split(r"\s{2,}", line.strip("#% "))) == len(self.shape):
            return columns
        names: list[str] = []
        for word in re.findall(r"[(\[][^)\]]*[)\]]|[^\s(\[]+", text):
            is_suffix = names and (word[0] in "([" or parse_unit(word))
            names.append(f"{names.pop()} {word}" if is_suffix else word)
        return names

    def _is_data_row(self, line: str) -> bool:
        row = split_line(line, self.delimiter)
        text_count = sum(expected and is_text(cell) for expected, cell in zip(self.shape, row, strict=False))
        return (
            sum(map(is_number, row)) >= self.min_number_count
            and len(row) >= len(self.shape)
            and 4 * text_count < len(self.shape)
            and not COMMENT_PREFIX.match(line)
        )

    def _is_header_row(self, line: str) -> bool:
        row, width = self._split_header(line), len(self.shape)
        if any(map(is_number, row)) or sum(map(is_text, row)) < min(width, max(2, width // 3)):
            return False
        # NDI's rows are as long as the number of visible markers makes them.
        return len(row) == width if self.delimiter == " " else len(row) >= width or row[0] == "Tools"
