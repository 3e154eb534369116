"""The latest state of a running graph, and the status line that shows it in the terminal."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rich.text import Text
from stillheart_msgs.msg import BridgeState, Gesture, SafetyStatus

from stillheart.ros import qos, topics
from stillheart.ros.conversions import read_stamp
from stillheart.ros.polling import take_messages
from stillheart_core.bridge.gate import State
from stillheart_core.control.reasons import Reason

BARS = "▁▂▃▄▅▆▇█"
FULL_BAR_ERROR = 0.0015
SPARKLINE_LENGTH = 40


class ArmStatus:
    def __init__(self, name: str) -> None:
        self.name, self.state, self.detail = name, BridgeState(state="starting"), ""
        self.reason_stamp = 0.0
        self.errors: deque[float] = deque(maxlen=SPARKLINE_LENGTH)

    def describe_reason(self) -> str:
        """Return the bridge's reason with its measured value and its fix, or the state if there is none."""
        if not self.state.reason:
            return self.state.state
        parts = (self.detail, Reason[self.state.reason.upper()].fix)
        return f"{self.state.reason}: {'; '.join(filter(None, parts))}"


class GraphMonitor:
    """Times are those of `time.monotonic`."""

    def __init__(self, node: Node, arms: Sequence[topics.ArmNames]) -> None:
        self._node = node
        self._subscriptions: list[Any] = []
        self.arms = [ArmStatus(arm_names.short_name) for arm_names in arms]
        self.gesture = ""
        self.engaged_at = math.inf
        """When an arm was first engaged."""
        self._node_errors: dict[str, str] = {}
        self._new_errors: list[str] = []
        self.add_subscription(DiagnosticArray, topics.DIAGNOSTICS, self._handle_diagnostics, qos.SENSOR)
        for arm_names, status in zip(arms, self.arms, strict=True):
            self._subscribe_to_arm(arm_names, status)
        self.add_subscription(
            Gesture, topics.GESTURE, lambda message: setattr(self, "gesture", message.label)
        )

    def reset(self) -> None:
        """Discard the state of a graph that has been stopped."""
        self.poll_messages()
        self.engaged_at, self.gesture = math.inf, ""
        for arm in self.arms:
            arm.state = BridgeState(state="starting")
            arm.errors.clear()

    @property
    def has_engaged(self) -> bool:
        return self.engaged_at < math.inf

    def add_subscription(
        self, message_type: type, topic: str, handler: Callable[[Any], None], profile: QoSProfile = qos.LATEST
    ) -> None:
        self._subscriptions.append(self._node.create_subscription(message_type, topic, handler, profile))

    def poll_messages(self) -> None:
        for subscription in self._subscriptions:
            for message, _ in take_messages(subscription):
                subscription.callback(message)

    def take_errors(self) -> list[str]:
        """Return the errors that nodes have reported since the last call, such as a full disk."""
        errors, self._new_errors = self._new_errors, []
        return errors

    def format_status(self) -> Text:
        lines = []
        for arm in self.arms:
            line = Text(f"{max(time.monotonic() - self.engaged_at, 0.0):6.1f} s  ")
            line.append(f"{arm.name}  " if len(self.arms) > 1 else "")
            line.append(f"{arm.state.state:9}", "bold red" if arm.state.alarm else "bold green")
            if arm.state.state == State.ENGAGED:
                levels = (min(int(len(BARS) * error / FULL_BAR_ERROR), len(BARS) - 1) for error in arm.errors)
                line.append(f"error {1000 * arm.state.tracking_error:4.2f} mm  ")
                line.append(f"{''.join(BARS[level] for level in levels):{SPARKLINE_LENGTH}}", "cyan")
                line.append(f"  {self.gesture}")
            elif arm.state.reason:
                line.append(arm.describe_reason())
            elif arm.state.state == State.SHADOW:
                line.append("ready to engage")
            lines.append(line)
        return Text("\n").join(lines)

    def _handle_diagnostics(self, message: DiagnosticArray) -> None:
        # The status line already shows the bridges' state.
        for status in message.status:
            if status.level != DiagnosticStatus.ERROR or status.name.startswith("dvrk_bridge"):
                self._node_errors.pop(status.name, None)
            elif status.name not in self._node_errors:
                self._node_errors[status.name] = status.message
                self._new_errors.append(f"{status.name}: {status.message}")

    def _subscribe_to_arm(self, arm_names: topics.ArmNames, arm: ArmStatus) -> None:
        def handle_state(message: BridgeState) -> None:
            if message.reason != arm.state.reason:
                arm.detail, arm.reason_stamp = "", read_stamp(message.header.stamp)
            arm.state = message
            if message.state == State.ENGAGED:
                self.engaged_at = min(self.engaged_at, time.monotonic())
                arm.errors.append(message.tracking_error)

        def handle_safety(message: SafetyStatus) -> None:
            # An older message holds the figures of the previous reason.
            if read_stamp(message.header.stamp) >= arm.reason_stamp:
                arm.detail = message.detail

        self.add_subscription(BridgeState, arm_names.get_topic(topics.STATE), handle_state)
        self.add_subscription(
            SafetyStatus,
            arm_names.get_topic(topics.SAFETY),
            handle_safety,
        )
