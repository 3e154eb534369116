"""The settings of a gesture model and of its training. The field names are stored in every model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from stillheart_core.errors import StillheartError
from stillheart_core.settings import Settings, define_setting


@dataclass(frozen=True)
class Recipe(Settings):
    preset: str = define_setting(
        "live",
        "live: a causal TCN and short steps, for the nodes; paper: offline, with steps of 0.4 and 2.1 s",
        choices=("live", "paper"),
    )
    inputs: str = define_setting("video", "what the model reads", choices=("video", "kinematics", "both"))
    rate: float = define_setting(10.0, "the model's frames per second", (1.0, 60.0))
    kinematics_rate: float = define_setting(
        30.0, "rows per second in kinematics files with no time column", (1.0, 10_000.0)
    )
    short_step: float = define_setting(0.2, "the short step, s", (0.01, 60.0))
    long_step: float = define_setting(0.5, "the long step, s", (0.02, 60.0))
    delay: float = define_setting(
        1.0, "how far a live model looks ahead, s; at least the long step", (0.02, 60.0)
    )
    backbone: str = define_setting(
        "", "a pretrained timm network to fine-tune on real video, such as resnet18.a1_in1k"
    )
    width: int = define_setting(
        64, "frames are shrunk to this many pixels across, and three quarters as many down", (16, 640)
    )
    cnn_updates: int = define_setting(3000, "gradient steps of the spatial CNN", (1, 10**7))
    tcn_updates: int = define_setting(600, "gradient steps of each TCN", (1, 10**7))
    ensemble_size: int = define_setting(3, "TCNs, each of which leaves out one group of operators", (1, 32))
    transition_cost: float = define_setting(
        0.3, "the seconds of correct labels that a change of gesture must gain", (0.0, 10.0)
    )
    imitation_updates: int = define_setting(
        300, "gradient steps in which the policy imitates a full search", (0, 10**7)
    )
    policy_steps: int = define_setting(8192, "decisions that TRPO then learns from", (1, 10**9))
    value_updates: int = define_setting(250, "gradient steps of the value network", (1, 10**7))
    seed: int = define_setting(0, "the seed of every random choice", (0, 2**31 - 1))

    @property
    def frame_size(self) -> tuple[int, int]:
        return self.width, self.width * 3 // 4

    def get_steps(self, rate: float) -> tuple[int, int]:
        """The short and the long step, in frames."""
        short, long = (max(1, round(step * rate)) for step in (self.short_step, self.long_step))
        if short >= long:
            raise StillheartError(
                f"at {rate:g} Hz the steps are {short} and {long} frames; the long must be longer"
            )
        return short, long

    def get_horizon(self, rate: float) -> int | None:
        """The frames of look-ahead, or None for an offline model."""
        if self.preset == "paper":
            return None
        if self.delay < self.long_step:
            raise StillheartError(
                f"the delay, {self.delay} s, must be at least the long step, {self.long_step} s"
            )
        return max(round(self.delay * rate), self.get_steps(rate)[1])


PRESETS = {
    "live": Recipe(),
    "paper": Recipe(
        "paper", short_step=0.4, long_step=2.1, tcn_updates=1000, ensemble_size=1, transition_cost=0.2
    ),
}


def build_recipe(overrides: Mapping[str, Any], base: Recipe = PRESETS["live"]) -> Recipe:
    """Return `base`, or the preset that `overrides` names, with `overrides` applied and validated."""
    recipe = PRESETS.get(overrides.get("preset", ""), base).replace_values(overrides)
    recipe.get_steps(recipe.rate), recipe.get_horizon(recipe.rate)
    return recipe
