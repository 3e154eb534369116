"""Polls a node's entities without rclpy's executor, which costs 0.5 ms a spin and drops receipt times.

This is the only module that uses rclpy's internals.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.subscription import Subscription


def create_polled_subscription(
    node: Node, message_type: type, topic: str, profile: QoSProfile, raw: bool = False
) -> Subscription:
    """Return a subscription for `take_messages`."""
    return node.create_subscription(message_type, topic, lambda _: None, profile, raw=raw)


def take_messages(subscription: Subscription) -> Iterator[tuple[Any, Any]]:
    """Yield each queued message with its info: `source_timestamp` and `received_timestamp`, wall-clock ns."""
    while taken := subscription.handle.take_message(subscription.msg_type, subscription.raw):
        yield taken


def poll_services(node: Node) -> None:
    """Answer one request of each service of `node`, and complete one call of each of its clients."""
    service: Any
    client: Any
    for service in node.services:
        request, header = service.handle.service_take_request(service.srv_type.Request)
        if header is not None:
            service.send_response(service.callback(request, service.srv_type.Response()), header)
    for client in node.clients:
        header, response = client.handle.take_response(client.srv_type.Response)
        if header is not None:
            # A call that timed out has been cancelled.
            with contextlib.suppress(KeyError):
                client.get_pending_request(header.request_id.sequence_number).set_result(response)
