"""Publishes the target, the forecast, the tissue plane and the envelope for RViz and Foxglove."""

import math
from functools import partial

from builtin_interfaces.msg import Duration
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Path
from std_msgs.msg import ColorRGBA
from stillheart_msgs.msg import BridgeState, Command, SafetyStatus
from visualization_msgs.msg import Marker, MarkerArray

from stillheart.node_settings.visualiser import VisualiserSettings
from stillheart.ros import qos, topics
from stillheart.ros.cdr import Heartbeat
from stillheart.ros.conversions import read_stamp, read_vector, set_pose, set_stamp, set_vector
from stillheart.ros.node import PacedNode
from stillheart.ros.topics import ArmNames
from stillheart_core.geometry import IDENTITY, ZERO, Pose, Quaternion, Vector, add_vectors, rotate_vector

MARKER_LIFETIME = Duration(nanosec=400_000_000)
TARGET_SIZE: Vector = (0.002, 0.002, 0.002)
PLANE_SIZE: Vector = (0.04, 0.04, 0.0001)


def compute_plane_orientation(normal: Vector) -> Quaternion:
    """Return the shortest rotation from the z axis to the unit vector `normal`."""
    x, y, w = -normal[1], normal[0], 1 + normal[2]
    norm = math.hypot(x, y, w)
    return (x / norm, y / norm, 0.0, w / norm) if norm > 1e-9 else (1.0, 0.0, 0.0, 0.0)


def _create_marker(name: str, shape: int, colour: tuple[float, float, float, float]) -> Marker:
    marker = Marker(ns=name, type=shape, lifetime=MARKER_LIFETIME)
    marker.color = ColorRGBA(**dict(zip("rgba", colour, strict=True)))
    return marker


class ArmPublisher:
    """One arm's markers and path, in its frame. Messages are reused: building one costs more than sending."""

    def __init__(self, node: PacedNode[VisualiserSettings], names: ArmNames) -> None:
        self._normal: Vector | None = None
        self._status: SafetyStatus | None = None
        self._target = _create_marker("target", Marker.SPHERE, (1.0, 1.0, 1.0, 1.0))
        self._plane = _create_marker("tissue_plane", Marker.CUBE, (0.85, 0.35, 0.33, 0.7))
        self._envelope = _create_marker("envelope", Marker.CYLINDER, (0.49, 0.74, 1.0, 0.2))
        self._markers, self._path = MarkerArray(), Path()
        self._marker_publisher, self._path_publisher = (
            node.create_publisher(message_type, names.get_topic(topic), qos.COMMAND)
            for message_type, topic in ((MarkerArray, topics.MARKERS), (Path, topics.FORECAST_PATH))
        )
        subscribe = partial(node.add_subscription, profile=qos.LATEST)
        node.add_decoded_subscription(
            BridgeState, names.get_topic(topics.STATE), self._handle_state, qos.LATEST
        )
        subscribe(SafetyStatus, names.get_topic(topics.SAFETY), self._handle_status)
        subscribe(PoseStamped, topics.TARGET, self._publish_markers)
        subscribe(Command, names.get_topic(topics.COMMAND), self._publish_path)

    def _handle_state(self, message: Heartbeat, _: float) -> None:
        self._normal = message.tissue_normal

    def _handle_status(self, message: SafetyStatus, _: float) -> None:
        self._status = message

    def _publish_markers(self, message: PoseStamped, _: float) -> None:
        status, target = self._status, read_vector(message.pose.position)
        if status is None or self._normal is None or not math.isfinite(sum(target)):
            return
        if message.header.frame_id != status.header.frame_id:
            translation, rotation = status.registration.translation, status.registration.rotation
            quaternion = (rotation.x, rotation.y, rotation.z, rotation.w)
            if (read_vector(translation), quaternion) == (ZERO, IDENTITY):
                return
            target = add_vectors(read_vector(translation), rotate_vector(quaternion, target))
        orientation = compute_plane_orientation(self._normal)
        shapes = [(self._target, target, TARGET_SIZE), (self._plane, target, PLANE_SIZE)]
        if (diameter := 2 * status.envelope_radius) > 0:
            height, depth = status.envelope_height, status.envelope_depth
            centre = add_vectors(read_vector(status.envelope_centre), self._normal, (height - depth) / 2)
            shapes.append((self._envelope, centre, (diameter, diameter, height + depth)))
        for marker, position, size in shapes:
            marker.header.stamp, marker.header.frame_id = message.header.stamp, status.header.frame_id
            set_pose(marker.pose, Pose(position, orientation))
            set_vector(marker.scale, size)
        self._markers.markers = [marker for marker, _, _ in shapes]
        self._marker_publisher.publish(self._markers)

    def _publish_path(self, command: Command, _: float) -> None:
        poses, count = self._path.poses, len(command.forecast) // 3
        poses[:] = poses[:count] + [PoseStamped() for _ in range(count - len(poses))]
        self._path.header = command.header
        for index, pose in enumerate(poses):
            pose.header.frame_id = command.header.frame_id
            set_stamp(pose.header.stamp, read_stamp(command.header.stamp) + index * command.forecast_step)
            set_pose(pose.pose, Pose(tuple(command.forecast[3 * index : 3 * index + 3]), IDENTITY))
        self._path_publisher.publish(self._path)


class Visualiser(PacedNode[VisualiserSettings]):
    period = 0.04
    priority = -10

    def __init__(self) -> None:
        super().__init__("visualiser", VisualiserSettings())
        self._arm_publishers = [ArmPublisher(self, names) for names in self.settings.get_arms()]


main = Visualiser.main

if __name__ == "__main__":
    main()
