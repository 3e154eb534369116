"""Real node processes on an isolated domain, and a node of the test's own to watch and drive them."""

import contextlib
import os
import threading
import time
from collections import defaultdict
from unittest import mock

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile
from rclpy.signals import SignalHandlerOptions
from support.processes import wait_until

from stillheart.graph.description import NodeSpec
from stillheart.graph.isolation import IsolatedDomain
from stillheart.graph.supervisor import NodeProcesses
from stillheart.ros import qos
from stillheart.ros.polling import take_messages

# Outlasts any pause of the test's own process.
DEEP_QUEUE = QoSProfile(depth=5000)


class Rig:
    """The `rig` fixture. `received_messages[topic]` lists (receipt time, message) of a watched topic."""

    def __init__(self, log_directory):
        self.domain = IsolatedDomain()
        self.environment = {**os.environ, **self.domain.get_environment(), "ROS_LOG_DIR": str(log_directory)}
        self.processes = NodeProcesses(self.domain.get_environment(), log_directory)
        self.received_messages = defaultdict(list)
        self._context = rclpy.Context()
        with mock.patch.dict(os.environ, self.environment):
            rclpy.init(
                context=self._context,
                domain_id=self.domain.number,
                signal_handler_options=SignalHandlerOptions.NO,
            )
            self.node = rclpy.create_node("test", context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._watched = []
        self._spinning = True
        self._thread = threading.Thread(target=self._spin_executor)
        self._thread.start()

    def _spin_executor(self):
        # Where a test relays poses, this thread is part of the control loop.
        with contextlib.suppress(PermissionError):
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(20))
        while self._spinning:
            for topic, subscription in self._watched:
                for message, info in take_messages(subscription):
                    self.received_messages[topic].append((info["received_timestamp"] * 1e-9, message))
            self._executor.spin_once(0)
            time.sleep(0.01)

    def start_node(self, executable, parameters=None, **options):
        self.processes.start(NodeSpec(executable, parameters or {}), **options)

    def watch_topic(self, interface_type, topic, profile=DEEP_QUEUE):
        """The growing list of (receipt time, message)."""
        # A group that is never free excludes the executor; `_spin_executor` takes the messages in bulk.
        group = rclpy.callback_groups.MutuallyExclusiveCallbackGroup()
        subscription = self.node.create_subscription(
            interface_type, topic, print, profile, callback_group=group
        )
        group.beginning_execution(subscription)
        self._watched.append((topic, subscription))
        return self.received_messages[topic]

    def create_publisher(self, interface_type, topic, profile=qos.PERIODIC, subscribers=1):
        publisher = self.node.create_publisher(interface_type, topic, profile)
        self.wait_until(lambda: publisher.get_subscription_count() >= subscribers, f"a subscriber to {topic}")
        return publisher

    def call_service(self, interface_type, service, request=None):
        client = self.node.create_client(interface_type, service)
        self.wait_until(client.service_is_ready, f"the service {service}")
        future = client.call_async(request or interface_type.Request())
        self.wait_until(future.done, f"an answer from {service}")
        return future.result()

    def wait_until(self, condition, description, timeout=30.0):
        """Fails early if a node ends; take one that is meant to out of `processes.running` first."""

        def poll_condition():
            if not (result := condition()):
                self.processes.check_processes()
            return result

        return wait_until(poll_condition, description, timeout)

    def close(self):
        self.processes.__exit__()
        self._spinning = False
        self._thread.join()
        self._executor.shutdown()
        self.node.destroy_node()
        self._context.shutdown()
        self.domain.close()
