"""Splits an annotation file into its header and rows. Unlike a table's, its rows may hold no number."""

from __future__ import annotations

import csv
import itertools
import re

from stillheart_core.errors import StillheartError
from stillheart_core.tables.headings import TIME_UNITS, parse_heading, parse_unit
from stillheart_core.tables.layout import COMMENT_PREFIX

NUMBER = re.compile(r"(\d+:){0,2}\d+([.,]\d*)?(e[-+]?\d{1,2})?", re.IGNORECASE)
START_WORDS = {"start", "begin", "first", "from", "onset"}
END_WORDS = {"end", "stop", "last", "to", "offset"}
DURATION_WORDS = {"duration", "length"}
LABEL_WORDS = {"label", "gesture", "phase", "surgeme", "class", "action", "annotation", "activity"}
TIME_WORDS = {"t", "time", "timestamp", "seconds"}
POSITION_WORDS = {"frame", "index", *TIME_WORDS}


def split_annotation(text: str) -> tuple[list[str], list[list[str]]]:
    """Return the header, which may be empty, and the rows below any preamble."""
    lines = [
        line
        for line in text.replace("\0", "").splitlines()
        if re.search(r"\w", line) and not COMMENT_PREFIX.match(line)
    ]
    if not lines:
        raise StillheartError("it has no labels")
    delimiter = _find_delimiter(lines)
    reader = csv.reader(
        map(str.strip, lines) if delimiter == " " else lines, delimiter=delimiter, skipinitialspace=True
    )
    header, rows = _separate_header([[cell.strip() for cell in row] for row in reader], delimiter)
    if not rows:
        raise StillheartError("it has no labels")
    if delimiter == " " and {len(row) for row in rows} != {len(header)}:
        rows = _join_label_words(rows)
        # Only the unit of such a header is usable, because its cells do not line up with the columns.
        units = [
            unit for cell in header if (unit := parse_unit(cell) or parse_heading(cell).unit) in TIME_UNITS
        ]
        names = ["start", "end"] if len(rows[0]) > 2 else ["time"]
        header = [*(f"{name} ({units[0]})" for name in names), "label"] if units else []
    for row in rows:
        if len(row) != len(rows[0]):
            raise StillheartError(
                f"the row {' '.join(row)[:60]!r} has {len(row)} cells, but the first has {len(rows[0])}"
            )
    return header, rows


def _find_delimiter(lines: list[str]) -> str:
    has_decimal_comma = re.match(r"\s*\d+(,\d+)? +\d", lines[-1])
    sample = [line for line in lines if re.search(r"\d", line)] or lines
    for delimiter in "\t;|" if has_decimal_comma else "\t;|,":
        if 2 * sum(delimiter in line for line in sample) > len(sample):
            return delimiter
    return " "


def _separate_header(rows: list[list[str]], delimiter: str) -> tuple[list[str], list[list[str]]]:
    def get_words(row: list[str]) -> set[str]:
        return {word for cell in row for word in parse_heading(cell).words}

    def has_number(row: list[str]) -> bool:
        return any(map(NUMBER.fullmatch, row))

    def is_header(row: list[str]) -> bool:
        words = set() if has_number(row) else get_words(row)
        is_label_name = words & LABEL_WORDS and (has_numbers or words <= LABEL_WORDS)
        return bool(is_label_name or words & (START_WORDS | POSITION_WORDS))

    last_row = rows[-1]
    has_numbers = len(last_row) > 1 and has_number(last_row[:1] if delimiter == " " else last_row)
    if not has_numbers:
        # With no frame numbers or times, nothing distinguishes a title from a label.
        return (rows[0], rows[1:]) if is_header(rows[0]) and rows[0] not in rows[1:] else ([], rows)
    columns = [index for index, cell in enumerate(last_row) if NUMBER.fullmatch(cell)]
    # A remark among the data rows is never a header, since the rows above it would be lost.
    preamble = list(itertools.takewhile(lambda row: not has_number(row[columns[0] :][:1]), rows))
    if not (header := next(filter(is_header, reversed(preamble)), [])):
        return [], list(
            itertools.dropwhile(lambda row: not has_number(row[columns[0] : columns[-1] + 1]), rows)
        )
    rows = [row for row in rows[rows.index(header) :] if row != header]
    if not has_number(rows[0]) and any(map(parse_unit, rows[0])):
        header = [f"{name} {unit}" for name, unit in itertools.zip_longest(header, rows.pop(0), fillvalue="")]
    return header, rows


def _join_label_words(rows: list[list[str]]) -> list[list[str]]:
    """Make one cell of the words of a label, in rows split at spaces, and drop the columns after it."""
    for count in (2, 1):
        is_numbered = [len(row) > count and all(map(NUMBER.fullmatch, row[:count])) for row in rows]
        if len(rows) <= 2 * sum(is_numbered) < 2 * len(rows):
            row = " ".join(rows[is_numbered.index(False)])
            raise StillheartError(f"expected {count} numbers from 0 up and a label, not {row[:60]!r}")
    lead = 0
    while all(len(row) > lead + 1 and NUMBER.fullmatch(row[lead]) for row in rows) and lead < 2:
        lead += 1
    if not lead and all(len(row) == 3 and all(map(NUMBER.fullmatch, row[1:])) for row in rows):
        return rows
    while all(
        len(row) > lead + 1 and (NUMBER.fullmatch(row[-1]) or row[-1].lower() in ("true", "false"))
        for row in rows
    ):
        # In "step 1", "step 2", the number is all that distinguishes two adjacent labels.
        if all(row[-1].isdecimal() and row[-2].isalpha() for row in rows) and any(
            before[lead:-1] == after[lead:-1] and before[-1] != after[-1]
            for before, after in itertools.pairwise(rows)
        ):
            break
        rows = [row[:-1] for row in rows]
    return [[*row[:lead], " ".join(row[lead:])] for row in rows]
