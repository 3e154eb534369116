"""The two evaluation protocols. Only the last fifth of a motion is ever scored."""

from __future__ import annotations

import numpy as np

from stillheart_core.arrays import Floats
from stillheart_core.controllers.base import Controller
from stillheart_core.errors import StillheartError
from stillheart_core.motion.signal import Motion
from stillheart_core.plant import PERIOD, RATE_HZ
from stillheart_core.simulation.closed_loop import Conditions, Trace, simulate_tracking

MIN_DURATION = 1.0
PAPER_STARTS = 20
PAPER_STEPS = 100


def count_frames(motion: Motion) -> int:
    """Return the motion's length at 25 Hz: 750 for a Hamlyn recording."""
    return int(motion.duration * RATE_HZ + 1e-6) + 1


def get_first_scored_frame(motion: Motion) -> int:
    """Return an index from zero: 600 for a Hamlyn recording."""
    if motion.duration < MIN_DURATION:
        raise StillheartError(
            f"{motion.name} lasts {motion.duration:.2f} s; scoring needs {MIN_DURATION:g} s"
        )
    return count_frames(motion) * 4 // 5


def get_tuning_part(motion: Motion) -> Motion:
    """Return the part that training and tuning may use. Its own last fifth is the validation set."""
    sample_count = round(get_first_scored_frame(motion) * PERIOD * motion.rate_hz)
    return Motion(motion.name, motion.rate_hz, motion.positions[:sample_count], motion.source)


def compute_rest_position(motion: Motion) -> Floats:
    """Return the mean of the tuning part. Any other would disadvantage PD, which has no integral term."""
    return get_tuning_part(motion).positions.mean(axis=0)


def run_paper(
    controller: Controller, motion: Motion, seed: int = 0, conditions: Conditions = Conditions()
) -> list[Trace]:
    """Return 20 cold starts of 100 steps in the last fifth."""
    first, end = get_first_scored_frame(motion), count_frames(motion) - PAPER_STEPS
    if end <= first:
        raise StillheartError(f"{motion.name} lasts {motion.duration:.1f} s; the paper protocol needs 21 s")
    rng, rest = np.random.default_rng(seed), compute_rest_position(motion)
    starts = rng.choice(np.arange(first, end), PAPER_STARTS, replace=end - first < PAPER_STARTS)
    return [
        simulate_tracking(
            controller, motion, start=start, steps=PAPER_STEPS, rest=rest, rng=rng, conditions=conditions
        )
        for start in (starts * PERIOD).tolist()
    ]


def run_whole(
    controller: Controller, motion: Motion, seed: int = 0, conditions: Conditions = Conditions()
) -> Trace:
    """Return one run from the first frame to the last."""
    steps, rest, rng = count_frames(motion) - 1, compute_rest_position(motion), np.random.default_rng(seed)
    return simulate_tracking(
        controller, motion, start=0.0, steps=steps, rest=rest, rng=rng, conditions=conditions
    )


def run_unseen(
    controller: Controller, motion: Motion, seed: int = 0, conditions: Conditions = Conditions()
) -> list[Trace]:
    """Return the last fifth of one run from the first frame."""
    return [run_whole(controller, motion, seed, conditions).slice_from(get_first_scored_frame(motion) - 1)]
