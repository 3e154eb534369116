"""The parameters of scripted_operator."""

from dataclasses import dataclass

from stillheart.node_settings.dvrk_console import DvrkConsoleSettings
from stillheart.ros import topics
from stillheart_core.settings import define_setting
from stillheart_core.simulation.scripted_operator import OperatorSettings


@dataclass(frozen=True)
class OperatorNodeSettings(DvrkConsoleSettings, OperatorSettings):
    arm: str = define_setting(topics.ARM, "the simulated arm's namespace")
    master: str = define_setting(topics.MASTER, "the master arm's namespace")
    zero_stamps: bool = define_setting(False, "stamp the pedals zero, as the boxes of the dVRK's GUI do")
