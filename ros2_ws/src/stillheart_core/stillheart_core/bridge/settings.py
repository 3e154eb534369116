"""The bridge's settings. The defaults are for a real arm."""

import math
from dataclasses import dataclass

from stillheart_core.arm.lead import ArmModel
from stillheart_core.bridge.envelope import EnvelopeSettings
from stillheart_core.bridge.limiter import Limits
from stillheart_core.bridge.teleoperation import TeleoperationSettings
from stillheart_core.control.registration import Registration
from stillheart_core.control.target_filter import TargetChecks
from stillheart_core.errors import StillheartError
from stillheart_core.geometry import ZERO, Vector
from stillheart_core.plant import Plant
from stillheart_core.settings import InvalidSettingError, Settings, define_setting

UNCAPPED = 0.1
# With its amplitude capped, the tool does not follow the heart's whole motion.
CAPPED_STAND_OFF = 0.015


@dataclass(frozen=True)
class GestureResponse(Settings):
    delicate: tuple[str, ...] = define_setting(("G2", "G3", "G8"), "gestures that call for more care")
    alarm: float = define_setting(
        0.001, "tracking error that raises the alarm during them, m", (0.0001, 0.01)
    )
    scale_factor: float = define_setting(0.5, "factor on the teleoperation scale during them", (0.1, 1.0))
    set_scale: bool = define_setting(False, "whether gestures change the scale, or only the alarm")

    def __post_init__(self) -> None:
        super().__post_init__()
        if "unknown" in self.delicate:
            raise InvalidSettingError("delicate lists 'unknown', which means that no gesture was recognised")


@dataclass(frozen=True)
class BridgeSettings(Settings):
    mode: str = define_setting("position", "force mode needs dvrk_sim", choices=("position", "force"))
    tissue_normal: Vector = define_setting(
        (0.0, 0.0, 1.0), "points out of the tissue, in the arm's frame", (-1.0, 1.0)
    )
    stand_off: float = define_setting(0.005, "minimum height of the tip over the target, m", (0.001, 0.04))
    max_stand_off: float = define_setting(
        0.04, "a heart that needs a larger stand-off is refused, m", (0.005, 0.06)
    )
    lateral_offset: Vector = define_setting(
        ZERO,
        "of the tip from the target, to keep two tools apart; its normal component is ignored, m",
        (-0.04, 0.04),
    )
    tip_offset: float = define_setting(0.0102, "from the jaw's pivot to its tip, m", (0.0, 0.05))
    retreat: float = define_setting(
        0.015, "how far a stop retracts along the shaft, and its minimum rise, m", (0.005, 0.018)
    )
    amplitude: float = define_setting(
        UNCAPPED,
        "cap on the compensating motion, m; under 0.1, the stand-off is at least 15 mm",
        (0.0001, UNCAPPED),
    )
    watch_time: float = define_setting(5.0, "minimum time in shadow before engaging, s", (0.2, 120.0))
    settled_error: float = define_setting(
        0.003, "maximum tracking error or forecast sigma to engage with, m", (0.0001, 0.01)
    )
    ramp_time: float = define_setting(
        1.5, "minimum time over which engaging ramps the motion in, s", (0.3, 10.0)
    )
    approach: float = define_setting(0.04, "furthest that engaging may move the tip, m", (0.001, 0.1))
    alarm: float = define_setting(0.002, "tracking error that raises the alarm, m", (0.0001, 0.01))
    lost_error: float = define_setting(
        0.008, "tracking error that stops the tool, plus any widening of the stand-off, m", (0.001, 0.02)
    )
    following_tolerance: float = define_setting(
        0.0015, "how far the arm may be from its path, m", (0.0003, 0.01)
    )
    drift: float = define_setting(
        0.035, "how far the target may move from where it was at engagement, m", (0.005, 0.1)
    )
    envelope: EnvelopeSettings = EnvelopeSettings()
    limits: Limits = Limits()
    target: TargetChecks = TargetChecks()
    teleoperation: TeleoperationSettings = TeleoperationSettings()
    gestures: GestureResponse = GestureResponse()
    plant: Plant = Plant()
    arm_model: ArmModel = ArmModel()
    registration: Registration = Registration()

    def __post_init__(self) -> None:
        super().__post_init__()
        if abs(math.hypot(*self.tissue_normal) - 1) > 0.02:
            raise StillheartError(
                f"tissue_normal must have length 1, not {math.hypot(*self.tissue_normal):.3f}"
            )
