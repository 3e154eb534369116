"""PD gains for a given motion and conditions: the baseline of every result."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from stillheart_core.arrays import Floats
from stillheart_core.controllers.pd import PD
from stillheart_core.evaluation.protocols import compute_rest_position, get_first_scored_frame
from stillheart_core.motion.signal import Motion
from stillheart_core.plant import PERIOD
from stillheart_core.simulation.closed_loop import Conditions, run_closed_loop

TUNED_PD = "tuned PD"
MAX_FRAMES = 3000
COARSE_GRID_SIZE = 20
FINE_GRID_SIZE = 11
MAX_GAIN_PER_KG = 1.25 / PERIOD**2
"""The search spans kp up to this, and kd up to twice it, for each kg. At 25 Hz the loop is unstable there."""


class _BatchPD(PD):
    """One pair of gains to a row, each driving its own tool."""

    def command(self, now: float, tool_position: ArrayLike, tool_velocity: ArrayLike) -> Floats:
        return self._compute_force(np.asarray(tool_position))


def tune_pd(motion: Motion, conditions: Conditions = Conditions(), seed: int = 0) -> PD:
    """Return the gains, a pair for each axis as in the paper, with the lowest RMSE on the tuning part."""
    plant, period = conditions.plant, 1 / conditions.control_rate_hz
    conditions = conditions.replace_values({"uses_beats": False, "uses_neighbours": False})
    ticks = conditions.compute_ticks(0.0, PERIOD * min(get_first_scored_frame(motion), MAX_FRAMES))
    rest = compute_rest_position(motion)
    targets = motion.at(ticks) - rest

    def find_best_gains(gains: Floats) -> Floats:
        squares, rng = np.zeros(gains.shape[1:]), np.random.default_rng(seed)
        states = run_closed_loop(
            _BatchPD(plant, gains[0], gains[1], period), motion, ticks, rest, rng, conditions
        )
        for target, (offset, _, _) in zip(targets, states, strict=True):
            squares += (offset - target) ** 2
        return gains[:, squares.argmin(axis=0), np.arange(3)]

    spans = (MAX_GAIN_PER_KG * plant.mass + plant.damping / PERIOD) * np.array([1.0, 2.0])[:, None, None]
    spans *= PERIOD / period
    coarse = find_best_gains(spans * _build_grid(0.0, 1.0, COARSE_GRID_SIZE))
    offsets = spans * _build_grid(-1.0, 1.0, FINE_GRID_SIZE) / (COARSE_GRID_SIZE - 1)
    kp, kd = find_best_gains((coarse[:, None] + offsets).clip(0.0)).round()
    return PD(plant, kp, kd, period)


def describe_baseline(tuned: PD) -> str:
    if tuned.kp.any() or tuned.kd.any():
        return f"{TUNED_PD}, {tuned.name}"
    return f"no compensation, since no PD gains improve on it ({TUNED_PD} has zero gains)"


def _build_grid(low: float, high: float, count: int) -> Floats:
    """Return 2 x count^2 x 3: every pair of values, for each axis."""
    values = np.linspace(low, high, count)
    return np.repeat(np.reshape(np.meshgrid(values, values), (2, -1, 1)), 3, axis=2)
