"""What the bridge and the watchdog send."""

from typing import NamedTuple

from stillheart_core.bridge.gate import State
from stillheart_core.control.reasons import Check
from stillheart_core.geometry import ZERO, Pose, Vector

# Time for the arm to arrive before `hold` fixes its position, s.
RETREAT_DWELL = 0.15


class ArmCommand(NamedTuple):
    """What to send, in the arm's frame. All empty means nothing."""

    pose: Pose | None = None
    jaw: float | None = None
    force: Vector | None = None
    hold: bool = False


NO_COMMAND = ArmCommand()


class BridgeReport(NamedTuple):
    """As stillheart_msgs/BridgeState, which describes each field."""

    source: str
    state: State
    reason: str
    mode: str
    epoch: int
    rest_position: Vector
    tool_position: Vector
    tool_velocity: Vector
    force: Vector
    offset: Vector
    tissue_normal: Vector
    tip_offset: float
    tracking_error: float
    alarm: bool
    teleoperation_scale: float
    pose: Pose
    retreat: Vector


class SafetyReport(NamedTuple):
    """As stillheart_msgs/SafetyStatus, which describes each field."""

    detail: str
    checks: tuple[Check, ...]
    target: Vector
    target_age: float
    stand_off: float
    clearance: float
    grasping: bool
    envelope_centre: Vector = ZERO
    envelope_height: float = 0.0
    envelope_depth: float = 0.0
    envelope_radius: float = 0.0
