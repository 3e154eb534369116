"""Maps each input of the graph to the topic of a bag that supplies it."""

from __future__ import annotations

from collections.abc import Sequence

from stillheart.bags import Bag
from stillheart.bags.poses import select_target_topic
from stillheart.bags.recorded_topics import (
    CAMERA_PEDAL,
    IMAGES,
    POSE,
    get_input_types,
    get_recorded_arms,
    get_stored_name,
)
from stillheart.ros import topics
from stillheart_core.errors import StillheartError, build_unknown_name_error

TARGET_COMPANIONS = (topics.TRUTH, topics.TRACKER_STATUS)
"""These describe /stillheart/target, and so no other target."""


def find_sources(
    bag: Bag, remappings: Sequence[str], masters: Sequence[str], *, requires_target: bool
) -> dict[str, str]:
    """Return the bag's topic for each input that it has. Each of `remappings` is BAG_TOPIC:=GRAPH_TOPIC."""
    types, pedals = get_input_types(masters), bag.run.get("pedals", {})
    candidates = [(name, name) for name in types]
    for master, recorded in zip(masters, get_recorded_arms(bag.run), strict=False):
        for name in ("measured_cp", "gripper/measured_js"):
            candidates.append(
                (get_stored_name(f"{master}/{name}"), get_stored_name(f"{recorded.master}/{name}"))
            )
    candidates += [(topics.CLUTCH, "/footpedals/clutch"), (CAMERA_PEDAL, "/footpedals/camera")]
    candidates += [(topics.CLUTCH, pedals.get("clutch", "")), (CAMERA_PEDAL, pedals.get("camera", ""))]
    sources = {name: source for name, source in candidates if bag.has_messages(source)}
    for rule in remappings:
        source, separator, name = rule.partition(":=")
        if not separator:
            raise StillheartError(f"a remapping is BAG_TOPIC:=GRAPH_TOPIC, not {rule!r}")
        if name not in types:
            raise build_unknown_name_error("input of the graph", name, types)
        # A remapped topic no longer plays under its own name, and a new camera replaces the old one.
        replaced = IMAGES if name in IMAGES else {}
        sources = {
            key: value for key, value in sources.items() if not key == value == source and key not in replaced
        }
        sources[name] = source
    if requires_target and topics.TARGET not in sources:
        sources[topics.TARGET] = select_target_topic(bag, [], f"--remap TOPIC:={topics.TARGET}")
    if sources.get(topics.TARGET, topics.TARGET) != topics.TARGET:
        sources = {
            name: source
            for name, source in sources.items()
            if name != source or name not in TARGET_COMPANIONS
        }
    if topics.COMPRESSED_IMAGE in sources:
        sources.pop(topics.IMAGE, None)
    for name, source in sources.items():
        if types[name] not in (POSE, message_type := bag.get_topic(source.partition(":")[0]).type):
            raise StillheartError(f"{source} holds {message_type}, but {name} takes {types[name]}")
    return sources
