"""Every executable, its settings class and its role. Importing a settings class needs no ROS."""

from __future__ import annotations

import functools
import pkgutil
from typing import NamedTuple

from stillheart_core.settings import Settings


class NodeType(NamedTuple):
    settings_class: str
    """As `module:Class`."""
    is_per_arm: bool = False
    is_required: bool = True
    """Whether the graph ends when this node exits."""
    shutdown_stage: int = 2
    """Lower stages exit first: the bridge retreats while its watchdog, its arm and the recorder still run."""


_SETTINGS = "stillheart.node_settings"
NODE_TYPES = {
    "compensation_controller": NodeType(
        "stillheart_core.control.control_loop:ControlSettings", is_per_arm=True
    ),
    "dvrk_bridge": NodeType(f"{_SETTINGS}.dvrk_bridge:BridgeNodeSettings", is_per_arm=True, shutdown_stage=0),
    "bridge_watchdog": NodeType(
        f"{_SETTINGS}.bridge_watchdog:WatchdogSettings", is_per_arm=True, shutdown_stage=1
    ),
    "dvrk_sim": NodeType(f"{_SETTINGS}.dvrk_sim:SimSettings", is_per_arm=True),
    "scripted_operator": NodeType(f"{_SETTINGS}.scripted_operator:OperatorNodeSettings", is_per_arm=True),
    "target_tracker": NodeType(f"{_SETTINGS}.target_tracker:TargetTrackerSettings"),
    "simulated_endoscope": NodeType(f"{_SETTINGS}.simulated_endoscope:SimulatedEndoscopeSettings"),
    "video_player": NodeType(f"{_SETTINGS}.video_player:VideoPlayerSettings"),
    "stereo_tracker": NodeType(f"{_SETTINGS}.stereo_tracker:StereoTrackerSettings"),
    "suturing_camera": NodeType("stillheart_core.gestures.settings:CameraSettings", is_required=False),
    "feature_extractor": NodeType("stillheart_core.gestures.settings:ExtractorSettings", is_required=False),
    "gesture_recognizer": NodeType("stillheart_core.gestures.settings:RecognizerSettings", is_required=False),
    "console": NodeType(f"{_SETTINGS}.console:ConsoleSettings", is_required=False),
    "visualiser": NodeType(f"{_SETTINGS}.visualiser:VisualiserSettings", is_required=False),
    "recorder": NodeType(f"{_SETTINGS}.recorder:RecorderSettings", shutdown_stage=3),
    "bag_player": NodeType(f"{_SETTINGS}.bag_player:PlayerSettings"),
}


@functools.cache
def load_default_settings(executable: str) -> Settings:
    return pkgutil.resolve_name(NODE_TYPES[executable].settings_class)()


@functools.cache
def get_parameter_names(executable: str) -> frozenset[str]:
    return frozenset(load_default_settings(executable).get_fields())
