"""The node that fills a `Survey`. It commands nothing."""

from __future__ import annotations

import os
from functools import partial
from typing import Any

from crtk_msgs.msg import OperatingState
from geometry_msgs.msg import PoseStamped
from rclpy.qos import QoSCompatibility, ReliabilityPolicy, qos_check_compatible
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Bool
from stillheart_msgs.msg import BridgeState, Command, SafetyStatus, TrackerStatus

from stillheart.commissioning.doctor.survey import Endpoint, Sample, Survey
from stillheart.ros import qos, topics
from stillheart.ros.clock_probe import ClockProber
from stillheart.ros.conversions import read_pose
from stillheart.ros.interlock import TeleoperationInterlock
from stillheart.ros.node import PacedNode
from stillheart.transport.stereo_topics import StereoSubscriber
from stillheart_core.settings import Settings

DISCOVERY_TIMEOUT = 4.0
"""How much longer to wait for a missing topic, s: Fast DDS announces a node again every 3 s."""
MIN_SAMPLE_DURATION = 0.8


class Surveyor(PacedNode[Settings]):
    period = 0.01

    def __init__(self, survey: Survey, duration: float) -> None:
        super().__init__(f"stillheart_doctor_{os.getpid()}", Settings())
        self._survey, self._end_time, self._probe_time = survey, self.now() + duration, 0.0
        self._prober, self._stereo = ClockProber(self), StereoSubscriber(self, survey.stream)
        self._interlock = TeleoperationInterlock(self, survey.settings.arm)
        for message_type, topic, profile in [
            (PoseStamped, survey.get_arm_topic("measured_cp"), qos.SENSOR),
            (PoseStamped, survey.get_arm_topic("local/measured_cp"), qos.SENSOR),
            (OperatingState, survey.get_arm_topic("operating_state"), qos.EVENT),
            (PoseStamped, topics.TARGET, qos.SENSOR),
            (TrackerStatus, topics.TRACKER_STATUS, qos.SENSOR),
            (Command, topics.COMMAND, qos.SENSOR),
            (BridgeState, topics.STATE, qos.SENSOR),
            (SafetyStatus, topics.SAFETY, qos.SENSOR),
            (Bool, topics.WATCHDOG, qos.SENSOR),
            (Clock, "/clock", qos.SENSOR),
        ]:
            callback = partial(self._record_message, topic)
            self.add_subscription(message_type, survey.arm_names.get_topic(topic), callback, profile)

    def tick(self, now: float) -> None:
        survey, pair_times = self._survey, self._survey.receipt_times[self._survey.stream.settings.left_topic]
        self._stereo.scan_graph(now)
        pair_times += [now] * (survey.stream.pair_count - len(pair_times))
        if now < self._probe_time:
            return
        self._probe_time = now + 0.1
        for node, offset in self._prober.get_offsets().items():
            if node != self.get_name() and offset.uncertainty <= survey.clocks.get(node, offset).uncertainty:
                survey.clocks[node] = offset
        self._prober.send_probe()
        self._interlock.scan_graph()
        if now >= self._end_time + (0.0 if self._has_all_topics(now) else DISCOVERY_TIMEOUT):
            survey.end_time, survey.interlock_fault = now, self._interlock.find_fault()
            self._record_endpoints()
            self.exit_requested = True

    def _has_all_topics(self, now: float) -> bool:
        survey, times = self._survey, self._survey.receipt_times
        control = (topics.STATE, topics.COMMAND, topics.WATCHDOG)
        required = [*map(survey.get_arm_topic, ("measured_cp", "local/measured_cp", "operating_state"))]
        required += [topics.TRACKER_STATUS if times[topics.TRACKER_STATUS] else topics.TARGET]
        required += control if any(times[topic] for topic in control) else ()
        return all(times[topic] and now - times[topic][0] > MIN_SAMPLE_DURATION for topic in required)

    def _record_message(self, topic: str, message: Any, received: float) -> None:
        self._survey.receipt_times[topic].append(received)
        self._survey.latest[topic] = message
        if isinstance(message, PoseStamped):
            timing = self.get_timing(message.header.stamp, received)
            self._survey.poses[topic].append(Sample(timing, message.header.frame_id, read_pose(message.pose)))

    def _record_endpoints(self) -> None:
        survey = self._survey
        for topic, _ in self.get_topic_names_and_types():
            publishers, subscribers = (
                [info for info in get_infos(topic) if info.node_name != self.get_name()]
                for get_infos in (self.get_publishers_info_by_topic, self.get_subscriptions_info_by_topic)
            )
            survey.publishers[topic], survey.subscribers[topic] = (
                [
                    Endpoint(
                        info.node_name,
                        info.topic_type,
                        info.qos_profile.reliability == ReliabilityPolicy.RELIABLE,
                    )
                    for info in infos
                ]
                for infos in (publishers, subscribers)
            )
            for publisher in publishers:
                for subscriber in subscribers:
                    result, cause = qos_check_compatible(publisher.qos_profile, subscriber.qos_profile)
                    if result == QoSCompatibility.ERROR:
                        survey.qos_mismatches.append(
                            (topic, publisher.node_name, subscriber.node_name, cause)
                        )
