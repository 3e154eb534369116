"""Calls the engage or release service of the bridges in a running graph."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator, Sequence
from typing import Any

from stillheart.graph.client import create_client_node
from stillheart.graph.isolation import join_rehearsal
from stillheart.ros import topics
from stillheart_core.errors import StillheartError

DISCOVERY_TIMEOUT = 10.0
RESPONSE_TIMEOUT = 5.0
# The search goes on for this long after the last bridge was found, in case another arm has one.
DISCOVERY_SETTLE_TIME = 1.0


def call_bridges(service: str, arms: Sequence[str], namespace: str, *, is_rehearsal: bool) -> Iterator[str]:
    """Call `service` of each of `arms`, or of every bridge, as soon as it is discovered. Yield each answer.

    Raise `StillheartError` after all are called if any refused or did not answer.
    """
    if is_rehearsal:
        join_rehearsal()
    import rclpy
    from std_srvs.srv import Trigger

    requested_arms = {topics.ArmNames(arm).short_name for arm in arms}
    called_arms: set[str] = set()
    failures = []
    with create_client_node("bridge_client", namespace) as node:
        deadline = time.monotonic() + DISCOVERY_TIMEOUT
        while time.monotonic() < deadline and not (requested_arms and requested_arms <= called_arms):
            rclpy.spin_once(node, timeout_sec=0.02)
            for arm_names in _find_bridges(node):
                name = arm_names.short_name
                if name in called_arms or (requested_arms and name not in requested_arms):
                    continue
                called_arms.add(name)
                client = node.create_client(Trigger, arm_names.get_topic(service).lstrip("/"))
                client.wait_for_service(RESPONSE_TIMEOUT)
                future = client.call_async(Trigger.Request())
                rclpy.spin_until_future_complete(node, future, timeout_sec=RESPONSE_TIMEOUT)
                if (response := future.result()) and response.success:
                    yield f"{name}: {response.message or 'done'}"
                else:
                    failures.append(
                        f"{name}: {response.message if response else 'the bridge did not answer'}"
                    )
                if not requested_arms:
                    deadline = time.monotonic() + DISCOVERY_SETTLE_TIME
    if missing_arms := (requested_arms - called_arms) or (not called_arms and {"any arm"}):
        failures.append(
            f"no bridge of {', '.join(sorted(missing_arms))} was found in {DISCOVERY_TIMEOUT:g} s under the "
            f"namespace {namespace}; check `stillheart run` and ROS_DOMAIN_ID, or add --rehearse"
        )
    if failures:
        raise StillheartError("\n".join(failures))


def _find_bridges(node: Any) -> list[topics.ArmNames]:
    """Identify each bridge's arm from the servo_cp topic that it publishes."""
    from rclpy._rclpy_pybind11 import NodeNameNonExistentError

    bridges = []
    for name, namespace in node.get_node_names_and_namespaces():
        if namespace == node.get_namespace() and re.fullmatch(r"dvrk_bridge(_\w+)?", name):
            try:
                published = node.get_publisher_names_and_types_by_node(name, namespace)
            except NodeNameNonExistentError:
                continue
            arms = [topic.removesuffix("/servo_cp") for topic, _ in published if topic.endswith("/servo_cp")]
            bridges += [topics.ArmNames(arm, is_primary=name == "dvrk_bridge") for arm in arms[:1]]
    return bridges
