"""The parameters of dvrk_sim."""

from dataclasses import dataclass

from stillheart_core.arm.simulated import ArmSettings
from stillheart_core.settings import define_setting


@dataclass(frozen=True)
class SimSettings(ArmSettings):
    rate: float = define_setting(100.0, "rate of the periodic topics, Hz", (10.0, 1000.0))
