"""What the bridge knows of the selected tissue: its normal, its envelope and the stand-off that it needs."""

import math

from stillheart_core.bridge.envelope import TissueEnvelope
from stillheart_core.bridge.settings import BridgeSettings
from stillheart_core.bridge.stand_off import StandOff
from stillheart_core.bridge.tissue_monitor import Observation, TissueMonitor
from stillheart_core.bridge.tracker_status import TrackerStatus
from stillheart_core.control.reasons import FAULT_HOLD_TIME, Fault
from stillheart_core.geometry import Vector, compute_dot_product, rotate_vector, scale_vector

MIN_CONFIDENCE = 0.5
MIN_NORMAL_COSINE = math.cos(math.radians(45))
"""A tracker's normal that is further than this from `tissue_normal` is ignored."""


class Tissue:
    def __init__(self, settings: BridgeSettings) -> None:
        self._settings = settings
        normal = scale_vector(settings.tissue_normal, 1 / math.hypot(*settings.tissue_normal))
        self.normal = self._configured_normal = normal
        self.monitor = TissueMonitor(settings.envelope, normal)
        self.stand_off = StandOff(settings)
        self._selection: int | None = None
        self._has_tracker_normal, self._is_trusted = False, True
        self._fault: Fault | None = None
        self._fault_expiry = -math.inf

    @property
    def envelope(self) -> TissueEnvelope:
        return self.monitor.envelope

    def reset_envelope(self) -> None:
        self.monitor = TissueMonitor(self._settings.envelope, self.normal)

    def add_pose(self, observation: Observation) -> None:
        now = observation.timing.received
        self.monitor.add_pose(observation)
        self._update_stand_off(now)
        if self.monitor.fault:
            self._fault, self._fault_expiry = self.monitor.fault, now + FAULT_HOLD_TIME

    def add_command_deviation(self, now: float, deviation: Vector) -> None:
        """A controller that dives is seen here at once, a whole latency before any pose shows it."""
        if self.monitor.detect_anomaly(now, -compute_dot_product(deviation, self.normal)):
            self._update_stand_off(now)

    def find_fault(self, now: float) -> Fault | None:
        return self._fault if now < self._fault_expiry else None

    def update_selection(self, status: TrackerStatus) -> bool:
        """Return whether another target has been selected."""
        self._is_trusted = status.status == "tracking" and status.confidence >= MIN_CONFIDENCE
        has_changed, self._selection = self._selection not in (None, status.selection), status.selection
        self._has_tracker_normal &= not has_changed
        return has_changed

    def adopt_normal(self, normal: Vector, frame: str, arm_frame: str) -> None:
        """Take the first plausible normal of each selection. The envelope is then learned along it."""
        if self._has_tracker_normal or not self._is_trusted or not arm_frame:
            return
        registration = self._settings.registration
        if (frame, arm_frame) == (registration.tracker_frame, registration.arm_frame):
            normal = rotate_vector(registration.rotation, normal)
        elif frame != arm_frame:
            return
        length = math.hypot(*normal)
        if (
            abs(length - 1) < 0.02
            and compute_dot_product(normal, self._configured_normal) >= MIN_NORMAL_COSINE
        ):
            self.normal, self._has_tracker_normal = scale_vector(normal, 1 / length), True
            self.reset_envelope()

    def _update_stand_off(self, now: float) -> None:
        self.stand_off.update_requirement(now, self.monitor, is_trusted=self._is_trusted)
