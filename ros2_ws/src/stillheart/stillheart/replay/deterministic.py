"""A replay through the nodes' own logic, with no clock and no ROS."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from stillheart.bags import BagWriter, Columns
from stillheart.bags.poses import FRAME, ORIENTATION, POSITION, STAMP
from stillheart.bags.recorded_topics import CAMERA_PEDAL, IMAGES, get_stored_name, get_stored_types
from stillheart.graph.routing import build_settings, get_arms
from stillheart.replay.inputs import Slice
from stillheart.replay.outputs import convert_log
from stillheart.replay.plan import ReplayPlan
from stillheart.ros import topics
from stillheart_core.bridge.tracker_status import TrackerStatus
from stillheart_core.control.control_loop import FrameContext
from stillheart_core.geometry import Pose
from stillheart_core.gestures.settings import EXTRACTOR_PERIOD
from stillheart_core.simulation.offline_graph import OfflineGraph
from stillheart_core.simulation.offline_group import OfflineGroup
from stillheart_core.timing.liveness import Timing

if TYPE_CHECKING:
    from stillheart.replay.gestures import GestureReplay

type Event = tuple[float, Callable[..., object], tuple[Any, ...]]
"""A receipt time, a handler and its arguments."""


def replay_offline(
    plan: ReplayPlan, directory: Path, report_progress: Callable[[float], object] = float
) -> None:
    """Write the bag that the recorder would. `report_progress` is called with the seconds replayed."""
    inputs, parameters, recognition = plan.inputs, plan.graph.parameters, None
    arms = get_arms(parameters)
    executables = ("compensation_controller", "dvrk_bridge", "dvrk_sim", "scripted_operator")
    settings = [
        [build_settings(parameters, arm.get_node_name(name), name) for name in executables] for arm in arms
    ]
    group = OfflineGroup(
        [
            OfflineGraph(control, bridge, arm, inputs.start, operator, log_safety=True)
            for control, bridge, arm, operator in settings
        ]
    )
    if "gesture_recognizer" in plan.graph.executables:
        from stillheart.replay.gestures import GestureReplay

        recognition = GestureReplay(
            parameters, {arm.arm: graph for arm, graph in zip(arms, group.graphs, strict=True)}
        )
    recorder = plan.graph.describe_nodes(directory)[0].parameters
    run = json.loads(recorder["run"]) | {
        "replay": "deterministic",
        "arm": arms[0].arm,
        "master": arms[0].master,
    }
    run |= {"other_arms": [arm.arm for arm in arms[1:]], "other_masters": [arm.master for arm in arms[1:]]}
    types = get_stored_types(arms)
    with BagWriter(directory, run) as writer:
        inputs.add_topics(writer)
        for part in inputs.iterate_slices():
            events = list(_list_shared_events(group, part))
            for arm, graph in zip(arms, group.graphs, strict=True):
                events += _list_master_events(graph, part, arm.master)
            if recognition:
                events += _list_gesture_events(recognition, part)
            for time, handler, arguments in sorted(events, key=lambda event: event[0]):
                group.advance(time)
                handler(*arguments)
            group.advance(part.end)
            outputs, records = recognition.take_columns() if recognition else {}, list(part.images)
            for arm, graph in zip(arms, group.graphs, strict=True):
                tables, safety_records = convert_log(arm, graph)
                outputs |= tables
                records += safety_records
            if recognition and topics.GESTURE_NAMES not in writer.topics:
                names = recognition.recognizer.names
                outputs[topics.GESTURE_NAMES] = {"received": inputs.start, "data": json.dumps(names)}
            for name in sorted({*outputs, *(record[0] for record in records)} - writer.topics.keys()):
                writer.add_topic(name, types[name], latched=name == topics.GESTURE_NAMES)
            writer.write_columns(part.columns | outputs, records)
            writer.flush()
            report_progress(part.end - inputs.start)


def _list_shared_events(group: OfflineGroup, part: Slice) -> Iterator[Event]:
    columns = part.columns
    status_fields = (FRAME, "covariance", "neighbours", *TrackerStatus._fields)
    for timing, frame, covariance, neighbours, *fields in _iterate_rows(
        columns.get(topics.TRACKER_STATUS), *status_fields
    ):
        context = FrameContext(timing.stamp, covariance, neighbours)
        yield timing.received, group.handle_tracker_status, (timing, frame, TrackerStatus(*fields), context)
    for timing, frame, position in _iterate_rows(columns[topics.TARGET], FRAME, POSITION):
        yield timing.received, group.handle_target, (timing, frame, position)
    for (timing,) in _iterate_rows(columns.get(topics.BEAT)):
        yield timing.received, group.handle_beat, (timing,)
    for name, handler in ((topics.CLUTCH, group.handle_clutch), (CAMERA_PEDAL, group.handle_camera_pedal)):
        for timing, buttons in _iterate_rows(columns.get(name), "buttons"):
            yield timing.received, handler, (buttons[:1] == (1,),)


def _list_gesture_events(recognition: GestureReplay, part: Slice) -> Iterator[Event]:
    for record in part.images:
        if record[0] in IMAGES:
            yield record[1] / 1e9, recognition.handle_image, (record,)
    if recognition.inputs.arms:
        # The last step is at the end of the slice, before the logs are taken.
        step_count = math.ceil((part.end - part.start) / EXTRACTOR_PERIOD)
        for time in np.linspace(part.start, part.end, step_count + 1)[1:].tolist():
            yield time, recognition.step, (time,)


def _list_master_events(graph: OfflineGraph, part: Slice, master: str) -> Iterator[Event]:
    poses, grippers = (
        part.columns.get(get_stored_name(f"{master}/{name}"))
        for name in ("measured_cp", "gripper/measured_js")
    )
    for timing, position, orientation in _iterate_rows(poses, POSITION, ORIENTATION):
        yield timing.received, graph.handle_master_pose, (timing, Pose(position, orientation))
    for timing, angles in _iterate_rows(grippers, "position"):
        if angles:
            yield timing.received, graph.handle_gripper, (timing, angles[0])


def _iterate_rows(table: Columns | None, *fields: str) -> Iterator[tuple[Any, ...]]:
    """Yield each message's `Timing` and `fields`, with arrays as tuples."""
    if table is None:
        return iter(())
    received, stamps = table["received"], table[STAMP if STAMP in table else "stamp"]
    timings = map(Timing, received.tolist(), stamps.tolist(), (received - stamps).tolist())
    columns = (
        map(tuple, table[name].tolist()) if table[name].ndim > 1 else table[name].tolist() for name in fields
    )
    return zip(timings, *columns, strict=True)
