"""The time column of a table: its unit, and the order of its rows."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from stillheart_core.arrays import Floats
from stillheart_core.errors import StillheartError
from stillheart_core.motion.columns import is_counter
from stillheart_core.motion.resample import RATE_LIMITS_HZ
from stillheart_core.tables import Table

RATE_TOLERANCE = 0.02
MAX_STAMP_OFFSET = 10
"""A stamp further than this many periods from the median of its neighbours is corrupt."""
MAX_BAD_STAMP_FRACTION = 0.05
MAX_COUNTER = 2**32
COMMON_UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
OTHER_UNITS = {"100 ns": 1e-7, "min": 60.0, "days": 86400.0}
EPOCH_YEARS = {"100 ns": (1, 1601, 1970), "days": (0, 1900)}
""".NET, Windows and Unix ticks; MATLAB and Excel dates. Other units count from 1970."""
SECONDS_PER_YEAR = 365.25 * 86400


def read_stamps(table: Table, index: int) -> Floats:
    """Return the column, plus the next one if that holds the fraction of each second, as ROS stamps do."""
    stamps = table.get_numbers([index])[:, 0]
    if index + 1 == len(table.columns) or table.columns[index + 1].dtype == object:
        return stamps
    fractions = table.columns[index + 1].astype(float)
    is_valid = np.isfinite(stamps + fractions)
    seconds, valid_fractions = stamps[is_valid], fractions[is_valid]
    is_new_second = np.diff(seconds) > 0
    if (seconds % 1).any() or (valid_fractions % 1).any() or not 0 < is_new_second.sum() <= len(seconds) / 2:
        return stamps
    scales = [scale for scale in (1e3, 1e6, 1e9) if 0.4 * scale < valid_fractions.max() < scale]
    is_reset = np.diff(valid_fractions) < 0
    return stamps + fractions / scales[0] if scales and (is_reset == is_new_second).mean() > 0.95 else stamps


def find_seconds_per_unit(
    table: Table, index: int | None, stamps: Floats, rate_option: float | None
) -> float:
    """Return the unit of the sorted `stamps`, from column `index` or else row numbers, in seconds.

    `rate_option` is 0 if `--rate` was not given, and None if no option applies to a time column.
    """
    intervals = np.diff(stamps)
    step = float(intervals[intervals < 1.5 * np.median(intervals)].mean())
    label = "" if index is None else table.get_label(index)
    stated_rate = table.properties.rate_hz
    rate = rate_option or stated_rate
    if index is None or is_counter(label):
        if rate_option and stated_rate and abs(rate_option / stated_rate - 1) > RATE_TOLERANCE:
            raise StillheartError(f"the file states {stated_rate:g} Hz, but --rate says {rate_option:g}")
        if not rate:
            raise StillheartError("the samples have no times; give their rate with --rate")
        return 1 / (step * rate)
    stated_unit = table.get_seconds_per_unit(index)
    units = {"": stated_unit} if stated_unit else _list_possible_units(float(stamps[0]), step)
    rates = {unit: 1 / (step * seconds) for unit, seconds in units.items()}
    if rate and (matches := [unit for unit in rates if abs(rates[unit] / rate - 1) <= RATE_TOLERANCE]):
        return units[matches[0]]
    may_be_counter = not stated_unit and (not units or (step == 1 and stamps[0] < MAX_COUNTER))
    if rate and may_be_counter:
        return 1 / (step * rate)
    readings = " or ".join(f"{rates[unit]:.4g} Hz{unit and f' in {unit}'}" for unit in units)
    if rate_option:
        raise StillheartError(
            f"column {label!r} gives {readings}, but --rate says {rate:g}; "
            "to ignore the times of a file, give --columns x,y,z"
        )
    if len(units) > 1 or may_be_counter:
        raise StillheartError(
            f"column {label!r} states no time unit{readings and f', and may give {readings}'}; "
            "put the unit in its name, as in 'time (ms)'"
            + ("" if rate_option is None else ", or give the rate with --rate")
        )
    return next(iter(units.values()))


def _list_possible_units(first_stamp: float, step: float) -> dict[str, float]:
    """Return the units that give a valid rate; or the one that also gives a date in this century."""
    low, high = RATE_LIMITS_HZ
    units = {unit: s for unit, s in (COMMON_UNITS | OTHER_UNITS).items() if low <= 1 / (step * s) <= high}
    for unit, seconds in units.items():
        years = first_stamp * seconds / SECONDS_PER_YEAR
        if any(2000 <= epoch + years <= 2100 for epoch in EPOCH_YEARS.get(unit, (1970,))):
            return {unit: seconds}
    # Any rate above 120 Hz in seconds is also a valid one in minutes, but seldom a tracker's.
    rate_in_minutes = 1 / (60 * step)
    if "s" in units and not (rate_in_minutes >= 10 and abs(rate_in_minutes - round(rate_in_minutes)) < 0.1):
        units.pop("min", None)
    if len(units) == 1 and not units.keys() & COMMON_UNITS.keys():
        # Too unusual to assume: the alternative is a rate out of range in a common unit.
        nearest = min(COMMON_UNITS, key=lambda unit: abs(np.log(step * COMMON_UNITS[unit] * 50)))
        units[nearest] = COMMON_UNITS[nearest]
    return units


def sort_rows(stamps: Floats, positions: Floats) -> NDArray[np.intp]:
    """Return the row indices by increasing time, without repeated stamps and isolated outliers."""
    rows = np.arange(len(stamps))
    if np.median(np.diff(stamps)) < 0:
        rows = rows[::-1]
    intervals = np.diff(stamps[rows])
    if (intervals > 0).all():
        return rows
    max_offset = MAX_STAMP_OFFSET * np.median(np.abs(intervals[intervals != 0]))
    medians = np.median(sliding_window_view(np.pad(stamps[rows], 3, mode="reflect"), 7), axis=1)
    rows = rows[np.abs(stamps[rows] - medians) <= max_offset]
    if (
        len(rows) < (1 - MAX_BAD_STAMP_FRACTION) * len(stamps) - 1
        or np.diff(stamps[rows]).min() < -max_offset
    ):
        raise StillheartError(
            "the times are out of order, or start again; keep one recording, sorted by time"
        )
    rows = rows[np.argsort(stamps[rows], kind="stable")]
    is_repeated = np.diff(stamps[rows]) == 0
    if (is_repeated & np.diff(positions[rows], axis=0).any(axis=1)).mean() > MAX_BAD_STAMP_FRACTION:
        raise StillheartError(
            "different positions share a time: the times are rounded (give --columns x,y,z --rate HZ), "
            "or the rows mix several tools (give --rows COLUMN=VALUE)"
        )
    return rows[np.append(True, ~is_repeated)]
