"""Converts the graph to launch_ros actions that are safe to include in another launch file.

Only the launch files import this module, as only they have launch_ros.
"""

from __future__ import annotations

import atexit
import difflib
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from launch.actions import DeclareLaunchArgument, EmitEvent, GroupAction, LogInfo, OpaqueFunction
from launch.events.process import SignalProcess
from launch.launch_description import LaunchDescription
from launch_ros.actions import Node

from stillheart.graph.description import SINGLE_THREAD_ENVIRONMENT, NodeSpec, build_arm_options
from stillheart.graph.isolation import IsolatedDomain
from stillheart.graph.parameter_files import EVERY_NODE, Parameters, write_node_parameters
from stillheart.graph.routing import SIMULATED_TIME
from stillheart_core.errors import build_unknown_name_error

type Arguments = Mapping[str, tuple[str | None, str]]
"""By name: the default (None if the argument is required) and a description."""

COMMON_ARGUMENTS: Arguments = {
    "arm": ("", "the patient-side arms' namespaces, separated by commas; PSM1 by default"),
    "master": ("", "one master arm for each; MTMR, then MTML, by default"),
    "controller": ("", "a controller's name, or the path of an ONNX policy"),
    "parameters": ("", "parameter files, separated by commas; later ones win"),
    "record": ("", "a new directory to record a bag into"),
    "console": ("false", "serve the operator's console, and print its address"),
    "markers": ("true", "publish markers and paths for RViz and Foxglove"),
    SIMULATED_TIME: ("", "true to run on /clock"),
}


class LaunchValues(dict[str, str]):
    """The value of each launch argument."""

    def get_flag(self, name: str) -> bool:
        if self[name].lower() not in ("true", "false"):
            raise build_unknown_name_error(f"value of {name}", self[name], ("true", "false"))
        return self[name].lower() == "true"

    def get_items(self, name: str) -> list[str]:
        return [item.strip() for item in self[name].split(",") if item.strip()]

    def get_paths(self, name: str) -> list[Path]:
        return [Path(item).expanduser() for item in self.get_items(name)]

    def get_display_nodes(self) -> list[str]:
        return ["console"] * self.get_flag("console") + ["visualiser"] * self.get_flag("markers")

    def build_options(self) -> Parameters:
        """Return the parameters that `COMMON_ARGUMENTS` and `mode` set."""
        use_sim_time = self.get_flag(SIMULATED_TIME) if self[SIMULATED_TIME] else None
        arm_values = build_arm_options(self.get_items("arm"), self.get_items("master"))[EVERY_NODE]
        return {
            EVERY_NODE: {**arm_values, SIMULATED_TIME: use_sim_time},
            "compensation_controller": {"controller": self["controller"] or None},
            "dvrk_bridge": {"mode": self["mode"] or None},
            "recorder": {"out": self["record"] or None},
        }


def build_launch_description(
    launch_file: str, arguments: Arguments, build_actions: Callable[[LaunchValues], list[Any]]
) -> LaunchDescription:
    def run_builder(context: Any) -> list[Any]:
        configurations = context.launch_configurations
        values = LaunchValues({name: configurations[name] for name in arguments})
        # A parent's SetParameter would reach our nodes, which refuse unknown parameters.
        for parameter in configurations.pop("global_params", []):
            if isinstance(parameter, tuple) and parameter[0] == SIMULATED_TIME and not values[SIMULATED_TIME]:
                values[SIMULATED_TIME] = str(parameter[1])
        return [*_check_argument_names(context, launch_file, arguments), *build_actions(values)]

    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in arguments.items()
    ]
    # The group's scope keeps our defaults, and the removal of `global_params`, from the parent.
    return LaunchDescription([GroupAction([*declarations, OpaqueFunction(function=run_builder)])])


def _check_argument_names(context: Any, launch_file: str, arguments: Arguments) -> list[Any]:
    """Refuse an unknown argument. In an included file it may be the parent's: only log a near miss."""
    is_top_level = any(Path(word).name == Path(launch_file).name for word in sys.argv)
    warnings = []
    for name in (
        context.launch_configurations.keys() - arguments.keys() - {"launch-prefix", "launch-prefix-filter"}
    ):
        if is_top_level and any(word.startswith(f"{name}:=") for word in context.argv):
            raise build_unknown_name_error("launch argument", name, arguments)
        if nearest := difflib.get_close_matches(name, arguments, n=1, cutoff=0.85):
            warnings.append(
                LogInfo(msg=f"Warning: stillheart ignores {name!r}; did you mean {nearest[0]!r}?")
            )
    return warnings


class LaunchedGraph:
    """Our nodes as launch actions. When a required one exits, ours stop in order; a parent's go on."""

    def __init__(self, nodes: Sequence[NodeSpec], *, is_isolated: bool) -> None:
        self.environment, self.actions = dict(SINGLE_THREAD_ENVIRONMENT), list[Any]()
        if is_isolated:
            domain = IsolatedDomain()
            atexit.register(domain.close)
            self.environment |= domain.get_environment()
            variables = (
                f"{name}={self.environment[name]}"
                for name in ("ROS_DOMAIN_ID", "FASTRTPS_DEFAULT_PROFILES_FILE")
            )
            self.actions.append(
                LogInfo(
                    msg=f"This is a simulation, on loopback alone. To listen: export {' '.join(variables)}"
                )
            )
        self._stages: dict[Any, int] = {}
        self._signalled: set[Any] = set()
        self.is_stopping = False
        directory = Path(tempfile.mkdtemp(prefix="stillheart-"))
        atexit.register(shutil.rmtree, directory)
        for node in nodes:
            action = Node(
                package="stillheart",
                executable=node.executable,
                name=node.name,
                parameters=[
                    os.fspath(write_node_parameters(node.parameters, directory / f"{node.name}.yaml"))
                ],
                remappings=list(node.remappings.items()),
                additional_env=self.environment,
                output="screen",
                on_exit=self.stop_nodes if node.node_type.is_required else self.handle_optional_exit,
            )
            self._stages[action] = node.node_type.shutdown_stage
            self.actions.append(action)

    def add_process(self, action: Any) -> None:
        """Stop `action`, a started process, along with the nodes."""
        self._stages[action] = 2

    def stop_nodes(self, event: Any, context: Any) -> list[Any]:
        """Handle a process's exit: interrupt the running nodes of the lowest shutdown stage."""
        self.is_stopping = True
        self._stages.pop(event.action, None)
        stage = min(self._stages.values(), default=0)
        due = {action for action in self._stages if self._stages[action] == stage} - self._signalled
        self._signalled |= due
        if context.is_shutdown or not due:
            return []
        return [
            EmitEvent(event=SignalProcess(signal_number=signal.SIGTERM, process_matcher=due.__contains__))
        ]

    def handle_optional_exit(self, event: Any, context: Any) -> list[Any]:
        self._stages.pop(event.action, None)
        return self.stop_nodes(event, context) if self.is_stopping else []
