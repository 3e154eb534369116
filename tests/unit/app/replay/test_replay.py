"""The example bags in deterministic mode. Bounds are on behaviour, loose enough for a retuned controller."""

import json
from pathlib import Path

import numpy as np
import pytest
from rosbags.convert import convert
from support.synthetic_run import (
    SET_POINTS,
    START,
    build_pose_columns,
    build_synthetic_run,
    compute_heart_positions,
    write_bag,
)

from stillheart.bags import Bag, BagWriter, read_poses
from stillheart.bags.recorded_topics import HEADER, JOY, POSE
from stillheart.cli import main
from stillheart.ros import topics
from stillheart_core.simulation.offline_graph import OfflineGraph

BAGS = Path(__file__).parents[4] / "bags"
pytestmark = pytest.mark.slow


def run_replay(bag, out, *options):
    assert main(["replay", str(bag), "--deterministic", "--out", str(out), *options]) == 0
    return json.loads((out / "metrics.json").read_text())


def get_fraction_of_pd(metrics):
    return metrics["rmse_mm"] / metrics["baselines"]["pd"]["rmse_mm"]


@pytest.mark.parametrize(
    ("name", "max_rmse_mm", "max_fraction_of_pd"), [("normal", 0.28, 0.25), ("arrhythmia", 0.8, 0.56)]
)
def test_heart_is_tracked_without_stop_or_contact(name, max_rmse_mm, max_fraction_of_pd, tmp_path):
    metrics = run_replay(BAGS / name, tmp_path)
    assert metrics["whole"]["window"]["seconds"] > 10
    assert (metrics["stops"], metrics["missed_deadlines"]) == ([], 0)
    assert metrics["least_clearance_mm"] > 3
    assert metrics["rmse_mm"] < max_rmse_mm and get_fraction_of_pd(metrics) < max_fraction_of_pd


def test_short_target_loss_is_tolerated_and_long_one_latches_stop(tmp_path):
    metrics = run_replay(BAGS / "tracker_loss", tmp_path)
    (stop,) = metrics["stops"]
    assert stop["reason"] == "target_lost" and 14.0 < stop["time_s"] < 14.24
    assert metrics["last_state"]["state"] == "stopped"
    assert metrics["least_clearance_mm"] > 0.5
    bag = Bag(tmp_path)
    sent = read_poses(bag, SET_POINTS)
    before = sent.positions[sent.stamps < START + stop["time_s"]][-1]
    assert sent.positions[-1, 2] - before[2] == pytest.approx(0.015, abs=0.003)
    assert sent.stamps[-1] < START + 15 and bag.has_messages("/PSM1/hold")


def test_suturing_is_recognised_and_teleoperated_the_same_each_time(tmp_path):
    metrics = run_replay(BAGS / "suturing", tmp_path / "a")
    assert metrics["stops"] == [] and get_fraction_of_pd(metrics) < 0.6
    assert metrics["gestures"]["accuracy"] > 70 and metrics["gestures"]["delay_s"] <= 1.01
    assert len(metrics["gestures"]["error"]) >= 3
    assert f"G2: {metrics['gestures']['names']['G2']}" in (tmp_path / "a" / "report.html").read_text()
    columns = Bag(tmp_path / "a").columns({topics.STATE: ["offset"], "/PSM1/jaw/servo_jp": ["position"]})
    assert np.ptp(columns[topics.STATE]["offset"][200:, 0]) > 0.002
    assert columns["/PSM1/jaw/servo_jp"]["position"].min() < 0
    run_replay(BAGS / "suturing", tmp_path / "b")
    for name in ("bag/bag_0.mcap", "metrics.json", "report.html"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()


def test_drifting_target_stops_arm(tmp_path):
    times = np.arange(300) / 25
    target = build_pose_columns(
        times, compute_heart_positions(times) + np.outer(times, (0.005, 0.0, 0.0)), delay=0.04
    )
    metrics = run_replay(write_bag(tmp_path / "far", {topics.TARGET: target}), tmp_path / "out")
    assert [stop["reason"] for stop in metrics["stops"]] in (["target_drifted"], ["target_outside_envelope"])


def test_a_part_of_a_bag_is_replayed_and_its_commands_are_not(tmp_path):
    recorded = build_synthetic_run(12.0)
    recorded[topics.COMMAND]["source"] = "recorded"
    bag = write_bag(tmp_path / "old", recorded)
    run_replay(bag, tmp_path / "out", "--start", "4", "--duration", "3", "--controller", "pd")
    columns = Bag(tmp_path / "out").columns({topics.COMMAND: ["source"], topics.TARGET: [], SET_POINTS: []})
    assert "recorded" not in columns[topics.COMMAND]["source"]
    assert columns[topics.TARGET]["received"][[0, -1]] - START == pytest.approx([4, 7], abs=0.041)
    assert len(columns[SET_POINTS]["received"]) < 750
    assert not Bag(tmp_path / "out").has_messages(topics.GESTURE)


def test_ros1_copy_replays_to_same_metrics(tmp_path):
    convert([BAGS / "suturing"], tmp_path / "old.bag", None, 8, None, "file", None, None, (), (), (), ())
    first, second = (
        run_replay(bag, tmp_path / bag.stem, "--duration", "8")
        for bag in (BAGS / "suturing", tmp_path / "old.bag")
    )
    assert second["gestures"]["accuracy"] == first["gestures"]["accuracy"]
    assert second["rmse_mm"] == pytest.approx(first["rmse_mm"], rel=0.1)


def test_lab_target_is_remapped_and_placed_under_arm(tmp_path, capsys):
    times = np.arange(180) / 30
    target = build_pose_columns(times, compute_heart_positions(times) + 0.4, delay=0.05) | {
        "header.frame_id": "camera"
    }
    bag = write_bag(tmp_path / "lab", {"/heart": target, "/marker": target})
    for options, cause in [
        ([], "--remap"),
        (["--remap", "/heart:=/PSM1/servo_cp"], "unknown input"),
        (
            ["--remap", "/heart:=/console/clutch", "--remap", "/heart:=/stillheart/target"],
            "takes sensor_msgs",
        ),
        (["--remap", "/heart:=/stillheart/target", "--start", "60"], "no target pose"),
        (["--remap", "/heart:=/stillheart/target", "--controller", "pdd"], "did you mean 'pd'"),
        (["--loop"], "no clock"),
    ]:
        assert main(["replay", str(bag), "--deterministic", "--out", str(tmp_path / "out"), *options]) == 1
        assert cause in capsys.readouterr().err
    metrics = run_replay(bag, tmp_path / "out", "--remap", "/heart:=/stillheart/target", "--controller", "pd")
    assert (metrics["reference"], metrics["stops"]) == ("tracker", [])
    assert metrics["least_clearance_mm"] > 0.5
    assert metrics["whole"]["rmse_mm"] < 0.8 * metrics["whole"]["baselines"]["none"]["rmse_mm"]


def write_lab_bag(directory, run=None, scale=1.0, stamp_delay=0.0, batch_period=0.0, hidden_rows=()):
    times = np.arange(600) / 50
    target = build_pose_columns(times, scale * (compute_heart_positions(times) + 0.2), delay=0.07)
    target["header.stamp"], target["header.frame_id"] = target["header.stamp"] + stamp_delay, "camera"
    target["pose.position"][list(hidden_rows)] = 0.0
    if batch_period:
        target["received"] = np.ceil(target["received"] / batch_period) * batch_period
    return write_bag(directory, {topics.TARGET: target}, run)


@pytest.fixture(scope="module")
def clean_lab_metrics(tmp_path_factory):
    return run_replay(write_lab_bag(tmp_path_factory.mktemp("bag")), tmp_path_factory.mktemp("out"))


@pytest.mark.parametrize(
    ("defect", "options"),
    [
        ({"hidden_rows": [100, 101, 400, 540, 541], "scale": 1000.0}, ["--units", "mm"]),
        ({"stamp_delay": 0.06, "run": {"parameters": {"dvrk_bridge": {"target.latency": 0.06}}}}, []),
        ({"batch_period": 0.5}, []),
    ],
    ids=["zeros, in millimetres", "late stamps", "batched receipt times"],
)
def test_recording_defect_does_not_change_result(defect, options, clean_lab_metrics, tmp_path):
    metrics = run_replay(write_lab_bag(tmp_path / "lab", **defect), tmp_path / "out", *options)
    assert metrics["stops"] == clean_lab_metrics["stops"] == []
    assert metrics["rmse_mm"] == pytest.approx(clean_lab_metrics["rmse_mm"], abs=0.05)
    assert metrics["least_clearance_mm"] > 3


def test_two_arms_are_replayed_and_target_loss_stops_both(tmp_path):
    metrics = run_replay(BAGS / "tracker_loss", tmp_path / "a", "--arm", "PSM1", "PSM2")
    (second,) = metrics["other_arms"]
    assert second["arm"] == "PSM2" and second["rmse_mm"] == pytest.approx(metrics["rmse_mm"], rel=0.1)
    assert [len(arm["stops"]) for arm in (metrics, second)] == [1, 1]
    bag = Bag(tmp_path / "a")
    assert bag.run["parameters"]["dvrk_bridge_PSM2"]["arm"] == "PSM2"
    checks = next(bag.messages(["/stillheart/PSM2/safety"])).message.checks
    assert any(not check.passed and check.fix for check in checks)
    assert len(run_replay(tmp_path / "a", tmp_path / "b", "--duration", "1")["other_arms"]) == 1


def test_beats_and_renamed_pedal_reach_graph(tmp_path, monkeypatch):
    times, beats, handled_stamps, presses = np.arange(75) / 25, START + np.array([0.5, 1.3]), [], []
    with BagWriter(tmp_path / "bag", {"pedals": {"clutch": "/io/left"}}) as bag:
        for name, message_type in {topics.TARGET: POSE, topics.BEAT: HEADER, "/io/left": JOY}.items():
            bag.add_topic(name, message_type)
        bag.write_columns(
            {
                topics.TARGET: build_pose_columns(times, compute_heart_positions(times), delay=0.04),
                topics.BEAT: {"received": beats + 0.02, "stamp": beats},
                "/io/left": {"received": beats, "buttons": [[1], [0]]},
            }
        )
    monkeypatch.setattr(OfflineGraph, "handle_beat", lambda _, timing: handled_stamps.append(timing.stamp))
    monkeypatch.setattr(OfflineGraph, "handle_clutch", lambda _, is_pressed: presses.append(is_pressed))
    run_replay(tmp_path / "bag", tmp_path / "out")
    assert np.subtract(handled_stamps, beats) == pytest.approx([0, 0], abs=1e-6) and presses == [True, False]
    assert Bag(tmp_path / "out").topics[topics.BEAT].messages == 2


@pytest.mark.parametrize(
    ("error", "status"), [(KeyboardInterrupt, 130), (OSError(28, "No space left on device"), 1)]
)
def test_failed_replay_leaves_nothing_behind(error, status, tmp_path, monkeypatch):
    def raise_error(_):
        raise error

    monkeypatch.setattr(BagWriter, "flush", raise_error)
    command = [
        "replay",
        str(BAGS / "normal"),
        "--deterministic",
        "--duration",
        "1",
        "--out",
        str(tmp_path / "out"),
    ]
    assert main(command) == status
    assert [path.name for path in tmp_path.rglob("*")] == ["out"]
    monkeypatch.undo()
    assert main(command) == 0
