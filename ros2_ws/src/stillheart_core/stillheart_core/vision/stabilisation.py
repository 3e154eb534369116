"""The view in which the tissue around the target stands still."""

from __future__ import annotations

import math
from typing import Any

import cv2
import numpy as np

from stillheart_core.arrays import Floats
from stillheart_core.vision.camera import Camera, Image
from stillheart_core.vision.mesh import GRID_SIZE, IDENTITY_FIELD, compute_basis, fit_affine

MAP_STRIDE = 4
"""Pixels between the points at which the warp is computed; it is interpolated between them."""


def warp_to_reference(camera: Camera, image: Image, field: Floats, spacing: float, step: int) -> Image:
    """Return `image`, rectified, with the patch `field` centred and in the shape it had at selection.

    Beyond the patch, the warp continues with the patch's affine part. Each side is divided by `step`.
    """
    slopes = fit_affine(field)[:, :2]
    # Rows and columns each get two more basis functions, their offset and 1, for the affine part.
    coefficients = np.pad(field - np.tensordot(slopes, IDENTITY_FIELD, 1), ((0, 0), (0, 2), (0, 2)))
    coefficients[:, -1, -2], coefficients[:, -2, -1] = slopes.T
    bases, output_size = [], (image.shape[1] // step, image.shape[0] // step)
    for size in image.shape[:2]:
        count = math.ceil(size / MAP_STRIDE)
        offsets = size * ((np.arange(count) + 0.5) / count - 0.5) / spacing
        basis = compute_basis(offsets.clip(-GRID_SIZE / 2, GRID_SIZE / 2))
        bases.append(np.c_[basis, offsets, np.ones(count)].astype(np.float32))
    sources: Any = bases[0] @ (spacing * coefficients).astype(np.float32) @ bases[1].T
    if camera.rectification_map is not None:
        outside = (-1e6, -1e6)
        sources = cv2.split(
            cv2.remap(camera.rectification_map, sources[0], sources[1], cv2.INTER_LINEAR, borderValue=outside)
        )
    map_x, map_y = (cv2.resize(plane, output_size) for plane in sources)
    return cv2.remap(image, map_x, map_y, cv2.INTER_LINEAR)
