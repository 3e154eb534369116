"""Decodes and encodes the control loop's most frequent messages as CDR bytes.

rclpy builds one Python object for each nested message, which costs several times as much as these calls.
"""

import struct
from collections.abc import Callable
from typing import Any, NamedTuple

from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import JointState
from stillheart_msgs.msg import BridgeState

from stillheart.ros.conversions import split_stamp
from stillheart_core.geometry import Pose, Vector

LITTLE_ENDIAN = b"\0\1\0\0"
"""The encapsulation header. Fields are aligned from its end."""
_HEADER, _LENGTH, _DOUBLE, _POSE = map(struct.Struct, ("<iII", "<I", "<d", "<7d"))
_STATE_NUMBERS = struct.Struct("<20d?7x11d")


class StampedPose(NamedTuple):
    stamp: float
    frame: str
    pose: Pose


class JointPosition(NamedTuple):
    """A JointState's first position, or None if it has no positions."""

    stamp: float
    position: float | None


class Heartbeat(NamedTuple):
    """The fields of a BridgeState."""

    stamp: float
    frame: str
    source: str
    state: str
    reason: str
    mode: str
    epoch: int
    rest_position: Vector
    tool_position: Vector
    tool_velocity: Vector
    force: Vector
    offset: Vector
    tissue_normal: Vector
    tip_offset: float
    tracking_error: float
    alarm: bool
    teleoperation_scale: float
    pose: Pose
    retreat: Vector


def decode_pose(payload: bytes) -> StampedPose:
    stamp, frame, offset = _read_header(payload)
    values = _POSE.unpack_from(payload, _align(offset, 8))
    return StampedPose(stamp, frame, Pose(values[:3], values[3:]))


def encode_pose(stamp: float, frame: str, pose: Pose) -> bytes:
    name = frame.encode() + b"\0"
    header = LITTLE_ENDIAN + _HEADER.pack(*split_stamp(stamp), len(name)) + name
    return header.ljust(_align(len(header), 8), b"\0") + _POSE.pack(*pose.position, *pose.orientation)


def decode_joint_position(payload: bytes) -> JointPosition:
    stamp, _, offset = _read_header(payload)
    name_count, offset = _read_length(payload, offset)
    for _ in range(name_count):
        _, offset = _read_string(payload, offset)
    position_count, offset = _read_length(payload, offset)
    return JointPosition(
        stamp, _DOUBLE.unpack_from(payload, _align(offset, 8))[0] if position_count else None
    )


def decode_heartbeat(payload: bytes) -> Heartbeat:
    stamp, frame, offset = _read_header(payload)
    source, offset = _read_string(payload, offset)
    state, offset = _read_string(payload, offset)
    reason, offset = _read_string(payload, offset)
    mode, offset = _read_string(payload, offset)
    epoch, offset = _read_length(payload, offset)
    values = _STATE_NUMBERS.unpack_from(payload, _align(offset, 8))
    vectors = values[0:3], values[3:6], values[6:9], values[9:12], values[12:15], values[15:18]
    pose, retreat = Pose(values[22:25], values[25:29]), values[29:32]
    return Heartbeat._make(
        (stamp, frame, source, state, reason, mode, epoch, *vectors, *values[18:22], pose, retreat)
    )


DECODERS: dict[type, Callable[[bytes], Any]] = {
    PoseStamped: decode_pose,
    JointState: decode_joint_position,
    BridgeState: decode_heartbeat,
}


def decode_message(message_type: type, payload: bytes) -> Any:
    """Return the decoded `payload`, or None if it is not a valid `message_type`."""
    try:
        if payload[:2] != LITTLE_ENDIAN[:2]:
            from rclpy.serialization import deserialize_message, serialize_message

            payload = serialize_message(deserialize_message(payload, message_type))
        return DECODERS[message_type](payload)
    except (struct.error, UnicodeDecodeError, RuntimeError):
        return None


def _align(offset: int, size: int) -> int:
    return offset + (len(LITTLE_ENDIAN) - offset) % size


def _read_header(payload: bytes) -> tuple[float, str, int]:
    seconds, nanoseconds, length = _HEADER.unpack_from(payload, len(LITTLE_ENDIAN))
    return seconds + nanoseconds * 1e-9, payload[16 : 15 + length].decode(), 16 + length


def _read_length(payload: bytes, offset: int) -> tuple[int, int]:
    offset = _align(offset, 4)
    return _LENGTH.unpack_from(payload, offset)[0], offset + 4


def _read_string(payload: bytes, offset: int) -> tuple[str, int]:
    length, offset = _read_length(payload, offset)
    return payload[offset : offset + length - 1].decode(), offset + length
