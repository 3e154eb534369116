"""What the page displays at one time. Live graphs, bags and videos share this code."""

import math
import re
from typing import Any, NamedTuple

import numpy as np
from pydantic import TypeAdapter, ValidationError

from stillheart.console.history import STALE_AGE, History, get_stamp
from stillheart.console.scene import Scene, SceneBuilder, Tool, read_point, read_transform, transform_point
from stillheart.ros import topics
from stillheart.ros.topics import ArmNames
from stillheart_core.control.reasons import Reason, format_mm
from stillheart_core.control.registration import Registration
from stillheart_core.geometry import ZERO, compose_poses, invert_pose

SAMPLE_PERIOD = 0.04
PLOT_DURATION = 12.0
GESTURE_STALE_AGE = 2.0
COMMANDED_STATES = ("engaging", "engaged", "stopping")
SOURCE_SIZE = re.compile(r"source_size=(\d+)x(\d+)")
GESTURE_NAMES = TypeAdapter(dict[str, str])


class Frame(NamedTuple):
    time: float
    content: dict[str, Any]
    images: dict[str, bytes]
    """The compressed image of each view: `raw` and `stabilised`."""


class FrameBuilder:
    """Times are receipt times. Adding `stamp_offset` to one gives the time on the clock of stamps."""

    def __init__(
        self, history: History, arms: list[ArmNames], registration: Registration = Registration()
    ) -> None:
        self.stamp_offset = 0.0
        self._history, self._arms = history, arms
        self._scenes = SceneBuilder(history, arms, registration)

    def build_sample(self, time: float) -> dict[str, Any]:
        """Return one point of the plots, in metres and seconds."""
        scene, targets = self._scenes.build_scene(time), self._history[topics.TARGET]
        command, target_age = self._history[topics.COMMAND].get_latest(time), None
        if target := targets.get_latest(time):
            capture_stamp = get_stamp(target) - self._scenes.get_stamp_delay(time)
            target_age = targets.get_receipt_time(time) + self.stamp_offset - capture_stamp
        return {
            "time": time,
            "tissue": scene.tissue,
            "error": [tool and tool.error for tool in scene.tools],
            "clearance": [tool and tool.clearance for tool in scene.tools],
            "target_latency": target_age,
            "control_latency": (command and command.previous_latency) or None,
        }

    def build_frame(self, time: float) -> Frame:
        scene, images, views = self._scenes.build_scene(time), {}, {}
        has_preview = bool(self._history[topics.PREVIEW].times)
        raw_topic = topics.PREVIEW if has_preview else topics.COMPRESSED_IMAGE
        for view, topic in (("raw", raw_topic), ("stabilised", topics.STABILISED)):
            if image := self._history[topic].get_latest(time, math.inf):
                images[view], views[view] = image.data.tobytes(), self._describe_image(topic, image, time)
        content = {
            "time": time,
            "arms": [self._describe_arm(*pair, time) for pair in zip(self._arms, scene.tools, strict=True)],
            "tissue": self._describe_tissue(scene, time),
            "normal": scene.normal,
            "views": views,
            "gesture": self.describe_gesture(time),
        }
        return Frame(time, content, images)

    def get_gesture_names(self, time: float) -> dict[str, str]:
        message = self._history[topics.GESTURE_NAMES].get_latest(time, math.inf)
        try:
            return GESTURE_NAMES.validate_json(message.data) if message else {}
        except ValidationError:
            return {}

    def describe_gesture(self, time: float) -> dict[str, Any] | None:
        if (gesture := self._history[topics.GESTURE].get_latest(time, GESTURE_STALE_AGE)) is None:
            return None
        name = self.get_gesture_names(math.inf).get(gesture.label, "")
        return {"label": gesture.label, "name": name, "confidence": gesture.confidence}

    def _describe_image(self, topic: str, image: Any, time: float) -> dict[str, Any]:
        size, tracker = SOURCE_SIZE.search(image.format), None
        statuses = self._history[topics.TRACKER_STATUS]
        if topic != topics.COMPRESSED_IMAGE and (interval := statuses.find_interval(get_stamp(image), time)):
            status = interval.after if interval.fraction > 0.5 else interval.before
            tracker = {"status": status.status, "confidence": status.confidence, "pixel": list(status.pixel)}
        return {
            "stamp": get_stamp(image),
            "is_stale": time - self._history[topic].get_receipt_time(time) > STALE_AGE,
            "is_selectable": topic == topics.PREVIEW,
            "source_size": size and [int(size[1]), int(size[2])],
            "tracker": tracker,
        }

    def _describe_tissue(self, scene: Scene, time: float) -> dict[str, Any] | None:
        if scene.tissue is None:
            return None
        command = self._history[topics.COMMAND].get_latest(time)
        safety = self._history[topics.SAFETY].get_latest(time)
        tracker = self._history[topics.TRACKER_STATUS].get_latest(time)
        envelope, neighbours = None, []
        if safety and safety.envelope_radius > 0:
            envelope = {
                "centre": read_point(safety.envelope_centre),
                "height": safety.envelope_height,
                "depth": safety.envelope_depth,
                "radius": safety.envelope_radius,
            }
        if tracker and tracker.status in ("tracking", "inferred"):
            # Relative to the tracked point, so that they stay on the surface when the truth is newer.
            rotation = self._scenes.get_registration(self._arms[0], time)._replace(position=scene.tissue)
            offsets = _read_points(tracker.neighbours) - read_point(tracker.position)
            neighbours = [transform_point(rotation, offset) for offset in offsets.tolist()]
        return {
            "position": scene.tissue,
            "is_truth": scene.is_truth,
            "is_tracked": self._history[topics.TARGET].get_latest(time) is not None,
            "forecast": _read_points(command.forecast).tolist() if command else [],
            "envelope": envelope,
            "neighbours": neighbours,
        }

    def _describe_arm(self, names: ArmNames, tool: Tool | None, time: float) -> dict[str, Any]:
        state, safety, watchdog = (
            self._history[names.get_topic(topic)].get_latest(time)
            for topic in (topics.STATE, topics.SAFETY, topics.WATCHDOG)
        )
        arm: dict[str, Any] = {
            "name": names.arm,
            "tool": tool and self._describe_tool(names, tool, time),
            "checks": [],
        }
        if state is None:
            fix = "the watchdog has taken the arm" if watchdog and watchdog.data else "check dvrk_bridge"
            was_running = self._history[names.get_topic(topics.STATE)].get_receipt_time(time) > -math.inf
            return arm | {"state": "silent", "reason": "", "detail": "", "fix": fix, "alarm": was_running}
        reason = Reason.__members__.get(state.reason.upper())
        return arm | {
            "state": state.state,
            "reason": state.reason,
            "detail": safety.detail if safety else "",
            "fix": reason.fix if reason else "",
            "alarm": state.alarm,
            "figures": _format_figures(state, safety),
            "checks": [
                {"name": check.name, "passed": check.passed, "detail": check.detail, "fix": check.fix}
                for check in (safety.checks if safety else ())
            ],
        }

    def _describe_tool(self, names: ArmNames, tool: Tool, time: float) -> dict[str, Any]:
        remote_centre = ZERO
        local = self._history[f"/{names.arm}/local/measured_cp"].get_latest(time)
        poses = local and self._history[f"/{names.arm}/measured_cp"].find_interval(get_stamp(local), time)
        if poses:
            pose = (poses.after if poses.fraction > 0.5 else poses.before).pose
            to_local = invert_pose(read_transform(local.pose.position, local.pose.orientation))
            remote_centre = compose_poses(read_transform(pose.position, pose.orientation), to_local).position
        jaw = self._history[f"/{names.arm}/jaw/measured_js"].get_latest(time)
        return {
            "remote_centre": transform_point(self._scenes.get_arm_transform(names, time), remote_centre),
            "pivot": tool.pivot.position,
            "orientation": tool.pivot.orientation,
            "tip": tool.tip,
            "jaw": jaw.position[0] if jaw and len(jaw.position) else 0.0,
        }


def _format_figures(state: Any, safety: Any) -> dict[str, str]:
    figures = {"Mode": state.mode, "Error to the tracked point": format_mm(state.tracking_error)}
    if safety:
        figures |= {
            "Stand-off": format_mm(safety.stand_off),
            "Envelope height": format_mm(safety.envelope_height),
            "Envelope depth": format_mm(safety.envelope_depth),
            "Envelope radius": format_mm(safety.envelope_radius),
            "Grasping tissue": "yes" if safety.grasping else "no",
        }
    return figures | {"Teleoperation scale": f"{state.teleoperation_scale:.2f}"}


def _read_points(coordinates: Any) -> Any:
    """Return the finite rows of a flat x, y, z array."""
    points = coordinates[: len(coordinates) // 3 * 3].reshape(-1, 3)
    return points[np.isfinite(points).all(axis=1)]
