"""The logic of feature_extractor and gesture_recognizer, on a bag's video and the simulated arms."""

from __future__ import annotations

import bisect
import logging
import math
from collections.abc import Mapping
from operator import itemgetter

import cv2

from stillheart.bags import Topic
from stillheart.bags.message_types import deserialise_message
from stillheart.bags.poses import STAMP
from stillheart.bags.recorded_topics import IMAGES
from stillheart.bags.storage import Record
from stillheart.graph.parameter_files import Parameters
from stillheart.graph.routing import build_settings
from stillheart.replay.outputs import Table
from stillheart.ros import topics
from stillheart_core.errors import StillheartError, build_unknown_name_error
from stillheart_core.gestures.arms import compute_compensation
from stillheart_core.gestures.bundle import load_bundle
from stillheart_core.gestures.live_inputs import LiveInputs
from stillheart_core.gestures.recognizer import Decision, Recognizer
from stillheart_core.simulation.offline_graph import OfflineGraph


class GestureReplay:
    def __init__(self, parameters: Parameters, graphs_by_arm: Mapping[str, OfflineGraph]) -> None:
        settings = build_settings(parameters, "gesture_recognizer")
        bundle = load_bundle(settings.model)
        self.inputs = LiveInputs(bundle, build_settings(parameters, "feature_extractor"))
        self.recognizer = Recognizer(bundle, settings.search)
        if missing_arms := self.inputs.arms.keys() - graphs_by_arm.keys():
            raise build_unknown_name_error("arm in kinematics_arms", min(missing_arms), graphs_by_arm)
        cv2.setNumThreads(1)
        self._graphs_by_arm, self._step_time, self._has_warned = graphs_by_arm, -math.inf, False
        self._decisions: list[tuple[float, Decision]] = []

    def handle_image(self, record: Record) -> None:
        """An invalid frame is dropped."""
        name, received, _, raw = record
        try:
            image = deserialise_message(Topic(IMAGES[name]), raw)
            if not (stamp := image.header.stamp.sec + 1e-9 * image.header.stamp.nanosec):
                raise StillheartError("a frame has a zero stamp")
            self.inputs.handle_image(stamp, image)
        except StillheartError as error:
            if not self._has_warned:
                logging.getLogger(__name__).warning("warning: dropping invalid frames; the first: %s", error)
            self._has_warned = True
        self.step(received / 1e9)

    def step(self, now: float) -> None:
        """Read what the arms logged since the last step, and send each new decision to the bridges."""
        for arm, buffer in self.inputs.arms.items():
            graph = self._graphs_by_arm[arm]
            for stamp, pose in self._select_new_entries(graph.log.measured):
                buffer.append("poses", stamp, (*pose.position, *pose.orientation))
            buffer.append("jaws", now, [graph.arm.measured_jaw()])
            for stamp, report in self._select_new_entries(graph.log.reports):
                compensation = compute_compensation(
                    report.state, *report.pose, report.tip_offset, report.offset, report.rest_position
                )
                buffer.append("compensations", stamp, compensation.tolist())
        self._step_time = now
        for stamp, row in self.inputs.take_rows():
            for decision in self.recognizer.push(stamp, row):
                self._decisions.append((now, decision))
                for graph in self._graphs_by_arm.values():
                    graph.handle_gesture(decision.label)

    def take_columns(self) -> dict[str, Table]:
        """Return the decisions since the last call, as the gesture topic."""
        rows, self._decisions = [(time, *decision) for time, decision in self._decisions], []
        names = ("received", STAMP, "label", "confidence", "searched")
        return {topics.GESTURE: dict(zip(names, zip(*rows, strict=True), strict=True))} if rows else {}

    def _select_new_entries[Value](self, log: list[tuple[float, Value]]) -> list[tuple[float, Value]]:
        return log[bisect.bisect_left(log, self._step_time, key=itemgetter(0)) :]
