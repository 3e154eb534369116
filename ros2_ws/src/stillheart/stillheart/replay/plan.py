"""The inputs, nodes and parameters of a replay, checked before it starts."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from stillheart.bags import Bag
from stillheart.bags.recorded_topics import (
    get_recorded_arms,
    get_recorded_latency,
    get_stored_name,
    load_registration,
)
from stillheart.graph.description import (
    CONTROL,
    RECOGNITION,
    SIMULATED_ARM,
    build_arm_options,
    resolve_simulation_parameters,
)
from stillheart.graph.parameter_files import EVERY_NODE, Parameters
from stillheart.graph.plans import GraphPlan, build_plan
from stillheart.graph.routing import SIMULATED_TIME, Options, build_settings, get_arms
from stillheart.node_settings.dvrk_console import DvrkConsoleSettings
from stillheart.replay.inputs import Inputs, Selection

COPIED_KEYS = ("motion", "credit", "tracker")
"""Of the bag's run description."""


class ReplayPlan(NamedTuple):
    inputs: Inputs
    graph: GraphPlan
    """All nodes but the player, on the bag's time."""


def plan_replay(
    selection: Selection,
    files: Sequence[Path],
    options: Options,
    *,
    has_gestures: bool = True,
    display_nodes: Sequence[str] = (),
) -> ReplayPlan:
    bag = Bag(selection.bag)
    defaults = _get_recorded_defaults(bag)
    parameters = resolve_simulation_parameters([defaults, *files], options)
    arms = get_arms(parameters)
    tracked = None
    if selection.track:
        from stillheart.replay.tracking import track_images

        tracked = track_images(bag, parameters["stereo_tracker"])
    inputs = Inputs(bag, selection, [arm.master for arm in arms], tracked)
    registration = build_settings(parameters, "dvrk_bridge").registration
    if not registration.tracker_frame:
        registration = load_registration(bag.run, get_recorded_arms(bag.run)[0])
    arm_frame = parameters["dvrk_sim"].get("base_frame") or arms[0].base_frame
    registration = inputs.register_target(arm_frame, registration)
    # The inputs play under the default pedal names. The recorded operator works the master arm.
    fixed_values = {f"registration.{name}": value for name, value in dataclasses.asdict(registration).items()}
    fixed_values |= dataclasses.asdict(DvrkConsoleSettings()) | {SIMULATED_TIME: True}
    options = {**options, EVERY_NODE: {**options.get(EVERY_NODE, {}), **fixed_values}}
    parameters = resolve_simulation_parameters(
        [defaults, *files], options | {"scripted_operator": {"teleoperate": False}}
    )
    # The default model takes video only, and is left out if the bag has none. A chosen model must be fed.
    if model := has_gestures and parameters["feature_extractor"].get("model"):
        from stillheart_core.gestures.bundle import require_live_inputs

        require_live_inputs(model, inputs.has_video, len(arms))
    recognition = RECOGNITION if model or (has_gestures and inputs.has_video) else ()
    graph = build_plan([*CONTROL, *SIMULATED_ARM, *recognition, *display_nodes], parameters)
    graph.description["motion"] = selection.bag.resolve().name
    graph.description |= {key: bag.run[key] for key in COPIED_KEYS if key in bag.run}
    return ReplayPlan(inputs, graph)


def _get_recorded_defaults(bag: Bag) -> Parameters:
    """Return the parameters that describe the recording itself. Files and options override them."""
    arms = get_recorded_arms(bag.run)
    values = {"target.latency": get_recorded_latency(bag.run)}
    if len(arms) > 1:
        values |= build_arm_options([arm.short_name for arm in arms], ())[EVERY_NODE]
    # A master that was never aligned with the tool would be ignored throughout.
    was_aligned = any(bag.has_messages(get_stored_name(f"{arm.master}/move_cp")) for arm in arms)
    return {
        EVERY_NODE: values,
        "dvrk_bridge": {"teleoperation.align": was_aligned},
        "console": {"simulated": True},
    }
