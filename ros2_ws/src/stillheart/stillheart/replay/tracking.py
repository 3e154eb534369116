"""Runs the stereo tracker's logic on a bag's images, in place of the recorded target."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import cv2
import numpy as np

from stillheart.bags import Bag, Columns
from stillheart.bags.poses import FRAME, ORIENTATION, POSITION, STAMP
from stillheart.bags.recorded_topics import get_recorded_parameters, get_stored_name
from stillheart.node_settings.stereo_tracker import StereoTrackerSettings
from stillheart.ros import topics
from stillheart.stereo.tracker_loop import TrackedPair, TrackerLoop
from stillheart_core.arm.tool_history import ToolHistory
from stillheart_core.errors import StillheartError
from stillheart_core.geometry import IDENTITY, Pose

STAMP_DECIMALS = 3
POINT_FIELDS = ("position", "covariance", "normal", "neighbours", "pixel")


def track_images(bag: Bag, overrides: Mapping[str, Any]) -> dict[str, Columns]:
    """Return the target and the status. Without a `pixel` override, repeat the recorded selections."""
    values = {**get_recorded_parameters(bag.run, "stereo_tracker"), **overrides}
    selections = {} if "pixel" in overrides else _read_selections(bag)
    settings = StereoTrackerSettings().replace_values(values | ({"pixel": ()} if selections else {}))
    if not (selections or settings.pixel):
        raise StillheartError(f"{bag.path} records no selected target; give --pixel U V")
    cv2.setNumThreads(1)
    loop = TrackerLoop(settings)
    handlers, rows, repeated_selection = _build_handlers(bag, loop), [], 0
    for name, received, message in bag.messages(handlers):
        handlers[name](message)
        if (pair := loop.step()) is None:
            continue
        selection, pixel = selections.get(round(pair.stamp, STAMP_DECIMALS), (0, []))
        if selection > repeated_selection:
            with contextlib.suppress(StillheartError):
                pair = pair._replace(result=loop.select_target(pixel), selection=pair.selection + 1)
                repeated_selection = selection
        rows.append((received, pair._replace(left_image=None)))
    if not any(pair.result.point for _, pair in rows):
        cause = rows[-1][1].result.reason if rows else loop.stream.describe_missing_input()
        raise StillheartError(f"{bag.path}: the target is tracked in no stereo pair: {cause}")
    return _build_tables(rows)


def _read_selections(bag: Bag) -> dict[float, tuple[int, list[float]]]:
    """Return the selection and the pixel of each pair in which the target was visible, by its stamp."""
    if not bag.has_messages(topics.TRACKER_STATUS):
        return {}
    fields = [STAMP, "status", "selection", "pixel"]
    table = bag.columns({topics.TRACKER_STATUS: fields})[topics.TRACKER_STATUS]
    return {
        round(stamp, STAMP_DECIMALS): (selection, pixel)
        for stamp, status, selection, pixel in zip(*(table[field].tolist() for field in fields), strict=True)
        if status == "tracking"
    }


def _build_handlers(bag: Bag, loop: TrackerLoop) -> dict[str, Callable[[Any], None]]:
    def handle_image(eye_index: int, message: Any) -> None:
        loop.stream.handle_image(eye_index, _read_stamp(message), message)

    handlers: dict[str, Callable[[Any], None]] = {}
    for eye_index, name in enumerate(loop.settings.image_topics):
        if not bag.has_messages(name := get_stored_name(name)):
            raise StillheartError(
                f"{bag.path} has no images on {name}; record with the recorder's parameter `stereo`, "
                "or set stereo_tracker's left_topic and right_topic"
            )
        handlers[name] = partial(handle_image, eye_index)
    for eye_index, name in enumerate(loop.settings.info_topics):
        handlers[name] = partial(loop.stream.handle_camera_info, eye_index)
    for arm, history in loop.tools.items():
        handlers[f"{arm}/measured_cp"] = partial(_handle_tool_pose, history, False)
        handlers[f"{arm}/local/measured_cp"] = partial(_handle_tool_pose, history, True)
        handlers[f"{arm}/jaw/measured_js"] = partial(_handle_jaw, history)
    return {
        stored: handler
        for name, handler in handlers.items()
        if bag.has_messages(stored := get_stored_name(name))
    }


def _read_stamp(message: Any) -> float:
    return float(message.header.stamp.sec + 1e-9 * message.header.stamp.nanosec)


def _handle_tool_pose(history: ToolHistory, is_local: bool, message: Any) -> None:
    p, q = message.pose.position, message.pose.orientation
    pose = Pose((p.x, p.y, p.z), (q.x, q.y, q.z, q.w))
    history.handle_pose(_read_stamp(message), message.header.frame_id, pose, is_local=is_local)


def _handle_jaw(history: ToolHistory, message: Any) -> None:
    if len(message.position):
        history.handle_jaw(float(message.position[0]))


def _build_tables(rows: list[tuple[float, TrackedPair]]) -> dict[str, Columns]:
    received, pairs = zip(*rows, strict=True)
    points = [pair.result.point for pair in pairs]
    is_tracked = np.array([point is not None for point in points])
    status = {
        "received": np.array(received),
        STAMP: np.array([pair.stamp for pair in pairs]),
        FRAME: np.array([pair.frame for pair in pairs], object),
        "status": np.array([pair.result.status.value for pair in pairs], object),
        "selection": np.array([pair.selection for pair in pairs]),
        "confidence": np.array([pair.result.confidence for pair in pairs]),
    }
    for name in POINT_FIELDS:
        values = np.array([np.ravel(getattr(point, name)) for point in points if point])
        status[name] = np.zeros((len(pairs), values.shape[1]))
        status[name][is_tracked] = values
    target = {name: status[name][is_tracked] for name in ("received", STAMP, FRAME)}
    target |= {
        POSITION: status["position"][is_tracked],
        ORIENTATION: np.tile(IDENTITY, (len(values), 1)),
    }
    return {topics.TRACKER_STATUS: status, topics.TARGET: target}
