"""The one description of the graph. The launch files and the commands both start what it lists."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stillheart.graph.isolation import LAUNCH_DIRECTORY
from stillheart.graph.parameter_files import EVERY_NODE, Parameters
from stillheart.graph.registry import NODE_TYPES, NodeType
from stillheart.graph.routing import SIMULATED_TIME, Options, build_settings, get_arms, resolve_parameters
from stillheart.ros import topics

CONTROL = ("compensation_controller", "dvrk_bridge", "bridge_watchdog")
SIMULATED_ARM = ("dvrk_sim", "scripted_operator")
RECOGNITION = ("feature_extractor", "gesture_recognizer")
DISPLAY = ("console", "visualiser")
SIMULATION_FILES = (LAUNCH_DIRECTORY / "sim.yaml", LAUNCH_DIRECTORY / "sim_arm_model.yaml")
# The nodes' matrices are small: a pool of BLAS threads would only spin, and slow start-up.
SINGLE_THREAD_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


@dataclass(frozen=True)
class NodeSpec:
    """One process of an executable of the `stillheart` package. Parameters are keyed by dotted name."""

    executable: str
    parameters: dict[str, Any] = field(default_factory=dict)
    remappings: dict[str, str] = field(default_factory=dict)
    arm_names: topics.ArmNames = topics.ArmNames()

    @property
    def name(self) -> str:
        return self.arm_names.get_node_name(self.executable)

    @property
    def node_type(self) -> NodeType:
        return NODE_TYPES[self.executable]


def build_arm_options(arms: Sequence[str], masters: Sequence[str]) -> Options:
    """Return the options that name `arms`. Two arms with no `masters` get MTMR and MTML."""
    if len(arms) == 2 and not masters:
        masters = (topics.MASTER, topics.SECOND_MASTER)
    values: dict[str, Any] = {}
    for name, given in (("arm", arms), ("master", masters)):
        values |= {name: given[0] if given else None, f"other_{name}s": list(given[1:]) or None}
    return {EVERY_NODE: values}


def resolve_simulation_parameters(files: Sequence[Path | Parameters], options: Options) -> Parameters:
    """Resolve the parameters of any graph with the simulated arm: the demo's, or a replay's."""
    return resolve_parameters((*SIMULATION_FILES, *files), options)


def describe_nodes(executables: Iterable[str], parameters: Parameters) -> list[NodeSpec]:
    """Return one node for each executable, or for each arm. The recorder is first, if its `out` is set."""
    arms, nodes, resolved_values = get_arms(parameters), [], {}
    for executable in executables:
        for arm_names in arms if NODE_TYPES[executable].is_per_arm else arms[:1]:
            node, resolved_values[arm_names.get_node_name(executable)] = _describe_node(
                executable, arm_names, parameters
            )
            nodes.append(node)
    recorder = parameters["recorder"]
    if not recorder.get("out"):
        return nodes
    run = json.loads(recorder.get("run", "{}")) | {"parameters": resolved_values}
    return [_describe_node("recorder", arms[0], {"recorder": recorder | {"run": json.dumps(run)}})[0], *nodes]


def _describe_node(
    executable: str, arm_names: topics.ArmNames, parameters: Parameters
) -> tuple[NodeSpec, dict[str, Any]]:
    """Return the node with its validated overrides, and the value of each of its parameters."""
    node_name = arm_names.get_node_name(executable)
    settings = build_settings(parameters, node_name, executable)
    values = {name: settings.get_value(name) for name in settings.get_fields()}
    overrides = {name: value for name, value in values.items() if name in parameters[node_name]}
    if parameters[node_name].get(SIMULATED_TIME):
        overrides[SIMULATED_TIME] = True
    # Relative names, so that the rules hold under any namespace.
    remappings = {
        topic.lstrip("/"): arm_names.get_topic(topic).lstrip("/")
        for topic in topics.PER_ARM
        if not arm_names.is_primary
    }
    return NodeSpec(executable, overrides, remappings, arm_names), values
