"""`stillheart demo`: the graph of sim.launch.py as child processes, then a report."""

import math
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from stillheart.cli.flags import (
    ArmFlag,
    ControllerFlag,
    MasterFlag,
    MotionFlag,
    MotionOptionFlags,
    NoConsoleFlag,
    ParameterFilesFlag,
    PixelFlag,
    RecordStereoFlag,
    RunDirectoryFlag,
    TrackerFlags,
)
from stillheart.cli.run_directory import create_run_directory, report_runs_on_exit
from stillheart.graph.demo_session import DemoSession
from stillheart.graph.description import build_arm_options
from stillheart.graph.parameter_files import EVERY_NODE, Parameters
from stillheart.graph.plans import GraphPlan, plan_simulation, select_gesture_nodes
from stillheart.graph.stereo_scenes import StereoVideo
from stillheart_core.errors import StillheartError
from stillheart_core.motion import MotionOptions
from stillheart_core.simulation.sensing import TrackerModel


def run_command(
    *,
    motion: MotionFlag = None,
    controller: ControllerFlag = None,
    duration: float | None = None,
    out: RunDirectoryFlag = None,
    tracker: Literal["pose", "stereo"] = "pose",
    arm: ArmFlag = (),
    master: MasterFlag = (),
    control_rate: float | None = None,
    mode: Literal["position", "force"] | None = None,
    teleoperate: bool = False,
    no_gestures: bool = False,
    no_console: NoConsoleFlag = False,
    record_stereo: RecordStereoFlag = False,
    parameters: ParameterFilesFlag = (),
    video: Annotated[tuple[Path, ...], Parameter(group="Recorded video")] = (),
    calibration: Annotated[tuple[Path, ...], Parameter(group="Recorded video")] = (),
    pixel: Annotated[PixelFlag, Parameter(group="Recorded video")] = None,
    motion_options: MotionOptionFlags = MotionOptions(),
    sensing: TrackerFlags = TrackerModel(),
) -> None:
    """Run the whole graph against a simulated arm, and write a bag and a report.

    Parameters
    ----------
    duration
        seconds of tracking, or inf for until Ctrl-C (default: to the motion's end)
    tracker
        pose simulates a tracker's output; stereo renders an endoscope's images and tracks them
    control_rate
        commands a second (default: 25)
    mode
        how the arm is driven (default: position)
    teleoperate
        have the scripted operator work the master arm
    no_gestures
        leave out the camera and gesture recognition
    video
        track a recorded stereo video: LEFT RIGHT, or one side-by-side file; image directories need --rate
    calibration
        the video's left.yaml and right.yaml
    """
    if duration is not None and not duration >= 1:
        raise StillheartError(f"--duration must be at least 1 s, not {duration}")
    if video and (motion or not calibration or not pixel):
        raise StillheartError("--video needs --calibration and --pixel, and replaces --motion")
    if (video or tracker == "stereo") and sensing != TrackerModel():
        raise StillheartError(
            "the tracker options describe --tracker pose; set simulated_endoscope's parameters instead"
        )
    stereo_video = StereoVideo(video, calibration, pixel or (), motion_options.rate) if video else None
    optional_nodes = select_gesture_nodes(is_enabled=not no_gestures, is_simulated=True)
    optional_nodes += ["visualiser"] if no_console else ["console", "visualiser"]

    def plan_demo(motion: str | None, controller: str | None, *, is_endless: bool) -> GraphPlan:
        sensor_values = {
            "motion": motion,
            # Past its end the motion plays backwards, and that reversal is no part of the recording.
            "truth_ends": not is_endless,
            **motion_options.get_overrides("motion_options."),
        }
        options: Parameters = {
            EVERY_NODE: dict(build_arm_options(arm, master)[EVERY_NODE]),
            "target_tracker": sensor_values | sensing.get_overrides("sensing."),
            "simulated_endoscope": sensor_values,
            "stereo_tracker": {"pixel": pixel},
            "compensation_controller": {"controller": controller, "rate_hz": control_rate},
            "recorder": {"stereo": record_stereo or None},
            "dvrk_bridge": {"mode": mode},
            "scripted_operator": {"teleoperate": teleoperate or None},
        }
        plan = plan_simulation(parameters, options, tracker, optional_nodes, stereo_video)
        print(plan.motion.format_summary() if plan.motion else f"Video: {plan.description['motion']}")
        print(f"Controller: {plan.description['controller']}, on a simulated arm. Ctrl-C ends the run.")
        return plan

    plan = plan_demo(motion, controller, is_endless=duration is not None)
    run_directory = create_run_directory(out)
    session = DemoSession(run_directory, duration or math.inf)

    def replan_demo(changes: dict[str, str]) -> GraphPlan:
        return plan_demo(
            changes.get("motion", motion), changes.get("controller", controller), is_endless=True
        )

    with report_runs_on_exit(run_directory, lambda: session.tracked_directories):
        session.run_plans(plan, replan_demo)
