"""Routes parameter files and options to nodes, and validates every value before any process starts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from stillheart.graph.parameter_files import EVERY_NODE, Parameters, read_parameter_file
from stillheart.graph.registry import NODE_TYPES, get_parameter_names, load_default_settings
from stillheart.ros import topics
from stillheart.ros.topics import ArmNames
from stillheart_core.errors import StillheartError, build_unknown_name_error
from stillheart_core.settings import Settings
from stillheart_core.simulation.scene import SECOND_ARM_PARAMETERS

SIMULATED_TIME = "use_sim_time"
ARM_IDENTITY = ("arm", "master", "other_arms", "other_masters")
# Nodes that disagreed on one of these would act on different arms, targets or pedals.
# A value under any node's name therefore goes to every node that has the parameter.
SHARED_NAMES = (
    *ARM_IDENTITY,
    "registration",
    "target.latency",
    "model",
    "console",
    "dvrk_version",
    "pedal_topic",
    "clutch_topic",
    "camera_topic",
    SIMULATED_TIME,
)

type Options = Mapping[str, Mapping[str, Any]]
"""As `Parameters`; a value of None means that the option was not given."""


def resolve_parameters(files: Iterable[Path | Parameters], options: Options) -> Parameters:
    """Return the overrides of every node, by node name. Later files win, and options win over files.

    An item of `files` may also be a file's content.
    """
    layers = [
        (str(file), read_parameter_file(file)) if isinstance(file, Path) else ("defaults", file)
        for file in files
    ]
    given = {
        section: {name: value for name, value in values.items() if value is not None}
        for section, values in options.items()
    }
    layers.append(("options", given))
    arms = _find_arms(layer for _, layer in layers)
    executables = get_executables_by_node_name(arms)
    parameters: Parameters = {node_name: {} for node_name in executables}
    for arm_names in arms[1:]:
        for executable, values in SECOND_ARM_PARAMETERS.items():
            parameters[arm_names.get_node_name(executable)] |= values
    for source, layer in layers:
        try:
            _apply_layer(layer, parameters, arms)
        except StillheartError as error:
            raise StillheartError(f"{source}: {error}") from None
    # The simulated heart and every simulated arm report in the primary arm's frame.
    frame = parameters["dvrk_sim"].get("base_frame") or arms[0].base_frame
    for sensor in ("target_tracker", "simulated_endoscope"):
        parameters[sensor].setdefault("frame", frame)
    for arm_names in arms[1:]:
        parameters[arm_names.get_node_name("dvrk_sim")]["base_frame"] = frame
        other_arms = [other for other in arms if other != arm_names]
        identity = {
            "arm": arm_names.arm,
            "master": arm_names.master,
            "other_arms": [other.arm for other in other_arms],
            "other_masters": [other.master for other in other_arms],
        }
        for node_name, executable in _get_arm_nodes(arm_names).items():
            parameters[node_name] |= {
                name: value for name, value in identity.items() if name in get_parameter_names(executable)
            }
    for node_name, executable in executables.items():
        build_settings(parameters, node_name, executable)
    return parameters


def build_settings(parameters: Parameters, node_name: str, executable: str = "") -> Any:
    """Return the validated `Settings` of one node. `executable` defaults to `node_name`."""
    values = {name: value for name, value in parameters[node_name].items() if name != SIMULATED_TIME}
    defaults: Settings = load_default_settings(executable or node_name)
    if not isinstance(use_sim_time := parameters[node_name].get(SIMULATED_TIME, False), bool):
        raise StillheartError(f"{SIMULATED_TIME} is {use_sim_time!r}: it must be true or false")
    try:
        return defaults.replace_values(values)
    except StillheartError as error:
        raise StillheartError(f"{node_name}: {error}") from None


def get_arms(parameters: Parameters) -> list[ArmNames]:
    """Return the arms of resolved `parameters`, the primary arm first."""
    return _find_arms([{EVERY_NODE: parameters["recorder"]}])


def get_executables_by_node_name(arms: Iterable[ArmNames]) -> dict[str, str]:
    executables = {executable: executable for executable in NODE_TYPES}
    for arm_names in arms:
        executables |= _get_arm_nodes(arm_names)
    return executables


def _get_arm_nodes(arm_names: ArmNames) -> dict[str, str]:
    return {
        arm_names.get_node_name(executable): executable
        for executable, node_type in NODE_TYPES.items()
        if node_type.is_per_arm
    }


def _find_arms(layers: Iterable[Parameters]) -> list[ArmNames]:
    identity: dict[str, Any] = {}
    for layer in layers:
        for section in sorted(layer.keys() & {EVERY_NODE, *NODE_TYPES}):
            identity |= {name: value for name, value in layer[section].items() if name in ARM_IDENTITY}
    settings: Any = load_default_settings("recorder").replace_values(identity)
    arms, masters = (settings.arm, *settings.other_arms), (settings.master, *settings.other_masters)
    if len(arms) != len(masters):
        raise StillheartError(f"each arm needs one master: the arms are {arms} and the masters are {masters}")
    for name in (*arms, *masters):
        if not topics.NAMESPACE_PATTERN.fullmatch(name):
            raise StillheartError(f"{name!r} is not a valid ROS name for an arm or a master")
    if len({name.strip("/") for name in (*arms, *masters)}) < 2 * len(arms):
        raise StillheartError(
            f"an arm or a master is named twice: the arms are {arms} and the masters are {masters}"
        )
    return [
        ArmNames(arm, master, index == 0)
        for index, (arm, master) in enumerate(zip(arms, masters, strict=True))
    ]


def _apply_layer(layer: Parameters, parameters: Parameters, arms: list[ArmNames]) -> None:
    """Apply `/**`, then each executable's section to all its nodes, then each other arm's sections."""
    executables = get_executables_by_node_name(arms)
    shared_values: dict[tuple[str, str], tuple[str, Any]] = {}
    for section in sorted(layer, key=lambda section: (section != EVERY_NODE, section not in NODE_TYPES)):
        if section != EVERY_NODE and section not in executables:
            raise build_unknown_name_error("node", section, executables)
        scope = next((nodes for arm in arms[1:] if section in (nodes := _get_arm_nodes(arm))), executables)
        owners = set(executables.values()) if section == EVERY_NODE else {executables[section]}
        valid_names = {SIMULATED_TIME}.union(*map(get_parameter_names, owners))
        for name, value in layer[section].items():
            if name not in valid_names:
                raise build_unknown_name_error(f"parameter of {section}", name, valid_names)
            is_shared = name in SHARED_NAMES or name.partition(".")[0] in SHARED_NAMES
            if is_shared:
                if name in ARM_IDENTITY and scope is not executables:
                    raise StillheartError(f"{section} cannot set {name}; use other_arms and other_masters")
                first_section, first_value = shared_values.setdefault(
                    (" ".join(scope), name), (section, value)
                )
                if first_value != value:
                    raise StillheartError(
                        f"{name} is {first_value!r} under {first_section} and {value!r} under {section}; "
                        "every node must use the same value"
                    )
            for node_name, executable in scope.items():
                has_parameter = name == SIMULATED_TIME or name in get_parameter_names(executable)
                if has_parameter and (is_shared or executable in owners):
                    parameters[node_name][name] = value
