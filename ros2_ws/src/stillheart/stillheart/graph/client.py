"""A ROS node inside a command's own process, for watching or calling a running graph."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rclpy.node import Node


@contextmanager
def create_client_node(name: str, namespace: str = "/") -> Iterator[Node]:
    """Join the domain that the environment names."""
    # Deferred, so that a launcher can start its nodes first.
    import rclpy
    from rclpy.signals import SignalHandlerOptions

    arguments = ["--ros-args", "--disable-external-lib-logs"]
    rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node(name, namespace=namespace, enable_rosout=False, start_parameter_services=False)
    try:
        yield node
    finally:
        node.destroy_node()
        rclpy.shutdown()
