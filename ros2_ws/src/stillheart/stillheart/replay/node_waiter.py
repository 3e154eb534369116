"""Waits for the nodes, so that none misses the start of a bag. As a program, it exits once all run."""

from __future__ import annotations

from diagnostic_msgs.msg import DiagnosticArray

from stillheart.node_settings.bag_player import NodeWaiterSettings
from stillheart.ros import topics
from stillheart.ros.node import OK, WARN, PacedNode, Status


class NodeWaiter[Group: NodeWaiterSettings](PacedNode[Group]):
    def __init__(self, name: str, defaults: Group) -> None:
        super().__init__(name, defaults)
        self.missing_nodes = set(self.settings.wait_for)
        self.add_subscription(DiagnosticArray, topics.DIAGNOSTICS, self._handle_diagnostics, prompt=False)

    def tick(self, now: float) -> None:
        self.exit_requested |= not self.missing_nodes

    def get_status(self) -> Status:
        return Status(
            WARN if self.missing_nodes else OK, f"waiting for {', '.join(sorted(self.missing_nodes))}", {}
        )

    def _handle_diagnostics(self, message: DiagnosticArray, _: float) -> None:
        self.missing_nodes -= {status.name for status in message.status}


class _WaiterProgram(NodeWaiter[NodeWaiterSettings]):
    def __init__(self) -> None:
        super().__init__("node_waiter", NodeWaiterSettings())


if __name__ == "__main__":
    _WaiterProgram.main()
