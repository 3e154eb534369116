"""Runs a node inside a command, on the ROS domain of the environment or of the running rehearsal."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import rclpy
from rclpy.exceptions import InvalidTopicNameException
from rclpy.signals import SignalHandlerOptions

from stillheart.graph.isolation import join_rehearsal
from stillheart.ros.node import PacedNode
from stillheart_core.errors import StillheartError


def run_node[Node: PacedNode[Any]](create_node: Callable[[], Node], is_rehearsal: bool) -> Node:
    """Run a node until it or a signal requests its exit, and return it destroyed."""
    if is_rehearsal:
        join_rehearsal()
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = create_node()
        try:
            node.run()
        finally:
            node.close()
            node.destroy_node()
        return node
    except InvalidTopicNameException as error:
        raise StillheartError(f"--arm must be a namespace like PSM1. {error}") from None
    finally:
        rclpy.shutdown()
