"""The arms' kinematics in a bag, with any recorded compensation."""

from __future__ import annotations

import re

import numpy as np

from stillheart.bags import Bag, read_poses
from stillheart.bags.recorded_topics import get_recorded_arms
from stillheart.ros import topics
from stillheart_core.arrays import Floats
from stillheart_core.errors import StillheartError
from stillheart_core.gestures.arms import ArmSeries, compute_compensation
from stillheart_core.gestures.kinematics_files import MAX_POSITION, Kinematics

STATE_FIELDS = ("state", "pose.position", "pose.orientation", "tip_offset", "offset", "rest_position")


def read_bag_arms(bag: Bag) -> Kinematics | None:
    """Return each arm with a pose and a jaw, and its compensation. Frames are the first arm's poses."""
    arms: dict[str, ArmSeries] = {}
    primary_arm = get_recorded_arms(bag.run)[0].arm.strip("/")
    times, dropped_row_count = np.zeros(0), 0
    for topic in sorted(bag.topics):
        match = re.fullmatch(r"(.*/(\w+))/jaw/measured_js", topic)
        if not (match and bag.has_messages(topic) and bag.has_messages(f"{match[1]}/measured_cp")):
            continue
        recorded = read_poses(bag, f"{match[1]}/measured_cp")
        poses = recorded.valid()
        times = times if arms else np.unique(recorded.stamps[recorded.stamps > 0])
        dropped_row_count += len(recorded.stamps) - len(poses.stamps)
        jaws = bag.columns({topic: ["header.stamp", "position"]})[topic]
        angles = [row[0] if len(row) else np.nan for row in jaws["position"]]
        series = [(poses.stamps, poses.positions, poses.orientations), (jaws["header.stamp"], angles)]
        state_topic = topics.ArmNames(match[2], is_primary=match[2] == primary_arm).get_topic(topics.STATE)
        if bag.has_messages(state_topic):
            states = bag.columns({state_topic: ["header.stamp", *STATE_FIELDS]})[state_topic]
            series.append(
                (states["header.stamp"], compute_compensation(*(states[name] for name in STATE_FIELDS)))
            )
        arms[match[2]] = arm = ArmSeries(*(_select_valid_rows(np.column_stack(own)) for own in series))
        if not (len(arm.poses) and len(arm.jaws)):
            raise StillheartError(
                f"{bag.path} has no valid pose or jaw angle of {match[2]}: all are dropouts or stamped zero"
            )
        if (magnitude := abs(poses.positions).max()) > MAX_POSITION:
            raise StillheartError(
                f"{bag.path}: {match[2]} reaches {magnitude:.3g} m; measured_cp must be in metres"
            )
    return Kinematics(times, arms, dropped_row_count=dropped_row_count) if arms else None


def _select_valid_rows(rows: Floats) -> Floats:
    rows = rows[(rows[:, 0] > 0) & np.isfinite(rows).all(axis=1)]
    return rows[np.unique(rows[:, 0], return_index=True)[1]]
