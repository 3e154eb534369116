"""Read a stereo pair at rectified coordinates, and normalise the texture of the samples.

Coordinates are in samples: rectified pixels divided by the sample spacing.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from stillheart_core.arrays import Floats
from stillheart_core.vision.camera import Camera, Image, StereoCamera
from stillheart_core.vision.mesh import Planes
from stillheart_core.vision.types import ToolShaft

ANTIALIAS_SIGMA = 0.4
INVALID = -1e9
"""Marks highlights, tools and the outside of the image. It stays negative under interpolation."""
HIGHLIGHT_EXCESS = 90.0
HIGHLIGHT_LIMITS = (190.0, 245.0)
"""A highlight exceeds the mean grey level of its region by `HIGHLIGHT_EXCESS`, clipped to these limits."""
NOISE_VARIANCE = 0.5
"""Grey levels squared. Texture fainter than this is not amplified."""
MIN_TOOL_DEPTH = 0.005
WINDOW = cv2.getGaussianKernel(5, 1.5, cv2.CV_32F)
UNIT_CIRCLE = np.array([(math.cos(angle), math.sin(angle)) for angle in np.arange(16) * math.tau / 16])


class StereoView(NamedTuple):
    camera: StereoCamera
    left: Image
    right: Image
    tools: Sequence[ToolShaft]


class EyeSampler:
    """A rectified, low-pass filtered region of one image's green channel, where tissue has most contrast."""

    def __init__(self, camera: Camera, image: Image, spacing: float, centre: Floats, radius: float) -> None:
        level = max(0, math.floor(math.log2(spacing / 1.5)))
        self._step, self._scale = 2**level, spacing / 2**level
        limits = spacing * (centre - radius), spacing * (centre + radius)
        self._origin, window = _find_window(*limits, image, self._step)
        block_centre = (self._step - 1) / 2
        if camera.rectification_map is None:
            self._origin += block_centre
            self._pixels = _reduce_region(image[window], level, self._scale)
        else:
            sources = camera.rectification_map[window][:: self._step, :: self._step].transpose(2, 0, 1).copy()
            start, window = _find_window(
                sources.min(axis=(1, 2)), sources.max(axis=(1, 2)), image, self._step
            )
            sources -= (start + block_centre).astype(np.float32)[:, None, None]
            sources /= self._step
            self._pixels = _interpolate(_reduce_region(image[window], level, self._scale), sources)
        self._offset = (self._origin / self._step).astype(np.float32)[:, None, None]

    def mask_cone(self, ends: Floats, radii: Floats) -> None:
        """Invalidate the convex hull of two discs, given in rectified pixels."""
        outline = (ends[:, None] + radii[:, None, None] * UNIT_CIRCLE - self._origin) / self._step
        hull = cv2.convexHull(outline.reshape(-1, 2).clip(-3e4, 3e4).round().astype(np.int32))
        cv2.fillConvexPoly(self._pixels, hull, (INVALID,))

    def sample_pixels(self, coordinates: Planes, stride: int = 1) -> Planes:
        """Return the grey levels at `coordinates` (2, rows, columns); negative where there is none."""
        source = self._pixels if stride == 1 else self._coarse_pixels
        return _interpolate(source, coordinates * (self._scale / stride) - self._offset / stride)

    @functools.cached_property
    def _coarse_pixels(self) -> Any:
        return cv2.pyrDown(self._pixels)


class PairSampler:
    """Samples within `radius` of `centres` (the left eye's and the right eye's), outside the tools."""

    def __init__(self, view: StereoView, spacing: float, centres: Floats, radius: float) -> None:
        camera = view.camera
        self.left = EyeSampler(camera.left, view.left, spacing, centres[0], radius)
        self.right = EyeSampler(camera.right, view.right, spacing, centres[1], radius)
        for tool in view.tools:
            tip, direction = np.asarray(tool.tip, dtype=np.float64), np.asarray(tool.direction)
            if not (np.isfinite([*tip, *direction, tool.radius]).all() and tip[2] > MIN_TOOL_DEPTH):
                continue
            length = min(tool.length, (tip[2] - MIN_TOOL_DEPTH) / max(-direction[2], 1e-9))
            ends = np.array([tip, tip + length * direction])
            projected = camera.project_points(ends)
            radii = tool.radius * camera.focal_length / ends[:, 2]
            self.left.mask_cone(projected[:, :2], radii)
            self.right.mask_cone(projected[:, :2] - projected[:, 2:] * [1, 0], radii)

    def sample_pair(self, coordinates: Planes, stride: int) -> Planes:
        eyes = zip((self.left, self.right), coordinates, strict=True)
        return np.array([eye.sample_pixels(eye_coordinates, stride) for eye, eye_coordinates in eyes])


def normalise_texture(pixels: Planes, mask: Planes) -> Planes:
    """Return each plane of `pixels` less its local mean, over its local deviation, within `mask` (0 or 1)."""
    scale = mask / (smooth_plane(mask) + np.float32(1e-6))
    textures = pixels * mask
    for texture in textures:
        texture -= smooth_plane(texture) * scale
        texture /= np.sqrt(smooth_plane(texture * texture) * scale + np.float32(NOISE_VARIANCE))
    return textures


def compute_valid_mask(pixels: Planes) -> Planes:
    """Return 1 where a sample is valid in every plane of `pixels`, else 0."""
    return np.asarray(np.minimum(pixels[0], pixels[-1]) >= 0, dtype=np.float32)


def smooth_plane(plane: Any) -> Any:
    return cv2.sepFilter2D(plane, -1, WINDOW, WINDOW)


def halve_image(image: Any) -> Any:
    return cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def _interpolate(image: Any, pixels: Planes) -> Any:
    return cv2.remap(image, pixels[0], pixels[1], cv2.INTER_LINEAR, borderValue=(INVALID,))


def _find_window(
    low: Floats | Planes, high: Floats | Planes, image: Image, margin: int
) -> tuple[Floats, tuple[slice, slice]]:
    """Return the corner (u, v) and the slices of the part of `image` from `low` to `high`, plus `margin`."""
    size = 2 * margin
    left, top = (min(max(int(low[axis]) - margin, 0), image.shape[1 - axis] - size) for axis in range(2))
    rows, columns = slice(top, max(int(high[1]), top) + size), slice(left, max(int(high[0]), left) + size)
    return np.array([left, top], dtype=np.float64), (rows, columns)


def _reduce_region(region: Any, level: int, spacing: float) -> Any:
    """Halve `region` `level` times, and filter it for samples that are `spacing` of its new pixels apart."""
    # Halving all channels is vectorised, and costs less than extracting one at full size.
    for _ in range(level):
        region = halve_image(region)
    region = region if region.ndim == 2 else cv2.extractChannel(region, 1)
    threshold = min(
        max(cv2.mean(region[::8])[0] + HIGHLIGHT_EXCESS, HIGHLIGHT_LIMITS[0]), HIGHLIGHT_LIMITS[1]
    )
    highlights = cv2.threshold(region, threshold, 1, cv2.THRESH_BINARY)[1]
    # The filter also spreads the invalid value over each highlight's halo.
    pixels = cv2.addWeighted(region, 1, highlights, INVALID, 0, dtype=cv2.CV_32F)
    return cv2.GaussianBlur(pixels, (5, 5), ANTIALIAS_SIGMA * spacing)
