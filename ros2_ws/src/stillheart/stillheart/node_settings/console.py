"""Settings of the console node."""

from dataclasses import dataclass

from stillheart.node_settings.visualiser import VisualiserSettings
from stillheart_core.settings import define_setting


@dataclass(frozen=True)
class ConsoleSettings(VisualiserSettings):
    port: int = define_setting(0, "TCP port on 127.0.0.1; 0 selects a free one", (0, 65535))
    simulated: bool = define_setting(False, "the arm is simulated: offer the simulation's controls")
