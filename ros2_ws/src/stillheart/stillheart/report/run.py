"""The data of each arm in a bag, read in one pass."""

from __future__ import annotations

import contextlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stillheart.bags import Bag, Columns, Poses
from stillheart.bags.poses import FRAME, POSITION, STAMP, convert_to_metres, read_tables, select_target_topic
from stillheart.bags.recorded_topics import (
    get_recorded_arms,
    get_recorded_latency,
    get_recorded_parameters,
    get_stored_name,
    load_registration,
)
from stillheart.ros import topics
from stillheart.ros.topics import ArmNames
from stillheart_core.arrays import Floats
from stillheart_core.control.registration import Registration
from stillheart_core.errors import StillheartError
from stillheart_core.geometry import rotate_vector

FIELDS = {
    topics.STATE: [
        STAMP,
        "state",
        "reason",
        "mode",
        "force",
        "offset",
        "tissue_normal",
        "tip_offset",
        "alarm",
    ],
    topics.SAFETY: [STAMP, "detail"],
    topics.COMMAND: [STAMP, "previous_latency"],
    topics.WATCHDOG: ["data"],
    topics.GESTURE: [STAMP, "label", "searched"],
    topics.GESTURE_TRUTH: [STAMP, "label"],
    topics.GESTURE_NAMES: ["data"],
}
ACTIVE_STATES = ("engaging", "engaged")
MAX_STATE_AGE = 0.25


class Sources(NamedTuple):
    """How to read a lab's own bag. The defaults fit a bag of stillheart's recorder."""

    target: str = ""
    tool: str = ""
    registration: Registration = Registration()
    units: str = ""
    """Of the target's positions."""
    latency: float | None = None
    """Overrides the recorded `target.latency`."""


@dataclass(frozen=True)
class Run:
    """One arm's part of a run. Positions are in the arm's frame; the target's stamps are capture times."""

    path: Path
    description: dict[str, Any]
    problems: list[str]
    arm: ArmNames
    target_topic: str
    target: Poses
    dropped_pose_count: int
    tool: Poses | None
    columns: dict[str, Columns]
    """By the topic's name for the primary arm. A topic that the bag lacks is missing."""
    set_point_times: Floats

    @property
    def start(self) -> float:
        return float(self.target.stamps[0])

    @property
    def state(self) -> Columns | None:
        return self.columns.get(topics.STATE)

    def get_parameters(self, executable: str) -> dict[str, Any]:
        """Return the recorded parameters of this arm's node."""
        return get_recorded_parameters(self.description, self.arm.get_node_name(executable))

    @cached_property
    def gesture_names(self) -> dict[str, str]:
        with contextlib.suppress(KeyError, AttributeError, ValueError):
            names = json.loads(self.columns[topics.GESTURE_NAMES]["data"][-1])
            return {label: str(name) for label, name in names.items()}
        return {}

    @cached_property
    def tip_positions(self) -> Floats:
        """The jaw pivot's positions, translated by the tip offset along the tool's z axis."""
        assert self.tool
        if self.state is None:
            return self.tool.positions
        axes = np.stack(rotate_vector(tuple(self.tool.orientations.T), (0.0, 0.0, 1.0)), axis=1)
        return (
            self.tool.positions
            + axes * self.state["tip_offset"][self.find_state_rows(self.tool.stamps), None]
        )

    def find_state_rows(self, times: Floats) -> NDArray[np.intp]:
        return find_latest_rows(self.columns[topics.STATE][STAMP], times)

    def has_state(self, times: Floats) -> NDArray[np.bool_]:
        """Return whether the bridge's latest state is at most `MAX_STATE_AGE` old at each time."""
        ages = times - self.columns[topics.STATE][STAMP][self.find_state_rows(times)]
        return (ages >= 0) & (ages < MAX_STATE_AGE)

    def is_engaged(self, times: Floats) -> NDArray[np.bool_]:
        """A bag without the bridge's state counts as always engaged."""
        if self.state is None:
            return np.ones(times.shape, bool)
        return (self.state["state"] == "engaged")[self.find_state_rows(times)] & self.has_state(times)


def find_latest_rows(stamps: Floats, times: Floats) -> NDArray[np.intp]:
    return (np.searchsorted(stamps, times, side="right") - 1).clip(0)


def load_runs(path: Path, sources: Sources, *, requires_tool: bool = True) -> list[Run]:
    """Return one run for each arm, or only the primary arm's if `sources` names a tool."""
    bag = Bag(path)
    arms = get_recorded_arms(bag.run)[: 1 if sources.tool else None]
    target_topic = sources.target or select_target_topic(bag, [topics.TRUTH, topics.TARGET], "--target")
    tool_topics = [sources.tool or _find_tool_topic(bag, arm, target_topic) for arm in arms]
    if requires_tool and not (tool_topics[0] or bag.has_messages(topics.STATE)):
        raise StillheartError(
            f"{bag.path} has no /{arms[0].short_name}/measured_cp: name the tool's pose topic with --tool, "
            "or let `stillheart replay` simulate an arm on it"
        )
    fields = {arm.get_topic(name): names for arm in arms for name, names in FIELDS.items()}
    fields |= {get_stored_name(f"{arm.arm}/servo_cp"): [] for arm in arms}
    fields = {name: names for name, names in fields.items() if bag.has_messages(name)}
    tables = read_tables(bag, {target_topic, *filter(None, tool_topics)}, fields)
    for table in tables.values():
        if STAMP in table:
            order = np.argsort(table[STAMP], kind="stable")
            table.update({name: column[order] for name, column in table.items()})

    target_table = tables[target_topic]
    positions = convert_to_metres(target_table[POSITION], sources.units, f"{path}: {target_topic}")
    target, target_frame = _get_valid_poses(target_table | {POSITION: positions})
    if len(target.stamps) < 2:
        raise StillheartError(
            f"{path}: {target_topic} has fewer than two poses with a stamp and a valid position"
        )
    if target_topic != topics.TRUTH:
        latency = get_recorded_latency(bag.run) if sources.latency is None else sources.latency
        target = target._replace(stamps=target.stamps - latency)
    runs = []
    for arm, tool_topic in zip(arms, tool_topics, strict=True):
        tool, tool_frame = _get_valid_poses(tables[tool_topic]) if tool_topic else (None, "")
        registration = (
            sources.registration if sources.registration.tracker_frame else load_registration(bag.run, arm)
        )
        arm_target, frame = target, target_frame
        if frame and frame == registration.tracker_frame:
            positions = np.stack(registration.transform_to_arm(tuple(target.positions.T)), axis=1)
            arm_target, frame = target._replace(positions=positions), registration.arm_frame
        if frame and tool_frame and frame != tool_frame:
            raise StillheartError(
                f"{path}: the target is in frame {frame!r} and the tool in {tool_frame!r}; "
                "give the file that `stillheart register` wrote with --registration"
            )
        set_points = tables.get(get_stored_name(f"{arm.arm}/servo_cp"), {"sent": np.empty(0)})
        columns = {name: tables[arm.get_topic(name)] for name in FIELDS if arm.get_topic(name) in tables}
        dropped_count = len(target_table[STAMP]) - len(target.stamps)
        tool = tool if tool and len(tool.stamps) > 1 else None
        runs.append(
            Run(
                path,
                bag.run,
                bag.problems,
                arm,
                target_topic,
                arm_target,
                dropped_count,
                tool,
                columns,
                np.sort(set_points["sent"]),
            )
        )
    return runs


def _get_valid_poses(columns: Columns) -> tuple[Poses, str]:
    """Return the valid poses, and the frame of the first."""
    frames = columns[FRAME][columns[STAMP] > 0]
    return Poses.from_columns(columns).valid(), frames[0] if len(frames) else ""


def _find_tool_topic(bag: Bag, arm: ArmNames, target_topic: str) -> str:
    suffixes = (f"/{arm.short_name}/measured_cp", f"/{arm.short_name}/position_cartesian_current")
    names = (name for name in bag.topics if name.endswith(suffixes) and name != target_topic)
    return next(filter(bag.has_messages, names), "")
