"""Each fault is injected into real processes, and each test asserts on what the arm then does.

The tests share one graph, which the `arm` fixture restores and engages again.
"""

import signal
import struct
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from crtk_msgs.msg import StringStamped
from geometry_msgs.msg import PoseStamped
from graph.harness import Rig
from graph.live_arm import LiveArm, publish_pedal
from sensor_msgs.msg import Joy
from std_msgs.msg import Bool, Empty
from std_srvs.srv import Trigger
from stillheart_msgs.msg import ClockProbe, SafetyStatus

from stillheart.graph.description import NodeSpec
from stillheart.ros import qos, topics
from stillheart.ros.conversions import read_stamp


class ShiftedClocks:
    """Gives each process a wall clock of its own, through a preloaded library."""

    def __init__(self, directory):
        self._directory, source = directory, Path(__file__).with_name("shifted_clock.c")
        subprocess.run(["cc", "-shared", "-fPIC", "-o", directory / "shim.so", source, "-ldl"], check=True)

    def create_environment(self, name):
        (self._directory / name).write_bytes(struct.pack("q", 0))
        return {
            "LD_PRELOAD": str(self._directory / "shim.so"),
            "CLOCK_SHIFT_FILE": str(self._directory / name),
        }

    def set_shift(self, name, seconds):
        with (self._directory / name).open("r+b") as file:
            file.write(struct.pack("q", round(seconds * 1e9)))


@pytest.fixture(scope="module")
def clocks(tmp_path_factory):
    return ShiftedClocks(tmp_path_factory.mktemp("clocks"))


@pytest.fixture(scope="module")
def shared_arm(tmp_path_factory):
    rig = Rig(tmp_path_factory.mktemp("logs"))
    yield LiveArm(rig, scripted_operator={"engage": False})
    rig.close()


def restore_nodes(arm, clocks):
    for name in arm.nodes.keys() - arm.rig.processes.running.keys():
        arm.start_nodes(name, environment=clocks.create_environment(name))


@pytest.fixture
def arm(shared_arm, clocks):
    arm = shared_arm
    restore_nodes(arm, clocks)
    arm.wait_for_state()
    if arm.state.state != "engaged":
        if arm.state.state == "stopped":
            publish_pedal(arm.rig.create_publisher(Joy, "/console/operator_present", qos.EVENT))
        arm.rig.wait_until(lambda: arm.call_engage().success, "the engage service to accept")
    arm.wait_for_tracking()
    for messages in (arm.states, arm.measured, arm.setpoints):
        del messages[:-50]
    return arm


def test_retreat_from_minimum_stand_off_clears_the_heart_after_tracker_exits(arm, clocks):
    arm.wait_for_minimum_stand_off()
    # The fault comes before the largest rise of the heart towards the tool within 2 s.
    times = time.time() + np.arange(0.2, 8.0, 0.01)
    windows = np.lib.stride_tricks.sliding_window_view(arm.compute_truth(times)[:, 2], 200)
    arm.wait_for_samples(times[np.argmax(windows.max(axis=1) - windows[:, :20].max(axis=1))] - time.time())
    fault_time = arm.send_signal("target_tracker", signal.SIGKILL)
    arm.assert_retreats(fault_time, "target_lost")
    arm.wait_for_samples(fault_time + 2.0 - time.time())
    times, _, tips = arm.get_poses(fault_time)
    tissue_heights = arm.compute_truth(times)[:, 2]
    assert (tips[:, 2] - tissue_heights).min() > 0.001
    assert (tips[0, 2] - tissue_heights).min() < 0, "a tool that had not retreated would not have been hit"


@pytest.mark.parametrize(
    ("name", "reason", "number"),
    [
        ("target_tracker", "target_lost", signal.SIGSTOP),
        ("compensation_controller", "controller_lost", signal.SIGSTOP),
        ("compensation_controller", "controller_lost", signal.SIGKILL),
        ("dvrk_bridge", None, signal.SIGSTOP),
        ("dvrk_bridge", None, signal.SIGKILL),
        ("bridge_watchdog", "watchdog_lost", signal.SIGKILL),
    ],
)
def test_node_loss_stops_arm_and_node_return_does_not_engage(arm, clocks, name, reason, number):
    arm.assert_retreats(arm.send_signal(name, number), reason)
    stop_time = time.time()
    if number == signal.SIGSTOP:
        arm.send_signal(name, signal.SIGCONT)
    else:
        restore_nodes(arm, clocks)
        arm.rig.wait_until(lambda: arm.rig.node.get_node_names().count(name), "the node to restart")
    arm.wait_for_state()
    arm.wait_for_samples(0.5)
    assert arm.state.state in ("stopped", "shadow", "waiting")
    arm.assert_stationary(stop_time)


@pytest.mark.parametrize(
    ("name", "reason"), [("dvrk_bridge", "shutdown"), ("bridge_watchdog", "watchdog_lost")]
)
def test_node_exits_only_after_the_retreat(arm, name, reason):
    process = arm.rig.processes.running[name]
    signal_time = arm.send_signal(name, signal.SIGTERM)
    assert process.wait(5) == 0
    exit_time = time.time()
    arm.assert_retreats(signal_time)
    assert arm.holds[-1][0] < exit_time
    assert (arm.state.state, arm.state.reason) == ("stopped", reason)


def test_release_retreats(arm):
    arm.assert_tracks()
    arm.rig.call_service(Trigger, topics.RELEASE)
    stop_times = arm.rig.wait_until(lambda: [t for t, s in arm.states if s.state == "stopping"], "the stop")
    arm.assert_retreats(stop_times[0], "released")


def test_camera_pedal_stops_arm(arm):
    pedal = arm.rig.create_publisher(Joy, "/console/camera", qos.EVENT)
    press_time = time.time()
    publish_pedal(pedal)
    try:
        arm.assert_retreats(press_time, "camera_pedal")
    finally:
        publish_pedal(pedal, 0)


def test_jammed_arm_is_commanded_to_retreat(arm):
    jam = arm.rig.create_publisher(Bool, f"/PSM1/{topics.JAM}")
    jam_time = time.time()
    jam.publish(Bool(data=True))
    try:
        arm.wait_for_state(reason="arm_not_following")
    finally:
        jam.publish(Bool(data=False))
    arm.assert_stationary(arm.wait_for_hold(jam_time) + 0.15)
    depths = np.linalg.norm(arm.get_poses(jam_time)[1], axis=1)
    assert depths[0] - depths[-1] > 0.01


@pytest.mark.parametrize("recovery_command", ["resume", "enable"], ids=["paused", "faulted"])
def test_paused_or_faulted_arm_disengages_and_does_not_move_on_recovery(arm, recovery_command):
    commands = arm.rig.create_publisher(StringStamped, "/PSM1/state_command")
    if recovery_command == "resume":
        commands.publish(StringStamped(string="pause"))
    else:
        arm.rig.create_publisher(Empty, f"/PSM1/{topics.FAULT}").publish(Empty())
    arm.wait_for_state("stopped", "arm_not_ready")
    assert arm.state.alarm
    recovery_time = arm.wait_for_samples(0.5)
    commands.publish(StringStamped(string=recovery_command))
    arm.wait_for_hold(recovery_time)
    arm.assert_stationary(recovery_time)
    assert arm.state.state == "stopped"


@pytest.mark.parametrize(
    ("name", "seconds"), [("target_tracker", -5), ("compensation_controller", 5), ("dvrk_bridge", -5)]
)
def test_clock_jump_stops_arm_with_no_sudden_motion(arm, clocks, name, seconds):
    truth, jump_time = arm.truth, time.time()
    arm.truth = list(truth)
    clocks.set_shift(name, seconds)
    try:
        arm.assert_retreats(jump_time)
    finally:
        arm.truth = truth
        clocks.set_shift(name, 0)


@pytest.mark.parametrize("name", ["target_tracker", "dvrk_sim"])
def test_small_clock_offset_of_a_control_node_blocks_engaging(arm, clocks, name):
    arm.rig.call_service(Trigger, topics.RELEASE)
    arm.wait_for_state("stopped")
    statuses, shift_time = arm.rig.watch_topic(SafetyStatus, topics.SAFETY), time.time()

    def has_failed_since_shift():
        status = statuses[-1][1] if statuses else SafetyStatus()
        is_failed = any(check.name == "clocks_apart" and not check.passed for check in status.checks)
        return is_failed and read_stamp(status.header.stamp) > shift_time

    clocks.set_shift(name, -0.02)
    try:
        arm.rig.wait_until(has_failed_since_shift, "the clock check to fail")
        assert not arm.call_engage().success
    finally:
        clocks.set_shift(name, 0)


def test_clock_offset_of_an_optional_node_does_not_block_engaging(arm, clocks):
    environment = clocks.create_environment("visualiser")
    clocks.set_shift("visualiser", 1.0)
    replies = arm.rig.watch_topic(ClockProbe, topics.CLOCK_REPLY, qos.SENSOR)
    probe = arm.rig.node.create_publisher(ClockProbe, topics.CLOCK_PROBE, qos.SENSOR)
    arm.rig.processes.start(NodeSpec("visualiser"), environment=environment)
    try:
        arm.rig.wait_until(
            lambda: (
                probe.publish(ClockProbe(asker="test"))
                or any(m.responder == "visualiser" for _, m in replies)
            ),
            "the visualiser to answer a probe",
        )
        arm.rig.call_service(Trigger, topics.RELEASE)
        arm.wait_for_state("stopped")
        arm.wait_for_samples(1.2)
        assert arm.call_engage().success
    finally:
        arm.rig.processes.stop(["visualiser"])


def test_second_bridge_stops_arm_and_neither_engages(arm):
    arm.start_nodes("dvrk_bridge", name="duplicate")
    try:
        arm.rig.wait_until(lambda: any(s.state == "stopping" for _, s in arm.states), "the stop")
        stop_time, state = next((t, s) for t, s in arm.states if s.state == "stopping")
        assert state.reason == "two_bridges"
        arm.assert_retreats(stop_time)
        arm.rig.wait_until(lambda: arm.call_engage().message.startswith("two_bridges"), "the refusal")
        arm.assert_stationary(arm.holds[-1][0] + 0.1)
    finally:
        arm.rig.processes.stop(["duplicate"])


def test_base_frame_shift_stops_arm(arm):
    publisher, frame = arm.rig.create_publisher(PoseStamped, "/PSM1/set_base_frame"), PoseStamped()
    frame.pose.position.x, shift_time = 0.005, time.time()
    publisher.publish(frame)
    try:
        arm.assert_retreats(shift_time, "base_moved")
    finally:
        publisher.publish(PoseStamped())


def test_simultaneous_sigint_to_every_node_lets_the_retreat_finish(arm):
    processes = list(arm.rig.processes.running.values())
    signal_time = min(arm.send_signal(name, signal.SIGINT) for name in list(arm.rig.processes.running))
    assert [process.wait(5) for process in processes] == [0] * len(processes)
    arm.wait_for_hold(signal_time)
    depths = np.linalg.norm(arm.get_poses(signal_time)[1], axis=1)
    assert depths[0] - depths[-1] > 0.011
