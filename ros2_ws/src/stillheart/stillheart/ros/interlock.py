"""Detects the dVRK's own teleoperation, which would command the same arm."""

import re
from functools import partial
from typing import Any

from rclpy.subscription import Subscription
from std_msgs.msg import Bool, String

from stillheart.ros import qos
from stillheart.ros.node import PacedNode
from stillheart_core.control.reasons import Fault, Reason


class TeleoperationInterlock:
    """Watches `teleop/enabled` of every console, and the state of every pair that includes `arm`.

    The topics are found in the ROS graph, so the console and the master may have any name. `teleop/enabled`
    is sent only on a change, but a pair reports `following` at start-up: a pair that has reported nothing
    counts as enabled.
    """

    def __init__(self, node: PacedNode[Any], arm: str) -> None:
        self._node = node
        namespace, _, name = map(re.escape, node.resolve_name(arm).rpartition("/"))
        self._pattern = re.compile(rf"{namespace}/(\w+/teleop/enabled|\w+_{name}/(following|current_state))")
        self._subscriptions: dict[str, Subscription] = {}
        self._is_enabled: dict[str, bool] = {}
        self._unreported_topics = ["the ROS graph"]

    def scan_graph(self) -> None:
        """Subscribe to new topics, and discard the state of those whose publisher has gone."""
        for topic, _ in self._node.get_topic_names_and_types():
            if topic not in self._subscriptions and self._pattern.fullmatch(topic):
                message_type = String if topic.endswith("current_state") else Bool
                self._subscriptions[topic] = self._node.add_subscription(
                    message_type, topic, partial(self._handle_state, topic), qos.EVENT, prompt=False
                )
        published = [topic for topic in self._subscriptions if self._node.count_publishers(topic)]
        self._is_enabled = {topic: value for topic, value in self._is_enabled.items() if topic in published}
        reporting_pairs = {topic.rpartition("/")[0] for topic in self._is_enabled}
        self._unreported_topics = [
            topic
            for topic in published
            if not topic.endswith("/enabled") and topic.rpartition("/")[0] not in reporting_pairs
        ]

    def find_fault(self) -> Fault | None:
        for topic, is_enabled in self._is_enabled.items():
            if is_enabled:
                return Fault(Reason.TELEOPERATION_ON, f"{topic} reports that teleoperation is on")
        if self._unreported_topics:
            return Fault(Reason.CONSOLE_SILENT, f"no teleoperation state from {self._unreported_topics[0]}")
        return None

    def _handle_state(self, topic: str, message: Bool | String, _: float) -> None:
        self._is_enabled[topic] = message.data not in (False, "DISABLED")
