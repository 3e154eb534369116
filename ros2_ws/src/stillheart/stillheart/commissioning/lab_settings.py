"""The settings that a set-up command takes from a lab's parameter files. Needs no ROS."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from stillheart.graph.parameter_files import EVERY_NODE, Parameters
from stillheart.graph.routing import build_settings, get_arms, resolve_parameters
from stillheart.graph.stereo_scenes import REHEARSAL_OVERRIDES
from stillheart.node_settings.dvrk_bridge import BridgeNodeSettings
from stillheart.node_settings.stereo_tracker import StereoTrackerSettings
from stillheart.ros.topics import ArmNames


def load_lab_settings(
    files: Sequence[Path], arm: str | None, is_rehearsal: bool
) -> tuple[BridgeNodeSettings, StereoTrackerSettings, ArmNames]:
    """Return the settings of the bridge of `arm` and of the stereo tracker, and the arm's names.

    `arm` is the primary arm, unless `files` list it in `other_arms`.
    """
    layers: list[Path | Parameters] = [*files, REHEARSAL_OVERRIDES if is_rehearsal else {}]
    parameters = resolve_parameters(layers, {})
    arms = {names.arm.strip("/"): names for names in get_arms(parameters)}
    if (arm_names := arms.get((arm or "").strip("/"))) is None:
        parameters = resolve_parameters(layers, {EVERY_NODE: {"arm": arm}})
        arm_names = get_arms(parameters)[0]
    bridge = build_settings(parameters, arm_names.get_node_name("dvrk_bridge"), "dvrk_bridge")
    return bridge, build_settings(parameters, "stereo_tracker"), arm_names
