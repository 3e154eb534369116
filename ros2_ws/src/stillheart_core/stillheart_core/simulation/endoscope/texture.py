"""A procedural epicardium: muscle, fat, blood and branching vessels."""

from __future__ import annotations

import functools
import math

import cv2
import numpy as np

from stillheart_core.vision.camera import Image

TEXTURE_SIZE = 768
TEXEL_SIZE = 8e-5
"""m. The texture is mirrored beyond its 61 mm."""
MUSCLE, FAT, BLOOD, VEIN = (88, 84, 200), (125, 165, 232), (30, 22, 135), (92, 48, 128)
"""Blue, green, red."""


def generate_fractal_noise(rng: np.random.Generator, size: int, cell_counts: tuple[int, ...]) -> Image:
    """Return a square float32 field of about unit variance, with one octave for each of `cell_counts`."""
    field: Image = np.zeros((cell_counts[0], cell_counts[0]), np.float32)
    for octave, count in enumerate(cell_counts):
        field = cv2.resize(field, (count, count), interpolation=cv2.INTER_CUBIC)
        field = field + 0.7**octave * rng.standard_normal((count, count), np.float32)
    return cv2.resize(field / field.std(), (size, size), interpolation=cv2.INTER_CUBIC)


@functools.lru_cache(maxsize=4)
def generate_texture(seed: int) -> Image:
    """Return the tissue's colour as a BGR image. Callers must not modify it."""
    rng = np.random.default_rng(seed)
    layers = (
        (FAT, 0.55 * generate_fractal_noise(rng, TEXTURE_SIZE, (7, 15, 36, 90, 200)) + 0.15),
        (BLOOD, 0.5 * generate_fractal_noise(rng, TEXTURE_SIZE, (10, 22, 50, 120)) - 0.2),
        (BLOOD, 0.6 * generate_fractal_noise(rng, TEXTURE_SIZE, (80, 170)) - 0.85),
        (VEIN, _draw_vessels(rng, trunk_count=4, width=13.0)),
        (BLOOD, _draw_vessels(rng, trunk_count=26, width=4.0)),
    )
    colour: Image = np.full((TEXTURE_SIZE, TEXTURE_SIZE, 3), MUSCLE, np.uint8)
    for layer_colour, opacity in layers:
        weight = opacity.clip(0.0, 0.85)
        colour = cv2.blendLinear(colour, np.full_like(colour, layer_colour), 1 - weight, weight)
    grain = 1 + 0.06 * generate_fractal_noise(rng, TEXTURE_SIZE, (60, 130, 280))
    return cv2.multiply(colour, cv2.merge([grain] * 3), dtype=cv2.CV_8U)


def _draw_vessels(rng: np.random.Generator, trunk_count: int, width: float) -> Image:
    """Return the opacity of random walks that taper and branch. `width` is a trunk's, in texels."""
    mask = np.zeros((TEXTURE_SIZE, TEXTURE_SIZE), np.uint8)
    branches = [
        (rng.uniform(0, TEXTURE_SIZE, 2), rng.uniform(0, math.tau), width) for _ in range(trunk_count)
    ]
    while branches:
        start, heading, thickness = branches.pop()
        headings = heading + rng.normal(0.0, 0.22, 10).cumsum()
        steps = (3 + 0.7 * thickness) * np.stack([np.cos(headings), np.sin(headings)], axis=1)
        path = np.vstack([start, start + steps.cumsum(axis=0)])
        cv2.polylines(mask, [path.astype(np.int32)], False, 90 + 9 * thickness, round(thickness))
        if thickness > 1.5:
            branches.append((path[-1], headings[-1], 0.78 * thickness))
            branches.append((path[-1], headings[-1] + rng.choice([-0.9, 0.9]), 0.45 * thickness))
    return cv2.GaussianBlur(mask.astype(np.float32) / 255, (0, 0), 0.8 + width / 14)
