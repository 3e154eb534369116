"""Serialised messages by topic and receipt time. Only the messages that a frame needs are decoded."""

import functools
import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, MutableSequence
from typing import Any, NamedTuple

from stillheart.bags import Topic
from stillheart.bags.message_types import deserialise_message
from stillheart.ros import topics
from stillheart.ros.topics import ArmNames
from stillheart_core.errors import StillheartError

STALE_AGE = 0.4
"""A message that was received longer ago than this is not current, s."""
MAX_SEARCH_STEPS = 64
POSE = "geometry_msgs/msg/PoseStamped"
IMAGE_TOPICS = (topics.PREVIEW, topics.STABILISED, topics.COMPRESSED_IMAGE)


def get_input_types(arms: Iterable[ArmNames]) -> dict[str, str]:
    """Return the message type of each topic that the console displays."""
    types = {
        topics.TARGET: POSE,
        topics.TRUTH: POSE,
        topics.TRACKER_STATUS: "stillheart_msgs/msg/TrackerStatus",
        topics.GESTURE: "stillheart_msgs/msg/Gesture",
        topics.GESTURE_NAMES: "std_msgs/msg/String",
        **dict.fromkeys(IMAGE_TOPICS, "sensor_msgs/msg/CompressedImage"),
    }
    for names in arms:
        types |= {
            names.get_topic(topics.STATE): "stillheart_msgs/msg/BridgeState",
            names.get_topic(topics.SAFETY): "stillheart_msgs/msg/SafetyStatus",
            names.get_topic(topics.COMMAND): "stillheart_msgs/msg/Command",
            names.get_topic(topics.WATCHDOG): "std_msgs/msg/Bool",
            f"/{names.arm}/measured_cp": POSE,
            f"/{names.arm}/local/measured_cp": POSE,
            f"/{names.arm}/jaw/measured_js": "sensor_msgs/msg/JointState",
        }
    return types


def get_stamp(message: Any) -> float:
    return message.header.stamp.sec + 1e-9 * message.header.stamp.nanosec


class Interval(NamedTuple):
    """Two consecutive messages, and the position of a stamp between theirs, from 0 to 1."""

    before: Any
    after: Any
    fraction: float


class TopicHistory:
    """`times` ascend. `read_payload` converts an item of `payloads` to the serialised message."""

    def __init__(self, topic: Topic = Topic(POSE), read_payload: Callable[[Any], bytes] = bytes) -> None:
        self.times: MutableSequence[float] = []
        self.payloads: MutableSequence[Any] = []

        @functools.lru_cache(maxsize=8)
        def decode_payload(payload: Any) -> Any:
            try:
                return deserialise_message(topic, read_payload(payload))
            except StillheartError:
                return None

        self._decode_payload = decode_payload

    def append_payload(self, payload: Any, receipt_time: float) -> None:
        self.times.append(max(receipt_time, self.times[-1]) if self.times else receipt_time)
        self.payloads.append(payload)

    def discard_before(self, time: float) -> None:
        """Keep the newest message, whatever its age."""
        count = min(bisect_right(self.times, time), len(self.times) - 1)
        del self.times[:count], self.payloads[:count]

    def get_receipt_time(self, time: float) -> float:
        """Return when the last message at or before `time` was received, or -inf."""
        count = bisect_right(self.times, time)
        return self.times[count - 1] if count else -math.inf

    def get_latest(self, time: float, max_age: float = STALE_AGE) -> Any:
        """Return the last message received at or before `time`; None if absent, malformed or too old."""
        index = bisect_right(self.times, time) - 1
        if index < 0 or time - self.times[index] > max_age:
            return None
        return self._decode_payload(self.payloads[index])

    def find_interval(self, stamp: float, time: float) -> Interval | None:
        """Return the messages around `stamp`, or the nearest twice. `time` is a receipt time near theirs."""
        if (latest := self.get_latest(time)) is None:
            return None
        last_index = len(self.times) - 1
        expected_time = self.get_receipt_time(time) + stamp - get_stamp(latest)
        index = max(bisect_right(self.times, expected_time) - 1, 0)
        for _ in range(MAX_SEARCH_STEPS):
            before = self._decode_payload(self.payloads[index])
            after = self._decode_payload(self.payloads[min(index + 1, last_index)])
            if before is None or after is None:
                return None
            start, end = get_stamp(before), get_stamp(after)
            if stamp < start and index > 0:
                index -= 1
            elif stamp > end and index < last_index:
                index += 1
            elif min(abs(stamp - start), abs(stamp - end)) > STALE_AGE:
                return None
            else:
                return Interval(before, after, max(stamp - start, 0) / (end - start) if end > start else 0.0)
        return None


class History(defaultdict[str, TopicHistory]):
    """By topic name. A topic without messages has an empty history."""

    def __init__(self) -> None:
        super().__init__(TopicHistory)
