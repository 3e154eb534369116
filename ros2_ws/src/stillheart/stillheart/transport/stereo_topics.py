"""The image and CameraInfo topics of a stereo camera: subscribing to any camera's, and publishing our own."""

from __future__ import annotations

import array
from functools import partial
from typing import Any

from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header

from stillheart.node_settings.simulated_endoscope import ENDOSCOPE_FRAME
from stillheart.node_settings.stereo_tracker import get_camera_info_topic
from stillheart.ros import qos, topics
from stillheart.ros.conversions import read_stamp, set_stamp
from stillheart.ros.node import PacedNode
from stillheart.stereo.stream import StereoStream
from stillheart_core.images import Pixels
from stillheart_core.vision.camera import StereoCamera

IMAGE_TYPES = {"sensor_msgs/msg/Image": Image, "sensor_msgs/msg/CompressedImage": CompressedImage}
IMAGE_QUEUE_DEPTH = 3
SCAN_PERIOD = 0.25


class StereoSubscriber:
    """Subscribes with each publisher's own type and reliability.

    Best effort loses a large frame with any one of its fragments, so a reliable publisher is read reliably.
    """

    def __init__(self, node: PacedNode[Any], stream: StereoStream) -> None:
        self.stream = stream
        self._node, self._scan_time = node, 0.0
        self._subscribed: set[tuple[int, str, bool]] = set()
        for eye_index, topic in enumerate(stream.settings.info_topics):
            node.add_subscription(
                CameraInfo, topic, partial(self._handle_info, eye_index), qos.LATEST, prompt=False
            )

    def scan_graph(self, now: float) -> None:
        """Subscribe to any new type of publisher. Call it on each tick."""
        if 0 <= now - self._scan_time < SCAN_PERIOD:
            return
        self._scan_time = now
        for eye_index, topic in enumerate(self.stream.settings.image_topics):
            for publisher in self._node.get_publishers_info_by_topic(self._node.resolve_name(topic)):
                reliability = publisher.qos_profile.reliability
                key = (eye_index, publisher.topic_type, reliability == ReliabilityPolicy.RELIABLE)
                if key not in self._subscribed and (message_type := IMAGE_TYPES.get(publisher.topic_type)):
                    self._subscribed.add(key)
                    profile = QoSProfile(depth=IMAGE_QUEUE_DEPTH, reliability=reliability)
                    self._node.add_subscription(
                        message_type, topic, partial(self._handle_image, eye_index), profile
                    )

    def _handle_image(self, eye_index: int, message: Image | CompressedImage, _: float) -> None:
        self.stream.handle_image(eye_index, read_stamp(message.header.stamp), message)

    def _handle_info(self, eye_index: int, message: CameraInfo, _: float) -> None:
        self.stream.handle_camera_info(eye_index, message)


class StereoPublisher:
    """Publishes both eyes as dvrk_video does: raw and reliable, with a CameraInfo for each image."""

    def __init__(self, node: PacedNode[Any], camera: StereoCamera) -> None:
        self._header, self._eyes = Header(frame_id=ENDOSCOPE_FRAME), []
        for topic, eye in ((topics.LEFT_IMAGE, camera.left), (topics.RIGHT_IMAGE, camera.right)):
            common = {"header": self._header, "width": eye.width, "height": eye.height}
            info = CameraInfo(
                distortion_model="plumb_bob" if len(eye.distortion) <= 5 else "rational_polynomial",
                d=eye.distortion.tolist(),
                k=eye.matrix.ravel(),
                r=eye.rectification.ravel(),
                p=eye.projection.ravel(),
                **common,
            )
            image = Image(encoding="bgr8", step=3 * eye.width, **common)
            image_publisher = node.create_publisher(Image, topic, IMAGE_QUEUE_DEPTH)
            info_publisher = node.create_publisher(CameraInfo, get_camera_info_topic(topic), 1)
            self._eyes.append((image, image_publisher, info, info_publisher))

    def publish_pair(self, stamp: float, *images: Pixels) -> None:
        set_stamp(self._header.stamp, stamp)
        for pixels, (image, image_publisher, info, info_publisher) in zip(images, self._eyes, strict=True):
            image.data = array.array("B", pixels.tobytes())
            info_publisher.publish(info)
            image_publisher.publish(image)
