import json
import math
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from stillheart.cli.run_directory import build_run_error, create_run_directory
from stillheart.graph.description import build_arm_options
from stillheart.graph.plans import plan_hardware, plan_simulation
from stillheart.graph.registry import NODE_TYPES
from stillheart.graph.routing import build_settings, resolve_parameters
from stillheart_core.errors import StillheartError

ROOT = Path(__file__).parents[4]
TWO_ARMS = build_arm_options(["PSM1", "PSM2"], [])
SHORT_MOTION = {"target_tracker": {"motion": "sinusoids", "motion_options.duration": 1.0}}


def test_options_override_later_files_which_override_earlier_ones():
    files = [{"/**": {"plant.mass": 2, "plant.damping": 3, "arm": "PSM2"}}, {"/**": {"plant.mass": 4}}]
    parameters = resolve_parameters(files, {"/**": {"arm": "PSM3", "master": None}})
    assert parameters["dvrk_bridge"] == {"plant.mass": 4, "plant.damping": 3, "arm": "PSM3"}
    assert parameters["bridge_watchdog"] == {"arm": "PSM3"}


@pytest.mark.parametrize("section", ["/**", "dvrk_bridge", "bridge_watchdog"])
def test_arm_name_reaches_every_node_and_the_tracker_frame(section):
    parameters = resolve_parameters([{section: {"arm": "PSM2"}}], {})
    for node_name in ("dvrk_bridge", "bridge_watchdog", "dvrk_sim", "scripted_operator", "recorder"):
        assert build_settings(parameters, node_name).arm == "PSM2"
    assert build_settings(parameters, "target_tracker").frame == "PSM2_base"


def test_latency_under_one_node_reaches_the_controller_and_the_bridge():
    parameters = resolve_parameters([{"dvrk_bridge": {"target.latency": 0.06, "target.timeout": 0.1}}], {})
    assert parameters["compensation_controller"] == {"target.latency": 0.06}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"dvrk_bridge": {"arm": "PSM2"}, "bridge_watchdog": {"arm": "PSM1"}}, "must use the same value"),
        ({"/**": {"stand_of": 0.004}}, "did you mean 'stand_off'"),
        ({"recorder": {"stand_off": 0.004}}, "parameter of recorder"),
        ({"dvrk_bridge_PSM2": {"stand_off": 0.004}}, "unknown node"),
        ({"/**": {"other_arms": ["PSM2"]}}, "each arm needs one master"),
        ({"/**": {"other_arms": ["PSM1"], "other_masters": ["MTML"]}}, "named twice"),
        ({"/**": {"arm": "PSM 1"}}, "not a valid ROS name"),
        ({"gesture_recognizer": {"search.bogus": 1}}, "parameter of gesture_recognizer"),
    ],
)
def test_inconsistent_parameters_are_refused(content, message):
    with pytest.raises(StillheartError, match=message):
        resolve_parameters([content], {})


@pytest.mark.parametrize("use_sim_time", [False, True])
def test_use_sim_time_reaches_every_node(use_sim_time):
    nodes = plan_hardware([], {"/**": {"use_sim_time": use_sim_time}}, "external", []).describe_nodes()
    assert {node.parameters.get("use_sim_time", False) for node in nodes} == {use_sim_time}


def test_hardware_graph_has_no_simulated_node_and_no_relaxed_parameter():
    nodes = plan_hardware([], {}, "external", []).describe_nodes()
    assert [(node.name, node.parameters) for node in nodes] == [
        ("compensation_controller", {}),
        ("dvrk_bridge", {}),
        ("bridge_watchdog", {}),
    ]


def test_rehearsal_keeps_the_hardware_rules():
    nodes = plan_hardware([], {}, "external", [], is_rehearsal=True).describe_nodes()
    parameters = {node.name: node.parameters for node in nodes}
    assert not parameters["dvrk_bridge"].keys() & {"watch_time", "ramp_time", "target.latency"}
    assert parameters["scripted_operator"]["engage"] is False


def test_second_arm_has_its_own_nodes_topics_and_parameters(tmp_path):
    path = tmp_path / "lab.yaml"
    path.write_text(
        "dvrk_bridge_PSM2: {ros__parameters: {stand_off: 0.008}}\n"
        "dvrk_bridge: {ros__parameters: {stand_off: 0.006, tip_offset: 0.009}}"
    )
    nodes = {node.name: node for node in plan_hardware([path], TWO_ARMS, "external", []).describe_nodes()}
    first, second = nodes["dvrk_bridge"], nodes["dvrk_bridge_PSM2"]
    assert (first.parameters["stand_off"], first.remappings) == (0.006, {})
    assert [second.parameters[name] for name in ("arm", "master", "stand_off", "tip_offset")] == [
        "PSM2",
        "MTML",
        0.008,
        0.009,
    ]
    assert math.hypot(*second.parameters["lateral_offset"]) >= 0.01
    assert second.remappings["stillheart/state"] == "stillheart/PSM2/state"
    assert nodes["bridge_watchdog_PSM2"].parameters["arm"] == "PSM2"


def test_calibration_of_another_arm_is_refused():
    plan_hardware([], {**TWO_ARMS, "dvrk_bridge": {"calibrated_arm": "PSM1"}}, "external", [])
    with pytest.raises(StillheartError, match="is of PSM2, and the first arm is PSM1"):
        plan_hardware([], {**TWO_ARMS, "dvrk_bridge": {"calibrated_arm": "PSM2"}}, "external", [])


def test_two_tips_at_one_point_are_refused():
    with pytest.raises(StillheartError, match=r"0\.0 mm apart"):
        plan_hardware([], {**TWO_ARMS, "dvrk_bridge": {"lateral_offset": [0.01, 0, 0]}}, "external", [])


@pytest.mark.parametrize("section", ["dvrk_bridge", "dvrk_bridge_PSM2"])
def test_force_mode_is_refused_on_hardware(section):
    with pytest.raises(StillheartError, match="force mode is refused"):
        plan_hardware([], {**TWO_ARMS, section: {"mode": "force"}}, "external", [])


def test_teleoperation_in_force_mode_is_refused():
    options = {"dvrk_bridge": {"mode": "force"}, "scripted_operator": {"teleoperate": True}}
    with pytest.raises(StillheartError, match="no teleoperation"):
        plan_simulation([], options, "pose", [])


def test_recorder_stores_every_resolved_parameter(tmp_path):
    recorder = plan_simulation([], SHORT_MOTION, "pose", []).describe_nodes(tmp_path)[0]
    stored = json.loads(recorder.parameters["run"])["parameters"]
    assert (stored["dvrk_bridge"]["watch_time"], stored["dvrk_bridge"]["limits.speed"]) == (0.2, 0.25)


@pytest.mark.slow
def test_settings_load_without_ros_and_each_node_type_is_an_executable():
    code = """
import importlib, sys
from stillheart.graph.registry import NODE_TYPES, load_default_settings
list(map(load_default_settings, NODE_TYPES))
assert not sys.modules.keys() & {"rclpy", "cv2", "torch", "onnxruntime"}
assert all(callable(importlib.import_module(f"stillheart.nodes.{name}").main) for name in NODE_TYPES)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("executable", NODE_TYPES)
def test_node_page_lists_the_present_parameters(executable):
    tool = runpy.run_path(str(ROOT / "tools/parameter_tables.py"))
    page = ROOT / f"docs/nodes/{executable}.md"
    assert page.read_text() == tool["render_page"](page), "run tools/parameter_tables.py"


def test_runs_started_in_one_second_get_separate_directories(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len({create_run_directory(None) for _ in range(3)}) == 3


def test_failed_run_keeps_its_logs_and_does_not_block_the_retry(tmp_path):
    (create_run_directory(tmp_path / "run") / "logs/node.log").write_text("cause")
    error = build_run_error(StillheartError("node exited"), tmp_path / "run", has_result=False)
    assert Path(str(error).split()[-1], "logs/node.log").read_text() == "cause"
    assert create_run_directory(tmp_path / "run") == tmp_path / "run"
