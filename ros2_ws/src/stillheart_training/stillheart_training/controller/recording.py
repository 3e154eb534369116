"""Episodes sampled from recorded motions."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial.distance import cdist

from stillheart_core.arrays import Floats
from stillheart_core.controllers.policy_inputs import MOTION_INPUTS, PAPER_INPUTS, DelayedTarget
from stillheart_core.errors import StillheartError
from stillheart_core.evaluation.metrics import compute_rms
from stillheart_core.evaluation.protocols import (
    PAPER_STEPS,
    count_frames,
    get_first_scored_frame,
    get_tuning_part,
)
from stillheart_core.motion.signal import Motion
from stillheart_core.plant import PERIOD, RATE_HZ
from stillheart_training.controller.episodes import Episodes, compute_sensed_rows, count_half_frames
from stillheart_training.controller.recipe import Recipe

# Standard deviations of the augmentations at strength one, as fractions of the motion's own speed and size.
SPEED_SIGMA, SIZE_SIGMA, SKEW_SIGMA, DRIFT_SIGMA = 0.05, 0.1, 0.1, 0.15
# Fractions of episodes. A live run puts the spring's rest position at its first frame, and one that is longer
# than its recording plays it in reverse.
OFF_CENTRE_FRACTION, REVERSED_FRACTION = 0.08, 0.05
STRENGTH_PER_NOVELTY = 3.0
NOVELTY_WINDOW = 25
MAX_NOVELTY_FRAMES = 3000
MIN_SPREAD = 1e-5


def compute_novelty(motion: Motion) -> float:
    """Return the median distance from one second of the motion to its nearest match, relative to its size."""
    frames = motion.at(PERIOD * np.arange(min(count_frames(motion), MAX_NOVELTY_FRAMES)))
    windows = np.lib.stride_tricks.sliding_window_view(frames, NOVELTY_WINDOW, axis=0)
    windows = (windows - windows.mean(axis=-1, keepdims=True)).reshape(len(windows), -1)
    distances = cdist(windows, windows)
    index = np.arange(len(windows))
    distances[np.abs(index - index[:, None]) < NOVELTY_WINDOW] = np.inf
    return float(np.median(distances.min(axis=1))) / max(compute_rms(windows), 1e-9)


class Recording:
    """Paths from one motion's tuning part, sampled at half frames. The scored frames are not stored."""

    def __init__(self, motion: Motion, recipe: Recipe) -> None:
        if count_frames(motion) - get_first_scored_frame(motion) <= PAPER_STEPS:
            raise StillheartError(f"{motion.name} lasts {motion.duration:.1f} s; training needs 21 s")
        self._augmentation, self._tuning = recipe.augmentation, get_tuning_part(motion)
        self._training = get_tuning_part(self._tuning) if recipe.hold_out else self._tuning
        self._rest, self._spread = self._training.positions.mean(axis=0), self._training.positions.std(axis=0)
        if self._spread.max() < MIN_SPREAD:
            raise StillheartError(f"{motion.name} moves by less than 0.01 mm; check its units")
        self._strength = recipe.augmentation * STRENGTH_PER_NOVELTY * compute_novelty(self._training)

    def sample_paths(self, count: int, length: int, phase: float, rng: np.random.Generator) -> Floats:
        """Return paths that are augmented in proportion to the motion's novelty, to prevent overfitting."""
        strength = self._strength * rng.random((count, 1))
        clock = np.arange(length)[:, None, None] * PERIOD / 2

        def draw_sinusoids(columns: int, min_hz: float, max_hz: float) -> Floats:
            rate, offset = rng.uniform(min_hz, max_hz, (count, columns)), rng.random((count, columns))
            return rng.normal(size=(count, columns)) * np.sin(2 * np.pi * (rate * clock + offset))

        def draw_mask(fraction: float) -> Floats:
            return (rng.random((count, 1)) < fraction * self._augmentation).astype(float)

        speed = np.exp(SPEED_SIGMA * strength * (rng.normal(size=(count, 1)) + draw_sinusoids(1, 0.1, 0.8)))
        times = np.cumsum(speed * (1 - 2 * draw_mask(REVERSED_FRACTION)), axis=0)[..., 0] * PERIOD / 2
        times += phase - times.min(axis=0)
        max_start = np.maximum(self._training.duration - times.max(axis=0), 0.0)
        path = (
            self._training.at(times + np.floor(rng.random(count) * max_start / PERIOD) * PERIOD) - self._rest
        )

        skew = SKEW_SIGMA * rng.normal(size=(count, 3, 3)) + SIZE_SIGMA * rng.normal(
            size=(count, 1, 1)
        ) * np.eye(3)
        drift = DRIFT_SIGMA * self._spread * draw_sinusoids(3, 0.05, 1.0)
        path += strength * ((path.swapaxes(0, 1) @ skew).swapaxes(0, 1) + drift)
        return path + draw_mask(OFF_CENTRE_FRACTION) * self._spread * rng.normal(size=(count, 3))

    def build_validation_paths(self, length: int, phase: float, lead_frames: int) -> Floats:
        """Return 20 starts at the end of the tuning part, twice each."""
        last = count_frames(self._tuning) - PAPER_STEPS - 1
        starts = np.tile(np.arange(last - 19, last + 1), 2) - lead_frames
        return self._tuning.at((starts + np.arange(length)[:, None] / 2) * PERIOD + phase) - self._rest


class Recordings:
    """Episodes in equal numbers from each motion, measured by the recipe's tracker."""

    def __init__(self, motions: Sequence[Motion], recipe: Recipe) -> None:
        self.name = ", ".join(motion.name for motion in motions)
        self.inputs: tuple[str, ...] = PAPER_INPUTS if recipe.preset == "paper" else MOTION_INPUTS
        self._recipe, self._recordings = recipe, [Recording(motion, recipe) for motion in motions]
        tracker = recipe.tracker
        # Ticks lock to the arrivals of a 25 Hz tracker, and fall at any phase of another's.
        self._is_locked = tracker.rate_hz == RATE_HZ
        self._max_age = tracker.delay + (0.0 if self._is_locked else 1 / tracker.rate_hz)
        self._lead_frames = math.ceil(self._max_age / PERIOD - 1e-9)
        self._phase = (tracker.delay + 1e-12) % PERIOD

    def sample_training(self, count: int, steps: int, rng: np.random.Generator) -> Episodes:
        first = int(rng.integers(len(self._recordings))) if len(self._recordings) > 1 else 0
        counts = np.bincount((first + np.arange(count)) % len(self._recordings)).tolist()
        paths = [
            recording.sample_paths(own_count, self._count_samples(steps), self._phase, rng)
            for recording, own_count in zip(self._recordings, counts, strict=False)
            if own_count
        ]
        return self._build_episodes(np.concatenate(paths, axis=1), steps, rng)

    def build_validation(self) -> Episodes:
        """Return cold starts of 100 steps."""
        length = self._count_samples(PAPER_STEPS)
        paths = [
            recording.build_validation_paths(length, self._phase, self._lead_frames)
            for recording in self._recordings
        ]
        return self._build_episodes(np.concatenate(paths, axis=1), PAPER_STEPS, np.random.default_rng(0))

    def _count_samples(self, steps: int) -> int:
        return count_half_frames(steps) + 2 * self._lead_frames

    def _build_episodes(self, paths: Floats, steps: int, rng: np.random.Generator) -> Episodes:
        tracker, ticks = self._recipe.tracker, PERIOD * np.arange(steps + 1)
        first_capture = -tracker.delay - (0.0 if self._is_locked else rng.random() / tracker.rate_hz)
        captures = (
            first_capture + np.arange(math.ceil(ticks[-1] * tracker.rate_hz - 1e-6) + 1) / tracker.rate_hz
        )
        spline = CubicSpline(PERIOD * (np.arange(len(paths)) / 2 - self._lead_frames), paths)
        while not len((frames := tracker.observe(captures, spline(captures), rng)).positions):
            pass  # A short episode can lose every frame.
        sensed = compute_sensed_rows(DelayedTarget(tracker.delay), frames, ticks)
        return Episodes(paths[2 * self._lead_frames :], sensed, [self._recipe.plant] * paths.shape[1])
