import math
import struct

import pytest
from geometry_msgs.msg import PoseStamped
from hypothesis import given, settings
from hypothesis import strategies as st
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import JointState
from stillheart_msgs.msg import BridgeState

from stillheart.ros.cdr import Heartbeat, decode_message, encode_pose
from stillheart.ros.conversions import read_pose, read_stamp, set_pose, set_stamp
from stillheart_core.geometry import Pose

TEXTS = st.text("aZ_/µ", max_size=12)
NUMBERS = st.floats(allow_nan=False)
VECTORS = st.tuples(NUMBERS, NUMBERS, NUMBERS)
POSES = st.builds(Pose, VECTORS, st.tuples(NUMBERS, NUMBERS, NUMBERS, NUMBERS))
STAMPS = st.floats(0, 2e9)
POSE = Pose((1.0, 2.0, 3.0), (0.0, 0.0, 0.0, 1.0))


@given(STAMPS, TEXTS, POSES)
def test_pose_matches_rclpy_in_both_directions(stamp, frame, pose):
    message = deserialize_message(encode_pose(stamp, frame, pose), PoseStamped)
    assert read_stamp(message.header.stamp) == pytest.approx(stamp, abs=1e-6, rel=0)
    assert (message.header.frame_id, read_pose(message.pose)) == (frame, pose)
    decoded = decode_message(PoseStamped, serialize_message(message))
    assert decoded == (read_stamp(message.header.stamp), frame, pose)


@given(TEXTS, st.lists(TEXTS, max_size=3), st.lists(NUMBERS, max_size=3))
def test_joint_position_matches_rclpy(frame, names, positions):
    message = JointState(name=names, position=positions, velocity=[5.0])
    message.header.frame_id, message.header.stamp.sec = frame, 7
    assert decode_message(JointState, serialize_message(message)) == (7, positions[0] if positions else None)


@settings(max_examples=20)
@given(st.lists(TEXTS, min_size=5, max_size=5), st.booleans())
def test_heartbeat_has_every_field_of_the_message(texts, alarm):
    message, expected = BridgeState(), {"stamp": 1.5, "frame": texts.pop(), "pose": POSE}
    set_stamp(message.header.stamp, 1.5)
    set_pose(message.pose, POSE)
    message.header.frame_id = expected["frame"]
    for index, (name, field_type) in enumerate(message.get_fields_and_field_types().items()):
        if name not in ("header", "pose"):
            values = {
                "boolean": alarm,
                "uint32": 2**31,
                "double": index / 3,
                "double[3]": (index, -index, 0.5),
            }
            expected[name] = texts.pop() if field_type == "string" else values[field_type]
            setattr(message, name, expected[name])
    assert decode_message(BridgeState, serialize_message(message)) == Heartbeat(**expected)


def test_big_endian_pose_is_decoded():
    payload = struct.pack(">4xiII4s7d", 7, 0, 4, b"ECM\0", *POSE.position, *POSE.orientation)
    assert decode_message(PoseStamped, payload) == (7, "ECM", POSE)


def test_position_that_is_not_finite_reaches_the_handler():
    payload = encode_pose(1.0, "ECM", POSE._replace(position=(math.nan, 0.0, 0.0)))
    assert math.isnan(decode_message(PoseStamped, payload).pose.position[0])


def test_truncated_message_is_dropped():
    payload = encode_pose(1.0, "ECM", POSE)
    assert all(decode_message(PoseStamped, payload[:size]) is None for size in range(4, len(payload)))
