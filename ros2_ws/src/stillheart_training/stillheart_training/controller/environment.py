"""A batch of episodes stepped together. An action is a force as a fraction of the force limit."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from stillheart_core.arrays import Floats
from stillheart_core.controllers.policy_inputs import ObservationBuilder
from stillheart_core.plant import PERIOD
from stillheart_training.controller.episodes import LOOK_AHEAD, Episodes
from stillheart_training.controller.recipe import Recipe
from stillheart_training.controller.rewards import compute_paper_reward, compute_squared_error_reward

TRUE_STATE_ROWS = 5 + LOOK_AHEAD


class Environment:
    """The tool starts on the target at rest, as in the paper protocol."""

    def __init__(self, episodes: Episodes, inputs: tuple[str, ...], recipe: Recipe) -> None:
        self.steps = len(episodes.sensed) - 1
        self.tick = 0
        self._episodes, self._recipe = episodes, recipe
        self._observer = ObservationBuilder(inputs)
        self._half_step = np.array([plant.compute_transition(PERIOD / 2) for plant in episodes.plants]).T[
            ..., None
        ]
        self._offset = episodes.truth[0]
        self._velocity = np.zeros_like(self._offset)
        self._history = [(self._offset, self._velocity)]
        self.error = np.zeros_like(self._offset)
        """Tool minus target at this tick, mm."""
        self.observation = self._build_observation()
        """Episodes x inputs x 3."""

    def step(self, actions: Floats) -> tuple[Floats, NDArray[np.bool_]]:
        """Return the reward, and which episodes terminate by the paper's rules."""
        force = actions.clip(-1.0, 1.0) * self._recipe.plant.max_force
        previous = self.error
        halfway = self._advance_half_step(force, 2 * self.tick + 1)
        self.error = self._advance_half_step(force, 2 * self.tick + 2)
        self.tick += 1
        self.observation = self._build_observation()
        self._history.append((self._offset, self._velocity))
        if self._recipe.preset == "paper":
            return compute_paper_reward(previous, self.error)
        return compute_squared_error_reward(halfway, self.error), np.zeros(len(force), dtype=bool)

    def compute_true_states(self) -> Floats:
        """Ticks x episodes x rows x 3, for the default preset's critics; no actor receives it.

        The first row is the action that would keep the tool on the target's path, were it there. The others,
        in mm, are how far the tool is off that path, and the path's future shape. Differences of like
        terms, unlike the raw positions, are small and nearly uncorrelated, which lets the critics learn fast.
        """
        plant, truth, ticks = self._recipe.plant, self._episodes.truth, self.tick + 1
        offset, velocity = np.array(self._history).swapaxes(0, 1)
        path = [truth[2 * ahead :: 2][:ticks] for ahead in range(LOOK_AHEAD + 1)]
        curvature = 4 * truth[1::2][:ticks] - 2 * (path[0] + path[1])
        path_velocity = path[1] - path[0] + curvature
        feedforward = plant.stiffness * path[0] + plant.damping * (path[1] - path[0]) / PERIOD
        feedforward -= 2 * plant.mass * curvature / PERIOD**2
        second_differences = np.diff(path, 2, axis=0)
        next_curvature = 4 * truth[3::2][:ticks] - 2 * (path[1] + path[2])
        rows = [
            offset - path[0],
            velocity * PERIOD - path_velocity,
            path_velocity / 2,
            curvature,
            next_curvature,
            *second_differences / 2,
        ]
        return np.stack([feedforward / plant.max_force, *(1000 * row for row in rows)], axis=2)

    def _advance_half_step(self, force: Floats, half_frame: int) -> Floats:
        xx, xv, xf, vx, vv, vf = self._half_step
        offset, velocity = self._offset, self._velocity
        self._offset = xx * offset + xv * velocity + xf * force
        self._velocity = vx * offset + vv * velocity + vf * force
        return 1000 * (self._offset - self._episodes.truth[half_frame])

    def _build_observation(self) -> Floats:
        return self._observer.build_observation(
            self._offset, self._velocity, self._episodes.sensed[self.tick]
        ).swapaxes(0, 1)
