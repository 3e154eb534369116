"""The parameters of dvrk_bridge."""

from dataclasses import dataclass

from stillheart.node_settings.dvrk_console import DvrkConsoleSettings
from stillheart.ros import topics
from stillheart_core.bridge.settings import BridgeSettings
from stillheart_core.settings import define_setting


@dataclass(frozen=True)
class BridgeNodeSettings(DvrkConsoleSettings, BridgeSettings):
    arm: str = define_setting(topics.ARM, "the arm's namespace")
    master: str = define_setting(topics.MASTER, "the master arm's namespace")
    calibrated_arm: str = define_setting(
        "", "written by `calibrate` and `identify`, so that another arm's file is refused"
    )
