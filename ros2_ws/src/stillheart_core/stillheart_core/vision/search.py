"""Correlation searches on the coarse grid, which bring the alignment within its range of convergence."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np

from stillheart_core.arrays import Floats
from stillheart_core.vision.mesh import GRID_SIZE, Planes, fit_affine
from stillheart_core.vision.sampling import (
    EyeSampler,
    PairSampler,
    compute_valid_mask,
    normalise_texture,
)
from stillheart_core.vision.surface import COARSE_GRID, split_eyes

STRIDE = COARSE_GRID.stride
_PROFILE = np.exp(-np.square(COARSE_GRID.offsets / 24) / 2).astype(np.float32)
CENTRE_WINDOW = np.outer(_PROFILE, _PROFILE) / _PROFILE.sum() ** 2


def search_translation(
    sampler: PairSampler, texture: Planes, fields: Floats, radius: int, disparity_radius: int
) -> Floats:
    """Return `fields`, moved by up to `radius` samples to where both eyes best match the coarse `texture`."""
    affines = fit_affine(split_eyes(fields))
    kernel = texture * CENTRE_WINDOW
    left_scores, right_scores = (
        cv2.matchTemplate(_sample_texture(eye, affine, radius, radius), kernel, cv2.TM_CCORR)
        for eye, affine in zip((sampler.left, sampler.right), affines, strict=True)
    )
    reach = disparity_radius // STRIDE
    joint_scores = left_scores + cv2.dilate(right_scores, np.ones((1, 2 * reach + 1), np.uint8))
    column, row = cv2.minMaxLoc(joint_scores)[3]
    start = max(column - reach, 0)
    right_column = start + int(right_scores[row, start : column + reach + 1].argmax())
    peaks = _refine_peak(left_scores, column, row), _refine_peak(right_scores, right_column, row)
    left, right = (
        affine[:, :2] @ (STRIDE * peak - radius) for affine, peak in zip(affines, peaks, strict=True)
    )
    return fields + np.array([(left + right) / 2, (left[0] - right[0], 0)])[:, :, None, None]


def search_disparities(sampler: PairSampler, centre: Floats, radius: int, count: int) -> list[Floats]:
    """Return the `count` disparities (x, y), of either sign, at which the eyes match best around `centre`."""
    affine, row_radius = np.c_[np.eye(2), centre], 2 * STRIDE
    kernel = _sample_texture(sampler.left, affine, 0, 0) * CENTRE_WINDOW
    scores = cv2.matchTemplate(
        _sample_texture(sampler.right, affine, radius, row_radius), kernel, cv2.TM_CCORR
    )
    disparities = []
    for _ in range(count):
        column, row = cv2.minMaxLoc(scores)[3]
        disparities.append((radius, row_radius) - STRIDE * _refine_peak(scores, column, row))
        scores[:, max(column - 1, 0) : column + 2] = -1
    return disparities


def _sample_texture(eye: EyeSampler, affine: Floats, x_margin: int, y_margin: int) -> Planes:
    """Return the coarse texture on the grid, extended by the margins, under the `affine` map."""
    x, y = (
        np.arange(0, GRID_SIZE + 2 * margin, STRIDE) + COARSE_GRID.offsets[0] - margin
        for margin in (x_margin, y_margin)
    )
    along_x, along_y = affine[:, :1] * x + affine[:, 2:], affine[:, 1:2] * y
    coordinates = along_x.astype(np.float32)[:, None] + along_y.astype(np.float32)[:, :, None]
    pixels = eye.sample_pixels(coordinates, STRIDE)[None]
    return np.asarray(normalise_texture(pixels, compute_valid_mask(pixels))[0])


def _refine_peak(scores: Any, column: int, row: int) -> Floats:
    """Return the vertex (column, row) of the parabolas through a peak and its neighbours."""
    peak = np.array([column, row], dtype=np.float64)
    for axis, (line, index) in enumerate(((scores[row], column), (scores[:, column], row))):
        if 0 < index < len(line) - 1:
            before, centre, after = line[index - 1 : index + 2].tolist()
            if centre > max(before, after):
                peak[axis] += (after - before) / (2 * (2 * centre - before - after))
    return peak
