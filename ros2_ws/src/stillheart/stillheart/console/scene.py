"""The tissue and the tools at one capture time, in the first arm's frame, in metres."""

import math
from typing import Any, NamedTuple

from stillheart.console.history import History, Interval, get_stamp
from stillheart.ros import topics
from stillheart.ros.topics import ArmNames
from stillheart_core.control.registration import Registration
from stillheart_core.geometry import (
    IDENTITY,
    ZERO,
    Pose,
    Vector,
    add_vectors,
    compose_poses,
    compute_dot_product,
    invert_pose,
    is_valid_pose,
    rotate_vector,
    subtract_vectors,
)

NO_TRANSFORM = Pose(ZERO, IDENTITY)
Z_AXIS: Vector = (0.0, 0.0, 1.0)


class Tool(NamedTuple):
    pivot: Pose
    tip: Vector
    error: float | None
    """Distance from the tip to the target plus the commanded offset; None unless engaged."""
    clearance: float | None


class Scene(NamedTuple):
    tissue: Vector | None
    is_truth: bool
    normal: Vector
    tools: list[Tool | None]


def read_point(point: Any) -> Vector:
    return point.x, point.y, point.z


def read_transform(translation: Any, rotation: Any) -> Pose:
    return Pose(read_point(translation), (rotation.x, rotation.y, rotation.z, rotation.w))


def transform_point(transform: Pose, point: Any) -> Vector:
    return add_vectors(transform.position, rotate_vector(transform.orientation, point))


def interpolate_vectors(before: Any, after: Any, fraction: float) -> Vector:
    return add_vectors(before, subtract_vectors(after, before), fraction)


class SceneBuilder:
    """`registration` serves bags that hold no SafetyStatus, which otherwise states it for each arm."""

    def __init__(self, history: History, arms: list[ArmNames], registration: Registration) -> None:
        self._history, self._arms = history, arms
        self._default_registration = Pose(registration.translation, registration.rotation)

    def get_registration(self, names: ArmNames, time: float) -> Pose:
        """Return the transform from the tracker's frame to this arm's."""
        safety = self._history[names.get_topic(topics.SAFETY)].get_latest(time, math.inf)
        if safety is None:
            return self._default_registration
        return read_transform(safety.registration.translation, safety.registration.rotation)

    def get_arm_transform(self, names: ArmNames, time: float) -> Pose:
        """Return the transform from this arm's frame to the first arm's."""
        if names.is_primary:
            return NO_TRANSFORM
        to_tracker = invert_pose(self.get_registration(names, time))
        return compose_poses(self.get_registration(self._arms[0], time), to_tracker)

    def get_stamp_delay(self, time: float) -> float:
        """Return `target.latency`: how long after its capture the tracker stamps a pose, s."""
        safety = self._history[topics.SAFETY].get_latest(time, math.inf)
        return max(safety.target_latency, 0.0) if safety else 0.0

    def build_scene(self, time: float) -> Scene:
        """Use the simulator's true target where there is one, as the report does."""
        history = self._history
        tool_history = history[f"/{self._arms[0].arm}/measured_cp"]
        tool_pose, state = tool_history.get_latest(time), history[topics.STATE].get_latest(time, math.inf)
        # A target that is newer than the newest tool pose could not be compared with the tool.
        target_time = tool_history.get_receipt_time(time) if tool_pose else time
        truth = history[topics.TRUTH].get_latest(target_time)
        target = truth or history[topics.TARGET].get_latest(target_time)
        tissue = capture_stamp = None
        if target:
            capture_stamp = get_stamp(target) - (0.0 if truth else self.get_stamp_delay(time))
            tissue = self._register_target(target, tool_pose.header.frame_id if tool_pose else "", time)
        normal = tuple(state.tissue_normal.tolist()) if state and state.tissue_normal.any() else Z_AXIS
        tools = [self._build_tool(names, time, tissue, capture_stamp) for names in self._arms]
        return Scene(tissue, truth is not None, normal, tools)

    def _register_target(self, target: Any, arm_frame: str, time: float) -> Vector | None:
        position, frame = read_point(target.pose.position), target.header.frame_id
        if frame and arm_frame and frame != arm_frame:
            registration = self.get_registration(self._arms[0], time)
            if registration == NO_TRANSFORM:
                return None
            position = transform_point(registration, position)
        return position if math.isfinite(sum(position)) else None

    def _build_tool(
        self, names: ArmNames, time: float, tissue: Vector | None, capture_stamp: float | None
    ) -> Tool | None:
        poses = self._history[f"/{names.arm}/measured_cp"]
        if (latest := poses.get_latest(time)) is None:
            return None
        interval = poses.find_interval(capture_stamp, time) if capture_stamp else None
        before, after, fraction = interval or Interval(latest, latest, 0.0)
        pose = read_transform(before.pose.position, before.pose.orientation)
        position = interpolate_vectors(pose.position, read_point(after.pose.position), fraction)
        to_scene = self.get_arm_transform(names, time)
        pivot = compose_poses(to_scene, Pose(position, pose.orientation))
        if not is_valid_pose(pivot):
            return None
        states = self._history[names.get_topic(topics.STATE)]
        state = states.get_latest(time, math.inf)
        tip = transform_point(pivot, (0.0, 0.0, state.tip_offset)) if state else pivot.position
        if not (state and tissue and interval and capture_stamp):
            return Tool(pivot, tip, None, None)
        separation, error = subtract_vectors(tip, tissue), None
        if (offsets := states.find_interval(capture_stamp, time)) and offsets.before.state == "engaged":
            offset = interpolate_vectors(offsets.before.offset, offsets.after.offset, offsets.fraction)
            error = math.dist(separation, rotate_vector(to_scene.orientation, offset))
        normal = rotate_vector(to_scene.orientation, state.tissue_normal.tolist())
        return Tool(pivot, tip, error, compute_dot_product(separation, normal))
