"""The names of a dVRK console's topics, for every node that uses its pedals."""

from dataclasses import dataclass
from typing import NamedTuple

from stillheart_core.settings import Settings, define_setting


class PedalTopics(NamedTuple):
    operator_present: str
    clutch: str
    camera: str


@dataclass(frozen=True)
class DvrkConsoleSettings(Settings):
    console: str = define_setting("console", "the console's name in the dVRK's system file")
    dvrk_version: str = define_setting("2.4", "selects the pedals' default topics", choices=("2.3", "2.4"))
    pedal_topic: str = define_setting("", "the operator-present pedal; empty for that release's default")
    clutch_topic: str = define_setting("", "the clutch pedal; empty for that release's default")
    camera_topic: str = define_setting("", "the camera pedal; empty for that release's default")

    def get_pedal_topics(self) -> PedalTopics:
        """Return the topic names. One with no leading slash is under the node's namespace."""
        is_legacy = self.dvrk_version == "2.3"
        prefix = "footpedals" if is_legacy else self.console
        return PedalTopics(
            self.pedal_topic or f"{prefix}/{'coag' if is_legacy else 'operator_present'}",
            self.clutch_topic or f"{prefix}/clutch",
            self.camera_topic or f"{prefix}/camera",
        )
