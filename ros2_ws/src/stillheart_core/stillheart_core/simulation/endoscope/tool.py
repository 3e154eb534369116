"""Draws one segment of a tool."""

from __future__ import annotations

import math

import cv2
import numpy as np

from stillheart_core.arm.tool_shape import Segment
from stillheart_core.arrays import Floats
from stillheart_core.vision.camera import Image

NEAR_PLANE = 0.004
SUBPIXEL_BITS = 6
# Nested stripes shade a cone: the fraction of its radius that each covers, and the gain of its colour.
STRIPES = ((1.0, 0.5), (0.8, 0.75), (0.5, 1.0), (0.16, 1.35))
BAND_FRACTIONS = (0.12, 0.3, 0.41, 0.62, 0.85)
"""Where dark bands cross a cone. They give a tracker features on the tool to be misled by."""


def draw_segment(image: Image, segment: Segment, ends: Floats, camera_matrix: Floats, gain: float) -> None:
    """Draw `segment`, whose `ends` (2 x 3) are in the camera's frame, as its shaded silhouette."""
    if ends[:, 2].max() <= NEAR_PLANE:
        return
    axis = ends[1] - ends[0]
    limits = [0.0, 1.0]
    if ends[:, 2].min() < NEAR_PLANE:
        limits[ends[:, 2].argmin()] = (NEAR_PLANE - ends[0, 2]) / axis[2]
    fractions = np.array([*limits, *(value for value in BAND_FRACTIONS if limits[0] < value < limits[1])])
    centres = (ends[0] + fractions[:, None] * axis) @ camera_matrix.T
    pixels = centres[:, :2] / centres[:, 2:] * 2**SUBPIXEL_BITS
    radii = segment.start_radius + fractions * (segment.end_radius - segment.start_radius)
    du, dv = pixels[1] - pixels[0]
    normal = np.array([-dv, du]) / max(math.hypot(du, dv), 1e-9)
    half_widths = (radii * camera_matrix[0, 0] * 2**SUBPIXEL_BITS / centres[:, 2])[:, None] * normal
    corners, corner_offsets = pixels[[0, 1, 1, 0]], np.vstack([half_widths[:2], -half_widths[1::-1]])
    for fraction, shade in STRIPES:
        outline = np.rint(corners + fraction * corner_offsets).astype(np.int32)
        colour = [gain * shade * channel for channel in segment.colour]
        cv2.fillConvexPoly(image, outline, colour, cv2.LINE_AA, SUBPIXEL_BITS)
    bands = np.rint(np.stack([pixels - half_widths, pixels + half_widths], axis=1)[2:]).astype(np.int32)
    colour = [gain * 0.35 * channel for channel in segment.colour]
    cv2.polylines(image, list(bands), False, colour, 1, cv2.LINE_AA, SUBPIXEL_BITS)
