"""The simulated arm's periodic topics. Each message is built only while it has a subscriber."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped, TwistStamped, WrenchStamped
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, MultiArrayDimension

from stillheart.ros import qos
from stillheart.ros.conversions import set_pose, set_stamp, set_vector
from stillheart_core.arm import kinematics
from stillheart_core.arm.arm_loop import ArmLoop
from stillheart_core.arrays import Floats
from stillheart_core.geometry import IDENTITY, Quaternion, add_vectors, conjugate_quaternion, rotate_vector

type Filler = Callable[[Any, ArmLoop], None]
ARM_JOINTS, JAW = slice(0, 6), slice(6, 7)


def _compute_jacobian(arm: ArmLoop, axes: Quaternion, about_centre: bool = False) -> Floats:
    """Return the twist per joint speed, at the pivot or the RCM, rotated from local axes by `axes`."""
    joints = arm.mechanism.get_positions()
    pivot = kinematics.compute_pivot_position(joints)
    columns = kinematics.compute_jacobian(joints)
    if about_centre:
        columns = [
            (add_vectors(linear, kinematics.compute_cross_product(pivot, angular)), angular)
            for linear, angular in columns
        ]
    return np.array(
        [rotate_vector(axes, linear) + rotate_vector(axes, angular) for linear, angular in columns]
    ).T


def _compute_body_jacobian(arm: ArmLoop) -> Floats:
    return _compute_jacobian(arm, conjugate_quaternion(arm.local_measured_cp().orientation))


def _compute_spatial_jacobian(arm: ArmLoop) -> Floats:
    return _compute_jacobian(arm, IDENTITY, about_centre=True)


def _create_twist_filler(jacobian: Callable[[ArmLoop], Floats]) -> Filler:
    def fill(message: TwistStamped, arm: ArmLoop) -> None:
        twist = (jacobian(arm) @ arm.mechanism.get_velocities()[ARM_JOINTS]).tolist()
        set_vector(message.twist.linear, twist[:3])
        set_vector(message.twist.angular, twist[3:])

    return fill


def _create_wrench_filler(jacobian: Callable[[ArmLoop], Floats]) -> Filler:
    def fill(message: WrenchStamped, arm: ArmLoop) -> None:
        efforts = np.array(arm.mechanism.get_motor_efforts()[ARM_JOINTS])
        wrench: Any = np.linalg.lstsq(jacobian(arm).T, efforts, rcond=None)[0].tolist()
        set_vector(message.wrench.force, wrench[:3])
        set_vector(message.wrench.torque, wrench[3:])

    return fill


def _create_matrix_filler(jacobian: Callable[[ArmLoop], Floats]) -> Filler:
    def fill(message: Float64MultiArray, arm: ArmLoop) -> None:
        message.layout.dim = [
            MultiArrayDimension(label="rows", size=6, stride=36),
            MultiArrayDimension(label="cols", size=6, stride=6),
        ]
        message.data = jacobian(arm).ravel().tolist()

    return fill


def _create_joint_filler(indices: slice, measured: bool) -> Filler:
    names: Sequence[str] = (*kinematics.JOINT_NAMES, "jaw")

    def fill(message: JointState, arm: ArmLoop) -> None:
        message.name = names[indices]
        message.position = (arm.mechanism.get_positions() if measured else arm.setpoint_jp())[indices]
        message.velocity = arm.mechanism.get_velocities()[indices] if measured else []
        message.effort = arm.mechanism.get_motor_efforts()[indices]

    return fill


TOPICS: dict[str, tuple[type, Filler]] = {
    "measured_cp": (PoseStamped, lambda m, arm: set_pose(m.pose, arm.measured_cp())),
    "local/measured_cp": (PoseStamped, lambda m, arm: set_pose(m.pose, arm.local_measured_cp())),
    "setpoint_cp": (PoseStamped, lambda m, arm: set_pose(m.pose, arm.from_local(arm.local_setpoint_cp()))),
    "local/setpoint_cp": (PoseStamped, lambda m, arm: set_pose(m.pose, arm.local_setpoint_cp())),
    "measured_cv": (
        TwistStamped,
        _create_twist_filler(lambda arm: _compute_jacobian(arm, arm.base_frame.orientation)),
    ),
    "local/measured_cv": (TwistStamped, _create_twist_filler(_compute_body_jacobian)),
    "measured_js": (JointState, _create_joint_filler(ARM_JOINTS, measured=True)),
    "setpoint_js": (JointState, _create_joint_filler(ARM_JOINTS, measured=False)),
    "jaw/measured_js": (JointState, _create_joint_filler(JAW, measured=True)),
    "jaw/setpoint_js": (JointState, _create_joint_filler(JAW, measured=False)),
    "body/measured_cf": (WrenchStamped, _create_wrench_filler(_compute_body_jacobian)),
    "spatial/measured_cf": (WrenchStamped, _create_wrench_filler(_compute_spatial_jacobian)),
    "body/jacobian": (Float64MultiArray, _create_matrix_filler(_compute_body_jacobian)),
    "spatial/jacobian": (Float64MultiArray, _create_matrix_filler(_compute_spatial_jacobian)),
}
BASE_FRAME_TOPICS = ("measured_cp", "setpoint_cp")
"""As on the real arm, only these take the name of the base frame."""


class StateTopics:
    def __init__(self, node: Node, arm_name: str) -> None:
        self._outputs = {
            name: (
                node.create_publisher(message_type, f"{arm_name}/{name}", qos.PERIODIC),
                message_type(),
                fill,
            )
            for name, (message_type, fill) in TOPICS.items()
        }

    def publish(self, arm: ArmLoop, stamp: float) -> None:
        """While the arm's data is invalid, 2.4 repeats stale content with a zero stamp and 2.3 is silent."""
        is_valid = arm.valid
        if not is_valid and arm.settings.version == "2.3":
            return
        for name, (publisher, message, fill) in self._outputs.items():
            if publisher.get_subscription_count():
                has_header = hasattr(message, "header")
                # The first is always filled: clients index its arrays without checking its stamp.
                if is_valid or not (has_header and message.header.frame_id):
                    fill(message, arm)
                if has_header:
                    set_stamp(message.header.stamp, stamp if is_valid else 0.0)
                    message.header.frame_id = arm.frame if name in BASE_FRAME_TOPICS else arm.local_frame
                publisher.publish(message)
