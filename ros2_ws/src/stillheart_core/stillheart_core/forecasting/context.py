"""What a stereo tracker adds to a frame: its covariance and its neighbouring points. All in mm."""

from __future__ import annotations

import numpy as np

from stillheart_core.arrays import Floats

MAX_NEIGHBOUR_COUNT = 8
MAX_NEIGHBOUR_JUMP = 5.0
"""A larger move relative to the target in one frame is a re-detection, and is ignored."""
COVARIANCE_ADAPTATION_RATE = 0.02
NOISE_FLOOR = 0.2
NOISE_WHITENING_POWER = 0.5
MIN_EXCESS_RATIO = 1.5
"""A frame is down-weighted when the trace of its covariance exceeds the typical one by this factor."""


class NeighbourOffsets:
    """Integrates each neighbour's motion relative to the target. An untracked one moves with the target."""

    def __init__(self, count: int) -> None:
        self._offsets = np.zeros((count, 3))
        self._previous = np.full((count, 3), np.nan)

    def update_offsets(self, relative_positions: Floats) -> None:
        if relative_positions.shape == self._previous.shape:
            changes = relative_positions - self._previous
            self._offsets += np.where(
                (np.abs(changes) < MAX_NEIGHBOUR_JUMP).all(axis=1)[:, None], changes, 0.0
            )
            self._previous = np.where(np.isfinite(relative_positions), relative_positions, self._previous)

    def append_to_frame(self, target: Floats) -> Floats:
        """Return the target, the centroid of all points, and each neighbour's offset, as one vector."""
        centroid = target + self._offsets.sum(axis=0) / (1 + len(self._offsets))
        return np.concatenate([target, centroid, self._offsets.ravel()])


class CovarianceFilter:
    """The model is trained at the typical covariance, so only the excess over it reduces a frame's weight."""

    def __init__(self) -> None:
        self.typical = np.zeros((3, 3))
        self._count = 0

    def compute_whitening(self) -> Floats:
        """Return a matrix that scales each direction by its noise, relative to the least noisy one."""
        variances, directions = np.linalg.eigh(self.typical)
        variances = variances.clip(0.0) + NOISE_FLOOR**2
        return (directions * (variances[0] / variances) ** NOISE_WHITENING_POWER) @ directions.T

    def compute_gain(self, covariance: Floats, prediction_variance: float) -> Floats | None:
        """Return the Kalman gain for the frame's innovation, or None if it is the identity."""
        typical = self.typical if self._count else covariance
        ratio = covariance.trace() / typical.trace()
        self._count += 1
        # The ratio is limited so that a burst of poor frames raises the typical value only slowly.
        rate = max(1 / self._count, COVARIANCE_ADAPTATION_RATE)
        self.typical = typical + rate * (covariance * min(2 * MIN_EXCESS_RATIO / ratio, 1.0) - typical)
        if ratio <= MIN_EXCESS_RATIO:
            return None
        eigenvalues, directions = np.linalg.eigh(covariance - typical)
        excess = (directions * eigenvalues.clip(0.0)) @ directions.T
        innovation_covariance = typical + prediction_variance / 3 * np.eye(3)
        return np.linalg.solve(innovation_covariance + excess, innovation_covariance).T
