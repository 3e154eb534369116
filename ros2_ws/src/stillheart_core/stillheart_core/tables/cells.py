"""Numbers, dates and missing values in cells of text."""

from __future__ import annotations

import math
import re
import unicodedata
import warnings
from collections.abc import Sequence

import numpy as np

from stillheart_core.arrays import Floats

MISSING_VALUE = re.compile(
    r"|-+|\?|n/?a|null|none|missing|lost|occluded|-?nan\(\w+\)|-?1\.#[a-z]+0*|#[a-z/0]+[!?]|#n/a",
    re.IGNORECASE,
)
GROUPED_NUMBER = re.compile(
    r"\W?\d{1,3}(?:([ '])\d{3}(?:\1\d{3})*(?:[.,]\d+)?|([.,])\d{3}(?:\2\d{3})*(?!\2)[.,]\d+)"
)
"""A number whose thousands separator cannot be a decimal mark."""
CLOCK_TIME = re.compile(r"(?:\d+ days? )?((?:\d+:)?\d+:\d\d(?:[.,]\d+)?)(?: ?[AP]M)?")
DATE_TIME = re.compile(r"(?=.*\d[-/. ].*\d:\d\d)(\w{3,9}\.?,? ){0,2}\d[\w\s,.:/+-]{9,40}")
HALF_DAY = 43200.0


def parse_number(cell: str) -> float | None:
    """Return the value of `cell`, with either decimal mark; NaN if it is missing, and None if it is text."""
    text = unicodedata.normalize("NFKC", cell).strip().lstrip("'")
    if match := GROUPED_NUMBER.fullmatch(text):
        text = text.replace(match[1] or match[2], "")
    try:
        return None if "_" in text else float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return math.nan if MISSING_VALUE.fullmatch(text) else None


def is_date(cell: str) -> bool:
    return ":" in cell and bool(CLOCK_TIME.fullmatch(cell.strip()) or DATE_TIME.fullmatch(cell.strip()))


def is_number(cell: str) -> bool:
    """Return whether `cell` holds a number or a date, and so neither text nor a missing value."""
    value = parse_number(cell)
    return is_date(cell) if value is None else not math.isnan(value)


def is_text(cell: str) -> bool:
    return parse_number(cell) is None and not is_date(cell)


def parse_dates(cells: Sequence[str]) -> Floats:
    """Return dates or clock times as seconds from an arbitrary origin; NaN where a cell is neither."""
    import pandas as pd

    texts = [re.sub(r"(?<=:\d\d),(?=\d)", ".", cell.strip()) for cell in cells]
    if CLOCK_TIME.fullmatch(texts[0]):
        parts = [match[1].split(":") if match else ["nan"] for match in map(CLOCK_TIME.fullmatch, texts)]
        seconds = np.array([sum(float(p) * 60**k for k, p in enumerate(reversed(row))) for row in parts])
        is_valid = ~np.isnan(seconds)
        period = HALF_DAY if len(parts[0]) == 3 else 3600.0
        seconds[is_valid] = np.unwrap(seconds[is_valid], period=period)
        return seconds

    def parse_with_format(date_format: str | None, is_day_first: bool = False) -> Floats:
        dates = pd.to_datetime(texts, format=date_format, dayfirst=is_day_first, errors="coerce", utc=True)
        return np.array(
            (dates - dates.min()).total_seconds() if dates.notna().any() else [np.nan] * len(texts)
        )

    if not np.isnan(seconds := parse_with_format("ISO8601")).any():
        return seconds
    # Only intervals matter. Day and month are swapped if a recording then jumps by a month at midnight.
    with warnings.catch_warnings(action="ignore"):
        readings = [seconds]
        for is_day_first in (False, True):
            reading = parse_with_format(None, is_day_first)
            readings.append(parse_with_format("mixed", is_day_first) if np.isnan(reading).any() else reading)
        return min(readings, key=lambda reading: (np.isnan(reading).sum(), np.nanmax(reading)))
