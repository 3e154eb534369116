import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from rosgraph_msgs.msg import Clock
from support.synthetic_run import SET_POINTS, build_synthetic_run, write_bag

from stillheart.bags import Bag
from stillheart.report import write_report
from stillheart.ros import qos, topics

BAGS = Path(__file__).parents[2] / "bags"


def test_looped_replay_engages_in_each_pass_and_writes_report(tmp_path):
    command = [sys.executable, "-m", "stillheart", "replay", BAGS / "normal", "--out", tmp_path]
    command += ["--controller", "pd", "--start", "5", "--duration", "2", "--loop", "--no-console"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        deadline = time.monotonic() + 60
        while (
            not (tmp_path / "bag_pass3").exists() and process.poll() is None and time.monotonic() < deadline
        ):
            time.sleep(0.1)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 0
    assert json.loads((tmp_path / "metrics.json").read_text())["replay"] == "live"
    for name in ("bag", "bag_pass2"):
        columns = Bag(tmp_path / name).columns({topics.STATE: ["state"], topics.TARGET: [], SET_POINTS: []})
        states = list(columns[topics.STATE]["state"])
        assert states.index("shadow") < states.index("engaging")
        assert 45 <= len(columns[topics.TARGET]["received"]) <= 51


def test_player_publishes_only_inputs(rig, tmp_path):
    bag = write_bag(tmp_path / "bag", build_synthetic_run(30.0))
    ticks = rig.watch_topic(Clock, "/clock", qos.SENSOR)
    rig.start_node("bag_player", {"bag": str(bag), "wait_for": ["bag_player"]})
    rig.wait_until(lambda: len(ticks) > 10, "simulated time")
    published = {name for name, _ in rig.node.get_publisher_names_and_types_by_node("bag_player", "/")}
    assert topics.TARGET in published
    assert not published & {topics.COMMAND, topics.STATE, topics.GESTURE, SET_POINTS, "/PSM1/measured_cp"}


def test_player_refuses_unknown_dds_profile(rig, tmp_path):
    # Still on loopback, but by a profile that the player cannot know to be harmless.
    profile = tmp_path / "lab.xml"
    profile.write_bytes(Path(rig.environment["FASTRTPS_DEFAULT_PROFILES_FILE"]).read_bytes())
    environment = {**rig.environment, "FASTRTPS_DEFAULT_PROFILES_FILE": str(profile)}
    command = [
        sys.executable,
        "-m",
        "stillheart.nodes.bag_player",
        "--ros-args",
        "-p",
        f"bag:={BAGS / 'normal'}",
    ]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=30)
    assert result.returncode == 1 and "domain of its own" in result.stderr


def test_the_launch_file_replays_through_ros2_bag_play(tmp_path):
    pytest.importorskip("launch_ros", reason="needs launch_ros, from a ROS 2 installation")
    pytest.importorskip("rosbag2_py", reason="needs ros2 bag")
    command = ["ros2", "launch", "-n", "stillheart", "replay.launch.py", f"bag:={BAGS / 'tracker_loss'}"]
    subprocess.run([*command, "start:=6", f"record:={tmp_path / 'bag'}"], check=True, timeout=60)
    metrics = write_report([tmp_path / "bag"], tmp_path)
    assert [stop["reason"] for stop in metrics["stops"]] == ["target_lost"]
    assert metrics["rmse_mm"] < metrics["baselines"]["pd"]["rmse_mm"]
