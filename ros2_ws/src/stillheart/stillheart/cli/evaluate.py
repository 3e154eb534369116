"""`stillheart evaluate`: controllers on motions in simulation, over a sweep of conditions and seeds."""

import dataclasses
import sys
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter, validators

from stillheart.cli.flags import MOTION_HELP, MotionOptionFlags
from stillheart.cli.progress import show_progress
from stillheart.cli.settings_flags import TRACKER_FLAG_NAMES, build_flags_type, get_given_values
from stillheart.motions import open_motion
from stillheart_core.controllers import DEFAULT_CONTROLLER
from stillheart_core.motion import Motion, MotionOptions
from stillheart_core.paths import find_hamlyn_files
from stillheart_core.plant import Plant
from stillheart_core.simulation.closed_loop import Conditions
from stillheart_core.simulation.sensing import BeatMonitorModel

PLANT_FLAG_NAMES = {f"plant.{name}": name.replace("_", "-") for name in Plant.get_fields()} | {
    "control_rate_hz": "control-rate"
}
BEAT_FLAG_NAMES = {f"beats.{name}": f"beat-{name}" for name in BeatMonitorModel.get_fields()}
TrackerSweep: Any = build_flags_type(
    Conditions, TRACKER_FLAG_NAMES, "Tracker options (several values sweep)", True
)
PlantSweep: Any = build_flags_type(Conditions, PLANT_FLAG_NAMES, "Plant options (several values sweep)", True)
BeatSweep: Any = build_flags_type(
    Conditions, BEAT_FLAG_NAMES, "Beat options (several values sweep; imply --beats)", True
)
ControllersFlag = Annotated[
    tuple[str, ...],
    Parameter(
        help=f"names, ONNX policies or module:Class, scored beside tuned PD (default: {DEFAULT_CONTROLLER})",
        show_default=False,
    ),
]
JobsFlag = Annotated[
    int,
    Parameter(
        help="processes to use (default: one for each core)",
        show_default=False,
        validator=validators.Number(gte=0),
    ),
]


def run_command(
    *,
    motion: Annotated[
        tuple[str, ...],
        Parameter(
            help=f"{MOTION_HELP} (default: both Hamlyn recordings if present, else heart)", show_default=False
        ),
    ] = (),
    controller: ControllersFlag = (),
    protocol: Literal["unseen", "paper"] = "unseen",
    all_points: Annotated[bool, Parameter(help="score all four points of each Hamlyn recording")] = False,
    seeds: Annotated[
        int, Parameter(help="runs with different noise", validator=validators.Number(gte=1, lte=1000))
    ] = 1,
    beats: Annotated[bool, Parameter(help="give controllers the motion's R peaks")] = False,
    neighbours: Annotated[bool, Parameter(help="give controllers the recording's other points")] = False,
    horizons: Annotated[bool, Parameter(help="also print forecast error against horizon")] = False,
    out: Annotated[
        tuple[Path, ...],
        Parameter(help="new files, by suffix: .json, .csv, .tex, .pdf or .png", show_default=False),
    ] = (),
    jobs: JobsFlag = 0,
    motion_options: MotionOptionFlags = MotionOptions(),
    tracker_sweep: TrackerSweep = None,
    plant_sweep: PlantSweep = None,
    beat_sweep: BeatSweep = None,
) -> None:
    from stillheart.evaluation import files, tables
    from stillheart_core.evaluation import sweep

    files.check_output_paths(out)
    names = list(dict.fromkeys(controller or [DEFAULT_CONTROLLER]))
    values = get_given_values(tracker_sweep, plant_sweep, beat_sweep)
    values |= {"uses_beats": [beats or bool(get_given_values(beat_sweep))], "uses_neighbours": [neighbours]}
    all_conditions = sweep.expand_conditions(values)
    mismatches = [
        text for conditions in all_conditions for text in sweep.find_mismatches(names, conditions).values()
    ]
    for text in dict.fromkeys(mismatches):
        print(f"Warning: {text}", file=sys.stderr)
    motions = open_motions(
        motion or tuple(map(str, find_hamlyn_files())) or ("heart",), motion_options, all_points
    )
    with show_progress() as report_progress:
        cases = sweep.run_sweep(names, motions, all_conditions, range(seeds), protocol, jobs, report_progress)
    report = tables.SweepReport(cases, names, protocol, seeds)
    tables.print_report(report, horizons)
    for path in out:
        files.write_report(report, path)


def open_motions(specs: tuple[str, ...], options: MotionOptions, all_points: bool = False) -> list[Motion]:
    """Return the motions, with names that are unique: files with the same name are named by their paths."""
    pairs = []
    for spec in dict.fromkeys(specs):
        motion = open_motion(spec, options)
        if all_points and motion.name.endswith(f" point {options.point}"):
            pairs += [
                (spec, open_motion(spec, dataclasses.replace(options, point=point))) for point in (1, 2, 3, 4)
            ]
        else:
            pairs.append((spec, motion))
    counts = Counter(motion.name for _, motion in pairs)
    return [
        dataclasses.replace(motion, name=f"{motion.name} ({spec})") if counts[motion.name] > 1 else motion
        for spec, motion in pairs
    ]
