"""Reads a table of kinematics: arms, if its columns name them, or else any numbers."""

from __future__ import annotations

import dataclasses
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stillheart_core.arrays import Floats
from stillheart_core.errors import StillheartError
from stillheart_core.gestures.arms import ARM_WIDTH, ArmSeries, find_nearest
from stillheart_core.gestures.clock import MAX_GAP
from stillheart_core.motion.columns import TIME_WORDS
from stillheart_core.motion.dropouts import MIN_SENTINEL, find_dropouts
from stillheart_core.motion.samples import require_single_tool
from stillheart_core.motion.stamps import find_seconds_per_unit, read_stamps
from stillheart_core.tables import Table, name_file_in_errors, read_table
from stillheart_core.tables.headings import TIME_UNITS, parse_heading

COUNTER_NAMES = {(), ("frame",), ("index",), ("seq",)}
DERIVED_WORDS = {"velocity", "vel", "twist", "speed", "acceleration", "effort", "force", "torque", "setpoint"}
ROTATION_WORDS = {"orientation", "quaternion", "quat", "rotation", "rot", "q"}
JAW_WORDS = {"jaw", "gripper", "grasper"}
FILLER_WORDS = {
    "position",
    "pos",
    "pose",
    "translation",
    "measured",
    "cp",
    "js",
    "angle",
    "rad",
    "deg",
    "degrees",
    "0",
}
# On a dVRK the right hand drives PSM1 and the left hand PSM2.
ARM_ALIASES = {
    "": "PSM1",
    "PSMR": "PSM1",
    "RIGHT": "PSM1",
    "R": "PSM1",
    "PSML": "PSM2",
    "LEFT": "PSM2",
    "L": "PSM2",
}
MAX_POSITION, MAX_JAW_ANGLE = 3.0, 3.5  # m and rad: a larger value is in another unit
MAX_MAGNITUDE = 1e12  # keeps the networks' float32 sums finite


class Kinematics(NamedTuple):
    """A recording's arms by name or, if it has none, its table of `values`."""

    times: Floats  # of each row, s
    arms: dict[str, ArmSeries]
    values: Floats = np.zeros((0, 0))
    column_names: tuple[str, ...] = ()
    has_own_times: bool = True
    """False if the times come from the `rate` argument."""
    dropped_row_count: int = 0


def read_kinematics(path: Path, rate: float) -> Kinematics:
    """`rate` is the rows per second of a table that states neither times nor a rate."""
    with name_file_in_errors(path):
        table = read_table(path, min_number_count=1)
        table = dataclasses.replace(
            table, properties=dataclasses.replace(table.properties, default_length_unit="m")
        )
        headings = [parse_heading(name) for name in table.names]
        words = [heading.words for heading in headings]
        time_columns = [index for index, own in enumerate(words) if TIME_WORDS & set(own)]
        time_columns = time_columns or [0] * (headings[0].unit in TIME_UNITS)
        if time_columns:
            times = _read_times(table, time_columns[0])
        else:
            times = np.arange(table.row_count) / (table.properties.rate_hz or rate)
        result = Kinematics(
            times,
            {},
            has_own_times=bool(time_columns or table.properties.rate_hz),
            dropped_row_count=table.dropped_row_count,
        )
        if arm_columns := _find_arm_columns(words):
            arms = {name: _read_arm(table, columns, times) for name, columns in sorted(arm_columns.items())}
            missing_count = table.row_count - min(len(arm.poses) for arm in arms.values())
            return result._replace(arms=arms, dropped_row_count=table.dropped_row_count + missing_count)
        is_named = any(words)
        columns = [
            index
            for index, own in enumerate(words)
            if index not in time_columns and not (is_named and own in COUNTER_NAMES)
        ]
        names = tuple(table.names[index] for index in columns) if is_named else ()
        return result._replace(values=_read_finite_numbers(table, columns), column_names=names)


def _read_finite_numbers(table: Table, columns: list[int]) -> Floats:
    if not columns:
        raise StillheartError("it has no column of measurements")
    values = table.get_numbers(columns)
    if not (is_valid := (abs(values) < MAX_MAGNITUDE).all(axis=1)).all():
        raise StillheartError(
            f"line {table.line_numbers[is_valid.argmin()]} has a missing, NaN or infinite value"
        )
    return values


def _read_times(table: Table, column: int) -> Floats:
    """Labels count rows, so a row with no time is kept, at an interpolated time."""
    stamps = read_stamps(table, column)
    rows = np.flatnonzero(np.isfinite(stamps))
    intervals = np.diff(stamps[rows])
    if (intervals < 0).any() or not intervals.any():
        line = table.line_numbers[rows[intervals.argmin() + 1] if len(intervals) else 0]
        raise StillheartError(f"the time in column {table.names[column]!r} does not increase at line {line}")
    scale = find_seconds_per_unit(table, column, np.unique(stamps[rows]), None)
    if (interval := scale * np.median(intervals[intervals > 0])) > MAX_GAP:
        raise StillheartError(f"rows are {interval:g} s apart, above the maximum of {MAX_GAP:g} s")
    return np.interp(np.arange(len(stamps)), rows, scale * (stamps[rows] - stamps[rows[0]]))


def _find_arm_columns(headings: list[tuple[str, ...]]) -> dict[str, list[int]]:
    """Return the columns, in the order of an arm's row, of each patient-side arm that has all of them."""
    fields: dict[str, dict[int, int]] = {}
    for index, words in enumerate(headings):
        axis = next(filter(None, (re.fullmatch(r"([pq]?)([xyzw])", word) for word in words)), None)
        if DERIVED_WORDS & set(words) or not (axis or JAW_WORDS & set(words)):
            continue
        if axis:
            is_rotation = axis[1] == "q" or axis[2] == "w" or bool(ROTATION_WORDS & set(words))
            field = "xyzw".index(axis[2]) + 3 * is_rotation
        else:
            field = ARM_WIDTH - 1
        known_words = ROTATION_WORDS | JAW_WORDS | FILLER_WORDS | {axis[0] if axis else ""}
        name = "".join(word for word in words if word not in known_words).upper()
        fields.setdefault(ARM_ALIASES.get(name, name), {}).setdefault(field, index)
    return {
        name: [own[field] for field in range(ARM_WIDTH)]
        for name, own in fields.items()
        if len(own) == ARM_WIDTH and not name.startswith(("MTM", "ECM"))
    }


def _read_arm(table: Table, columns: list[int], times: Floats) -> ArmSeries:
    """Dropouts are left out, and `ArmSeries.sample` interpolates across them."""
    values = table.get_numbers(columns)
    is_valid = abs(values) < MIN_SENTINEL
    is_dropout = find_dropouts(values[:, :3])
    rows = np.flatnonzero(is_valid[:, :-1].all(axis=1) & ~is_dropout)
    # A logger that fills the position fills the jaw angle with the same value.
    jaw_rows = np.flatnonzero(is_valid[:, -1] & ~(is_dropout & (values[:, -1] == values[:, 0])))
    poses, angles = values[rows, :-1], values[jaw_rows, -1]
    poses[:, :3] *= [table.get_metres_per_unit(column) for column in columns[:3]]
    position_name, jaw_name = table.names[columns[0]], table.names[columns[-1]]
    if re.search(r"deg|°", jaw_name, re.IGNORECASE):
        angles = np.radians(angles)
    for name, valid_rows, measured, limit, unit, example in (
        (position_name, rows, poses[:, :3], MAX_POSITION, "m", "mm"),
        (jaw_name, jaw_rows, angles, MAX_JAW_ANGLE, "rad", "deg"),
    ):
        if not len(valid_rows):
            raise StillheartError(f"column {name!r} has no valid sample")
        distances = abs(times - times[valid_rows][find_nearest(times[valid_rows], times)])
        if distances.max() > MAX_GAP / 2:
            line = table.line_numbers[distances.argmax()]
            raise StillheartError(
                f"column {name!r} has no valid sample within {MAX_GAP / 2:g} s of line {line}"
            )
        if (magnitude := abs(measured).max()) > limit:
            raise StillheartError(
                f"column {name!r} reaches {magnitude:.3g} {unit}; state its unit, as in '{name} ({example})'"
            )
    require_single_tool(table, rows, poses[:, :3], has_rows_option=False)
    return ArmSeries(np.column_stack([times[rows], poses]), np.column_stack([times[jaw_rows], angles]))
