"""The tissue's shape: a convex, uneven surface that strains, shears and tilts with its displacement."""

from __future__ import annotations

import math

import numpy as np

from stillheart_core.arrays import Floats

WAVELENGTHS = np.array([0.14, 0.11, 0.09, 0.06, 0.05, 0.04, 0.03, 0.022])
CURVATURE_RADIUS = 0.09
UNEVENNESS = 0.04
"""RMS slope that each wave adds to the surface at rest."""
SATURATION_DISPLACEMENT = 0.006
"""The deformation saturates at this displacement, m, so that no motion folds the surface."""
DOME_RADIUS = 0.05
"""The surface flattens beyond this distance from the target, m, so that oblique rays hit it once."""
MAX_ITERATION_COUNT = 60
TOLERANCE = 2e-7


class TissueSurface:
    """Material coordinates are a point's x and y at rest, m, from the target, which is at (0, 0).

    The target follows the motion exactly. At rest its normal is +z.
    """

    def __init__(self, rng: np.random.Generator, rest_position: Floats, strain: float) -> None:
        self._rest_position = rest_position
        count = len(WAVELENGTHS)
        directions = rng.uniform(0, math.tau) + 2.4 * np.arange(count)
        wave_numbers = math.tau / WAVELENGTHS
        self._wave_vectors = wave_numbers * np.stack([np.cos(directions), np.sin(directions)])
        self._phases = rng.uniform(0, math.tau, count)
        self._rest_amplitudes = np.zeros((count, 3))
        self._rest_amplitudes[:, 2] = rng.normal(0.0, UNEVENNESS, count) * math.sqrt(2) / wave_numbers
        self._rest_slope = (self._wave_vectors * np.cos(self._phases)) @ self._rest_amplitudes[:, 2]
        # The deformation is mostly smooth: each wave's fraction of the strain is proportional to its length.
        fractions = 2 * WAVELENGTHS / np.linalg.norm(WAVELENGTHS)
        self._gains = (
            rng.normal(size=(count, 3, 3)) * (1e3 * strain * fractions / wave_numbers)[:, None, None]
        )

    def compute_points(self, coordinates: Floats, position: Floats) -> Floats:
        """Return the 3-D points at material `coordinates` (N x 2) while the target is at `position`."""
        points = position + self._compute_offsets(coordinates, self._compute_amplitudes(position))
        points[:, :2] += coordinates
        return points

    def intersect_rays(self, origins: Floats, directions: Floats, position: Floats) -> Floats:
        """Return the material coordinates (N x 2) that descending rays hit, by fixed-point iteration."""
        amplitudes = self._compute_amplitudes(position)
        slopes = directions[:, :2] / directions[:, 2:]
        coordinates = flat_hits = (origins - position)[:, :2] + slopes * (position - origins)[:, 2:]
        for _ in range(MAX_ITERATION_COUNT):
            offsets, previous = self._compute_offsets(coordinates, amplitudes), coordinates
            coordinates = flat_hits + slopes * offsets[:, 2:] - offsets[:, :2]
            if np.abs(coordinates - previous).max() < TOLERANCE:
                break
        return coordinates

    def _compute_amplitudes(self, position: Floats) -> Floats:
        displacement = position - self._rest_position
        displacement /= math.hypot(1.0, math.hypot(*displacement) / SATURATION_DISPLACEMENT)
        return self._rest_amplitudes + self._gains @ displacement

    def _compute_offsets(self, coordinates: Floats, amplitudes: Floats) -> Floats:
        # The float32 sine is vectorised, and its error here is under 10 nm.
        waves = np.sin((coordinates @ self._wave_vectors + self._phases).astype(np.float32))
        offsets = (waves - np.sin(self._phases.astype(np.float32))) @ amplitudes
        squared_radii = np.square(coordinates) @ np.ones(2)
        dome = squared_radii / (2 * CURVATURE_RADIUS * (1 + squared_radii / DOME_RADIUS**2))
        offsets[:, 2] -= dome + coordinates @ self._rest_slope
        return offsets
