"""A recorded bag as a source of frames. It needs no ROS graph."""

import functools
import math
import os
import tempfile
from array import array
from itertools import groupby
from pathlib import Path
from typing import Any

from stillheart.bags import Bag
from stillheart.console.frames import SAMPLE_PERIOD, Frame, FrameBuilder
from stillheart.console.history import History, TopicHistory, get_input_types
from stillheart.console.protocol import Command, Reply
from stillheart.ros import topics
from stillheart.ros.topics import ArmNames
from stillheart_core.control.registration import Registration
from stillheart_core.errors import StillheartError

FOLLOWING_STATES = ("engaging", "engaged")


class BagSource:
    """Times count from the first target pose, as in the report.

    `target_topic` and `tool_topic` replace the standard topics.
    """

    def __init__(
        self,
        path: Path,
        target_topic: str = "",
        tool_topic: str = "",
        registration: Registration = Registration(),
    ) -> None:
        bag = Bag(path)
        self.arms = _find_arms(bag)
        inputs = {name: name for name in get_input_types(self.arms)}
        if target_topic:
            inputs[topics.TARGET] = target_topic
            del inputs[topics.TRUTH]
        if tool_topic:
            inputs[f"/{self.arms[0].arm}/measured_cp"] = tool_topic
        # Messages wait on disk, so that memory does not grow with the video in the bag.
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        self._offsets = array("q", [0])
        recorded = self._read_topics(bag, {name for name in inputs.values() if bag.has_messages(name)})
        history = History()
        history.update({name: recorded[source] for name, source in inputs.items() if source in recorded})
        streams = [each.times for name, each in history.items() if name != topics.GESTURE_NAMES]
        if not streams:
            raise StillheartError(
                f"{path} has no messages on {topics.TARGET} or on any other topic that the console "
                "displays; `stillheart replay` turns a lab's own bag into a run"
            )
        targets = history[topics.TRUTH].times or history[topics.TARGET].times
        self._start = targets[0] if targets else min(times[0] for times in streams)
        self.duration = max(times[-1] for times in streams) - self._start
        for topic_history in recorded.values():
            topic_history.times = array("d", (time - self._start for time in topic_history.times))
        if not registration.tracker_frame:
            registration = Registration().replace_values(bag.run.get("registration", {}))
        self._builder = FrameBuilder(history, self.arms, registration)
        self._builder.stamp_offset = self._start
        self.views = list(self.build_frame(self.duration).images)
        self._get_sample = functools.lru_cache(maxsize=20_000)(self._builder.build_sample)
        self.description: dict[str, Any] = {
            "mode": "recording",
            "title": str(path),
            "simulated": bag.run.get("simulated") is True or topics.TRUTH in recorded,
            **{key: str(bag.run.get(key, "")) for key in ("motion", "controller", "credit")},
            "duration": self.duration,
            **self._build_timeline(bag),
            "problems": bag.problems,
        }

    def close(self) -> None:
        self._spool.close()

    def build_frame(self, time: float) -> Frame:
        return self._builder.build_frame(min(max(time, 0.0), self.duration))

    async def get_frame(self, time: float, previous: Frame | None) -> Frame:
        return self.build_frame(time)

    def get_samples(self, start: float, end: float) -> list[dict[str, Any]]:
        indices = range(max(math.floor(start / SAMPLE_PERIOD) + 1, 0), math.floor(end / SAMPLE_PERIOD) + 1)
        return [self._get_sample(index * SAMPLE_PERIOD) for index in indices]

    async def execute_command(self, command: Command) -> Reply:
        return Reply(False, "a recording accepts no commands")

    def _read_topics(self, bag: Bag, names: set[str]) -> dict[str, TopicHistory]:
        histories: dict[str, TopicHistory] = {}
        for name, received, _, payload in bag.read_records(names):
            if name not in histories:
                histories[name] = TopicHistory(bag.topics[name], self._read_payload)
                histories[name].times, histories[name].payloads = array("d"), array("q")
            histories[name].append_payload(len(self._offsets) - 1, received / 1e9)
            self._offsets.append(self._offsets[-1] + self._spool.write(payload))
        self._spool.flush()
        return histories

    def _read_payload(self, index: int) -> bytes:
        start, end = self._offsets[index : index + 2]
        return os.pread(self._spool.fileno(), end - start, start)

    def _build_timeline(self, bag: Bag) -> dict[str, Any]:
        arm_names = {names.get_topic(topics.STATE): names.arm for names in self.arms}
        fields = {topics.GESTURE: ["label"]} | {topic: ["state", "reason"] for topic in arm_names}
        tables = bag.columns({topic: names for topic, names in fields.items() if bag.has_messages(topic)})
        gesture_names = self._builder.get_gesture_names(math.inf)
        timeline: dict[str, list[dict[str, Any]]] = {"gestures": [], "engagements": [], "stops": []}
        for topic, table in tables.items():
            times = (table["received"] - self._start).clip(0).tolist()
            is_gesture = topic == topics.GESTURE
            keys: Any = (
                table["label"] if is_gesture else [state in FOLLOWING_STATES for state in table["state"]]
            )
            end_index = 0
            for key, rows in groupby(keys):
                start_index, end_index = end_index, end_index + len(list(rows))
                span = {"start": times[start_index], "end": times[min(end_index, len(times) - 1)]}
                if is_gesture:
                    timeline["gestures"].append(span | {"label": key, "name": gesture_names.get(key, "")})
                elif key:
                    timeline["engagements"].append(span)
                    if end_index < len(times):
                        reason = table["reason"][end_index]
                    elif self.duration - span["end"] > 1.0:
                        reason = "bridge_silent"
                    else:
                        continue
                    timeline["stops"].append({"time": span["end"], "arm": arm_names[topic], "reason": reason})
        return timeline


def _find_arms(bag: Bag) -> list[ArmNames]:
    candidates = [ArmNames(name.split("/")[-2], is_primary=False) for name in bag.topics if "/" in name]
    other_arms = {names for names in candidates if names.get_topic(topics.STATE) in bag.topics}
    return [ArmNames(str(bag.run.get("arm", topics.ARM))), *sorted(other_arms)]
