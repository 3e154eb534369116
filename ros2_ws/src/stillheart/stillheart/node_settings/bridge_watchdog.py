"""The parameters of bridge_watchdog."""

from dataclasses import dataclass

from stillheart.ros import topics
from stillheart_core.settings import Settings, define_setting


@dataclass(frozen=True)
class WatchdogSettings(Settings):
    arm: str = define_setting(topics.ARM, "the arm's namespace")
