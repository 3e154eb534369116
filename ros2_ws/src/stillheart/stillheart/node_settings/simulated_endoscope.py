"""The parameters of simulated_endoscope."""

from dataclasses import dataclass

from stillheart.ros import topics
from stillheart_core.settings import InvalidSettingError, define_setting
from stillheart_core.simulation.endoscope.model import EndoscopeModel
from stillheart_core.simulation.heart import HeartSettings

ENDOSCOPE_FRAME = "endoscope"


@dataclass(frozen=True)
class SimulatedEndoscopeSettings(HeartSettings):
    arm: str = define_setting(topics.ARM, "the namespace of the arm whose tool is drawn")
    other_arms: tuple[str, ...] = define_setting((), "further arms whose tools are drawn")
    rate_hz: float = define_setting(25.0, "pairs a second", (10.0, 60.0))
    delay: float = define_setting(
        0.03, "from a pair's capture to its rendering and publication, s", (0.015, 0.3)
    )
    stamp_delay: float = define_setting(
        0.0, "from a pair's capture to its stamp, s; at most delay", (0.0, 0.3)
    )
    smoke: float = define_setting(0.0, "mean opacity of smoke", (0.0, 1.0))
    camera: EndoscopeModel = EndoscopeModel()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.stamp_delay > self.delay:
            raise InvalidSettingError(f"stamp_delay is {self.stamp_delay:g} s, over delay ({self.delay:g} s)")
