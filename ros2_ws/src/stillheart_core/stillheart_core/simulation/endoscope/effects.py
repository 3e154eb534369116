"""What lies between the tissue's colour and the image: highlights, light, smoke, blur and noise."""

from __future__ import annotations

import functools
import math

import cv2
import numpy as np

from stillheart_core.arrays import Floats
from stillheart_core.simulation.endoscope.model import EndoscopeModel
from stillheart_core.simulation.endoscope.surface import TissueSurface
from stillheart_core.simulation.endoscope.texture import generate_fractal_noise
from stillheart_core.vision.camera import Image

HIGHLIGHT_RANGE = 0.016
SMOKE_LEVEL = 185.0
SMOKE_FIELD_SIZE = 96
NOISE_OFFSET_COUNT = 100_000


class Highlights:
    """Reflections of the light in wet bumps, which slide over the tissue and differ between the eyes."""

    def __init__(self, rng: np.random.Generator, count: int) -> None:
        self._centres = rng.uniform(-HIGHLIGHT_RANGE, HIGHLIGHT_RANGE, (count, 2))
        self._curvature_radii = rng.uniform(0.002, 0.012, (count, 1))
        self._sizes = np.exp(rng.uniform(math.log(1e-4), math.log(4.5e-4), (count, 2)))
        self._phases = rng.uniform(0, math.tau, count)
        self._phase_gradients = rng.normal(0.0, 350.0, (count, 3))

    def locate_glints(self, surface: TissueSurface, position: Floats, eye: Floats) -> tuple[Floats, Floats]:
        """Return each highlight's 3-D point and strength, seen from `eye` with the target at `position`."""
        view = eye - position
        coordinates = self._centres + self._curvature_radii * view[:2] / math.hypot(*view)
        strengths = 0.6 + np.sin(self._phases + self._phase_gradients @ position)
        return surface.compute_points(coordinates, position), strengths

    def draw_glints(self, image: Image, pixels: Floats, strengths: Floats, model: EndoscopeModel) -> None:
        sizes = np.ceil(self._sizes * model.focal_length / model.distance).astype(int)
        corners = np.rint(pixels.clip(-1e5, 1e5)).astype(int) - 2 * sizes
        for (u, v), size, strength in zip(corners.tolist(), sizes.tolist(), strengths.tolist(), strict=True):
            sprite = _build_glint(*size)[max(-v, 0) :, max(-u, 0) :]
            region = image[max(v, 0) :, max(u, 0) :][: len(sprite), : sprite.shape[1]]
            if strength > 0 and region.size:
                region[:] = cv2.addWeighted(region, 1, sprite[: len(region), : region.shape[1]], strength, 0)


class ImageEffects:
    def __init__(self, rng: np.random.Generator, model: EndoscopeModel) -> None:
        self._rng, self._model = rng, model
        self._light_phases = rng.uniform(0, math.tau, 2)
        self._smoke_field = generate_fractal_noise(rng, SMOKE_FIELD_SIZE, (6, 13, 28))
        # Each image adds a random window of one buffer, which costs a tenth of drawing new noise.
        size = model.height * model.width * 3 + NOISE_OFFSET_COUNT
        self._noise = (
            np.rint(model.noise * rng.standard_normal(size, np.float32) + 128).clip(0, 255).astype(np.uint8)
        )

    def compute_light_gain(self, time: float) -> float:
        slow, fast = np.sin(math.tau * np.array([0.11, 0.47]) * time + self._light_phases).tolist()
        return 1 + self._model.light_variation * (0.7 * slow + 0.3 * fast)

    def degrade_image(self, image: Image, time: float, eye: int, smoke: float, gain: float) -> Image:
        """Return `image` with smoke of mean opacity `smoke`, then defocus, then noise."""
        if smoke > 0:
            drift = np.array([[0.5, 0, 7 * time % 192 + 8 * eye], [0, 0.5, 11 * time % 192]])
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            field = cv2.warpAffine(
                self._smoke_field, drift, (64, 48), flags=flags, borderMode=cv2.BORDER_REFLECT
            )
            opacity = (smoke * (1 + 0.6 * (1 - smoke) * field)).clip(0, 1)
            opacity = cv2.resize(opacity, image.shape[1::-1])
            veil = cv2.cvtColor(cv2.convertScaleAbs(opacity, alpha=SMOKE_LEVEL * gain), cv2.COLOR_GRAY2BGR)
            image = cv2.add(apply_gain(image, 1 - opacity), veil)
        if self._model.defocus:
            image = cv2.GaussianBlur(image, (0, 0), self._model.defocus)
        offset = self._rng.integers(NOISE_OFFSET_COUNT)
        return cv2.addWeighted(
            image, 1, self._noise[offset : offset + image.size].reshape(image.shape), 1, -128
        )


def apply_gain(image: Image, gain_map: Image) -> Image:
    """Return the BGR `image` times `gain_map`, a float32 image from 0 to 2."""
    gains = cv2.cvtColor(cv2.convertScaleAbs(gain_map, alpha=128), cv2.COLOR_GRAY2BGR)
    return cv2.multiply(image, gains, scale=1 / 128)


def blur_along(image: Image, displacement: Floats) -> Image:
    """Return `image` averaged over a centred `displacement`, px."""
    radius = min(math.ceil(np.abs(displacement).max() / 2), 30)
    offsets = np.rint(np.linspace(0.0, 0.5, 4 * radius + 1)[:, None] * displacement).clip(-radius, radius)
    kernel = np.zeros((2 * radius + 1, 2 * radius + 1), np.float32)
    np.add.at(kernel, tuple(radius + offsets.astype(int).T[::-1]), 1)
    kernel = kernel + kernel[::-1, ::-1]
    return cv2.filter2D(image, -1, kernel / kernel.sum())


@functools.cache
def _build_glint(half_width: int, half_height: int) -> Image:
    rows, columns = np.ogrid[-2 : 2 : (4 * half_height + 1) * 1j, -2 : 2 : (4 * half_width + 1) * 1j]
    return cv2.cvtColor((255 * np.exp(-1.3 * (rows**2 + columns**2))).astype(np.uint8), cv2.COLOR_GRAY2BGR)
