"""The nodes and parameters of a simulation and of a hardware run, checked before any process starts."""

from __future__ import annotations

import dataclasses
import itertools
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stillheart.graph import stereo_scenes
from stillheart.graph.description import (
    CONTROL,
    RECOGNITION,
    SIMULATED_ARM,
    NodeSpec,
    describe_nodes,
    resolve_simulation_parameters,
)
from stillheart.graph.parameter_files import Parameters
from stillheart.graph.routing import Options, build_settings, get_arms, resolve_parameters
from stillheart.motions import find_default_motion, open_motion
from stillheart_core.controllers import DEFAULT_CONTROLLER, load_controller
from stillheart_core.errors import StillheartError, build_unknown_name_error
from stillheart_core.motion import Motion

MIN_TIP_SEPARATION = 0.01
SIMULATED_SENSORS = {"pose": ("target_tracker",), "stereo": ("simulated_endoscope", "stereo_tracker")}
HARDWARE_TRACKERS = {"external": (), "stereo": ("stereo_tracker",)}


@dataclass
class GraphPlan:
    executables: list[str]
    parameters: Parameters
    description: dict[str, Any]
    """What the recorder stores about the run."""
    motion: Motion | None = None

    def describe_nodes(self, bag_directory: Path | None = None) -> list[NodeSpec]:
        recorder = self.parameters["recorder"] | {"run": json.dumps(self.description)}
        recorder |= {"out": str(bag_directory)} if bag_directory else {}
        return describe_nodes(self.executables, self.parameters | {"recorder": recorder})


def plan_simulation(
    files: Sequence[Path],
    options: Options,
    tracker: str,
    optional_nodes: Sequence[str],
    video: stereo_scenes.StereoVideo | None = None,
) -> GraphPlan:
    """Plan a simulated sensor, arm and operator around the control nodes."""
    if tracker not in SIMULATED_SENSORS:
        raise build_unknown_name_error("tracker", tracker, SIMULATED_SENSORS)
    sensors = ("video_player", "stereo_tracker") if video else SIMULATED_SENSORS[tracker]
    defaults: Parameters = {"console": {"simulated": True}}
    parameters = resolve_simulation_parameters([defaults, *files], options)
    if "stereo_tracker" in sensors:
        scene = stereo_scenes.build_scene(parameters, video)
        parameters = resolve_simulation_parameters([defaults, scene, *files], options)
    bridge = build_settings(parameters, "dvrk_bridge")
    if bridge.mode == "force" and build_settings(parameters, "scripted_operator").teleoperate:
        raise StillheartError("force mode has no teleoperation; use position mode")
    plan = build_plan([*sensors, *CONTROL, *SIMULATED_ARM, *optional_nodes], parameters)
    if video:
        plan.description["motion"] = video.paths[0].name
    return plan


def plan_hardware(
    files: Sequence[Path],
    options: Options,
    tracker: str,
    optional_nodes: Sequence[str],
    *,
    is_rehearsal: bool = False,
    has_bridge: bool = True,
) -> GraphPlan:
    """Plan the control nodes for a real arm. A rehearsal adds a simulated lab, and relaxes no check."""
    if tracker not in HARDWARE_TRACKERS:
        raise build_unknown_name_error("tracker", tracker, HARDWARE_TRACKERS)
    executables = [*HARDWARE_TRACKERS[tracker], *(CONTROL if has_bridge else ()), *optional_nodes]
    layers: list[Path | Parameters] = [*files]
    if is_rehearsal:
        layers = [stereo_scenes.REHEARSAL_PARAMETERS, *files, stereo_scenes.REHEARSAL_OVERRIDES]
        executables += [*SIMULATED_ARM, SIMULATED_SENSORS["stereo" if tracker == "stereo" else "pose"][0]]
    parameters = resolve_parameters(layers, options)
    for arm_names in get_arms(parameters):
        if parameters[arm_names.get_node_name("dvrk_bridge")].get("mode", "position") != "position":
            raise StillheartError(
                "force mode is refused: a real arm keeps the last force if its sender exits"
            )
    if parameters["console"].get("simulated") and not is_rehearsal:
        raise StillheartError("console.simulated must be false on hardware")
    return build_plan(executables, parameters)


def select_gesture_nodes(*, is_enabled: bool, is_simulated: bool) -> list[str]:
    return [*(["suturing_camera"] if is_simulated else []), *RECOGNITION] if is_enabled else []


def build_plan(executables: list[str], parameters: Parameters) -> GraphPlan:
    arms = get_arms(parameters)
    controls = [
        build_settings(parameters, arm.get_node_name("compensation_controller"), "compensation_controller")
        for arm in arms
    ]
    for control in controls:
        if control.controller != DEFAULT_CONTROLLER:
            controller = load_controller(control.controller, control.plant, control.rate_hz)
            sensing = build_settings(parameters, "target_tracker").sensing
            mismatch = controller.find_tracker_mismatch(sensing.rate_hz, sensing.delay, sensing.noise)
            if mismatch and "target_tracker" in executables:
                raise StillheartError(mismatch)
    bridges = {
        arm.arm: build_settings(parameters, arm.get_node_name("dvrk_bridge"), "dvrk_bridge") for arm in arms
    }
    # Only the first arm is checked: a second arm with no file of its own inherits the first's values.
    if (calibrated_arm := bridges[arms[0].arm].calibrated_arm) not in ("", arms[0].short_name):
        raise StillheartError(
            f"the calibration under dvrk_bridge is of {calibrated_arm}, and the first arm is "
            f"{arms[0].short_name}; name every arm in --parameters and calibrate again"
        )
    for first, second in itertools.combinations(bridges, 2):
        separation = math.dist(bridges[first].lateral_offset, bridges[second].lateral_offset)
        if separation < MIN_TIP_SEPARATION:
            raise StillheartError(
                f"lateral_offset puts the tips of {first} and {second} {1e3 * separation:.1f} mm apart, "
                f"under the minimum of {1e3 * MIN_TIP_SEPARATION:g} mm; set it for each arm's bridge"
            )
    if "feature_extractor" in executables and parameters["feature_extractor"].get("model"):
        # Deferred, since ONNX Runtime would delay every start. The default model needs only video.
        from stillheart_core.gestures.bundle import require_live_inputs

        arm_count = len(arms) if "dvrk_sim" in executables else None
        require_live_inputs(parameters["feature_extractor"]["model"], True, arm_count)
    description = {
        "controller": controls[0].controller,
        "mode": bridges[arms[0].arm].mode,
        "simulated": "dvrk_sim" in executables,
        "plant": dataclasses.asdict(controls[0].plant),
        "registration": dataclasses.asdict(controls[0].registration),
    }
    plan = GraphPlan(executables, parameters, description)
    for sensor in {"target_tracker", "simulated_endoscope"}.intersection(executables):
        parameters[sensor]["motion"] = parameters[sensor].get("motion") or find_default_motion()
        settings = build_settings(parameters, sensor)
        plan.motion = open_motion(settings.motion, settings.motion_options)
        description |= {"motion": plan.motion.name, "credit": plan.motion.source}
        if sensor == "target_tracker":
            description["tracker"] = dataclasses.asdict(settings.sensing)
    return plan
