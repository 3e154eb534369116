"""What a motion file does not state, and how a motion is generated."""

from __future__ import annotations

from dataclasses import dataclass

from stillheart_core.settings import Settings, define_setting
from stillheart_core.tables import LENGTH_UNITS

MAX_DURATION = 6 * 3600.0
MAX_SAMPLES = 5_000_000


@dataclass(frozen=True)
class MotionOptions(Settings):
    """Every command that takes a motion offers these as options, and the tracker node as parameters."""

    point: int = define_setting(4, "which of the four points of a Hamlyn recording", (1, 4))
    units: str = define_setting(
        "", "unit of the positions in a file or bag: m, cm, mm, um or in", choices=("", *LENGTH_UNITS)
    )
    rate: float = define_setting(
        0.0, "samples a second of a file without times, Hz; 0 to use its times", (0.0, 2000.0)
    )
    columns: str = define_setting(
        "", "time,x,y,z or x,y,z, by name or number from 1; or a marker, a .mat variable or a bag's topic"
    )
    duration: float = define_setting(60.0, "length of a generated motion, s", (1.0, MAX_DURATION))
    seed: int = define_setting(0, "seed of a generated motion", (0, 2**31 - 1))
    rows: str = define_setting("", "COLUMN=VALUE: read only these rows of a file that mixes several tools")
