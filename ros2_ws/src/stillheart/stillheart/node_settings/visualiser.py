"""Settings of the visualiser node."""

from dataclasses import dataclass

from stillheart.ros import topics
from stillheart_core.settings import Settings, define_setting


@dataclass(frozen=True)
class VisualiserSettings(Settings):
    arm: str = define_setting(topics.ARM, "the first arm's namespace")
    other_arms: tuple[str, ...] = define_setting((), "the namespaces of further arms")

    def get_arms(self) -> list[topics.ArmNames]:
        other_arms = (topics.ArmNames(name, is_primary=False) for name in self.other_arms)
        return [topics.ArmNames(self.arm), *other_arms]
