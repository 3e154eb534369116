"""Flags that several commands share. A `Settings` class gives one flag for each of its fields."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from stillheart_core.motion import GENERATORS, MotionOptions
from stillheart_core.plant import Plant
from stillheart_core.simulation.sensing import TrackerModel

MOTION_HELP = f"a motion file, a bag, or a generated motion: {', '.join(GENERATORS)}"


_FLAG_NAMES = {"duration": "motion-duration", "seed": "motion-seed", "rate_hz": "tracker-rate"}


def get_flag_name(field_name: str) -> str:
    return _FLAG_NAMES.get(field_name, field_name.replace("_", "-"))


MotionFlag = Annotated[
    str | None, Parameter(help=f"{MOTION_HELP} (default: the in-vivo recording if present, else heart)")
]
MotionOptionFlags = Annotated[
    MotionOptions, Parameter(name="*", group="Motion options", name_transform=get_flag_name)
]
PlantFlags = Annotated[Plant, Parameter(name="*", group="Plant options")]
TrackerFlags = Annotated[
    TrackerModel, Parameter(name="*", group="Tracker options", name_transform=get_flag_name)
]
ParameterFilesFlag = Annotated[tuple[Path, ...], Parameter(help="ROS parameter files; later ones win")]
ControllerFlag = Annotated[str | None, Parameter(help="a name or an ONNX policy (default: predictive)")]
RunDirectoryFlag = Annotated[
    Path | None, Parameter(help="a new or empty directory (default: a new one under runs/)")
]
ArmFlag = Annotated[
    tuple[str, ...], Parameter(help="one or two patient-side arms (default: PSM1)", show_default=False)
]
MasterFlag = Annotated[
    tuple[str, ...], Parameter(help="one master for each arm (default: MTMR MTML)", show_default=False)
]
PixelFlag = Annotated[
    tuple[float, float] | None, Parameter(help="U V: the target in the left image", consume_multiple=False)
]
NoConsoleFlag = Annotated[bool, Parameter(help="leave out the operator's console")]
RecordStereoFlag = Annotated[
    bool, Parameter(help="also record both eyes, so that a replay can track them again")
]
