"""Smooth vector fields over the square sample grid around the target: cubic B-splines with a Gaussian prior.

A field's coefficients have shape (2, NODE_COUNT, NODE_COUNT): x and y, rows, columns. Lengths are in samples.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import blas, lapack

from stillheart_core.arrays import Floats

type Planes = NDArray[np.float32]

GRID_SIZE = 88
NODE_COUNT = 8
FIELD_SHAPE = (2, NODE_COUNT, NODE_COUNT)
NODE_SPACING = GRID_SIZE / (NODE_COUNT - 3)
NODE_OFFSETS = (np.arange(NODE_COUNT) - (NODE_COUNT - 1) / 2) * NODE_SPACING
IDENTITY_FIELD = np.array(np.meshgrid(NODE_OFFSETS, NODE_OFFSETS))
"""The field whose value is the offset from the grid's centre."""
_LOWER_TRIANGLE = np.asfortranarray(np.tri(IDENTITY_FIELD.size))


def compute_basis(offsets: ArrayLike) -> Floats:
    """Return the weight of each node along one axis, (n, NODE_COUNT), at `offsets` from the centre."""
    distances = np.abs(np.asarray(offsets)[:, None] - NODE_OFFSETS) / NODE_SPACING
    return ((2 - distances).clip(0) ** 3 - 4 * (1 - distances).clip(0) ** 3) / 6


def compute_point_weights(points: ArrayLike) -> Floats:
    """Return the weight of each node, (n, NODE_COUNT^2), at `points` (n, 2)."""
    columns, rows = map(compute_basis, np.transpose(points))
    return (rows[:, :, None] * columns[:, None]).reshape(len(rows), -1)


def _build_affine_projection() -> Floats:
    nodes = IDENTITY_FIELD.reshape(2, -1).T
    weights = np.exp(-np.square(nodes / (GRID_SIZE / 2)).sum(axis=1))
    return np.asarray(np.linalg.pinv(np.c_[nodes, np.ones(len(nodes))] * weights[:, None]) * weights).T


_AFFINE_PROJECTION = _build_affine_projection()


def fit_affine(coefficients: Floats) -> Floats:
    """Return the 2 x 3 affine map of grid offsets that best fits each field around the centre."""
    return coefficients.reshape(*coefficients.shape[:-2], -1) @ _AFFINE_PROJECTION


class SampleGrid:
    """The grid at one level of the pyramid, with `stride` samples between its points."""

    def __init__(self, stride: int) -> None:
        self.stride, self.size = stride, GRID_SIZE // stride
        self.offsets = (np.arange(self.size) - (self.size - 1) / 2) * stride
        self._basis = compute_basis(self.offsets).astype(np.float32)
        # Only nodes within three of each other overlap. The last pair, all zero, stands for the others.
        pairs = [(a, b) for a in range(NODE_COUNT) for b in range(a, min(a + 4, NODE_COUNT))]
        self._products = np.zeros((self.size, len(pairs) + 1), np.float32)
        pair_indices = np.full((NODE_COUNT, NODE_COUNT), len(pairs))
        for index, (a, b) in enumerate(pairs):
            self._products[:, index] = self._basis[:, a] * self._basis[:, b]
            pair_indices[a, b] = pair_indices[b, a] = index
        axis, row, column, other_axis, other_row, other_column = np.indices(FIELD_SHAPE * 2)
        self._hessian_indices = np.ravel_multi_index(
            (axis + other_axis, pair_indices[row, other_row], pair_indices[column, other_column]),
            (3, len(pairs) + 1, len(pairs) + 1),
        ).reshape(IDENTITY_FIELD.size, -1)

    def evaluate_field(self, coefficients: Floats) -> Planes:
        return self._basis @ coefficients.astype(np.float32) @ self._basis.T

    def project_planes(self, planes: Planes) -> Planes:
        """The transpose of `evaluate_field`."""
        return self._basis.T @ planes @ self._basis

    def assemble_hessian(self, tensors: Planes, mixing: Floats) -> Floats:
        """Return the Gauss-Newton Hessian of a field from the weighted xx, xy and yy gradient products."""
        sums = self._products.T @ tensors @ self._products
        return (mixing @ sums.reshape(3, -1)).take(self._hessian_indices, mode="wrap")


def build_covariance(slope: float, bumps: ArrayLike) -> Floats:
    """Return the node covariance of a random slope plus smooth `bumps`, rows of (length, amplitude)."""
    nodes = IDENTITY_FIELD.reshape(2, -1).T
    squared_distances = np.square(nodes[:, None] - nodes).sum(axis=2)
    covariance = slope**2 * nodes @ nodes.T
    for length, amplitude in np.asarray(bumps):
        covariance += amplitude**2 * np.exp(-squared_distances / (2 * length**2))
    return covariance


class FieldEstimator:
    """Solves for a field under a Gaussian prior, and learns that prior from the solutions (online EM).

    The prior's covariance is the learned one plus `min_covariance`, which keeps new deformations possible.
    """

    MIN_LEARNING_RATE = 0.04

    def __init__(self, mean: Floats, covariance: Floats, min_covariance: Floats) -> None:
        self.mean = mean.copy()
        self._covariance, self._min_covariance = covariance.copy(), min_covariance
        self._update_count = 0
        self._precision = _invert_factor(_factorise(covariance + min_covariance))
        self._factor = _factorise(self._precision.copy())

    def set_hessian(self, hessian: Floats) -> None:
        hessian += self._precision
        self._factor = _factorise(hessian)

    def compute_step(self, coefficients: Floats, descent: Floats) -> Floats:
        """Return the Gauss-Newton step, given the data term's negative gradient."""
        right_side = descent.ravel() + self._precision @ (self.mean - coefficients).ravel()
        whitened = blas.dtrsv(self._factor, right_side, lower=True)
        return np.asarray(blas.dtrsv(self._factor, whitened, lower=True, trans=1)).reshape(FIELD_SHAPE)

    def compute_covariance(self, functionals: Floats) -> Floats:
        """Return the posterior covariance of `functionals @ coefficients.ravel()`."""
        whitened = lapack.dtrtrs(self._factor, functionals.T, lower=True)[0]
        return np.asarray(whitened.T @ whitened)

    def update_prior(self, coefficients: Floats) -> None:
        self._update_count += 1
        rate = max(1 / (self._update_count + 2), self.MIN_LEARNING_RATE)
        deviation = coefficients - self.mean
        self.mean += rate * deviation
        # Translation is never learned: a move of the camera must not imply a deformation.
        deviation -= deviation.mean(axis=(1, 2), keepdims=True)
        self._covariance += rate * (
            np.outer(deviation, deviation) + _invert_factor(self._factor) - self._covariance
        )
        self._precision = _invert_factor(_factorise(self._covariance + self._min_covariance))


def _factorise(matrix: Floats) -> Floats:
    """Return the lower Cholesky factor, in the memory of the symmetric `matrix`; the rest is not zeroed."""
    return np.asarray(lapack.dpotrf(matrix.T, lower=True, clean=False, overwrite_a=True)[0])


def _invert_factor(factor: Floats) -> Floats:
    inverse = lapack.dtrtri(factor, lower=True)[0] * _LOWER_TRIANGLE
    return np.asarray(inverse.T @ inverse)
