import os
import time
from pathlib import Path

import pytest
from crtk_msgs.msg import OperatingState, StringStamped
from crtk_msgs.srv import QueryForwardKinematics, QueryInverseKinematics
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Point, PoseStamped, TwistStamped, WrenchStamped
from rclpy.qos import DurabilityPolicy, ReliabilityPolicy
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Empty, Float64MultiArray, String
from std_srvs.srv import Trigger

from stillheart.ros import qos, topics
from stillheart.ros.conversions import read_pose, read_stamp, read_vector, set_pose, set_stamp
from stillheart_core.arm import kinematics

START = kinematics.compute_forward_kinematics([0, 0, 0.12, 0, 0, 0])


def create_goal(position):
    goal = PoseStamped()
    set_pose(goal.pose, START._replace(position=position))
    return goal


def wait_for_position(rig, poses, position, tolerance=2e-4):
    def has_arrived():
        return poses and read_vector(poses[-1][1].pose.position) == pytest.approx(position, abs=tolerance)

    rig.wait_until(has_arrived, f"the arm at {position}")


def test_arm_homes_follows_and_faults(rig):
    rig.start_node("dvrk_sim")
    poses = rig.watch_topic(PoseStamped, "/PSM1/measured_cp")
    states = rig.watch_topic(OperatingState, "/PSM1/operating_state", qos.EVENT)
    warnings = rig.watch_topic(String, "/PSM1/warning", qos.EVENT)
    commands = rig.create_publisher(StringStamped, "/PSM1/state_command")
    servo = rig.create_publisher(PoseStamped, "/PSM1/servo_cp")
    joints = rig.watch_topic(JointState, "/PSM1/setpoint_js")
    rig.wait_until(lambda: poses and states and joints, "the first messages")
    assert len(joints[-1][1].position) == 6
    assert states[-1][1].state == "DISABLED"
    assert {read_stamp(pose.header.stamp) for _, pose in poses} == {0.0}
    subscriber_qos = rig.node.get_subscriptions_info_by_topic("/PSM1/servo_cp")[0].qos_profile
    assert (subscriber_qos.reliability, subscriber_qos.durability) == (
        ReliabilityPolicy.RELIABLE,
        DurabilityPolicy.VOLATILE,
    )

    rig.wait_until(
        lambda: servo.publish(create_goal((0.01, 0.0, -0.11))) or warnings, "a warning of the dropped goal"
    )
    rig.wait_until(
        lambda: commands.publish(StringStamped(string="enable")) or states[-1][1].state == "ENABLED", "power"
    )
    commands.publish(StringStamped(string="home"))
    rig.wait_until(lambda: states[-1][1].is_homed and not states[-1][1].is_busy, "homing")
    wait_for_position(rig, poses, START.position, tolerance=1e-9)
    received, pose = poses[-1]
    assert pose.header.frame_id == "PSM1_base"
    assert 0 < received - read_stamp(pose.header.stamp) + 1e-3 < 1

    servo.publish(create_goal((0.01, 0.005, -0.11)))
    wait_for_position(rig, poses, (0.01, 0.005, -0.11))
    servo.publish(create_goal((0.01, 0.005, -0.17)))
    rig.wait_until(lambda: states[-1][1].state == "FAULT", "the tracking fault")
    rig.wait_until(lambda: read_stamp(poses[-1][1].header.stamp) == 0, "zero stamps")
    stamps = [read_stamp(state.header.stamp) for _, state in states]
    assert stamps == sorted(set(stamps))


def test_force_mode_base_frame_and_services(rig):
    rig.start_node("dvrk_sim", {"homed": True, "arm": "PSM2"})
    poses = rig.watch_topic(PoseStamped, "/PSM2/measured_cp")
    twists = rig.watch_topic(TwistStamped, "/PSM2/measured_cv")
    wrenches = rig.watch_topic(WrenchStamped, "/PSM2/body/measured_cf")
    jacobians = rig.watch_topic(Float64MultiArray, "/PSM2/spatial/jacobian")
    force = rig.create_publisher(WrenchStamped, "/PSM2/body/servo_cf")
    absolute = rig.create_publisher(Bool, "/PSM2/body/set_cf_orientation_absolute")
    rest = rig.create_publisher(Point, f"/PSM2/{topics.REST_POSITION}")
    hold = rig.create_publisher(Empty, "/PSM2/hold")
    base = rig.create_publisher(PoseStamped, "/PSM2/set_base_frame")
    assert rig.call_service(Trigger, f"/PSM2/{topics.HANDSHAKE}").success

    joints = [0.3, -0.2, 0.15, 0.5, 0.4, -0.3]
    pose = rig.call_service(
        QueryForwardKinematics, "/PSM2/forward_kinematics", QueryForwardKinematics.Request(jp=joints)
    ).cp
    solved = rig.call_service(
        QueryInverseKinematics, "/PSM2/inverse_kinematics", QueryInverseKinematics.Request(cp=pose)
    )
    assert list(solved.jp) == pytest.approx(joints)

    wrench = WrenchStamped()
    wrench.wrench.force.x = 0.5
    force.publish(wrench)
    wait_for_position(rig, poses, (0.0, 0.01, -0.1135))  # the tip's x is the base's y
    assert max(twist.twist.linear.y for _, twist in twists) > 0.01
    assert read_vector(wrenches[-1][1].wrench.force) == pytest.approx((0.5, 0, 0), abs=1e-6)
    assert len(jacobians[-1][1].data) == 36
    absolute.publish(Bool(data=True))
    rest.publish(Point(x=0.0, y=0.0, z=-0.12))
    rig.wait_until(
        lambda: force.publish(wrench) or poses[-1][1].pose.position.x > 0.005, "force along the base's x"
    )
    wait_for_position(rig, poses, (0.01, 0.0, -0.12), tolerance=5e-5)

    hold.publish(Empty())
    camera = PoseStamped()
    camera.header.frame_id, camera.pose.position.z = "ECM", 0.3
    base.publish(camera)
    wait_for_position(rig, poses, (0.01, 0.0, 0.18), tolerance=5e-4)
    assert poses[-1][1].header.frame_id == "ECM"


def test_simulated_time_drives_the_arm_and_a_jump_back_restarts_it(rig):
    rig.start_node("dvrk_sim", {"homed": True, "use_sim_time": True})
    poses = rig.watch_topic(PoseStamped, "/PSM1/measured_cp")
    clock = rig.create_publisher(Clock, "/clock")
    servo = rig.create_publisher(PoseStamped, "/PSM1/servo_cp")

    def play_clock(start, is_done, command=None):
        message = Clock()
        for step in range(2000):
            set_stamp(message.clock, start + 0.01 * step)
            clock.publish(message)
            if command:
                servo.publish(command)
            time.sleep(0.005)
            if poses and is_done(
                read_stamp(poses[-1][1].header.stamp), read_pose(poses[-1][1].pose).position
            ):
                return
        pytest.fail("the arm did not reach the expected position")

    play_clock(
        100.0,
        lambda stamp, position: 100 < stamp < 121 and position[0] > 0.009,
        create_goal((0.01, 0.0, -0.11)),
    )
    play_clock(50.0, lambda stamp, position: stamp < 71 and abs(position[0]) < 1e-9)


def test_release_2_3_publishes_nothing_while_data_is_invalid(rig):
    rig.start_node("dvrk_sim", {"homed": True, "version": "2.3"})
    poses = rig.watch_topic(PoseStamped, "/PSM1/measured_cp")
    errors = rig.watch_topic(String, "/PSM1/error", qos.EVENT)
    fault = rig.create_publisher(Empty, "/PSM1/simulator/fault")
    rig.wait_until(lambda: poses, "measured_cp")
    rig.wait_until(lambda: fault.publish(Empty()) or errors, "the fault")
    diagnostics = rig.watch_topic(DiagnosticArray, topics.DIAGNOSTICS)
    rig.wait_until(lambda: diagnostics and diagnostics[-1][0] > errors[0][0] + 0.1, "a later status")
    assert all(0 < read_stamp(pose.header.stamp) <= errors[0][0] for _, pose in poses)


def test_discovery_threads_run_under_the_control_loop(rig):
    rig.start_node("dvrk_sim")
    poses = rig.watch_topic(PoseStamped, "/PSM1/measured_cp")
    rig.wait_until(lambda: poses, "the arm's first pose")
    pid = rig.processes.running["dvrk_sim"].pid
    if os.sched_getscheduler(pid) != os.SCHED_FIFO:
        pytest.skip("needs permission for real-time scheduling")
    priorities = {
        (thread / "comm").read_text().strip(): os.sched_getparam(int(thread.name)).sched_priority
        for thread in Path(f"/proc/{pid}/task").iterdir()
    }
    first_port = 7400 + 250 * rig.domain.number + 10
    discovery_port = next(
        port for port in range(first_port, first_port + 64, 2) if f"dds.udp.{port}" in priorities
    )
    assert priorities[f"dds.udp.{discovery_port}"] == priorities["dds.ev.0"] == 1
    assert priorities[f"dds.udp.{discovery_port + 1}"] == os.sched_getparam(pid).sched_priority == 40
