"""Camera frames and the arms' kinematics in, the rows of a gesture model out."""

from __future__ import annotations

import array
from functools import partial

import cv2
from geometry_msgs.msg import PoseStamped
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image, JointState
from stillheart_msgs.msg import BridgeState, Features

from stillheart.gestures.node import GestureNode
from stillheart.ros import qos, topics
from stillheart.ros.conversions import read_pose, read_stamp, set_stamp
from stillheart_core.gestures.arms import compute_compensation
from stillheart_core.gestures.live_inputs import LiveInputs
from stillheart_core.gestures.settings import ExtractorSettings

SCAN_PERIOD = 0.25  # s between searches for a camera's publisher
# A node at low priority may be descheduled for many periods of an arm's topics.
ARM_QOS = QoSProfile(depth=200, reliability=ReliabilityPolicy.BEST_EFFORT)


class FeatureExtractorNode(GestureNode[ExtractorSettings]):
    def __init__(self) -> None:
        super().__init__("feature_extractor", ExtractorSettings())
        cv2.setNumThreads(1)
        settings = self.settings
        self._inputs = LiveInputs(self.bundle, settings)
        self._publisher = self.create_publisher(Features, topics.FEATURES, qos.PERIODIC)
        self._message = Features()
        self._camera_keys: set[tuple[str, ReliabilityPolicy]] = set()
        self._scan_time = -SCAN_PERIOD
        if self.bundle.has_video:
            self.require_input("frames")
        for arm in self._inputs.arms:
            self.require_input(f"{arm}/measured_cp messages")
            self.require_input(f"{arm}/jaw/measured_js messages")
            self.add_subscription(PoseStamped, f"{arm}/measured_cp", partial(self._handle_pose, arm), ARM_QOS)
            self.add_subscription(
                JointState, f"{arm}/jaw/measured_js", partial(self._handle_jaw, arm), ARM_QOS
            )
            names = topics.ArmNames(arm, is_primary=arm == settings.arm)
            self.add_subscription(
                BridgeState, names.get_topic(topics.STATE), partial(self._handle_state, arm), ARM_QOS
            )

    def _subscribe_to_cameras(self) -> None:
        """Match each publisher's reliability: best effort loses a large frame with any one fragment."""
        for message_type, suffix in ((Image, ""), (CompressedImage, "/compressed")):
            topic = self.settings.image_topic + suffix
            for publisher in self.get_publishers_info_by_topic(self.resolve_name(topic)):
                if (key := (topic, publisher.qos_profile.reliability)) not in self._camera_keys:
                    self._camera_keys.add(key)
                    self.add_subscription(
                        message_type, topic, self.handle_frame, QoSProfile(depth=20, reliability=key[1])
                    )

    def reset(self) -> None:
        self._inputs.reset()

    def process_frame(self, stamp: float, message: Image | CompressedImage) -> None:
        self._message.header.frame_id = message.header.frame_id
        self._inputs.handle_image(stamp, message)

    def _handle_pose(self, arm: str, message: PoseStamped, received: float) -> None:
        self.receipt_times[f"{arm}/measured_cp messages"] = received
        position, orientation = read_pose(message.pose)
        self._inputs.arms[arm].append("poses", read_stamp(message.header.stamp), (*position, *orientation))

    def _handle_jaw(self, arm: str, message: JointState, received: float) -> None:
        if message.position:
            self.receipt_times[f"{arm}/jaw/measured_js messages"] = received
            self._inputs.arms[arm].append("jaws", read_stamp(message.header.stamp), message.position[:1])

    def _handle_state(self, arm: str, message: BridgeState, received: float) -> None:
        compensation = compute_compensation(
            message.state, *read_pose(message.pose), message.tip_offset, message.offset, message.rest_position
        )
        self._inputs.arms[arm].append(
            "compensations", read_stamp(message.header.stamp), compensation.tolist()
        )

    def tick(self, now: float) -> None:
        if self.bundle.has_video and abs(now - self._scan_time) > SCAN_PERIOD:
            self._scan_time = now
            self._subscribe_to_cameras()
        with self.report_errors():
            for stamp, row in self._inputs.take_rows():
                set_stamp(self._message.header.stamp, stamp)
                self._message.values = array.array("f", row.tobytes())
                self._publisher.publish(self._message)


main = FeatureExtractorNode.main

if __name__ == "__main__":
    main()
