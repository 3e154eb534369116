"""The live graph against the offline one, with two teleoperated arms and on a coarse /clock."""

import contextlib
import itertools
import os
import signal
import threading
import time

import numpy as np
from geometry_msgs.msg import PoseStamped
from graph.live_arm import LiveArm
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from support.offline_run import create_group

from stillheart.ros import qos, topics
from stillheart.ros.conversions import read_stamp, read_vector, set_stamp
from stillheart_core.timing.liveness import Timing

TWO_ARMS = ("PSM1", "PSM2")


def list_transitions(states):
    return [state for state, _ in itertools.groupby(states)]


def test_live_and_offline_graphs_agree_on_the_same_target_messages(rig):
    arm = LiveArm(rig)
    targets = rig.watch_topic(PoseStamped, topics.TARGET)
    arm.start_nodes(exclude=["target_tracker"]).wait_for_state("waiting", "target_lost")
    arm.start_nodes("target_tracker").wait_for_minimum_stand_off()
    end_time = arm.wait_for_samples(1.5)
    arm.send_signal("target_tracker", signal.SIGKILL)
    arm.wait_for_state("stopped")

    start = targets[0][0] - 1
    graph = create_group(arm.parameters, start).graphs[0]
    for received, message in targets:
        stamp = read_stamp(message.header.stamp)
        graph.advance(received)
        timing = Timing(received, stamp, received - stamp)
        graph.handle_target(timing, message.header.frame_id, read_vector(message.pose.position))
    graph.advance(end_time + 1)

    live, offline = (
        [(time, report) for time, report in reports if time > start]
        for reports in (arm.states, graph.log.reports)
    )
    expected = ["waiting", "shadow", "engaging", "engaged", "stopping", "stopped"]
    for reports in (live, offline):
        assert list_transitions(report.state for _, report in reports)[-6:] == expected
        assert reports[-1][1].reason == "target_lost"
    stop_times = [
        next(t for t, report in reports if report.state == "stopping") for reports in (live, offline)
    ]
    assert abs(stop_times[0] - stop_times[1]) < 0.02
    times, poses = zip(*graph.log.measured, strict=True)
    samples = [message for received, message in arm.measured if end_time - 1.2 < received < end_time]
    stamps = [read_stamp(message.header.stamp) for message in samples]
    offline_path = np.transpose(
        [np.interp(stamps, times, axis) for axis in zip(*(p.position for p in poses), strict=True)]
    )
    differences = offline_path - [read_vector(message.pose.position) for message in samples]
    assert np.ptp(offline_path, axis=0).max() > 0.005
    assert np.sqrt(np.mean(np.sum((differences - differences.mean(axis=0)) ** 2, axis=1))) < 0.0002
    assert np.linalg.norm(differences.mean(axis=0)) < 0.0006


def test_target_loss_stops_both_arms(rig):
    # Hands off: two teleoperated arms need more than two slow cores. The offline tests cover them.
    first, second = (LiveArm(rig, TWO_ARMS, index) for index in (0, 1))
    first.start_nodes()
    for arm in (first, second):
        arm.wait_for_tracking()
    assert second.state.offset[0] == -0.015
    fault_time = first.send_signal("target_tracker", signal.SIGKILL)
    for arm in (first, second):
        arm.assert_stationary(arm.wait_for_hold(fault_time) + 0.25)
        assert (arm.state.state, arm.state.alarm) == ("stopped", True)
        assert arm.state.reason in ("target_lost", "partner_fault")


def test_teleoperated_arm_holds_its_grasp_on_target_loss(rig):
    options = {"scripted_operator": {"teleoperate": True, "zero_stamps": True}}
    arm = LiveArm(rig, target_tracker={"motion": "heart"}, **options)
    jaw_messages = rig.watch_topic(JointState, "/PSM1/jaw/measured_js")
    arm.start_nodes()

    def is_grasping():
        return arm.state.state == "engaged" and arm.state.offset[2] < 0.001 and not arm.state.retreat.any()

    rig.wait_until(is_grasping, "the arm to grasp", timeout=60)
    arm.wait_for_samples(0.3)
    assert np.abs(arm.state.offset - (0.004, 0.002, 0.0005)).max() < 0.001
    fault_time = arm.send_signal("target_tracker", signal.SIGKILL)
    arm.assert_stationary(arm.wait_for_hold(fault_time) + 0.25)
    assert (arm.state.state, arm.state.reason, arm.state.alarm) == ("stopped", "target_lost", True)
    assert np.ptp([message.position[0] for _, message in jaw_messages]) > 0.5
    # The jaw ends within the heart's range of motion, where a retreat would take it 15 mm away.
    truth = np.array([read_vector(message.pose.position) for _, message in arm.truth])
    assert truth[:, 2].min() < arm.get_poses(fault_time)[2][-1, 2] < truth[:, 2].max()


def test_graph_tracks_on_a_10_hz_clock(rig):
    arm = LiveArm(rig)
    for node in arm.nodes.values():
        node.parameters["use_sim_time"] = True
    publisher, is_finished = rig.node.create_publisher(Clock, "/clock", qos.PERIODIC), threading.Event()

    def publish_clock():
        with contextlib.suppress(PermissionError):
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(50))
        message = Clock()
        while not is_finished.wait(0.1 - time.time() % 0.1):
            set_stamp(message.clock, time.time())
            publisher.publish(message)

    thread = threading.Thread(target=publish_clock)
    thread.start()
    try:
        arm.start_nodes().wait_for_tracking()
        arm.assert_tracks(1.5)
    finally:
        is_finished.set()
        thread.join()
