"""The latest frames, and slowly varying statistics of the motion."""

from __future__ import annotations

import math

import numpy as np

from stillheart_core.arrays import Floats

WINDOW_STEPS = 65
STATISTICS_MEMORY = 250
BEAT_STEPS = 16
MAX_BLOCK_SIZE = 16
REFERENCE_ROUGHNESS = 0.15
"""The mean of the smallest third difference among three axes with 0.1 mm of noise, mm."""
WHITENING_POWER = 0.7
WHITENING_INTERVAL = 8
DISPLACEMENT_MEMORY = 1000

# Row i of each applies to the sample that is i steps old.
_AGES = np.arange(MAX_BLOCK_SIZE + BEAT_STEPS) - np.arange(MAX_BLOCK_SIZE)[:, None]
_EXCURSION = (_AGES == 0) - ((_AGES >= 0) & (_AGES < BEAT_STEPS)) / BEAT_STEPS
_THIRD_DIFFERENCE = sum(weight * (age == _AGES) for age, weight in enumerate((1.0, -3.0, 3.0, -1.0)))
_DISPLACEMENT = 1.0 * (_AGES == 0) - (_AGES == 1)
_FILTERS = np.stack([_AGES == 0, _EXCURSION, _THIRD_DIFFERENCE, _DISPLACEMENT])


class History:
    """In mm. The target is taken to have been at the origin before the first frame."""

    def __init__(self, stride: int, point_count: int) -> None:
        self.stride = stride
        self.frames = np.zeros((WINDOW_STEPS * stride + 1, 3 * point_count), np.float32)
        """Newest first, with the target in the first three columns. The last row is the running mean."""
        self.size = math.sqrt(10.0)
        """RMS excursion of the beat."""
        self.noise = 1.1
        """As a multiple of 0.1 mm."""
        self.whitening = np.eye(3)
        """Attenuates the directions with the largest displacements, often a stereo tracker's depth."""
        self.noise_whitening = np.eye(3)
        """Attenuates the directions in which the tracker reports the most noise."""
        self._variance = self._roughness = 0.0
        self._scatter = np.zeros((3, 3))

    def append_frame(self, frame: Floats) -> None:
        self.frames[1:-1] = self.frames[:-2]
        self.frames[0] = frame

    def update_statistics(self, block_size: int, count: int) -> None:
        """Include the last `block_size` of `count` samples."""
        filtered = _FILTERS[:, :block_size] @ self.frames[:: self.stride][: _FILTERS.shape[2]]
        excursions, jerks, displacements = filtered[1:, :, :3]
        weight = 1 / min(count, STATISTICS_MEMORY)
        retained = 1 - weight * block_size
        self.frames[-1] = retained * self.frames[-1] + weight * filtered[0].sum(axis=0)
        self._variance = retained * self._variance + weight * float(np.vdot(excursions, excursions))
        # Noise raises the third difference on all three axes at once; motion seldom does.
        self._roughness = retained * self._roughness + weight * float(np.abs(jerks).min(axis=1).sum())
        # Each has a floor, and a prior that decays with the sample count.
        self.size = math.sqrt(self._variance + 0.01 + 10 / count**1.5)
        self.noise = self._roughness / REFERENCE_ROUGHNESS + 0.1 + 1 / count
        self._scatter = (
            1 - block_size / DISPLACEMENT_MEMORY
        ) * self._scatter + displacements.T @ displacements
        if count % WHITENING_INTERVAL == 0:
            eigenvalues, directions = np.linalg.eigh(self._scatter)
            fractions = (eigenvalues + 1e-6) / (eigenvalues + 1e-6).sum()
            # The floor limits the gain of a direction that holds only noise.
            gains = (fractions + (0.1 + 20 / count) / 3) ** (-WHITENING_POWER / 2)
            self.whitening = (directions * gains / math.sqrt(gains**2 @ fractions)) @ directions.T
