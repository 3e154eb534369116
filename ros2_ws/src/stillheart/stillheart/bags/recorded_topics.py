"""The topics of a run's bag, and those of them that are inputs."""

from __future__ import annotations

import importlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from stillheart.ros import topics
from stillheart.ros.topics import ArmNames
from stillheart_core.control.registration import Registration

POSE = "geometry_msgs/msg/PoseStamped"
JOINTS = "sensor_msgs/msg/JointState"
GESTURE = "stillheart_msgs/msg/Gesture"
JOY = "sensor_msgs/msg/Joy"
HEADER = "std_msgs/msg/Header"
STRING = "std_msgs/msg/String"
TRACKER_STATUS = "stillheart_msgs/msg/TrackerStatus"
SAFETY_STATUS = "stillheart_msgs/msg/SafetyStatus"
JPEG = "sensor_msgs/msg/CompressedImage"
IMAGES = {topics.COMPRESSED_IMAGE: JPEG, topics.IMAGE: "sensor_msgs/msg/Image"}
CAMERA_PEDAL = "/console/camera"


class RecordedTopic(NamedTuple):
    type: str
    latched: bool = False


def get_stored_name(topic: str) -> str:
    """Return the name in a bag of a topic that is absolute, or relative to the graph's namespace."""
    return "/" + "/".join(filter(None, topic.split("/")))


def get_recorded_topics(arms: Sequence[ArmNames] = (ArmNames(),)) -> dict[str, RecordedTopic]:
    """Return the topics that are always recorded, by the names that a node subscribes to."""
    types = {
        topics.TARGET: POSE,
        topics.TRUTH: POSE,
        topics.TRACKER_STATUS: TRACKER_STATUS,
        topics.BEAT: HEADER,
        topics.TARGET_FAULT: STRING,
        topics.COMPRESSED_IMAGE: JPEG,
        topics.PREVIEW: JPEG,
        topics.STABILISED: JPEG,
        topics.GESTURE: GESTURE,
        topics.GESTURE_TRUTH: GESTURE,
        topics.DIAGNOSTICS: "diagnostic_msgs/msg/DiagnosticArray",
    }
    latched_types = {topics.GESTURE_NAMES: STRING}
    for names in arms:
        arm, master = names.arm.rstrip("/"), names.master.rstrip("/")
        types |= {
            names.get_topic(topics.COMMAND): "stillheart_msgs/msg/Command",
            names.get_topic(topics.STATE): "stillheart_msgs/msg/BridgeState",
            names.get_topic(topics.SAFETY): SAFETY_STATUS,
            names.get_topic(topics.WATCHDOG): "std_msgs/msg/Bool",
            **{f"{arm}/{name}": POSE for name in ("measured_cp", "local/measured_cp", "servo_cp")},
            **{f"{arm}/{name}": JOINTS for name in ("measured_js", "jaw/measured_js", "jaw/servo_jp")},
            f"{arm}/body/servo_cf": "geometry_msgs/msg/WrenchStamped",
            f"{arm}/hold": "std_msgs/msg/Empty",
            f"{master}/measured_cp": POSE,
            f"{master}/move_cp": POSE,
            f"{master}/gripper/measured_js": JOINTS,
        }
        latched_types[f"{arm}/operating_state"] = "crtk_msgs/msg/OperatingState"
    return {
        name: RecordedTopic(value, name in latched_types) for name, value in (types | latched_types).items()
    }


def get_stored_types(arms: Sequence[ArmNames] = (ArmNames(),)) -> dict[str, str]:
    """Return the message type of each of `get_recorded_topics`, by its name in a bag."""
    return {get_stored_name(name): topic.type for name, topic in get_recorded_topics(arms).items()}


def get_input_types(masters: Sequence[str] = (topics.MASTER,)) -> dict[str, str]:
    """Return all that a replay may publish. The truths are for scoring; the scripted operator engages."""
    return {
        topics.TARGET: POSE,
        topics.TRUTH: POSE,
        topics.TRACKER_STATUS: TRACKER_STATUS,
        topics.BEAT: HEADER,
        **{get_stored_name(f"{master}/measured_cp"): POSE for master in masters},
        **{get_stored_name(f"{master}/gripper/measured_js"): JOINTS for master in masters},
        topics.CLUTCH: JOY,
        CAMERA_PEDAL: JOY,
        topics.GESTURE_TRUTH: GESTURE,
        topics.PREVIEW: JPEG,
        topics.STABILISED: JPEG,
        **IMAGES,
    }


def get_recorded_arms(run: Mapping[str, Any]) -> list[ArmNames]:
    """Return the arms that a run description names, the primary arm first."""
    others = zip(run.get("other_arms", ()), run.get("other_masters", ()), strict=False)
    primary = ArmNames(run.get("arm", topics.ARM), run.get("master", topics.MASTER))
    return [primary, *(ArmNames(arm, master, is_primary=False) for arm, master in others)]


def get_recorded_parameters(run: Mapping[str, Any], node_name: str = "dvrk_bridge") -> dict[str, Any]:
    """Return one node's parameters by dotted name; none for a bag that stores no parameters."""
    return dict(run.get("parameters", {}).get(node_name, {}))


def get_recorded_latency(run: Mapping[str, Any]) -> float:
    """Return how long after capture the run's target poses are stamped, s."""
    return max(float(get_recorded_parameters(run).get("target.latency", 0.0)), 0.0)


def load_registration(run: Mapping[str, Any], arm: ArmNames) -> Registration:
    """Return the registration that `arm` used in the run."""
    parameters = get_recorded_parameters(run, arm.get_node_name("dvrk_bridge"))
    return extract_registration(parameters) or Registration().replace_values(run.get("registration", {}))


def extract_registration(parameters: Mapping[str, Any]) -> Registration | None:
    prefix = "registration."
    values = {
        name.removeprefix(prefix): value for name, value in parameters.items() if name.startswith(prefix)
    }
    return Registration().replace_values(values) if values else None


def get_message_class(message_type: str) -> Any:
    """Return the class that rclpy uses for `message_type`."""
    package, _, name = message_type.split("/")
    return getattr(importlib.import_module(f"{package}.msg"), name)
