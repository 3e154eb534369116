import json
import math
import re

import pytest
import yaml
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Path
from stillheart_msgs.msg import BridgeState, Command, SafetyStatus
from visualization_msgs.msg import MarkerArray

from stillheart.graph.isolation import LAUNCH_DIRECTORY
from stillheart.ros import topics
from stillheart.ros.conversions import read_pose, read_stamp, read_vector, set_vector
from stillheart_core.geometry import rotate_vector

SECOND_ARM = topics.ArmNames("PSM2", is_primary=False)


def test_markers_and_forecast_are_in_the_arms_frame(rig):
    markers = rig.watch_topic(MarkerArray, SECOND_ARM.get_topic(topics.MARKERS))
    paths = rig.watch_topic(Path, SECOND_ARM.get_topic(topics.FORECAST_PATH))
    rig.start_node("visualiser", {"other_arms": ["PSM2"]})
    target, state = PoseStamped(), BridgeState(tissue_normal=[0.6, 0.0, 0.8])
    status = SafetyStatus(envelope_height=0.004, envelope_depth=0.002, envelope_radius=0.005)
    command = Command(forecast=[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], forecast_step=0.04)
    target.header.frame_id, target.pose.position.x = "camera", 0.01
    status.header.frame_id = command.header.frame_id = "PSM2_base"
    status.registration.rotation.z = status.registration.rotation.w = math.sqrt(0.5)
    set_vector(status.registration.translation, (0.0, 0.0, -0.1))
    inputs = {topics.TARGET: target, topics.STATE: state, topics.SAFETY: status, topics.COMMAND: command}
    publishers = [
        (rig.create_publisher(type(message), SECOND_ARM.get_topic(topic)), message)
        for topic, message in inputs.items()
    ]

    def publish_inputs():
        for publisher, message in publishers:
            publisher.publish(message)
        return markers and paths

    rig.wait_until(publish_inputs, "markers and a path")
    sphere, plane, envelope = markers[-1][1].markers
    assert [marker.ns for marker in (sphere, plane, envelope)] == ["target", "tissue_plane", "envelope"]
    assert {message.header.frame_id for message in (sphere, plane, envelope, paths[-1][1])} == {"PSM2_base"}
    assert read_vector(sphere.pose.position) == pytest.approx((0.0, 0.01, -0.1))
    assert rotate_vector(read_pose(plane.pose).orientation, (0, 0, 1)) == pytest.approx((0.6, 0.0, 0.8))
    assert read_vector(envelope.pose.position) == pytest.approx((0.0006, 0.0, 0.0008))
    assert read_vector(envelope.scale) == pytest.approx((0.01, 0.01, 0.006))
    points = [
        (read_stamp(each.header.stamp), *read_vector(each.pose.position)) for each in paths[-1][1].poses
    ]
    assert points == [(0.0, 1.0, 2.0, 3.0), pytest.approx((0.04, 4.0, 5.0, 6.0))]


@pytest.mark.parametrize(
    ("name", "parse"), [("stillheart.rviz", yaml.safe_load), ("foxglove.json", json.loads)]
)
def test_layout_names_topics_that_exist(name, parse):
    layout = str(parse((LAUNCH_DIRECTORY / "viewers" / name).read_text()))
    known_topics = {value for value in vars(topics).values() if isinstance(value, str)}
    known_topics |= {SECOND_ARM.get_topic(topic) for topic in topics.PER_ARM}
    assert (
        {topics.MARKERS, topics.FORECAST_PATH}
        <= set(re.findall(r"/stillheart/[\w/]+", layout))
        <= known_topics
    )
