"""Random variants of a trial's motion: another speed, size, frame, jaw opening and leading hand."""

from __future__ import annotations

import numpy as np
from scipy.spatial.transform import Rotation

from stillheart_core.gestures.arms import ARM_WIDTH
from stillheart_training.gestures.trials import Trial

VARIANT_COUNT = 9
MAX_RESIDUAL_AMPLITUDE = 4e-4  # m: of the heartbeat that remains after the compensation is subtracted


def augment_trial(
    trial: Trial, arm_count: int, rate: float, is_mirrored: bool, rng: np.random.Generator
) -> Trial:
    """The last `arm_count` x ARM_WIDTH inputs are the arms. `is_mirrored` swaps them, reflected in x."""
    rows = trial.inputs.astype(np.float64)
    arms = rows[:, -arm_count * ARM_WIDTH :].reshape(len(rows), arm_count, ARM_WIDTH)
    # q and -q are one orientation, but interpolating between them is not.
    flips = (arms[1:, :, 3:7] * arms[:-1, :, 3:7]).sum(axis=2, keepdims=True) < 0
    arms[1:, :, 3:7] *= 1 - 2 * (flips.cumsum(axis=0) % 2)

    frames, knots = np.arange(2 * len(rows)), np.arange(0, 2 * len(rows) + 1, 3 * rate)
    speeds = np.exp(rng.uniform(-0.5, 0.5) + np.interp(frames, knots, rng.normal(0, 0.25, len(knots))))
    times = np.append(0, speeds.cumsum())
    times = times[times <= len(rows) - 1]
    before, fractions = times.astype(int), (times % 1)[:, None, None]
    arms = (1 - fractions) * arms[before] + fractions * arms[np.minimum(before + 1, len(rows) - 1)]
    if is_mirrored:
        arms = arms[:, ::-1] * [-1, 1, 1, 1, -1, -1, 1, 1]

    rotation, centres = Rotation.from_rotvec(rng.normal(0, 0.1, 3)), arms[..., :3].mean(axis=0)
    phases = 2 * np.pi / rate * np.arange(len(arms))[:, None, None] * rng.uniform(0.8, 2.5, (arm_count, 3))
    residual = rng.uniform(0, MAX_RESIDUAL_AMPLITUDE) * np.sin(phases)
    positions = (arms[..., :3] - centres) @ rotation.as_matrix().T * np.exp(rng.normal(0, 0.12, 3))
    arms[..., :3] = positions + centres + rng.normal(0, 0.002, centres.shape) + residual
    x, y, z, w = rotation.as_quat()
    arms[..., 3:7] = (
        arms[..., 3:7] @ np.array([[w, -z, y, x], [z, w, -x, y], [-y, x, w, z], [-x, -y, -z, w]]).T
    )
    closed = arms[..., 7].min(axis=0)
    arms[..., 7] = closed + (arms[..., 7] - closed) * rng.uniform(0.65, 1.1, arm_count)

    nearest = times.round().astype(int)
    inputs = np.hstack(
        [rows[nearest, : -arm_count * ARM_WIDTH], arms.reshape(len(arms), -1)], dtype=np.float32
    )
    return Trial(trial.name, trial.operator, inputs, trial.labels[nearest])
