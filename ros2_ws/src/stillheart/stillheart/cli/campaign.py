"""`stillheart campaign`: inject every fault in simulation, and report whether the tool touches the tissue."""

from pathlib import Path
from typing import Annotated

import pandas as pd
from cyclopts import Parameter
from cyclopts.validators import Number
from joblib import Parallel, delayed
from rich.console import Console
from rich.progress import track
from rich.table import Table
from rich.text import Text

from stillheart.cli.flags import MotionOptionFlags, ParameterFilesFlag
from stillheart.graph.description import resolve_simulation_parameters
from stillheart.graph.routing import build_settings
from stillheart.motions import open_motion
from stillheart.report.campaign import build_tables, plot_clearances, select_preventable
from stillheart_core.campaign.plan import CONTROLLERS, TRACKERS, plan_campaign
from stillheart_core.campaign.runner import run_setup
from stillheart_core.controllers import load_controller
from stillheart_core.motion import MotionOptions
from stillheart_core.outputs import create_output_directory, escape_spreadsheet_text, require_new_output
from stillheart_core.simulation.sensing import TrackerModel

TABLE_WIDTH = 110
Count = Annotated[int, Parameter(validator=Number(gte=0))]


def run_command(
    *,
    out: Path,
    motion: tuple[str, ...] = (),
    parameters: ParameterFilesFlag = (),
    controller: tuple[str, ...] = (),
    tracker_rate: float | None = None,
    delay: float | None = None,
    noise: float | None = None,
    fault: tuple[str, ...] = (),
    phases: Annotated[int, Parameter(validator=Number(gte=1, lte=100))] = 2,
    sample: Count = 0,
    stereo: bool = False,
    seed: Count = 0,
    jobs: Count = 0,
    motion_options: MotionOptionFlags = MotionOptions(),
) -> int:
    """Inject every fault in simulation. The exit status is 1 if the tool touches, or never engages.

    Parameters
    ----------
    out
        a new or empty directory for runs.csv, summary.txt and clearance.png
    motion
        motion files, bags or generated motions (default: 23 recorded and generated hearts)
    controller
        names or ONNX policies (default: that of --parameters, or else predictive, td3_lstm and pd)
    tracker_rate
        poses a second; this, --delay or --noise replaces the four default trackers with one
    delay
        from capture to arrival, s
    noise
        standard deviation of a pose on each axis, m
    fault
        inject only these faults (default: all)
    phases
        onsets of each fault for each combination of heart, tracker and controller
    sample
        run this many combinations, drawn at random (default: all)
    stereo
        run the stereo tracker on rendered video, under occlusion, smoke, blackout and a frozen camera
    seed
        of the generated hearts, the noise, the shaft angles and the onsets
    jobs
        processes to use (default: one for each core)
    """
    require_new_output(out)
    resolved = resolve_simulation_parameters(parameters, {})
    control = build_settings(resolved, "compensation_controller")
    controllers = controller or ((control.controller,) if parameters or stereo else CONTROLLERS)
    for name in controllers:
        load_controller(name, control.plant)
    flags = {"rate_hz": tracker_rate, "delay": delay, "noise": noise}
    tracker = {name: value for name, value in flags.items() if value is not None}
    motions = [open_motion(spec, motion_options) for spec in motion]
    for opened in motions:
        print(opened.format_summary())
    setups = plan_campaign(
        motions,
        [TrackerModel().replace_values(tracker)] if tracker or stereo else TRACKERS,
        [control.replace_values({"controller": name}) for name in controllers],
        build_settings(resolved, "dvrk_bridge"),
        build_settings(resolve_simulation_parameters((), {}), "dvrk_bridge").arm_model,
        fault_names=fault,
        sample_count=sample,
        is_stereo=stereo,
        seed=seed,
    )
    batches = Parallel(jobs or -1, return_as="generator")(
        delayed(run_setup)(setup, phases) for setup in setups
    )
    runs = pd.DataFrame([run for batch in track(batches, "Simulating", len(setups)) for run in batch])
    preventable = select_preventable(runs)
    touch_count, engaged_count = (
        int((preventable["clearance_mm"] <= 0).sum()),
        int(preventable["engaged"].sum()),
    )

    console = Console(record=True, width=TABLE_WIDTH)
    for title, table in build_tables(runs).items():
        rich_table = Table(*table.columns, title=title, title_justify="left", box=None)
        for row in table.itertuples(index=False):
            rich_table.add_row(*(Text("" if pd.isna(cell) else str(cell)) for cell in row))
        console.print(rich_table, "")
    for reason, count in preventable["reason"][~preventable["engaged"]].value_counts().items():
        console.print(f"Not engaged in {count} runs: {reason or 'still engaging'}")
    console.print(
        f"Simulated: {touch_count} touches in {len(preventable)} hands-off runs, {engaged_count} engaged"
    )
    with create_output_directory(out) as directory:
        names = {column: runs[column].map(escape_spreadsheet_text) for column in ("heart", "controller")}
        runs.assign(**names).to_csv(directory / "runs.csv", index=False)
        console.save_text(str(directory / "summary.txt"))
        plot_clearances(directory / "clearance.png", runs)
    return int(touch_count > 0 or engaged_count == 0)
