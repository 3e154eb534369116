"""The TCN's inputs from the arms' rows. None depends on where the task stands in the workspace."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stillheart_core.arrays import Floats
from stillheart_core.gestures.arms import ARM_WIDTH, compute_tool_axes
from stillheart_core.gestures.language import Features

MEMORY = 30.0  # s of history that the features read
DESCRIPTOR_WINDOW, SLOW_DESCRIPTOR_WINDOW = 2.0, 5.0  # s
RESIDUAL_MOTION = 2e-4  # m per 0.1 s: what remains of a heartbeat after the compensation is subtracted


class MotionEncoder(NamedTuple):
    """Each output row is a function of that input row and the `get_history()` rows before it."""

    rate: float
    closed_jaw_angle: float

    def get_history(self) -> int:
        return self._count_frames(MEMORY)

    def compute_features(self, rows: Features) -> Features:
        positions, quaternions, jaws = _split_rows(rows)
        axes, difference = compute_tool_axes(quaternions), self._compute_difference
        frames, arms = np.arange(len(rows))[:, None], np.arange(positions.shape[1])
        # A grasp or a release is an origin for the motion that follows, wherever it took place.
        is_closed = jaws < self.closed_jaw_angle
        has_changed = is_closed != _delay_rows(is_closed, 1)
        events = np.maximum(np.maximum.accumulate(frames * has_changed[..., 0]), frames - self.get_history())
        since_event = np.arcsinh((positions - positions[events, arms]) / 0.004)
        event = np.concatenate(
            [
                np.log1p((frames - events) * 10 / self.rate)[..., None],
                since_event,
                is_closed[events, np.roll(arms, 1)],
            ],
            axis=2,
        )
        features = [
            *(np.arcsinh(difference(positions, time) / (0.0025 * time**0.7)) for time in (0.1, 0.4, 1.2)),
            *(difference(positions, time) for time in (3.0, 8.0)),
            *(
                positions - compute_moving_average(positions, self._count_frames(time))
                for time in (6.0, MEMORY)
            ),
            np.log(_compute_norm(difference(positions, 0.1)) + RESIDUAL_MOTION),
            *(np.log(self._compute_rotation(quaternions, time) + 0.01 * time) for time in (0.1, 0.6)),
            *(axes, difference(axes, 1.0), axes - axes[events, arms]),
            *(jaws, is_closed, *(np.arcsinh(difference(jaws, time) / 0.1) for time in (0.1, 0.4))),
            *(event * is_closed, event * ~is_closed, _compute_norm(since_event)),
            positions - np.roll(positions, 1, axis=1),
        ]
        return np.concatenate(features, axis=2, dtype=np.float32).reshape(len(rows), -1)

    def compute_descriptors(self, rows: Features) -> Features:
        """Return what novelty detection compares: each arm's speed, smoothness and posture."""
        positions, quaternions, jaws = _split_rows(rows)
        difference = self._compute_difference
        steps, strokes = difference(positions, 0.1), difference(positions, 0.5)
        rotations = self._compute_rotation(quaternions, 0.1)
        magnitudes = [
            *map(
                _compute_norm,
                (steps, difference(steps, 0.1), difference(strokes, 0.5), difference(positions, 4.0)),
            ),
            rotations,
            abs(difference(rotations, 0.1)),
        ]
        means = compute_moving_average(
            np.concatenate(magnitudes, axis=2), self._count_frames(DESCRIPTOR_WINDOW)
        )
        floors = np.array([*(RESIDUAL_MOTION * np.array([1, 1, 4, 4])), 0.001, 0.001])
        stroke_lengths = _compute_norm(strokes) + 2 * RESIDUAL_MOTION
        slow = [
            stroke_lengths,
            np.log(stroke_lengths),
            self._compute_rotation(quaternions, 0.5) + 0.003,
            abs(difference(jaws, 0.1)) + 0.003,
        ]
        slow_means = compute_moving_average(
            np.concatenate(slow, axis=2), self._count_frames(SLOW_DESCRIPTOR_WINDOW)
        )
        # A hand moves in strokes, so the log of its mean speed exceeds the mean of its log speed.
        intermittency = np.log(slow_means[..., :1]) - slow_means[..., 1:2]
        posture = [compute_tool_axes(quaternions), jaws, positions - np.roll(positions, 1, axis=1)]
        descriptors = [np.log(means + floors), np.log(slow_means[..., [0, 2, 3]]), intermittency, *posture]
        return np.concatenate(descriptors, axis=2, dtype=np.float32).reshape(len(rows), -1)

    def _count_frames(self, duration: float) -> int:
        return max(1, round(duration * self.rate))

    def _compute_difference(self, values: Floats, duration: float) -> Floats:
        return values - _delay_rows(values, self._count_frames(duration))

    def _compute_rotation(self, quaternions: Floats, duration: float) -> Floats:
        """Return the sine of half the angle through which each arm rotated in `duration`."""
        cosines = (quaternions * _delay_rows(quaternions, self._count_frames(duration))).sum(
            axis=2, keepdims=True
        )
        return np.sqrt(np.maximum(1 - cosines**2, 0))


def compute_moving_average(values: NDArray[Any], length: int) -> Floats:
    """Return the mean of each row and the rows before it, at most `length` in all."""
    sums = np.cumsum(values, axis=0, dtype=np.float64)
    sums[length:] -= sums[:-length].copy()
    return (sums.T / np.minimum(np.arange(1, len(values) + 1), length)).T


def _split_rows(rows: Features) -> tuple[Floats, Floats, Floats]:
    """Return frames x arms x the positions, the unit quaternions and the jaw angles."""
    arms = rows.astype(np.float64).reshape(len(rows), -1, ARM_WIDTH)
    return arms[..., :3], arms[..., 3:7] / np.maximum(_compute_norm(arms[..., 3:7]), 1e-6), arms[..., 7:]


def _delay_rows(values: NDArray[Any], count: int) -> NDArray[Any]:
    return values[np.maximum(np.arange(len(values)) - count, 0)]


def _compute_norm(vectors: Floats) -> Floats:
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None]
