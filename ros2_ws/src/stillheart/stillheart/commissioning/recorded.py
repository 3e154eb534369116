"""An arm's set-points and measured positions from a bag, in the remote centre's frame."""

from __future__ import annotations

import numpy as np
from scipy.spatial.transform import Rotation

from stillheart.bags import Bag, Columns, Poses
from stillheart.bags.poses import get_pose_fields
from stillheart_core.arm.kinematics import compute_pivot_position
from stillheart_core.arm.lead import ArmModel
from stillheart_core.bridge.arm_monitor import PAIRING_TOLERANCE
from stillheart_core.calibration.identification import SETPOINT_HOLD_DELAY, Track
from stillheart_core.errors import StillheartError

MAX_COMMAND_AGE = 0.1


def read_tracks(bag: Bag, arm: str) -> tuple[Track, Track, float]:
    """Return the arguments of `identify_arm`, from Cartesian topics if they are usable, else from joints."""
    setpoint_topic = next(filter(bag.has_messages, (f"/{arm}/servo_cp", f"/{arm}/setpoint_cp")), "")
    joint_topics = (f"/{arm}/setpoint_js", f"/{arm}/measured_js")
    has_poses = bool(setpoint_topic) and bag.has_messages(f"/{arm}/measured_cp")
    if has_poses and (tracks := _read_cartesian_tracks(bag, arm, setpoint_topic)):
        if setpoint_topic.endswith("servo_cp"):
            return *tracks, SETPOINT_HOLD_DELAY
        setpoints, measured = tracks
    elif all(map(bag.has_messages, joint_topics)):
        columns = bag.columns({topic: ["header.stamp", "position"] for topic in joint_topics})
        setpoints, measured = (_convert_joints(topic, columns[topic]) for topic in joint_topics)
    elif has_poses:
        raise StillheartError(
            f"/{arm}/measured_cp is not in the arm's base frame, so {bag.path} also needs "
            f"/{arm}/local/measured_cp, or measured_js with setpoint_js"
        )
    else:
        arms = sorted({name.rpartition("/measured_")[0][1:] for name in bag.topics if "/measured_" in name})
        raise StillheartError(
            f"{bag.path} needs /{arm}/measured_cp with servo_cp or setpoint_cp, or measured_js with "
            f"setpoint_js; arms in it, for --arm: {', '.join(arms) or 'none'}"
        )
    # The arm's reports of its own set-point are samples, not steps, and do not show the link's delay.
    if len(setpoints.times) > 1:
        setpoints = setpoints._replace(times=setpoints.times - np.median(np.diff(setpoints.times)) / 2)
    return setpoints, measured, ArmModel().delay


def _convert_joints(topic: str, columns: Columns) -> Track:
    stamps, joints = columns["header.stamp"], columns["position"]
    if joints.shape[1] < 6:
        raise StillheartError(f"{topic} has {joints.shape[1]} joints, and a PSM has six")
    is_valid = (stamps > 0) & np.isfinite(joints[:, :6]).all(axis=1)
    times, rows = np.unique(stamps[is_valid], return_index=True)
    return Track(times, np.array([compute_pivot_position(row) for row in joints[is_valid][rows].tolist()]))


def _read_cartesian_tracks(bag: Bag, arm: str, setpoint_topic: str) -> tuple[Track, Track] | None:
    """Return None if the poses are in a frame that the bag does not relate to the remote centre's."""
    measured_topic, local_topic = f"/{arm}/measured_cp", f"/{arm}/local/measured_cp"
    topics = filter(bag.has_messages, (setpoint_topic, measured_topic, local_topic))
    fields = {topic: get_pose_fields(bag, topic) for topic in topics}
    fields[measured_topic].append("header.frame_id")
    columns = bag.columns(fields)
    setpoints, measured = (Poses.from_columns(columns[topic]) for topic in (setpoint_topic, measured_topic))
    # The arm ignores a command's stamp, so many programs leave it zero or stale.
    is_stale = np.median(setpoints.received - setpoints.stamps) > MAX_COMMAND_AGE
    if is_stale and setpoint_topic.endswith("servo_cp"):
        setpoints = setpoints._replace(stamps=setpoints.received)
    setpoints, measured = setpoints.valid(), measured.valid()
    if local_topic not in fields:
        if any(frame and not frame.endswith("_base") for frame in columns[measured_topic]["header.frame_id"]):
            return None
        return Track(setpoints.stamps, setpoints.positions), Track(measured.stamps, measured.positions)

    local = Poses.from_columns(columns[local_topic]).valid()
    matches = np.searchsorted(measured.stamps, local.stamps - PAIRING_TOLERANCE)
    paired = np.flatnonzero(np.append(measured.stamps, np.inf)[matches] <= local.stamps + PAIRING_TOLERANCE)
    if not len(paired):
        return None
    rows = paired[np.searchsorted(local.stamps[paired], setpoints.stamps).clip(max=len(paired) - 1)]
    offsets = setpoints.positions - measured.positions[matches[rows]]
    offsets = Rotation.from_quat(measured.orientations[matches[rows]]).apply(offsets, inverse=True)
    positions = local.positions[rows] + Rotation.from_quat(local.orientations[rows]).apply(offsets)
    return Track(setpoints.stamps, positions), Track(local.stamps, local.positions)
