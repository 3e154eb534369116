"""Records the graph to an MCAP rosbag2."""

from __future__ import annotations

import json
import time

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from rosgraph_msgs.msg import Clock

from stillheart.bags.message_types import get_topic_typestore
from stillheart.bags.recorded_topics import (
    JOY,
    RecordedTopic,
    get_message_class,
    get_recorded_arms,
    get_recorded_parameters,
    get_recorded_topics,
    get_stored_name,
)
from stillheart.bags.recording import Recording, estimate_receipt_time
from stillheart.bags.storage import Record, Topic
from stillheart.bags.writer import BagWriter
from stillheart.node_settings.recorder import RecorderSettings
from stillheart.node_settings.stereo_tracker import StereoTrackerSettings
from stillheart.ros import qos, topics
from stillheart.ros.node import ERROR, OK, WARN, PacedNode, Status
from stillheart.ros.polling import create_polled_subscription, take_messages
from stillheart_core.errors import StillheartError

FLUSH_PERIOD = 0.5
SHORT_PERIOD = 0.04
FAST_POLL_PERIOD = 0.01
"""With a middleware that gives no receipt times, this bounds their error."""
# Best effort matches every publisher and never blocks one. The depth outlasts a disk that stalls for 10 s.
STREAM_QOS = QoSProfile(depth=2500, reliability=ReliabilityPolicy.BEST_EFFORT)
# Best effort loses most messages that span many datagrams.
LARGE_MESSAGE_QOS = QoSProfile(depth=120)
IDENTITY_SETTINGS = ("arm", "master", "other_arms", "other_masters")


class Recorder(PacedNode[RecorderSettings]):
    period = FLUSH_PERIOD

    def __init__(self) -> None:
        super().__init__("recorder", RecorderSettings())
        settings, pedals = self.settings, self.settings.get_pedal_topics()
        try:
            run = {**json.loads(settings.run)}
        except (TypeError, ValueError) as error:
            raise StillheartError(f"run must be a JSON object: {error}") from None
        run |= {name: settings.get_value(name) for name in IDENTITY_SETTINGS}
        run["pedals"] = {role: self._get_stored_name(name) for role, name in pedals._asdict().items()}
        arms = get_recorded_arms(run)
        self._inputs: dict[str, tuple[Subscription, RecordedTopic]] = {}
        for name, topic in (
            get_recorded_topics(arms) | dict.fromkeys(pedals, RecordedTopic(JOY, True))
        ).items():
            self._add_input(name, topic, qos.EVENT if topic.latched else STREAM_QOS)
        requested = list(settings.extra_topics)
        if settings.stereo:
            tracker = StereoTrackerSettings().replace_values(get_recorded_parameters(run, "stereo_tracker"))
            requested += [*tracker.image_topics, *tracker.info_topics]
        optional = [arm.get_topic(name) for arm in arms for name in (topics.MARKERS, topics.FORECAST_PATH)]
        optional += [
            "/tf",
            "/tf_static",
            "joint_states",
            *(f"{arm.arm.rstrip('/')}/joint_states" for arm in arms),
        ]
        # These are subscribed to once they are advertised, with their publishers' type and QoS.
        self._pending_topics = {self.resolve_name(name) for name in (*requested, *optional)}
        self._requested_topics = {self.resolve_name(name) for name in requested}
        self._warnings: list[str] = []
        self._clock_input = (
            create_polled_subscription(self, Clock, "/clock", STREAM_QOS) if self.simulated_time else None
        )
        if self.simulated_time or requested:
            # Simulated time may run slowly, and a requested topic is recorded only once it is discovered.
            self.period = SHORT_PERIOD
        self._recording = Recording(settings.out, run, self._add_bag_topic)
        self._records: list[Record] = []
        self._poll_time, self._flush_time = time.time_ns(), 0.0

    def tick(self, now: float) -> None:
        self._poll_inputs()
        self._subscribe_to_topics(self._pending_topics & self._requested_topics)
        if time.monotonic() - self._flush_time > FLUSH_PERIOD / 2:
            self._flush_time = time.monotonic()
            self._save_records(is_last=False)
            self._subscribe_to_topics(self._pending_topics)

    def close(self) -> None:
        self._poll_inputs()
        self._save_records(is_last=True)

    def get_status(self) -> Status:
        recording = self._recording
        values: dict[str, object] = {
            "messages": recording.message_count,
            "directory": recording.writer.directory,
        }
        if recording.failure:
            return Status(ERROR, recording.failure, values)
        missing = [
            f"no publisher on {name}" for name in sorted(self._requested_topics & self._pending_topics)
        ]
        warning = "; ".join(self._warnings + missing)
        return Status(WARN, warning, values) if warning else Status(OK, "recording", values)

    def _get_stored_name(self, topic: str) -> str:
        return get_stored_name(self.resolve_name(topic).removeprefix(f"{self.get_namespace().rstrip('/')}/"))

    def _add_input(self, name: str, topic: RecordedTopic, profile: QoSProfile) -> None:
        if (stored_name := self._get_stored_name(name)) not in self._inputs:
            message_class = get_message_class(topic.type)
            self._inputs[stored_name] = (
                create_polled_subscription(self, message_class, name, profile, raw=True),
                topic,
            )

    def _subscribe_to_topics(self, names: set[str]) -> None:
        for name in sorted(names):
            if not (publishers := self.get_publishers_info_by_topic(name)):
                continue
            self._pending_topics.remove(name)
            message_type, (is_reliable, is_latched) = publishers[0].topic_type, self._get_offered_qos(name)
            profile = LARGE_MESSAGE_QOS if is_reliable and message_type.endswith("Image") else STREAM_QOS
            is_latched &= is_reliable
            try:
                get_topic_typestore(Topic(message_type))
                self._add_input(
                    name, RecordedTopic(message_type, is_latched), qos.EVENT if is_latched else profile
                )
            except (ImportError, AttributeError, StillheartError):
                self._warnings.append(f"{name} is not recorded: its type {message_type} is not installed")
                self.get_logger().warning(self._warnings[-1])

    def _get_offered_qos(self, topic: str) -> tuple[bool, bool]:
        """Return whether all publishers are reliable, and whether all are latched."""
        offers = [publisher.qos_profile for publisher in self.get_publishers_info_by_topic(topic)]
        is_reliable = all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers)
        return is_reliable, bool(offers) and all(
            offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers
        )

    def _add_bag_topic(self, writer: BagWriter, name: str) -> None:
        subscription, topic = self._inputs[name]
        is_reliable, is_latched = self._get_offered_qos(subscription.topic_name)
        writer.add_topic(name, topic.type, reliable=is_reliable, latched=topic.latched or is_latched)

    def _poll_inputs(self) -> None:
        previous_poll, self._poll_time = self._poll_time, time.time_ns()
        message_count = estimated_count = 0
        for name, (subscription, _) in self._inputs.items():
            poll = time.time_ns()
            for raw, info in take_messages(subscription):
                sent, reported = info["source_timestamp"] or 0, info["received_timestamp"] or 0
                received = estimate_receipt_time(reported, sent, previous_poll, poll)
                message_count, estimated_count = message_count + 1, estimated_count + (received != reported)
                self._records.append((name, received, sent or received, raw))
        if estimated_count == message_count > 1:
            self.period = FAST_POLL_PERIOD

    def _save_records(self, *, is_last: bool) -> None:
        recording, batches = self._recording, [sorted(self._records, key=lambda record: record[1])]
        self._records = []
        if recording.failure:
            return
        if self._clock_input:
            ticks = [
                (info["received_timestamp"], message.clock.sec * 10**9 + message.clock.nanosec)
                for message, info in take_messages(self._clock_input)
            ]
            batches = recording.convert_to_simulated_time(batches[0], ticks)
        recording.save_records(batches, is_last=is_last)
        if recording.failure:
            self.get_logger().error(recording.failure)


main = Recorder.main

if __name__ == "__main__":
    main()
