"""Everything that determines a training run's result, and the two presets."""

from __future__ import annotations

from dataclasses import dataclass

from stillheart_core.plant import Plant
from stillheart_core.settings import Settings, define_setting
from stillheart_core.simulation.closed_loop import Conditions
from stillheart_core.simulation.sensing import TrackerModel

LEARNERS = ("ddpg", "td3", "ddpg_lstm", "td3_lstm")


@dataclass(frozen=True)
class Recipe(Settings):
    """The field names are stored in policies and in `run.json`."""

    learner: str = define_setting(
        "td3_lstm", "algorithm, and whether the networks have an LSTM", choices=LEARNERS
    )
    preset: str = define_setting("default", "state, networks and reward", choices=("default", "paper"))
    seed: int = define_setting(0, "seed of every random choice", (0, 2**31))
    updates: int = define_setting(4000, "updates of each actor", (1, 10**8))
    members: int = define_setting(1, "actors trained separately, whose mean is the policy", (1, 32))
    hold_out: bool = define_setting(False, "keep the validation frames out of training, to compare settings")
    episodes: int = define_setting(64, "episodes rolled out as one batch", (1, 4096))
    episode_steps: int = define_setting(64, "control periods in an episode", (2, 2000))
    updates_per_batch: int = define_setting(
        8, "updates of the actor after each batch of episodes", (1, 10000)
    )
    replay_episodes: int = define_setting(256, "episodes kept for replay", (1, 100000))
    sequence_steps: int = define_setting(64, "steps in a replayed sequence", (1, 2000))
    actor_sequences: int = define_setting(16, "sequences in an update of the actor", (1, 4096))
    critic_sequences: int = define_setting(4, "sequences in an update of the critics", (1, 4096))
    lstm_size: int = define_setting(64, "units in the LSTM", (1, 1024))
    actor_rate: float = define_setting(0.004, "Adam's first step size for the actor", (0.0, 1.0))
    critic_rate: float = define_setting(0.01, "Adam's first step size for the critics", (0.0, 1.0))
    weight_decay: float = define_setting(0.05, "decoupled weight decay of the actor's layers", (0.0, 10.0))
    discount: float = define_setting(0.6, "discount per step", (0.0, 0.999))
    soft_update: float = define_setting(0.05, "fraction by which target networks follow", (0.0001, 1.0))
    exploration: float = define_setting(
        0.12, "noise on actions, as a fraction of the force limit", (0.0, 1.0)
    )
    smoothing: float = define_setting(0.01, "TD3's noise on target actions, in the same unit", (0.0, 1.0))
    augmentation: float = define_setting(
        1.0, "strength of the random augmentation of a recording", (0.0, 4.0)
    )
    hearts: int = define_setting(300, "generated hearts that a general policy trains on", (1, 20000))
    plant: Plant = Plant()
    tracker: TrackerModel = TrackerModel()

    @property
    def conditions(self) -> Conditions:
        return Conditions(self.plant, self.tracker)

    @property
    def is_recurrent(self) -> bool:
        return self.learner.endswith("lstm")

    @property
    def is_td3(self) -> bool:
        """Whether TD3's three additions to DDPG are on."""
        return self.learner.startswith("td3")


# The paper's text gives none of these numbers.
PAPER = Recipe(
    preset="paper",
    episodes=16,
    episode_steps=100,
    updates_per_batch=25,
    replay_episodes=1500,
    sequence_steps=16,
    actor_sequences=16,
    critic_sequences=16,
    actor_rate=0.001,
    critic_rate=0.002,
    weight_decay=0.0,
    discount=0.8,
    soft_update=0.02,
    exploration=0.05,
    smoothing=0.03,
    augmentation=0.0,
)
PRESETS = {"default": Recipe(), "paper": PAPER}
