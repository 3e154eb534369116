"""`stillheart run`: the graph of dvrk.launch.py as child processes, on hardware or in rehearsal."""

import math
import time
from typing import Literal

from stillheart.cli.flags import (
    ArmFlag,
    ControllerFlag,
    MasterFlag,
    NoConsoleFlag,
    ParameterFilesFlag,
    PixelFlag,
    RecordStereoFlag,
    RunDirectoryFlag,
)
from stillheart.cli.run_directory import create_run_directory, report_runs_on_exit
from stillheart.graph.description import build_arm_options
from stillheart.graph.isolation import IsolatedDomain
from stillheart.graph.plans import plan_hardware, select_gesture_nodes
from stillheart.graph.runner import run_graph
from stillheart_core.errors import StillheartError


def run_command(
    *,
    rehearse: bool = False,
    tracker: Literal["external", "stereo"] | None = None,
    pixel: PixelFlag = None,
    arm: ArmFlag = (),
    master: MasterFlag = (),
    controller: ControllerFlag = None,
    parameters: ParameterFilesFlag = (),
    out: RunDirectoryFlag = None,
    record_stereo: RecordStereoFlag = False,
    duration: float = math.inf,
    gestures: bool = False,
    no_bridge: bool = False,
    no_console: NoConsoleFlag = False,
) -> None:
    """Run the graph for a real dVRK. It starts in shadow mode, and moves nothing until it is engaged.

    Parameters
    ----------
    rehearse
        put a simulated arm, endoscope and pedals behind the hardware's rules, on a private domain
    tracker
        stereo tracks the endoscope's images; external expects poses on /stillheart/target
        (default: stereo with --pixel or --rehearse, else external)
    duration
        seconds from the first engagement to the end of the run; inf for until Ctrl-C
    gestures
        recognise gestures; needs a model trained on your data
    no_bridge
        leave out the nodes that can command the arm, as `calibrate` and `identify --excite` require
    """
    if not duration >= 1:
        raise StillheartError(f"--duration must be at least 1 s, not {duration}")
    if pixel and tracker == "external":
        raise StillheartError("--pixel selects the target of --tracker stereo, and --tracker is external")
    optional_nodes = select_gesture_nodes(is_enabled=gestures, is_simulated=rehearse)
    optional_nodes += ["console"] * (not no_console) + ["visualiser"] * (not no_bridge)
    options = {
        **build_arm_options(arm, master),
        "compensation_controller": {"controller": controller},
        "recorder": {"stereo": record_stereo or None},
        "stereo_tracker": {"pixel": pixel},
    }
    tracker = tracker or ("stereo" if pixel or rehearse else "external")
    plan = plan_hardware(
        parameters, options, tracker, optional_nodes, is_rehearsal=rehearse, has_bridge=not no_bridge
    )
    # With no bridge there is no run to report, so nothing is recorded.
    run_directory = create_run_directory(out)
    nodes = plan.describe_nodes(None if no_bridge else run_directory / "bag")
    if rehearse:
        print("Rehearsal: the arm, endoscope and pedals are simulated. Give other commands --rehearse too.")
    if not no_bridge:
        print(f"Shadow mode: press the pedal, then run `stillheart engage{' --rehearse' * rehearse}`.")
    print("Ctrl-C ends the run.", flush=True)
    run = None
    with report_runs_on_exit(
        run_directory, lambda: [run_directory] if run and run.monitor.has_engaged else []
    ):
        domain = IsolatedDomain(is_rehearsal=True) if rehearse else None
        with run_graph(nodes, run_directory / "logs", domain) as run:
            run.watch_until(lambda: time.monotonic() > run.monitor.engaged_at + duration, math.inf)
