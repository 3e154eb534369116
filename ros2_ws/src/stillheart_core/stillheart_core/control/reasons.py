"""Why the bridge stops or refuses to engage. Member names are the wire format."""

from enum import Enum
from typing import NamedTuple

# A momentary fault, such as one invalid command, blocks engaging for this long, s.
FAULT_HOLD_TIME = 0.5


class Reason(Enum):
    """Each value is the fix."""

    TARGET_LOST = "check the tracker and its link"
    TARGET_SLOW = "raise the tracker's rate"
    TARGET_INVALID = "publish finite poses with increasing, non-zero stamps"
    TARGET_CLOCK = "stamp poses with the capture time, and synchronise the clocks"
    TARGET_UNITS = "publish metres, not millimetres"
    TARGET_FRAME = "run `stillheart register`"
    TARGET_JUMPED = "check that the tracker is on the same point"
    TARGET_DRIFTED = "check the target, and engage again"
    TARGET_FROZEN = (
        "check that the video and the tracker run; for a still target, set envelope.min_motion to 0"
    )
    TARGET_OUTSIDE_ENVELOPE = "check that the tracker is still on the tissue"
    TARGET_SURGED = "the tissue moved towards the tool, or the tracker slipped; check both"
    TARGET_CONTRADICTS_FORECAST = "check the tracker and the heart's rhythm"
    TARGET_COPIES_TOOL = "the tracker has locked onto the tool; select the tissue again"
    TARGET_CHANGED = "another target was selected; engage again"
    STAND_OFF_UNREACHABLE = "stabilise the heart, reduce the tracker's latency, or raise max_stand_off"
    LATENCY_UNSTATED = "set target.latency, to 0 if stamps are capture times; see `stillheart calibrate`"
    CONTROLLER_LOST = "check compensation_controller and its clock"
    CONTROLLER_SLOW = "reduce the load on the controller's machine"
    CONTROLLER_INVALID = "check the controller's output and plant.max_force"
    TWO_CONTROLLERS = "end one of the controllers"
    TRACKING_LOST = "check the controller"
    ARM_NOT_READY = "enable and home the arm; it must not be paused, busy or in fault"
    ARM_LOST = "check the arm, its instrument and its clock"
    ARM_SLOW = "raise the rate of measured_cp and local/measured_cp"
    ARM_NOT_FOLLOWING = "look for a collision, or run `stillheart identify`"
    BASE_MOVED = "check the registration"
    CAMERA_PEDAL = "release the camera pedal, check the registration, and engage again"
    WORKSPACE = "move the tool away from the edge of the workspace"
    WATCHDOG_LOST = "start bridge_watchdog"
    TWO_BRIDGES = "end one of the bridges"
    BRIDGE_STALLED = "the watchdog stopped the arm; reduce the load on the bridge's machine"
    TELEOPERATION_ON = "turn off the dVRK's own teleoperation"
    CONSOLE_SILENT = "switch the dVRK's teleoperation on and off once, so that it reports its state"
    PARTNER_FAULT = "clear the other arm's fault"
    PEDAL_UP = "press the operator-present pedal"
    PEDAL_STALE = "lift the operator-present pedal and press it again"
    UNSETTLED = "wait for the forecast to settle"
    CLOCKS_APART = "synchronise the clocks; see `stillheart doctor`"
    TOO_FAR = "move the tip above the target by hand"
    NORMAL_FACES_AWAY = "check tissue_normal and the shaft's angle"
    NOT_A_SIMULATOR = "force mode needs dvrk_sim; use position mode on a real arm"
    STILL_MOVING = "the bridge is already moving the arm"
    RELEASED = "the operator released the arm"
    SHUTDOWN = "the bridge was told to exit"

    @property
    def label(self) -> str:
        return self.name.lower()

    @property
    def fix(self) -> str:
        return self.value

    @property
    def is_target_fault(self) -> bool:
        return self.name.startswith("TARGET_")

    @property
    def is_tracking_fault(self) -> bool:
        """Whether compensation has failed while the arm can still be moved."""
        return self.name.startswith(("TARGET_", "CONTROLLER_", "TRACKING_", "PARTNER_"))

    def __str__(self) -> str:
        return f"{self.label}: {self.fix}"


class Fault(NamedTuple):
    """`detail` gives the measured value and the limit that it passed."""

    reason: Reason
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.reason.label}: {self.detail}; {self.reason.fix}" if self.detail else str(self.reason)


class Check(NamedTuple):
    """One precondition for engaging."""

    reason: Reason
    passed: bool
    detail: str


def format_mm(length: float) -> str:
    return f"{1000 * length:.1f} mm"
