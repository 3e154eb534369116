"""Conversions between ROS messages and core's plain values."""

from typing import Any

from builtin_interfaces.msg import Time
from geometry_msgs.msg import Pose as PoseMessage

from stillheart_core.geometry import Pose, Vector


def read_stamp(stamp: Time) -> float:
    return stamp.sec + stamp.nanosec * 1e-9


def split_stamp(time: float) -> tuple[int, int]:
    """Return whole seconds and nanoseconds."""
    seconds = int(time)
    return seconds, min(round((time - seconds) * 1e9), 999_999_999)


def set_stamp(stamp: Time, time: float) -> None:
    """Fill in place: building a message costs more than sending it, so the fast loops reuse theirs."""
    stamp.sec, stamp.nanosec = split_stamp(time)


def read_vector(message: Any) -> Vector:
    """Read a Point or a Vector3."""
    return message.x, message.y, message.z


def set_vector(message: Any, vector: Vector) -> None:
    message.x, message.y, message.z = vector


def read_pose(message: PoseMessage) -> Pose:
    orientation = message.orientation
    return Pose(read_vector(message.position), (orientation.x, orientation.y, orientation.z, orientation.w))


def set_pose(message: PoseMessage, pose: Pose) -> None:
    set_vector(message.position, pose.position)
    orientation = message.orientation
    orientation.x, orientation.y, orientation.z, orientation.w = pose.orientation


def is_pedal_pressed(pedal: Any) -> bool:
    """Read a dVRK button's Joy message. 2 means a tap, which has ended by the time it is reported."""
    return list(pedal.buttons[:1]) == [1]
