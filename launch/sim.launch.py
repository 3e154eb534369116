"""The whole graph against the simulated arm, on a loopback domain of its own."""

from typing import Any

from stillheart.graph.launch_actions import (
    COMMON_ARGUMENTS,
    LaunchedGraph,
    LaunchValues,
    build_launch_description,
)
from stillheart.graph.plans import plan_simulation, select_gesture_nodes

ARGUMENTS = {
    "motion": ("", "a motion file or a generated motion; by default the in-vivo recording, if present"),
    "tracker": ("pose", "pose simulates a tracker's output; stereo renders images and tracks them"),
    "mode": ("", "position (the default) or force"),
    "teleoperate": ("false", "have the scripted operator work the master arm"),
    "gestures": ("true", "recognise gestures in simulated video"),
    **COMMON_ARGUMENTS,
}


def build_actions(values: LaunchValues) -> list[Any]:
    options = values.build_options() | {
        "target_tracker": {"motion": values["motion"] or None},
        "simulated_endoscope": {"motion": values["motion"] or None},
        "scripted_operator": {"teleoperate": values.get_flag("teleoperate") or None},
    }
    optional_nodes = select_gesture_nodes(is_enabled=values.get_flag("gestures"), is_simulated=True)
    optional_nodes += values.get_display_nodes()
    plan = plan_simulation(values.get_paths("parameters"), options, values["tracker"], optional_nodes)
    return LaunchedGraph(plan.describe_nodes(), is_isolated=True).actions


def generate_launch_description() -> Any:
    return build_launch_description(__file__, ARGUMENTS, build_actions)
