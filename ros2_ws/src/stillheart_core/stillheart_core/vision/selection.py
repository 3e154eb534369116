"""Find the tissue's surface in both eyes from one pixel of the left image."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from stillheart_core.arrays import Floats
from stillheart_core.errors import StillheartError
from stillheart_core.vision.estimate import estimate_target
from stillheart_core.vision.mesh import GRID_SIZE, fit_affine
from stillheart_core.vision.sampling import PairSampler, StereoView, smooth_plane
from stillheart_core.vision.search import search_disparities
from stillheart_core.vision.surface import DISPARITY, TissueSurface
from stillheart_core.vision.types import TrackingResult

SAMPLE_SPACING = 0.000175
"""m on the tissue, so that the patch is 15 mm wide."""
MIN_SPACING = 1.5
"""Pixels."""
MAX_PATCH_FRACTION = 2 / 3
"""Of the image's shorter side."""
CANDIDATE_COUNT = 3
MIN_CONTRAST = 0.15
"""Grey levels."""
TEXTURE_RADIUS = 8
MIN_MATCHED_FRACTION = 0.15


def select_surface(view: StereoView, pixel: Sequence[float]) -> tuple[TissueSurface, float, TrackingResult]:
    """Return the surface at `pixel`, its sample spacing in pixels, and the result for this pair."""
    camera, (u, v) = view.camera, pixel
    width, height = camera.left.width, camera.left.height
    if not (0 <= u <= width - 1 and 0 <= v <= height - 1):
        raise StillheartError(f"pixel ({u:g}, {v:g}) is outside the {width} x {height} left image")
    centre = camera.left.rectify_pixel(pixel)
    spacing = max(MIN_SPACING, MAX_PATCH_FRACTION * min(width, height) / GRID_SIZE)
    radius = 2 * round(width / spacing / 4)
    sampler = PairSampler(view, spacing, np.array([centre, centre]) / spacing, radius + GRID_SIZE)
    _require_texture(view, sampler, centre / spacing, pixel)
    # A tool or a highlight can give the highest peak. The tissue is the candidate with the largest area.
    candidates = [
        TissueSurface(sampler, centre / spacing, disparity)
        for disparity in search_disparities(sampler, centre / spacing, radius, CANDIDATE_COUNT)
    ]
    surface = max(candidates, key=_compute_matched_fraction)
    if _compute_matched_fraction(surface) < MIN_MATCHED_FRACTION:
        raise _build_match_error(pixel, "no part of the right image matches it")
    disparity = spacing * fit_affine(surface.fields[DISPARITY])[:, 2]
    parallax = disparity[0] - camera.disparity_offset
    if abs(parallax) < 1:
        raise StillheartError(f"the two eyes show the same image: the disparity is {parallax:.1f} pixels")
    if parallax < 0:
        raise StillheartError(
            f"the left and right images are swapped: the disparity at pixel ({u:g}, {v:g}) is "
            f"{parallax:.0f} pixels, and must be positive"
        )
    spacing = float(np.clip(SAMPLE_SPACING * parallax / camera.baseline, MIN_SPACING, spacing))
    sampler = PairSampler(view, spacing, np.array([centre, centre - disparity]) / spacing, GRID_SIZE)
    surface = TissueSurface(sampler, centre / spacing, disparity / spacing)
    fields = surface.fields.copy()
    match = surface.align_pair(sampler)
    surface.fields = fields
    result = estimate_target(camera, surface, match, spacing)
    if result.point is None:
        raise _build_match_error(pixel, result.reason)
    return surface, spacing, result


def _compute_matched_fraction(surface: TissueSurface) -> float:
    return float(np.square(surface.templates[-1].texture).mean())


def _require_texture(view: StereoView, sampler: PairSampler, centre: Floats, pixel: Sequence[float]) -> None:
    """Raise `StillheartError` if the left image is uniform or saturated at `centre`, not under a tool."""
    offsets = np.indices((2 * TEXTURE_RADIUS + 1,) * 2) - TEXTURE_RADIUS
    smoothed = smooth_plane(sampler.left.sample_pixels((offsets + centre[:, None, None]).astype(np.float32)))
    twice_smoothed = smooth_plane(smoothed)
    details = np.abs(smoothed - twice_smoothed)[twice_smoothed >= 0]
    if np.median(details) < MIN_CONTRAST if details.size else not view.tools:
        raise StillheartError(
            f"there is no texture at pixel ({pixel[0]:g}, {pixel[1]:g}); select tissue with vessels or marks"
        )


def _build_match_error(pixel: Sequence[float], reason: str) -> StillheartError:
    return StillheartError(
        f"the tissue at pixel ({pixel[0]:g}, {pixel[1]:g}) cannot be tracked: {reason}. Select a pixel that "
        "both eyes see, and check that the calibration belongs to these images"
    )
