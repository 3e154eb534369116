"""Puts the stack's own topics and services under each node's namespace."""

from typing import Any

from rclpy.client import Client
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.service import Service
from rclpy.subscription import Subscription

from stillheart.ros import topics


def make_relative(name: str) -> str:
    """Return a name from `topics` without its leading slash. Any other name follows ROS's usual rules."""
    return name[1:] if name.startswith("/stillheart/") or name == topics.DIAGNOSTICS else name


class NamespacedNode(Node):
    def resolve_name(self, name: str) -> str:
        """Return the absolute name of a topic, after the namespace and any remapping."""
        return self.resolve_topic_name(make_relative(name))

    def create_publisher(self, msg_type: Any, topic: str, *args: Any, **kwargs: Any) -> Publisher:
        return super().create_publisher(msg_type, make_relative(topic), *args, **kwargs)

    def create_subscription(self, msg_type: Any, topic: str, *args: Any, **kwargs: Any) -> Subscription:
        return super().create_subscription(msg_type, make_relative(topic), *args, **kwargs)

    def create_service(self, srv_type: Any, srv_name: str, *args: Any, **kwargs: Any) -> Service:
        return super().create_service(srv_type, make_relative(srv_name), *args, **kwargs)

    def create_client(self, srv_type: Any, srv_name: str, *args: Any, **kwargs: Any) -> Client:
        return super().create_client(srv_type, make_relative(srv_name), *args, **kwargs)
