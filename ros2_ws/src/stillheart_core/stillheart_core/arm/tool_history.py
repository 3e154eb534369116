"""Where a tool was when an image was captured, from its arm's CRTK topics."""

from __future__ import annotations

import bisect
import math
from collections import deque

from stillheart_core.arm.tool_shape import Segment, build_tool_segments
from stillheart_core.geometry import (
    Pose,
    add_vectors,
    compose_poses,
    invert_pose,
    is_valid_pose,
    subtract_vectors,
)

MAX_POSE_COUNT = 1000
MAX_POSE_AGE = 0.2
"""A tool with no pose within this time of the requested stamp is unknown, s."""


class ToolHistory:
    def __init__(self) -> None:
        self.frame = ""
        self._poses: deque[tuple[float, Pose]] = deque(maxlen=MAX_POSE_COUNT)
        self._local_pose: Pose | None = None
        self._jaw_angle = 0.0

    def handle_pose(self, stamp: float, frame: str, pose: Pose, *, is_local: bool = False) -> None:
        """Take one measured_cp or, if `is_local`, local/measured_cp."""
        if stamp <= 0 or not is_valid_pose(pose):
            return
        if is_local:
            self._local_pose = pose
            return
        if frame != self.frame or (self._poses and stamp < self._poses[-1][0]):
            self._poses.clear()
        if not self._poses or stamp > self._poses[-1][0]:
            self.frame = frame
            self._poses.append((stamp, pose))

    def handle_jaw(self, angle: float) -> None:
        if math.isfinite(angle):
            self._jaw_angle = angle

    def compute_segments(self, stamp: float) -> list[Segment]:
        """Return the tool's shape in `frame` at `stamp`, or nothing if it is unknown."""
        poses = self._poses
        if not poses or not poses[0][0] - MAX_POSE_AGE <= stamp <= poses[-1][0] + MAX_POSE_AGE:
            return []
        index = min(bisect.bisect(poses, stamp, key=lambda row: row[0]), len(poses) - 1)
        (start_stamp, start), (end_stamp, end) = poses[max(index - 1, 0)], poses[index]
        fraction = min((stamp - start_stamp) / (end_stamp - start_stamp), 1.0) if index else 0.0
        position = add_vectors(start.position, subtract_vectors(end.position, start.position), fraction)
        base = compose_poses(poses[-1][1], invert_pose(self._local_pose or poses[-1][1]))
        return build_tool_segments(Pose(position, end.orientation), self._jaw_angle, base.position)
