"""The part of an episode that no action changes: the target's path, and the policy's measurements of it."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from stillheart_core.arrays import Floats
from stillheart_core.controllers.policy_inputs import DelayedTarget, ForecastTarget
from stillheart_core.plant import Plant
from stillheart_core.simulation.sensing import Observations

LOOK_AHEAD = 4
"""Frames of the true future in the input of the default preset's critics."""


class Episodes(NamedTuple):
    """Positions are offsets from the spring's rest position."""

    truth: Floats  # half frames from the first tick to LOOK_AHEAD past the last x episodes x 3
    sensed: Floats  # ticks x rows x episodes x 3
    plants: list[Plant]


class EpisodeSource(Protocol):
    name: str
    inputs: tuple[str, ...]

    def sample_training(self, count: int, steps: int, rng: np.random.Generator) -> Episodes: ...

    def build_validation(self) -> Episodes: ...


def count_half_frames(steps: int) -> int:
    return 2 * (steps + LOOK_AHEAD) + 1


def compute_sensed_rows(model: DelayedTarget | ForecastTarget, frames: Observations, ticks: Floats) -> Floats:
    """Return the model's rows at each tick, from the frames that have arrived. The first frame always has."""
    frame_counts = np.maximum(np.searchsorted(frames.arrival_times, ticks + 1e-9), 1).tolist()
    rows = []
    for now, start, end in zip(ticks.tolist(), [0, *frame_counts], frame_counts, strict=False):
        for index in range(start, end):
            model.observe(float(frames.capture_times[index]), frames.positions[index])
        rows.append(model.compute_rows(now))
    return np.array(rows)
