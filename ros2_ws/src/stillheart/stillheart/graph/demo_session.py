"""Runs a demo until it ends, and restarts its graph when the console selects another heart or controller."""

from __future__ import annotations

import itertools
import json
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from stillheart.graph.description import NodeSpec
from stillheart.graph.isolation import IsolatedDomain
from stillheart.graph.plans import GraphPlan
from stillheart.graph.runner import ENGAGE_TIMEOUT, GraphRun, run_graph
from stillheart.ros import topics
from stillheart_core.bridge.gate import State
from stillheart_core.control.reasons import Reason
from stillheart_core.errors import StillheartError

# The truth ends with the motion. A pause of this length is far longer than any scheduling delay.
TRUTH_TIMEOUT = 1.0
# The optional nodes wait for the engagement, or this long, so that tracking begins sooner on a small machine.
OPTIONAL_NODE_DELAY = 4.0


class DemoSession:
    """Once the operator uses the console, a stop or the motion's end no longer ends the demo."""

    def __init__(self, run_directory: Path, duration: float) -> None:
        self.tracked_directories: list[Path] = []
        """The directories whose bags hold engaged time."""
        self._run_directory, self._duration = run_directory, duration
        self._changes: dict[str, str] = {}
        self._is_interactive = self._is_restart_pending = False
        self._last_truth_time = math.inf

    def run_plans(self, plan: GraphPlan, replan: Callable[[dict[str, str]], GraphPlan]) -> None:
        """Run `plan`, then what `replan` returns for each change, in the subdirectories 2, 3 and so on."""
        directory = self._run_directory
        nodes = plan.describe_nodes(directory / "bag")
        with run_graph(_select_required_nodes(nodes), directory / "logs", IsolatedDomain()) as run:
            self._subscribe_to_inputs(run)
            for run_number in itertools.count(2):
                self._watch_run(run, nodes, directory)
                if not self._is_restart_pending:
                    return
                run.processes.stop(name for name in run.processes.running if name != "console")
                directory = self._run_directory / str(run_number)
                nodes = replan(self._changes).describe_nodes(directory / "bag")
                run.monitor.reset()
                self._is_restart_pending = False
                run.start_nodes(_select_required_nodes(nodes))

    def _watch_run(self, run: GraphRun, nodes: list[NodeSpec], directory: Path) -> None:
        monitor, start_time = run.monitor, time.monotonic()
        try:
            run.watch_until(
                lambda: monitor.has_engaged or time.monotonic() > start_time + OPTIONAL_NODE_DELAY
            )
            run.start_nodes(node for node in nodes if node.name not in run.processes.running)
            run.watch_until(
                lambda: self._is_finished(run), math.inf if self._is_interactive else ENGAGE_TIMEOUT
            )
        finally:
            if monitor.has_engaged:
                self.tracked_directories.append(directory)

    def _is_finished(self, run: GraphRun) -> bool:
        monitor, now = run.monitor, time.monotonic()
        player = run.processes.running.get("video_player")
        if (
            self._is_restart_pending
            or now > monitor.engaged_at + self._duration
            or (player and player.poll() == 0)
        ):
            return True
        for arm in monitor.arms:
            if arm.state.reason == Reason.RELEASED.label:
                self._keep_running()
            if arm.state.state == State.STOPPED and not self._is_interactive:
                raise StillheartError(f"the bridge of {arm.name} stopped: {arm.describe_reason()}")
        if self._is_interactive or self._duration < math.inf or now < self._last_truth_time + TRUTH_TIMEOUT:
            return False
        if not monitor.has_engaged:
            raise StillheartError(
                f"the motion ended before the bridge engaged: {monitor.arms[0].describe_reason()}"
            )
        return True

    def _subscribe_to_inputs(self, run: GraphRun) -> None:
        from geometry_msgs.msg import PoseStamped
        from std_msgs.msg import String

        from stillheart.ros import qos

        subscribe = run.monitor.add_subscription
        subscribe(PoseStamped, topics.TRUTH, lambda _: setattr(self, "_last_truth_time", time.monotonic()))
        subscribe(String, topics.INJECT_FAULT, lambda _: self._keep_running(), qos.PERIODIC)
        subscribe(String, topics.CONFIGURE_SIMULATION, self._handle_configuration, qos.PERIODIC)

    def _handle_configuration(self, message: Any) -> None:
        self._changes |= json.loads(message.data)
        self._is_restart_pending = True
        self._keep_running()

    def _keep_running(self) -> None:
        if not self._is_interactive and self._duration == math.inf:
            print("The console is in use, so the demo runs until Ctrl-C.")
        self._is_interactive = True


def _select_required_nodes(nodes: list[NodeSpec]) -> list[NodeSpec]:
    return [node for node in nodes if node.node_type.is_required]
