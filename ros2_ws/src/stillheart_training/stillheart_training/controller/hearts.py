"""Episodes for the general policy: generated hearts, measured by varied trackers, on varied plants."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from stillheart_core.arrays import Floats
from stillheart_core.controllers.policy import GENERAL_MAX_DELAY, GENERAL_MAX_NOISE
from stillheart_core.controllers.policy_inputs import (
    FORECAST_INPUTS,
    LOOKAHEAD_COUNT,
    PAPER_INPUTS,
    create_target_model,
)
from stillheart_core.evaluation.protocols import PAPER_STEPS
from stillheart_core.motion.generator import generate_random_heart
from stillheart_core.plant import PERIOD, Plant
from stillheart_core.simulation.sensing import TrackerModel
from stillheart_training.controller.episodes import Episodes, compute_sensed_rows, count_half_frames
from stillheart_training.controller.recipe import Recipe

OBSERVED_STEPS = 500
VALIDATION_HEARTS = 16
COLD_START_FRACTION = 0.1
PLANT_SPREAD = 0.3


class GeneratedHearts:
    """The forecaster does not depend on the tool, so it runs on each heart once, before training."""

    name = "generated hearts"

    def __init__(self, recipe: Recipe, report_progress: Callable[[str, int, int], None]) -> None:
        self.inputs: tuple[str, ...] = PAPER_INPUTS if recipe.preset == "paper" else FORECAST_INPUTS
        self._plant, self._tracker = recipe.plant, recipe.tracker
        self._steps = max(OBSERVED_STEPS, recipe.episode_steps)
        rng = np.random.default_rng([recipe.seed, 1])
        hearts = []
        for index in range(recipe.hearts):
            report_progress("Forecasting generated hearts", index, recipe.hearts)
            hearts.append(self._simulate_heart(_draw_tracker(recipe.tracker, rng), rng))
        self._truth, self._sensed = (np.array(part) for part in zip(*hearts, strict=True))

    def sample_training(self, count: int, steps: int, rng: Generator) -> Episodes:
        heart = rng.integers(len(self._truth), size=count)
        start = rng.integers(self._steps - steps + 1, size=count) * (rng.random(count) > COLD_START_FRACTION)
        truth = self._truth[heart, 2 * start + np.arange(count_half_frames(steps))[:, None]]
        sensed = self._sensed[heart, start + np.arange(steps + 1)[:, None]].swapaxes(1, 2)
        # Each use of a heart rotates it at random. The uncertainty has no direction.
        rotations = np.linalg.qr(rng.normal(size=(count, 3, 3)))[0] * rng.choice([-1, 1], (count, 1, 3))
        rest = truth[0] * rng.random((count, 1))
        positions = slice(1 + LOOKAHEAD_COUNT)
        sensed[:, positions] = ((sensed[:, positions] - rest)[..., None, :] @ rotations)[..., 0, :]
        truth = ((truth - rest)[..., None, :] @ rotations)[..., 0, :]
        return Episodes(truth, sensed, [self._draw_plant(rng) for _ in range(count)])

    def build_validation(self) -> Episodes:
        """Return other hearts after 16 s of observation, with the recipe's tracker and plant."""
        rng = np.random.default_rng([0, 2])
        truth, sensed = zip(
            *(self._simulate_heart(self._tracker, rng) for _ in range(VALIDATION_HEARTS)), strict=True
        )
        start = self._steps - PAPER_STEPS
        plants = [self._plant] * VALIDATION_HEARTS
        return Episodes(np.stack(truth, axis=1)[2 * start :], np.stack(sensed, axis=2)[start:], plants)

    def _simulate_heart(self, tracker: TrackerModel, rng: Generator) -> tuple[Floats, Floats]:
        """Return a new heart's true path at half frames, and the policy's rows at each tick."""
        motion = generate_random_heart(rng, self._steps * PERIOD + 2.0)
        captures = np.arange(int(motion.duration * tracker.rate_hz)) / tracker.rate_hz
        frames = tracker.observe(captures, motion.at(captures), rng)
        times = frames.arrival_times[0] + PERIOD / 2 * np.arange(count_half_frames(self._steps))
        ticks = times[::2][: self._steps + 1]
        model = create_target_model(self.inputs, self._tracker.delay)
        return motion.at(times), compute_sensed_rows(model, frames, ticks)

    def _draw_plant(self, rng: Generator) -> Plant:
        mass, damping = 1 + rng.triangular(-PLANT_SPREAD, 0.0, PLANT_SPREAD, 2)
        return dataclasses.replace(
            self._plant, mass=self._plant.mass * mass, damping=self._plant.damping * damping
        )


def _draw_tracker(nominal: TrackerModel, rng: Generator) -> TrackerModel:
    """Return `nominal` half of the time, else a tracker biased towards the low end of each range."""
    if rng.random() < 0.5:
        return nominal
    delay, noise, jitter, dropout = rng.random(4) ** 2
    return TrackerModel(
        delay=GENERAL_MAX_DELAY * delay,
        noise=GENERAL_MAX_NOISE * noise,
        jitter=0.005 * jitter,
        dropout=0.1 * dropout,
    )
