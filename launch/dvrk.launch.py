"""The control nodes for a real dVRK, on the environment's domain. They start in shadow mode."""

from typing import Any

from stillheart.graph.launch_actions import (
    COMMON_ARGUMENTS,
    LaunchedGraph,
    LaunchValues,
    build_launch_description,
)
from stillheart.graph.plans import plan_hardware, select_gesture_nodes

ARGUMENTS = {
    "tracker": (
        "external",
        "stereo tracks the endoscope's images; external expects poses on /stillheart/target",
    ),
    "mode": ("", "only position is accepted"),
    "gestures": ("false", "recognise gestures; needs a model trained on your data"),
    **COMMON_ARGUMENTS,
}


def build_actions(values: LaunchValues) -> list[Any]:
    optional_nodes = select_gesture_nodes(is_enabled=values.get_flag("gestures"), is_simulated=False)
    optional_nodes += values.get_display_nodes()
    plan = plan_hardware(
        values.get_paths("parameters"), values.build_options(), values["tracker"], optional_nodes
    )
    return LaunchedGraph(plan.describe_nodes(), is_isolated=False).actions


def generate_launch_description() -> Any:
    return build_launch_description(__file__, ARGUMENTS, build_actions)
