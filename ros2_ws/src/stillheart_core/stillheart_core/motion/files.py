"""Motion files. Two published data sets are recognised by their layout."""

from __future__ import annotations

import contextlib
import dataclasses
from pathlib import Path

import numpy as np

from stillheart_core.errors import StillheartError
from stillheart_core.motion.options import MotionOptions
from stillheart_core.motion.samples import build_motion
from stillheart_core.motion.signal import Motion
from stillheart_core.tables import TABLE_SUFFIXES, Table, name_file_in_errors, read_table
from stillheart_core.tables.table import FileProperties

HAMLYN_CREDIT = "recorded: Hamlyn Centre, Imperial College London; tracked by Zhang et al. (2022)"
HAMLYN_NAMES = [f"measures {number}" for number in range(1, 13)]
HAMLYN_RATE_HZ = 25.0
CHEST_CREDIT = "recorded: chest marker; Krilavicius et al. (2013), Pohl et al. (2022)"
CHEST_NAMES = ("frame", "timestamp", "x", "y", "z")
CHEST_FRAME_RATE_HZ = 60.0


def read_motion_file(path: Path, options: MotionOptions) -> Motion:
    with name_file_in_errors(path):
        if (suffix := path.suffix.lower()) not in TABLE_SUFFIXES:
            raise StillheartError(f"a motion file ends in one of {', '.join(TABLE_SUFFIXES)}")
        part, separator, columns = options.columns.partition(":")
        if suffix == ".mat" and not separator and "," not in part:
            options = dataclasses.replace(options, columns="")
        elif suffix in (".mat", ".xlsx") and separator:
            options = dataclasses.replace(options, columns=columns)
        else:
            part = ""
        table = read_table(path, part=part)
        if table.names[:13] == HAMLYN_NAMES and not options.columns:
            return _build_hamlyn_motion(path.stem, table, options)
        if not options.columns and (chest_table := _convert_chest_table(table)):
            return build_motion(path.stem, chest_table, options, CHEST_CREDIT)
        return build_motion(path.stem, table, options, "recorded")


def _build_hamlyn_motion(name: str, table: Table, options: MotionOptions) -> Motion:
    properties = FileProperties("mm", rate_hz=HAMLYN_RATE_HZ)
    point_options = dataclasses.replace(options, point=MotionOptions.point)

    def build_point_motion(point: int) -> Motion:
        point_table = Table(
            [*"xyz"], table.columns[3 * point - 3 : 3 * point], table.line_numbers, properties
        )
        return build_motion(f"{name} point {point}", point_table, point_options, HAMLYN_CREDIT)

    motion, neighbours = build_point_motion(options.point), []
    for point in sorted({1, 2, 3, 4} - {options.point}):
        with contextlib.suppress(StillheartError):  # A neighbour is optional.
            neighbours.append(build_point_motion(point))
    aligned = tuple(other for other in neighbours if other.positions.shape == motion.positions.shape)
    return dataclasses.replace(motion, neighbours=aligned)


def _convert_chest_table(table: Table) -> Table | None:
    """Return a breathing recording timed by its frame numbers, since some of its stamps are corrupt."""
    if tuple(name.lower() for name in table.names) != CHEST_NAMES:
        return None
    frames, stamps, *axes = table.get_numbers().T
    times = frames / CHEST_FRAME_RATE_HZ
    if (np.abs(stamps / 1000 - times) < 0.001).mean() <= 0.9:
        return None
    properties = FileProperties(default_length_unit="mm")
    return dataclasses.replace(
        table, names=["time (s)", *"xyz"], columns=[times, *axes], properties=properties
    )
