"""`stillheart doctor`, `identify --excite` and `calibrate`, as users run them, against a live dvrk_sim."""

import math
import time

import pytest
from geometry_msgs.msg import PoseStamped
from std_msgs.msg import Bool, Empty
from support.commands import start_command

from stillheart.ros import qos, topics
from stillheart.ros.conversions import read_vector, set_stamp


def test_doctor_names_each_fault_of_a_badly_set_up_system(rig):
    rig.start_node("dvrk_sim")
    tracker = rig.node.create_publisher(PoseStamped, topics.TARGET, qos.SENSOR)
    rig.node.create_publisher(PoseStamped, "/PSM1/servo_cp", qos.SENSOR)
    pose = PoseStamped()
    pose.header.frame_id, pose.pose.position.z = "[camera]", 95.0

    def publish_and_poll():
        set_stamp(pose.header.stamp, time.time())
        tracker.publish(pose)
        return doctor.poll() is not None

    rig.create_publisher(Empty, "/PSM1/hold")
    with start_command(rig.environment, "doctor", "--duration", 1.5) as doctor:
        rig.wait_until(publish_and_poll, "the doctor")
        report = doctor.stdout.read()
    assert doctor.returncode == 1, report
    for expected in (
        "stamped zero",
        "DISABLED, not homed",
        "millimetres",
        "'[camera]'",
        "stillheart calibrate",
    ):
        assert expected in report
    assert "/PSM1/servo_cp: test to dvrk_sim" in report
    assert any(line.split()[:3] == ["ok", "clocks", "dvrk_sim"] for line in report.splitlines())


def test_excitation_stays_small_and_stops_at_an_obstacle(rig, tmp_path):
    rig.start_node("dvrk_sim", {"homed": True})
    setpoints = rig.watch_topic(PoseStamped, "/PSM1/servo_cp")
    holds = rig.watch_topic(Empty, "/PSM1/hold")
    jam = rig.create_publisher(Bool, "/PSM1/simulator/jam")
    with start_command(rig.environment, "identify", "--excite", "--out", tmp_path / "model.yaml") as identify:
        rig.wait_until(lambda: len(setpoints) > 300 or identify.poll() is not None, "the excitation")
        assert identify.poll() is None, identify.stdout.read()
        jam.publish(Bool(data=True))
        assert "not following" in identify.communicate(timeout=30)[0]
    rig.wait_until(lambda: holds, "hold")
    offsets = [math.dist(read_vector(setpoint.pose.position), (0, 0, -0.1135)) for _, setpoint in setpoints]
    assert 0.001 < max(offsets) <= 0.005
    assert len(setpoints) < 2500
    assert not (tmp_path / "model.yaml").exists()


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("commander", "another node"),
        ("teleoperation", "teleoperation_on"),
        ("tissue", "must follow the tool's tip"),
    ],
)
def test_calibration_moves_nothing_while_a_guard_fails(rig, tmp_path, fault, expected):
    rig.start_node("dvrk_sim", {"homed": True})
    setpoints = rig.watch_topic(PoseStamped, "/PSM1/servo_cp")
    if fault == "commander":
        rig.create_publisher(PoseStamped, "/PSM1/servo_cp", subscribers=2)
    elif fault == "teleoperation":
        rig.node.create_publisher(Bool, "/Console/teleop/enabled", qos.EVENT).publish(Bool(data=True))
    else:
        rig.start_node("target_tracker", {"motion": "heart"})
    with start_command(rig.environment, "calibrate", "--out", tmp_path / "out.yaml") as calibrate:
        output = calibrate.communicate(timeout=40)[0]
    assert "nothing was moved" in output
    assert expected in output
    assert not setpoints
    assert not (tmp_path / "out.yaml").exists()
