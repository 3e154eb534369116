"""The parameters of recorder."""

from dataclasses import dataclass

from stillheart.node_settings.dvrk_console import DvrkConsoleSettings
from stillheart.ros import topics
from stillheart_core.settings import define_setting


@dataclass(frozen=True)
class RecorderSettings(DvrkConsoleSettings):
    out: str = define_setting("bag", "directory of the bag, which must be new or empty")
    arm: str = define_setting(topics.ARM, "name of the patient-side arm")
    master: str = define_setting(topics.MASTER, "name of the master arm")
    other_arms: tuple[str, ...] = define_setting((), "names of the other patient-side arms")
    other_masters: tuple[str, ...] = define_setting((), "the master arm of each of other_arms")
    extra_topics: tuple[str, ...] = define_setting((), "more topics to record, of any installed message type")
    stereo: bool = define_setting(False, "also record the stereo tracker's images and CameraInfo")
    run: str = define_setting("{}", "description of the run as a JSON object, stored in the bag")
