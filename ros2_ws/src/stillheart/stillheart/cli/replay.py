"""`stillheart replay`: a bag's inputs through the graph with a simulated arm, then a report."""

import math
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter
from rich.progress import Progress

from stillheart.cli.flags import (
    ArmFlag,
    ControllerFlag,
    MasterFlag,
    NoConsoleFlag,
    ParameterFilesFlag,
    PixelFlag,
    RunDirectoryFlag,
)
from stillheart.cli.report import UnitsFlag
from stillheart.cli.run_directory import build_run_error, create_run_directory, report_run
from stillheart_core.errors import StillheartError
from stillheart_core.outputs import create_output_directory, require_new_output


def run_command(
    bag: Path,
    /,
    *,
    controller: ControllerFlag = None,
    deterministic: bool = False,
    start: float = 0.0,
    duration: float = math.inf,
    rate: float = 1.0,
    loop: bool = False,
    remap: Annotated[tuple[str, ...], Parameter(consume_multiple=False)] = (),
    units: UnitsFlag = None,
    track: bool = False,
    pixel: PixelFlag = None,
    arm: ArmFlag = (),
    master: MasterFlag = (),
    mode: Literal["position", "force"] | None = None,
    no_gestures: bool = False,
    no_console: NoConsoleFlag = False,
    parameters: ParameterFilesFlag = (),
    out: RunDirectoryFlag = None,
) -> None:
    """Feed a bag's target, video and operator input to the graph, with a simulated arm.

    Parameters
    ----------
    bag
        a bag's directory or file, or a run's directory
    deterministic
        use no clock and no ROS: fast, and the same each time
    start
        seconds to skip
    duration
        seconds to play
    rate
        speed of a live replay, 0.1 to 4
    loop
        repeat until Ctrl-C; the report is of the first pass
    remap
        FROM:=TO: play the bag's topic FROM as the input TO; may be repeated
    track
        track the bag's stereo images, and use the result as the target; implied by --pixel
    mode
        how the arm is driven (default: position)
    no_gestures
        leave out gesture recognition
    """
    from stillheart.graph.description import build_arm_options
    from stillheart.replay.deterministic import replay_offline
    from stillheart.replay.inputs import Selection
    from stillheart.replay.plan import plan_replay
    from stillheart.report import print_summary, write_report

    if deterministic and (loop or rate != 1):
        raise StillheartError("--deterministic has no clock, so it takes neither --rate nor --loop")
    if not 0.1 <= rate <= 4:
        raise StillheartError(f"--rate must be from 0.1 to 4, not {rate}; --deterministic is faster")
    if out:
        require_new_output(out)
    options = {
        **build_arm_options(arm, master),
        "compensation_controller": {"controller": controller},
        "dvrk_bridge": {"mode": mode},
        "stereo_tracker": {"pixel": pixel},
    }
    display_nodes = [] if deterministic else ["visualiser"] + ["console"] * (not no_console)
    selection = Selection(bag, start, duration, remap, units or "", track or pixel is not None)
    plan = plan_replay(
        selection, parameters, options, has_gestures=not no_gestures, display_nodes=display_nodes
    )
    seconds, description = plan.inputs.end - plan.inputs.start, plan.graph.description
    print(
        f"Replaying {seconds:.1f} s of {description['motion']} "
        f"with {description['controller']}, on a simulated arm."
    )
    run_directory = create_run_directory(out)
    if deterministic:
        # Nothing is left in the directory if this fails, so the same command can be run again.
        (run_directory / "logs").rmdir()
        with (
            create_output_directory(run_directory) as staging_directory,
            Progress(transient=True, auto_refresh=False) as bar,
        ):
            task = bar.add_task("replaying", total=seconds)
            replay_offline(
                plan, staging_directory / "bag", lambda done: bar.update(task, completed=done, refresh=True)
            )
            metrics = write_report([staging_directory / "bag"], staging_directory)
        print_summary(metrics)
        print(f"Report: {run_directory / 'report.html'}")
        return
    from stillheart.replay.live import replay_live

    try:
        replay_live(plan, run_directory, rate, loop)
    except KeyboardInterrupt:
        print("Interrupted.")
    except StillheartError as error:
        raise build_run_error(error, run_directory, has_result=False) from error
    report_run(run_directory)
