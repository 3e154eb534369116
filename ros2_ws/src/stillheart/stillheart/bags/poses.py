"""Pose topics as arrays, whichever message type carries them, and as a motion."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stillheart.bags.columns import Columns
from stillheart.bags.reader import Bag
from stillheart.bags.recorded_topics import get_recorded_latency
from stillheart.ros import topics
from stillheart_core.arrays import Floats
from stillheart_core.control.target_filter import MAX_TARGET_DISTANCE
from stillheart_core.errors import StillheartError, build_unknown_name_error
from stillheart_core.geometry import IDENTITY
from stillheart_core.motion import Motion, MotionOptions
from stillheart_core.motion.dropouts import find_dropouts
from stillheart_core.motion.samples import MAX_RANGE, build_motion
from stillheart_core.tables import LENGTH_UNITS, Table, name_file_in_errors

STAMP, FRAME, POSITION, ORIENTATION = "header.stamp", "header.frame_id", "pose.position", "pose.orientation"
POSE_FIELDS = {
    "geometry_msgs/msg/PoseStamped": (POSITION, ORIENTATION),
    "geometry_msgs/msg/TransformStamped": ("transform.translation", "transform.rotation"),
    "geometry_msgs/msg/PoseWithCovarianceStamped": ("pose.pose.position", "pose.pose.orientation"),
    "nav_msgs/msg/Odometry": ("pose.pose.position", "pose.pose.orientation"),
    "geometry_msgs/msg/PointStamped": ("point",),
}
TF_TYPES = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
MIN_RANGE = 1e-4
"""A target that moves less than this in the given unit, m, is in a larger unit."""


class Poses(NamedTuple):
    """One row for each message, in order of receipt."""

    stamps: Floats
    received: Floats
    positions: Floats
    orientations: Floats
    """x, y, z, w."""

    @classmethod
    def from_columns(cls, columns: Columns) -> Poses:
        """Build from the columns that `get_pose_fields` names."""
        stamps = columns[STAMP]
        position, *orientation = next(names for names in POSE_FIELDS.values() if names[0] in columns)
        orientations = columns[orientation[0]] if orientation else np.tile(IDENTITY, (len(stamps), 1))
        return cls(stamps, columns["received"], columns[position], orientations)

    def valid(self) -> Poses:
        """Return the poses in order of capture, without repeats, dropouts and the dVRK's zero stamps."""
        is_finite = np.isfinite(self.orientations).all(axis=1)
        rows = np.flatnonzero((self.stamps > 0) & is_finite & ~find_dropouts(self.positions))
        rows = rows[np.unique(self.stamps[rows], return_index=True)[1]]
        return Poses(*(column[rows] for column in self))


def get_pose_fields(bag: Bag, topic: str) -> list[str]:
    """Return the fields to request from `Bag.columns` for a pose topic."""
    message_type = bag.get_topic(topic).type
    if message_type not in POSE_FIELDS:
        raise StillheartError(f"{topic} holds {message_type}, not poses; {_format_pose_topics(bag)}")
    return [STAMP, *POSE_FIELDS[message_type]]


def read_tables(
    bag: Bag, pose_sources: Collection[str], fields_by_topic: Mapping[str, Sequence[str]]
) -> dict[str, Columns]:
    """Like `Bag.columns`, plus the fields of a PoseStamped for each pose topic or `/tf:CHILD_FRAME`."""
    tf_sources = [name for name in pose_sources if bag.get_topic(name.partition(":")[0]).type in TF_TYPES]
    pose_fields = {
        name: [*get_pose_fields(bag, name), FRAME] for name in pose_sources if name not in tf_sources
    }
    tables = bag.columns({**fields_by_topic, **pose_fields})
    for name in pose_fields:
        poses = Poses.from_columns(tables[name])
        tables[name] |= {POSITION: poses.positions, ORIENTATION: poses.orientations}
        tables[name] = {key: tables[name][key] for key in ("received", STAMP, FRAME, POSITION, ORIENTATION)}
    return tables | {name: _read_transforms(bag, name) for name in tf_sources}


def read_poses(bag: Bag, topic: str) -> Poses:
    return Poses.from_columns(read_tables(bag, [topic], {})[topic])


def _read_transforms(bag: Bag, source: str) -> Columns:
    """Return the poses of one child frame in its parent frame; by default, of the only one that moves."""
    topic, _, child = source.partition(":")
    rows, parents = defaultdict(list), defaultdict(list)
    for _, received, message in bag.messages([topic]):
        for item in message.transforms:
            stamp, p, q = item.header.stamp, item.transform.translation, item.transform.rotation
            name = item.child_frame_id.lstrip("/")
            rows[name].append((received, stamp.sec + 1e-9 * stamp.nanosec, p.x, p.y, p.z, q.x, q.y, q.z, q.w))
            parents[name].append(item.header.frame_id)
    if not child:
        moving = [name for name in rows if len({row[2:5] for row in rows[name]}) > 1]
        if len(moving) != 1:
            choices = ", ".join(f"{topic}:{name}" for name in moving or rows)
            raise StillheartError(f"{len(moving)} frames move on {topic}; name one of: {choices}")
        child = moving[0]
    if (child := child.lstrip("/")) not in rows:
        raise build_unknown_name_error(f"child frame on {topic}", child, rows)
    values = np.array(rows[child])
    return {
        "received": values[:, 0],
        STAMP: values[:, 1],
        FRAME: np.array(parents[child], object),
        POSITION: values[:, 2:5],
        ORIENTATION: values[:, 5:],
    }


def convert_to_metres(positions: Floats, units_option: str, source: str) -> Floats:
    """Return `positions` in metres, with NaN for dropouts. Raise if they contradict `units_option`."""
    is_dropout = find_dropouts(positions)
    scale = LENGTH_UNITS[units_option or "m"]
    if len(measured := positions[~is_dropout]):
        distance = float(np.median(np.linalg.norm(measured, axis=1)))
        extent = float(np.ptp(measured, axis=0).max())
        if scale * distance > MAX_TARGET_DISTANCE:
            raise StillheartError(
                f"{source} is {scale * distance:.0f} m away, so it is in a smaller unit; "
                "for millimetres, give --units mm"
            )
        if (
            scale < 1
            and distance <= MAX_TARGET_DISTANCE
            and scale * extent < MIN_RANGE
            and extent < MAX_RANGE
        ):
            raise StillheartError(
                f"{source} is in metres, but --units says {units_option}: "
                f"it would span {1000 * scale * extent:.2g} mm"
            )
    return np.where(is_dropout[:, None], np.nan, scale * positions)


def list_pose_topics(bag: Bag) -> list[str]:
    """Return the topics of poses or, if there are none, those of tf."""
    types = {name: topic.type for name, topic in bag.topics.items() if topic.messages}
    return [name for name in types if types[name] in POSE_FIELDS] or [
        name for name in types if types[name] in TF_TYPES and not name.endswith("_static")
    ]


def select_target_topic(bag: Bag, preferred_topics: Sequence[str], option: str) -> str:
    """Return the first of `preferred_topics` that the bag has, or else its only pose topic."""
    pose_topics = list_pose_topics(bag)
    candidates = [name for name in preferred_topics if name in pose_topics][:1] or pose_topics
    if len(candidates) != 1:
        raise StillheartError(
            f"name the target's topic in {bag.path} with {option}; {_format_pose_topics(bag)}"
        )
    return candidates[0]


def _format_pose_topics(bag: Bag) -> str:
    return "its pose topics: " + (", ".join(list_pose_topics(bag)) or "none")


def read_motion(path: str | Path, topic: str = "", options: MotionOptions = MotionOptions()) -> Motion:
    """By default read the true target if the bag has it, else the tracked one, else its only pose topic."""
    bag = Bag(path)
    topic = topic or select_target_topic(bag, [topics.TRUTH, topics.TARGET], "--columns")
    with name_file_in_errors(bag.path):
        tables = read_tables(bag, [topic], {topics.BEAT: ["stamp"]} if bag.has_messages(topics.BEAT) else {})
        columns = tables[topic]
        positions = convert_to_metres(columns[POSITION], options.units, topic)
        stamps = np.where(columns[STAMP] > 0, columns[STAMP], np.nan)
        if np.isnan(stamps).all():
            raise StillheartError(f"every stamp on {topic} is zero; poses need their capture time")
        order = np.argsort(stamps, kind="stable")
        names = ["time (s)", "x (m)", "y (m)", "z (m)", "frame_id"]
        table = Table(names, [stamps, *positions.T, columns[FRAME]], np.arange(len(stamps)) + 1).select_rows(
            order
        )
        source = f"{topic} of a bag" + (f"; {bag.run['credit']}" if "credit" in bag.run else "")
        motion = build_motion(
            bag.path.name, table, dataclasses.replace(options, columns="", units=""), source
        )
    if topics.BEAT not in tables:
        return motion
    start = np.nanmin(stamps[np.isfinite(positions).all(axis=1)])
    start -= 0.0 if topic == topics.TRUTH else get_recorded_latency(bag.run)
    return dataclasses.replace(motion, beat_times=np.unique(tables[topics.BEAT]["stamp"]) - start)
