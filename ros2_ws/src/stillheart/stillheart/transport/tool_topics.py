"""Feeds a `ToolHistory` from an arm's topics."""

from __future__ import annotations

from functools import partial
from typing import Any

from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import JointState

from stillheart.ros import qos
from stillheart.ros.cdr import JointPosition, StampedPose
from stillheart.ros.node import PacedNode
from stillheart_core.arm.tool_history import ToolHistory


def subscribe_to_tool(node: PacedNode[Any], arm: str, history: ToolHistory) -> None:
    def handle_pose(message: StampedPose, _: float, is_local: bool = False) -> None:
        history.handle_pose(*message, is_local=is_local)

    def handle_jaw(message: JointPosition, _: float) -> None:
        if message.position is not None:
            history.handle_jaw(message.position)

    node.add_decoded_subscription(PoseStamped, f"{arm}/measured_cp", handle_pose)
    local_handler = partial(handle_pose, is_local=True)
    node.add_decoded_subscription(
        PoseStamped, f"{arm}/local/measured_cp", local_handler, qos.LATEST, prompt=False
    )
    node.add_decoded_subscription(JointState, f"{arm}/jaw/measured_js", handle_jaw, qos.LATEST, prompt=False)
