"""Topic and service names. The arm's own are the dVRK's, under its namespace."""

from __future__ import annotations

import re
from typing import NamedTuple

TARGET = "/stillheart/target"  # PoseStamped, stamped with the capture time
TRUTH = "/stillheart/truth"  # PoseStamped, for scoring only
COMMAND = "/stillheart/command"  # stillheart_msgs/Command
STATE = "/stillheart/state"  # stillheart_msgs/BridgeState
WATCHDOG = "/stillheart/watchdog"  # Bool: whether the watchdog has taken the arm
ENGAGE = "/stillheart/engage"  # Trigger
RELEASE = "/stillheart/release"  # Trigger
TARGET_FAULT = "/stillheart/target_fault"  # String: a bridge that stops for the target tells the others
SAFETY = "/stillheart/safety"  # stillheart_msgs/SafetyStatus
MARKERS = "/stillheart/markers"  # MarkerArray
FORECAST_PATH = "/stillheart/forecast"  # Path
BEAT = "/stillheart/beat"  # Header, stamped with the time of an R peak
TRACKER_STATUS = "/stillheart/tracker"  # stillheart_msgs/TrackerStatus
SELECT_TARGET = "/stillheart/select_target"  # stillheart_msgs/SelectTarget
LEFT_IMAGE = "/stillheart/left/image_raw"  # Image, or CompressedImage under /compressed
RIGHT_IMAGE = "/stillheart/right/image_raw"
PREVIEW = "/stillheart/preview/compressed"  # CompressedImage: the left image as JPEG
STABILISED = "/stillheart/stabilised/compressed"  # CompressedImage: the same, with the target held still
INJECT_FAULT = "/stillheart/simulation/fault"  # String: freeze, block_view, cough or none
CONFIGURE_SIMULATION = "/stillheart/simulation/configure"  # String: JSON with `motion` or `controller`
GESTURE_NAMES = "/stillheart/gesture_names"  # String, latched: JSON from label to name
IMAGE = "/stillheart/image"  # Image
COMPRESSED_IMAGE = "/stillheart/image/compressed"  # CompressedImage
FEATURES = "/stillheart/features"  # stillheart_msgs/Features
GESTURE = "/stillheart/gesture"  # stillheart_msgs/Gesture
GESTURE_TRUTH = "/stillheart/gesture_truth"  # stillheart_msgs/Gesture, for scoring only
CLOCK_PROBE = "/stillheart/clock_probe"  # stillheart_msgs/ClockProbe
CLOCK_REPLY = "/stillheart/clock_reply"  # stillheart_msgs/ClockProbe
DIAGNOSTICS = "/diagnostics"

ARM = "PSM1"
MASTER = "MTMR"
SECOND_MASTER = "MTML"
NAMESPACE_PATTERN = re.compile(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*/?", re.ASCII)
CLUTCH = "/console/clutch"

# Under the arm's namespace, and offered by dvrk_sim alone.
HANDSHAKE = "simulator/handshake"  # Trigger
JAM = "simulator/jam"  # Bool: stop following, with nothing reported
FAULT = "simulator/fault"  # Empty
REST_POSITION = "simulator/rest_position"  # Point: where force mode's spring rests the jaw pivot

# Each arm has its own copy of these topics and services.
PER_ARM = (COMMAND, STATE, SAFETY, WATCHDOG, ENGAGE, RELEASE, MARKERS, FORECAST_PATH)


class ArmNames(NamedTuple):
    """The identity of one patient-side arm, and the names of its nodes, topics and frame."""

    arm: str = ARM
    master: str = MASTER
    is_primary: bool = True
    """The first arm has the names above; another has its own name inserted: /stillheart/PSM2/state."""

    @property
    def short_name(self) -> str:
        """`arm` without any namespace."""
        return self.arm.strip("/").rpartition("/")[2]

    @property
    def base_frame(self) -> str:
        return f"{self.short_name}_base"

    def get_topic(self, topic: str) -> str:
        """Return this arm's name for one of the topics or services above."""
        if self.is_primary or topic not in PER_ARM:
            return topic
        return topic.replace("/stillheart/", f"/stillheart/{self.short_name}/")

    def get_node_name(self, executable: str) -> str:
        return executable if self.is_primary else f"{executable}_{self.short_name}"
