"""What `stillheart doctor` observed of a live system, and the type of its findings."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from stillheart.node_settings.dvrk_bridge import BridgeNodeSettings
from stillheart.node_settings.stereo_tracker import StereoTrackerSettings
from stillheart.ros.clock_probe import ClockOffset
from stillheart.ros.topics import ArmNames
from stillheart.stereo.stream import StereoStream
from stillheart_core.control.reasons import Fault
from stillheart_core.geometry import Pose
from stillheart_core.timing.liveness import Timing

POSE_TYPE = "geometry_msgs/msg/PoseStamped"


class Finding(NamedTuple):
    level: str
    """ok, warn or FAIL."""
    check: str
    observation: str
    fix: str = ""


def build_finding(passed: bool, check: str, observation: str, fix: str, level: str = "FAIL") -> Finding:
    return Finding("ok", check, observation) if passed else Finding(level, check, observation, fix)


class Sample(NamedTuple):
    timing: Timing
    frame: str
    pose: Pose


class Endpoint(NamedTuple):
    node: str
    type: str
    is_reliable: bool = True


@dataclass
class Survey:
    """Dictionaries are keyed by topic, and `clocks` by node. The surveying node is excluded."""

    settings: BridgeNodeSettings = BridgeNodeSettings()
    stream: StereoStream = field(default_factory=lambda: StereoStream(StereoTrackerSettings()))
    arm_names: ArmNames = ArmNames()
    """A second arm's messages are stored under the first arm's names for the /stillheart topics."""
    publishers: dict[str, list[Endpoint]] = field(default_factory=lambda: defaultdict(list))
    subscribers: dict[str, list[Endpoint]] = field(default_factory=lambda: defaultdict(list))
    qos_mismatches: list[tuple[str, str, str, str]] = field(default_factory=list)
    """Topic, publisher, subscriber and cause."""
    poses: dict[str, list[Sample]] = field(default_factory=lambda: defaultdict(list))
    receipt_times: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    latest: dict[str, Any] = field(default_factory=dict)
    clocks: dict[str, ClockOffset] = field(default_factory=dict)
    interlock_fault: Fault | None = None
    end_time: float = 0.0

    def get_arm_topic(self, name: str) -> str:
        return f"/{self.settings.arm.strip('/')}/{name}"

    def compute_rate(self, topic: str) -> float:
        """Return the messages per second since the first one."""
        times = self.receipt_times[topic]
        return (len(times) - 1) / (self.end_time - times[0]) if len(times) > 1 else 0.0

    def find_prefixes(self, suffix: str) -> list[str]:
        """Return the namespaces, with no leading slash, of the published topics that end in `suffix`."""
        names = (
            topic for topic, publishers in self.publishers.items() if publishers and topic.endswith(suffix)
        )
        return sorted(name.removesuffix(suffix)[1:] for name in names)

    def find_silence(self, topic: str, unpublished_fix: str, silent_fix: str) -> Finding | None:
        """Return why no pose arrived on `topic`, if none did."""
        types = {endpoint.type for endpoint in self.publishers[topic]}
        if not types:
            return Finding("FAIL", topic, "no publisher", unpublished_fix)
        if POSE_TYPE not in types:
            fix = f"publish {POSE_TYPE}, as the dVRK does from 2.2 on"
            return Finding("FAIL", topic, f"carries {min(types)}", fix)
        return None if self.poses[topic] else Finding("FAIL", topic, "silent", silent_fix)
