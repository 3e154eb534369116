"""The tissue's texture on the sample grid, and its comparison with the two eyes."""

from __future__ import annotations

from typing import Any, NamedTuple

import cv2
import numpy as np

from stillheart_core.vision.mesh import Planes, SampleGrid
from stillheart_core.vision.sampling import compute_valid_mask, normalise_texture, smooth_plane

# Textures have unit variance, so an unrelated one leaves a stereo residual variance of 2.
MAX_VARIANCES = {1: (0.8, 1.1), 2: (1.0, 1.2)}
"""The temporal and stereo residual variances of an outlier, by the grid's stride."""
MASKED_VARIANCE = 0.3
MIN_VARIANCE = 0.03
GRADIENT_GAIN = 1.3
"""A central difference underestimates the slope of texture this fine, which would make steps overshoot."""
INFORMATION_PER_SAMPLE = 0.18
"""Neighbouring samples are correlated, so each counts as this fraction of an independent one."""
MIN_INLIER_WIDTH = 13
"""Samples. Narrower areas of inliers are chance matches, such as the stripes along a shaft."""
INLIER_DENSITIES = {1: (0.35, 0.7), 2: (0.1, 0.5)}
"""The inlier fractions within that width at which a sample counts not at all and fully, by stride."""
OUTLIER_LEARNING_WEIGHT = 0.1


class Observation(NamedTuple):
    """The two eyes' normalised textures on the grid."""

    mean: Planes
    difference: Planes
    """Left less right."""
    mask: Planes


class Match(NamedTuple):
    """Each of `residuals` and `weights` has a temporal plane, then a stereo one."""

    residuals: tuple[Planes, Planes]
    weights: tuple[Planes, Planes]
    inliers: Planes
    """0 to 1: how well a sample agrees both with the template and between the eyes."""
    stereo_inliers: Planes


def observe_pixels(pixels: Planes) -> Observation:
    """Return the observation of the left and the right eye's grey levels."""
    mask = compute_valid_mask(pixels)
    left, right = normalise_texture(pixels, mask)
    return Observation(cv2.addWeighted(left, 0.5, right, 0.5, 0), left - right, mask)


class Template:
    """The weighted mean of all observations. Old ones keep their weight, which limits drift."""

    def __init__(self, grid: SampleGrid, observation: Observation, weights: Planes | float = 1.0) -> None:
        self.grid = grid
        self.texture = np.zeros_like(observation.mean)
        self._weight_sums = np.full_like(self.texture, 0.03)
        self.add_observation(observation, weights)

    def compare_observation(self, observation: Observation) -> Match:
        residuals = (observation.mean - self.texture, observation.difference)
        padding = MASKED_VARIANCE - MASKED_VARIANCE * observation.mask
        variances = [smooth_plane(residual * residual * observation.mask + padding) for residual in residuals]
        temporal, stereo = (
            _compute_ramp(variance, limit, limit / 2)
            for variance, limit in zip(variances, MAX_VARIANCES[self.grid.stride], strict=True)
        )
        stereo *= observation.mask
        inliers = self.remove_narrow_areas(temporal * stereo)
        information = INFORMATION_PER_SAMPLE * inliers
        weights = (information / (variances[0] + MIN_VARIANCE), information / (variances[1] + MIN_VARIANCE))
        return Match(residuals, weights, inliers, stereo)

    def remove_narrow_areas(self, inliers: Planes) -> Planes:
        width = MIN_INLIER_WIDTH // self.grid.stride | 1
        return inliers * _compute_ramp(cv2.blur(inliers, (width, width)), *INLIER_DENSITIES[self.grid.stride])

    def compute_learning_weights(self, match: Match) -> Planes:
        """Tissue that was hidden at selection is filled in once both eyes see it on the surface."""
        return match.inliers + OUTLIER_LEARNING_WEIGHT * self.remove_narrow_areas(match.stereo_inliers) ** 2

    def add_observation(self, observation: Observation, weights: Planes | float) -> None:
        self._weight_sums += weights
        self.texture += weights / self._weight_sums * (observation.mean - self.texture)
        scale = 0.5 * GRADIENT_GAIN / self.grid.stride
        x, y = (cv2.Sobel(self.texture, -1, dx, 1 - dx, ksize=1, scale=scale) for dx in (1, 0))
        self.gradients: Planes = np.array([x, y])
        self.gradient_products: Planes = np.array([x * x, x * y, y * y])


def _compute_ramp(values: Any, zero_at: float, one_at: float) -> Any:
    ramp = (values - zero_at) * (1 / (one_at - zero_at))
    return cv2.threshold(cv2.threshold(ramp, 1, 0, cv2.THRESH_TRUNC)[1], 0, 0, cv2.THRESH_TOZERO)[1]
