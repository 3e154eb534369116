"""The training environment, one episode at a time, for any Gymnasium learner."""

from __future__ import annotations

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from stillheart_core.motion.signal import Motion
from stillheart_core.plant import PERIOD
from stillheart_training.controller.environment import Environment
from stillheart_training.controller.recipe import PRESETS, Recipe
from stillheart_training.controller.recording import Recordings

Singles = NDArray[np.float32]
LIMIT_MM = 1000.0


def flatten_observation(observation: NDArray[Any], inputs: tuple[str, ...]) -> Singles:
    """Return one observation as a vector of order one: mm, and mm per control period."""
    scales = np.array([[1000 * PERIOD if name == "velocity" else 1000] for name in inputs])
    return (observation * scales).clip(-LIMIT_MM, LIMIT_MM).astype(np.float32).ravel()


class CompensationEnv(gymnasium.Env[Singles, Singles]):
    """Episodes from the motion's tuning part, with the recipe's state, reward, endings and plant.

    An action is the force as a fraction of its limit. `info["distance_mm"]` is the true error.
    """

    def __init__(self, motion: Motion, recipe: Recipe = PRESETS["default"]) -> None:
        self._source, self._recipe = Recordings([motion], recipe), recipe
        self.inputs = self._source.inputs
        self.observation_space = gymnasium.spaces.Box(-LIMIT_MM, LIMIT_MM, (3 * len(self.inputs),))
        self.action_space = gymnasium.spaces.Box(-1.0, 1.0, (3,))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Singles, dict[str, Any]]:
        super().reset(seed=seed)
        episode = self._source.sample_training(1, self._recipe.episode_steps, self.np_random)
        self._environment = Environment(episode, self.inputs, self._recipe)
        return flatten_observation(self._environment.observation[0], self.inputs), {}

    def step(self, action: Singles) -> tuple[Singles, float, bool, bool, dict[str, Any]]:
        environment = self._environment
        reward, ended = environment.step(np.asarray(action, dtype=np.float64)[None])
        observation = flatten_observation(environment.observation[0], self.inputs)
        info = {"distance_mm": float(np.linalg.norm(environment.error))}
        return observation, float(reward[0]), bool(ended[0]), environment.tick == environment.steps, info
