"""A bag's inputs through `ros2 bag play`, with a simulated arm, on a loopback domain of its own."""

import atexit
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from launch.actions import ExecuteProcess

from stillheart.graph.launch_actions import (
    COMMON_ARGUMENTS,
    LaunchedGraph,
    LaunchValues,
    build_launch_description,
)
from stillheart.replay.inputs import Selection
from stillheart.replay.live import describe_live_nodes
from stillheart.replay.plan import plan_replay
from stillheart_core.errors import StillheartError

ARGUMENTS = {
    "bag": (None, "a bag's directory or file"),
    "start": ("0", "seconds to skip"),
    "duration": ("inf", "seconds to play"),
    "rate": ("1", "seconds of the bag for each real second"),
    "loop": ("false", "repeat the bag"),
    "remap": ("", "FROM:=TO, separated by commas: play the bag's topic FROM as the graph's input TO"),
    "mode": ("", "position (the default) or force"),
    "gestures": ("true", "recognise gestures, if the bag has video"),
    **COMMON_ARGUMENTS,
}
CLOCK_RATE_HZ = 500
# Replaces the player's own --delay, during which its clock runs and then jumps back.
LEAD_IN_SECONDS = 3.0


def parse_number(values: LaunchValues, name: str) -> float:
    try:
        return float(values[name])
    except ValueError:
        raise StillheartError(f"{name} must be a number, not {values[name]!r}") from None


def build_actions(values: LaunchValues) -> list[Any]:
    start, duration, rate = (parse_number(values, name) for name in ("start", "duration", "rate"))
    plan = plan_replay(
        Selection(Path(values["bag"]).expanduser(), start, duration, values.get_items("remap")),
        values.get_paths("parameters"),
        values.build_options(),
        has_gestures=values.get_flag("gestures"),
        display_nodes=values.get_display_nodes(),
    )
    nodes, awaited_names = describe_live_nodes(plan, None)
    graph = LaunchedGraph(nodes, is_isolated=True)
    # The player gets a copy of the inputs only, so it has no command to publish and no format to refuse.
    directory = Path(tempfile.mkdtemp(prefix="stillheart-"))
    atexit.register(shutil.rmtree, directory)
    bag = plan.inputs.write_bag(directory / "inputs", LEAD_IN_SECONDS * rate)
    command = ["ros2", "bag", "play", str(bag), "--disable-keyboard-controls", "--rate", str(rate)]
    command += ["--clock", str(CLOCK_RATE_HZ * rate), *["--loop"] * values.get_flag("loop")]
    options = {"additional_env": graph.environment, "output": "screen"}
    player = ExecuteProcess(cmd=command, on_exit=graph.stop_nodes, **options)

    def start_player(event: Any, context: Any) -> list[Any]:
        if not graph.is_stopping:
            graph.add_process(player)
        return [*graph.handle_optional_exit(event, context), *[player] * (not graph.is_stopping)]

    command = [sys.executable, "-m", "stillheart.replay.node_waiter", "--ros-args", "-p"]
    command += [f"wait_for:=[{','.join(awaited_names)}]"]
    waiter = ExecuteProcess(cmd=command, name="node_waiter", on_exit=start_player, **options)
    graph.add_process(waiter)
    return [*graph.actions, waiter]


def generate_launch_description() -> Any:
    return build_launch_description(__file__, ARGUMENTS, build_actions)
