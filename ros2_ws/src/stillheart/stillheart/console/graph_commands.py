"""Passes a page's commands to the graph's services and topics."""

import asyncio
import json
from typing import Any

from rclpy.client import Client
from rclpy.node import Node
from std_msgs.msg import String
from std_srvs.srv import Trigger
from stillheart_msgs import srv

from stillheart.console.protocol import Command, Engage, Release, Reply, SelectTarget, SimulationChange
from stillheart.ros import topics
from stillheart.ros.topics import ArmNames

SERVICE_TIMEOUT = 3.0
FAULTS = ("freeze", "block_view", "cough", "none")


class GraphCommands:
    """Unless `simulated`, the simulation's publishers are never created."""

    def __init__(self, node: Node, arms: list[ArmNames], simulated: bool) -> None:
        self._engage_clients, self._release_clients = (
            {names.arm: node.create_client(Trigger, names.get_topic(service)) for names in arms}
            for service in (topics.ENGAGE, topics.RELEASE)
        )
        self._select_client = node.create_client(srv.SelectTarget, topics.SELECT_TARGET)
        self._publishers: dict[str, Any] = {}
        if simulated:
            from stillheart_core.controllers import list_controller_names
            from stillheart_core.motion import GENERATORS

            self._choices = {
                "fault": FAULTS,
                "motion": tuple(GENERATORS),
                "controller": list_controller_names(),
            }
            configuration = node.create_publisher(String, topics.CONFIGURE_SIMULATION, 10)
            faults = node.create_publisher(String, topics.INJECT_FAULT, 10)
            self._publishers = {"fault": faults, "motion": configuration, "controller": configuration}

    def get_choices(self) -> dict[str, Any]:
        """Return the names of each type of simulation change that some node subscribes to."""
        return {
            change_type: self._choices[change_type]
            for change_type, publisher in self._publishers.items()
            if publisher.get_subscription_count()
        }

    async def send_command(self, command: Command) -> Reply:
        match command:
            case Engage():
                return await _call_service(self._engage_clients[command.arm], Trigger.Request())
            case Release():
                calls = (_call_service(each, Trigger.Request()) for each in self._release_clients.values())
                return min(await asyncio.gather(*calls), key=lambda reply: reply.success)
            case SelectTarget():
                request = srv.SelectTarget.Request(u=command.u, v=command.v)
                return await _call_service(self._select_client, request)
            case SimulationChange():
                text = command.name if command.type == "fault" else json.dumps({command.type: command.name})
                self._publishers[command.type].publish(String(data=text))
                return Reply(True, command.name)


async def _call_service(client: Client, request: Any) -> Reply:
    if not client.service_is_ready():
        return Reply(False, f"the service {client.srv_name} is not available")
    loop, answered = asyncio.get_running_loop(), asyncio.Event()
    future = client.call_async(request)
    future.add_done_callback(lambda _: loop.call_soon_threadsafe(answered.set))
    try:
        await asyncio.wait_for(answered.wait(), SERVICE_TIMEOUT)
    except TimeoutError:
        client.remove_pending_request(future)
        return Reply(False, f"{client.srv_name} did not answer within {SERVICE_TIMEOUT:g} s")
    return Reply(future.result().success, future.result().message)
