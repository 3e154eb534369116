"""The preconditions for motion, and graphs with settings of their own, as real processes."""

import math
import signal
import time

import numpy as np
from graph.live_arm import LiveArm, publish_pedal
from sensor_msgs.msg import Joy
from std_msgs.msg import Bool, String
from std_srvs.srv import Trigger
from stillheart_msgs.msg import SafetyStatus

from stillheart.graph import description, routing
from stillheart.ros import qos, topics


def shift_pose(pose, x=0.0, z=0.0):
    pose.pose.position.x += x
    pose.pose.position.z += z
    return [pose]


def restamp_pose(pose, seconds):
    pose.header.stamp.sec = seconds
    pose.header.stamp.nanosec *= bool(seconds)
    return shift_pose(pose, z=-0.01)


def test_hardware_defaults_stay_in_shadow_until_every_interlock_is_clear(rig):
    """The control nodes with a real arm's defaults, under a console called Console."""
    pedal = rig.node.create_publisher(Joy, "/Console/operator_present", qos.EVENT)
    console = rig.node.create_publisher(Bool, "/console2/teleop/enabled", qos.EVENT)
    pair = rig.node.create_publisher(String, "/MTML_PSM1/current_state", qos.EVENT)
    other_pair = rig.node.create_publisher(Bool, "/MTMR_PSM3/following", qos.EVENT)
    other_pair.publish(Bool(data=True))
    publish_pedal(pedal, age=None)
    statuses = rig.watch_topic(SafetyStatus, topics.SAFETY)
    arm = LiveArm(rig).start_nodes("dvrk_sim", "target_tracker")
    arm.wait_for_samples(0.6)
    parameters = routing.resolve_parameters([], {"/**": {"console": "Console", "target.latency": 0.0}})
    for node in description.describe_nodes(description.CONTROL, parameters):
        rig.processes.start(node)

    arm.assert_refuses("console_silent")
    pair.publish(String(data="ALIGNING_MTM"))
    arm.assert_refuses("teleoperation_on")
    pair.publish(String(data="DISABLED"))
    arm.assert_refuses("pedal_stale")
    console.publish(Bool(data=True))
    arm.assert_refuses("teleoperation_on")
    status = statuses[-1][1]
    assert "/console2/teleop/enabled" in next(c.detail for c in status.checks if c.name == "teleoperation_on")
    assert (status.arm, status.header.frame_id) == ("PSM1", "PSM1_base")
    console.publish(Bool(data=False))
    publish_pedal(pedal, 2)
    arm.assert_refuses("pedal_up")
    publish_pedal(pedal, age=60.0)
    arm.assert_refuses("pedal_stale")
    publish_pedal(pedal, age=None)
    arm.wait_for_state("shadow", "")
    assert 0 < arm.state.tracking_error < 0.001
    arm.assert_stationary(0.0)

    request_time = time.time()
    assert arm.call_engage().success
    arm.wait_for_tracking()
    times, pivots, _ = arm.get_poses(request_time)
    assert np.linalg.norm(pivots[times < request_time + 0.2] - pivots[0], axis=1).max() < 0.0005
    arm.assert_tracks()
    release_time = time.time()
    publish_pedal(pedal, 0)
    arm.assert_retreats(release_time, "pedal_up")


def test_invalid_poses_block_engaging_then_are_dropped_and_a_lasting_jump_stops_arm(rig):
    def convert_to_millimetres(pose):
        point = pose.pose.position
        point.x, point.y, point.z = 1000 * point.x, 1000 * point.y, 1000 * point.z
        return [pose]

    def set_camera_frame(pose):
        pose.header.frame_id = "camera"
        return [pose]

    arm = LiveArm(rig, dvrk_bridge={"watch_time": 4.0})
    relay = arm.create_relay(qos.SENSOR)
    identity, relay.transform = relay.transform, convert_to_millimetres
    arm.start_nodes().assert_refuses("target_units")
    relay.transform = set_camera_frame
    arm.assert_refuses("target_frame")
    relay.transform = identity
    start_time = arm.wait_for_tracking()
    faults = [
        lambda pose: shift_pose(pose, x=math.nan),
        lambda pose: shift_pose(pose, z=math.inf),
        lambda pose: restamp_pose(pose, 0),
        lambda pose: restamp_pose(pose, pose.header.stamp.sec + 5),
        lambda pose: [pose, pose, relay.previous_poses[-1], relay.previous_poses[-8]],
        lambda pose: shift_pose(pose, z=-0.02),
    ]
    script = [step for fault in faults for step in (fault, identity, fault, identity, identity, identity)]
    script += [lambda pose: []] * 2 + [identity] * 12
    relay.transform = lambda pose: (script.pop(0) if script else identity)(pose)
    rig.wait_until(lambda: not script, "the faults to pass")
    arm.assert_tracks(0.1, since=start_time)
    assert np.abs(arm.compute_errors(start_time)[:, 2]).max() < 0.002
    jump_time, relay.transform = time.time(), lambda pose: shift_pose(pose, z=-0.02)
    arm.assert_retreats(jump_time, "target_jumped")


def test_nodes_start_in_any_order_and_two_controllers_block_engaging(rig):
    """With the names of dVRK 2.3."""
    arm = LiveArm(rig, dvrk_sim={"version": "2.3"}, dvrk_bridge={"dvrk_version": "2.3"})
    arm.start_nodes("dvrk_bridge").wait_for_state("waiting", "arm_not_ready")
    arm.start_nodes("dvrk_sim").wait_for_state(reason="target_lost")
    arm.start_nodes("target_tracker", "bridge_watchdog").wait_for_state(reason="controller_lost")
    arm.start_nodes("compensation_controller").start_nodes("compensation_controller", name="duplicate")
    arm.assert_refuses("two_controllers")
    rig.processes.stop(["duplicate"])
    arm.wait_for_state("shadow", "pedal_up")
    publish_pedal(rig.create_publisher(Joy, "/footpedals/coag", qos.EVENT))
    arm.wait_for_state("shadow", "")
    assert arm.call_engage().success
    arm.wait_for_tracking()
    arm.assert_tracks()


def test_force_mode_and_operator_need_the_simulator_handshake(rig):
    arm = LiveArm(rig, dvrk_bridge={"mode": "force"})
    arm.nodes["dvrk_sim"].remappings[f"/PSM1/{topics.HANDSHAKE}"] = "/unreachable"
    pedals = rig.watch_topic(Joy, "/console/operator_present", qos.EVENT)
    arm.start_nodes().wait_for_state("shadow")
    arm.wait_for_samples(1.0)
    arm.assert_refuses("not_a_simulator")
    assert not pedals


def test_force_mode_retreats_on_release_and_on_controller_loss(rig):
    arm = LiveArm(rig, dvrk_bridge={"mode": "force"}).start_nodes()
    arm.wait_for_tracking()
    arm.assert_tracks()
    rig.call_service(Trigger, topics.RELEASE)
    stop_times = rig.wait_until(lambda: [t for t, s in arm.states if s.state == "stopping"], "the stop")
    arm.assert_retreats(stop_times[0], "released")
    assert arm.call_engage().success
    arm.wait_for_tracking()
    arm.assert_retreats(arm.send_signal("compensation_controller", signal.SIGKILL), "controller_lost")


def test_namespace_moves_every_topic_except_those_of_an_absolute_arm(rig):
    arm = LiveArm(rig, arms=("/PSM1",), namespace="/lab").start_nodes()
    arm.wait_for_tracking()
    arm.assert_tracks()
    names = {
        name for name, _ in rig.node.get_topic_names_and_types() + rig.node.get_service_names_and_types()
    }
    assert {"/lab/console/clutch", "/lab/MTMR/measured_cp", "/lab/diagnostics", "/PSM1/hold"} <= names
    outside = {name for name in names if not name.startswith(("/lab/", "/PSM1/", "/test/"))}
    assert outside <= {"/rosout", "/parameter_events"}
