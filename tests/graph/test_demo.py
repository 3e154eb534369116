import json
import os
import signal

import pytest
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import DescribeParameters
from stillheart_msgs.msg import Command
from support.commands import read_until
from support.processes import find_node_processes, select_running, wait_for_exit, wait_until

from stillheart.bags import Bag
from stillheart.ros import topics

MINIMAL = ("--no-gestures", "--no-console")


@pytest.fixture
def start_demo(start_stillheart):
    return lambda out, *words, **environment: start_stillheart("demo", "--out", out, *words, **environment)


def wait_for_tracking(process):
    """Return the demo's nodes once it has printed two seconds of tracking."""
    for _ in range(3):
        read_until(process, "engaged ")
    return find_node_processes(process.pid)


def read_states(out, topic=topics.STATE):
    return [entry.message for entry in Bag(out / "bag").messages([topic])]


def read_metrics(out):
    return json.loads((out / "metrics.json").read_text())


def test_trained_policy_follows_the_real_heart(start_demo, data, tmp_path):
    words = [
        "--motion",
        data / "hamlyn/measuresInvivo.mat",
        "--controller",
        "td3_lstm_invivo",
        "--duration",
        5,
    ]
    assert "Hamlyn" in wait_for_exit(start_demo(tmp_path, *words, *MINIMAL))
    metrics = read_metrics(tmp_path)
    assert metrics["whole"]["rmse_mm"] < 0.75 * metrics["whole"]["baselines"]["pd"]["rmse_mm"]
    assert metrics.keys() >= {"rmse_mm", "rate_hz", "missed_deadlines", "latency_p99_ms", "window"}
    assert "Hamlyn" in (tmp_path / "report.html").read_text()


def test_demo_ends_with_the_motion_and_scores_nothing_after_it(start_demo, tmp_path):
    wait_for_exit(
        start_demo(tmp_path, "--motion", "heart", "--motion-duration", 7, "--delay", 0.06, *MINIMAL)
    )
    bag = Bag(tmp_path / "bag")
    columns = bag.columns({name: ["header.stamp"] for name in (topics.TRUTH, topics.TARGET)})
    truth_stamps, target_stamps = (columns[name]["header.stamp"] for name in (topics.TRUTH, topics.TARGET))
    assert truth_stamps[-1] - truth_stamps[0] < 7.001
    assert target_stamps[-1] > truth_stamps[-1] + 0.1
    assert bag.run["parameters"]["target_tracker"]["sensing.delay"] == 0.06


def test_default_demo_needs_no_data_and_never_overwrites_a_run(start_demo, tmp_path):
    out = tmp_path / "run"
    output = wait_for_exit(
        start_demo(out, "--duration", 14, "--teleoperate", STILLHEART_DATA=str(tmp_path / "none"))
    )
    assert "generated" in output and "Console: http://127.0.0.1:" in output and "Warning" not in output
    metrics = read_metrics(out)
    assert metrics["gestures"]
    assert metrics["least_clearance_mm"] < 2
    assert metrics["whole"]["rmse_mm"] < 0.6 * metrics["whole"]["baselines"]["none"]["rmse_mm"]

    report = (out / "report.html").read_bytes()
    assert "never overwritten" in wait_for_exit(start_demo(out), 1)
    assert (out / "report.html").read_bytes() == report


def test_concurrent_demos_are_isolated(start_demo, tmp_path):
    processes = {name: start_demo(tmp_path / name, "--duration", 2, *MINIMAL) for name in "ab"}
    sources = []
    for name, process in processes.items():
        wait_for_exit(process)
        sources += {entry.message.source for entry in Bag(tmp_path / name / "bag").messages([topics.COMMAND])}
    assert len(sources) == len(set(sources)) == 2


def test_optional_node_exit_is_survived_and_ctrl_c_retracts_both_arms(start_demo, tmp_path):
    # A script's background job inherits SIGINT as ignored.
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    process = start_demo(tmp_path, "--no-gestures", "--arm", "PSM1", "PSM2")
    signal.signal(signal.SIGINT, handler)
    read_until(process, "Console: ")
    nodes = wait_for_tracking(process)
    os.kill(nodes["console"], signal.SIGKILL)
    read_until(process, "console was killed by SIGKILL")
    read_until(process, "PSM2  engaged ")
    process.send_signal(signal.SIGINT)
    assert "Interrupted" in wait_for_exit(process)
    assert not select_running(nodes.values())
    for topic in (topics.STATE, "/stillheart/PSM2/state"):
        states = read_states(tmp_path, topic)
        assert {state.reason for state in states if state.state == "stopped"} == {"shutdown"}
    assert (tmp_path / "report.html").exists()


def test_required_node_exit_ends_the_run_with_a_readable_bag(start_demo, tmp_path):
    process = start_demo(tmp_path, *MINIMAL)
    nodes = wait_for_tracking(process)
    os.kill(nodes["compensation_controller"], signal.SIGKILL)
    assert "compensation_controller was killed by SIGKILL" in wait_for_exit(process, 1)
    assert not select_running(nodes.values())
    assert read_states(tmp_path)[-1].state == "stopped"


def test_nodes_exit_when_the_demo_is_killed(start_demo, tmp_path):
    process = start_demo(tmp_path, *MINIMAL)
    nodes = wait_for_tracking(process)
    process.kill()
    wait_until(lambda: not select_running(nodes.values()), "the nodes to exit")
    assert "engaged" in {state.state for state in read_states(tmp_path)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dvrk_sim: {ros__parameters: {transport_delay: 4}}", "transport_delay is 4: it must be less"),
        ("compensation_controller: {ros__parameters: {controller: predictiv}}", "did you mean 'predictive'"),
    ],
)
def test_invalid_parameter_is_refused_before_anything_is_written(start_demo, tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    assert message in wait_for_exit(start_demo(tmp_path / "run", "--parameters", tmp_path / "mine.yaml"), 1)
    assert not (tmp_path / "run").exists()


def test_node_declares_described_parameters_and_publishes_its_status(rig):
    commands = rig.watch_topic(Command, topics.COMMAND)
    diagnostics = rig.watch_topic(DiagnosticArray, topics.DIAGNOSTICS)
    rig.start_node("compensation_controller")
    request = DescribeParameters.Request(names=["plant.mass"])
    (mass,) = rig.call_service(
        DescribeParameters, "/compensation_controller/describe_parameters", request
    ).descriptors
    assert (mass.description, mass.floating_point_range[0].to_value) == ("mass of the tool, kg", 100.0)
    assert rig.wait_until(lambda: diagnostics, "a status")[0][1].status[0].message.startswith("target_lost")
    assert not commands
