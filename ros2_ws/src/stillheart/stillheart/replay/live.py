"""A replay through the real nodes, as child processes on a loopback domain of their own."""

from __future__ import annotations

import math
from pathlib import Path
from tempfile import TemporaryDirectory

from stillheart.graph.description import DISPLAY, NodeSpec
from stillheart.graph.isolation import IsolatedDomain
from stillheart.graph.routing import get_arms
from stillheart.graph.runner import run_graph
from stillheart.replay.plan import ReplayPlan


def describe_live_nodes(plan: ReplayPlan, bag_directory: Path | None) -> tuple[list[NodeSpec], list[str]]:
    """Return the nodes, and the names of those that must be running before the bag's time starts."""
    plan.graph.description["replay"] = "live"
    nodes = plan.graph.describe_nodes(bag_directory)
    return nodes, [node.name for node in nodes if node.executable not in DISPLAY]


def replay_live(plan: ReplayPlan, run_directory: Path, rate: float, loop: bool) -> None:
    """Run until the bag ends. The recorder writes to `run_directory`/bag."""
    nodes, awaited_names = describe_live_nodes(plan, run_directory / "bag")
    master, *other_masters = (arm.master for arm in get_arms(plan.graph.parameters))
    with TemporaryDirectory(prefix="stillheart-") as directory:
        bag = plan.inputs.write_bag(Path(directory, "inputs"))
        values = {"bag": str(bag), "master": master, "rate": rate, "loop": loop, "wait_for": awaited_names}
        player = NodeSpec("bag_player", values | ({"other_masters": other_masters} if other_masters else {}))
        with run_graph([*nodes, player], run_directory / "logs", IsolatedDomain()) as run:
            process = run.processes.running[player.name]
            run.watch_until(lambda: process.poll() == 0, engage_timeout=math.inf)
