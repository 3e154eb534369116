"""Tracks a steel tool's tip against a coloured background, while the tool translates without turning."""

from __future__ import annotations

import math
from collections.abc import Sequence

import cv2
import numpy as np

from stillheart_core.arrays import Floats
from stillheart_core.errors import StillheartError
from stillheart_core.vision.camera import Image, StereoCamera

TEMPLATE_ANGLE = 0.045
"""The template's radius as seen from the camera, rad: 2.2 mm at 50 mm."""
RADIUS = 30
"""The same in pixels. Images are resampled to this scale, so the cost does not grow with their size."""
MIN_CORRELATION = 0.85
MAX_ROW_ERROR = 4.0
MIN_NEUTRALITY_CONTRAST = 45.0
NEUTRALITY_RAMP = 40.0
SATURATED_LEVEL = 245
CLOSING_KERNEL = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (15, 15))
ECC_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-5)


class ToolTipTracker:
    """The background is set to black, and the left eye's first view of the tip is aligned in both eyes.

    `pixel` is near the tip in `left`. Raises `StillheartError` if there is no tip there.
    """

    def __init__(self, camera: StereoCamera, left: Image, right: Image, pixel: Sequence[float]) -> None:
        camera.check_images(left, right)
        self._camera, self._step = camera, camera.focal_length * TEMPLATE_ANGLE / RADIUS
        description = f"pixel ({pixel[0]:g}, {pixel[1]:g})"
        if not (0 <= pixel[0] < camera.left.width and 0 <= pixel[1] < camera.left.height):
            raise StillheartError(
                f"{description} is outside the {camera.left.width} x {camera.left.height} image"
            )
        centre = camera.left.rectify_pixel(pixel) / self._step
        patch = self._sample_patch(left, 0, centre, 3 * RADIUS)
        neutrality = _compute_neutrality(patch)[2 * RADIUS : -2 * RADIUS, 2 * RADIUS : -2 * RADIUS]
        self._threshold, is_tool = cv2.threshold(neutrality, 0, 1, cv2.THRESH_OTSU)
        contrast = cv2.mean(neutrality, is_tool)[0] - cv2.mean(neutrality, 1 - is_tool)[0]
        offset = _find_tip(self._isolate_tool(patch)[1]) if contrast > MIN_NEUTRALITY_CONTRAST else None
        if offset is None:
            raise StillheartError(
                f"there is no tool's tip at {description}: hold the closed jaws over a coloured background"
            )
        tip = centre + offset
        self.pixel = camera.left.unrectify_pixels(self._step * tip[None])[0]
        """The tip in the first left image."""
        self._template = self._isolate_tool(self._sample_patch(left, 0, tip, RADIUS))[0]
        # The right eye is searched along the row, from infinity to the image's edge.
        half_width = max(round((tip[0] - camera.disparity_offset / self._step) / 2), 1)
        middle = np.array([half_width, tip[1]])
        strip = self._mask_background(self._sample_patch(right, 1, middle, half_width + RADIUS, RADIUS + 4))[
            0
        ]
        self._tips = [tip, middle + self._match_template(strip)]
        if self.track_pair(left, right) is None:
            raise StillheartError(
                f"the tip at {description} is not in the right image, or the eyes are swapped"
            )

    def track_pair(self, left: Image, right: Image) -> Floats | None:
        """Return the tip in the left camera's frame, m, or None if it is not found in both eyes."""
        tips = []
        for eye_index, image in enumerate((left, right)):
            centre = self._tips[eye_index]
            patch = self._mask_background(self._sample_patch(image, eye_index, centre, 2 * RADIUS))[0]
            centre = centre + self._match_template(patch)
            patch = self._isolate_tool(self._sample_patch(image, eye_index, centre, RADIUS + 8))[0]
            warp: Image = np.array([[1, 0, 8], [0, 1, 8]], np.float32)
            try:
                correlation, warp = cv2.findTransformECC(
                    self._template, patch, warp, cv2.MOTION_AFFINE, ECC_CRITERIA
                )
            except cv2.error:
                return None
            if correlation < MIN_CORRELATION:
                return None
            tips.append(centre + warp @ (RADIUS, RADIUS, 1.0) - (RADIUS + 8))
        (u, v), (right_u, right_v) = self._step * np.array(tips)
        if abs(v - right_v) > MAX_ROW_ERROR * self._step or u - right_u <= self._camera.disparity_offset:
            return None
        self._tips = tips
        return self._camera.triangulate_points((u, v, u - right_u))

    def _sample_patch(
        self, image: Image, eye_index: int, centre: Floats, radius: int, row_radius: int = 0
    ) -> Image:
        """Return the rectified patch about `centre`, in which one pixel is `_step` of the image's."""
        radii = np.array([radius, row_radius or radius])
        transform = self._step * np.column_stack([np.eye(2), centre - radii])
        size, flags = (2 * radii + 1).tolist(), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        pixel_map = (self._camera.left, self._camera.right)[eye_index].rectification_map
        source = image if pixel_map is None else pixel_map
        patch = cv2.warpAffine(source, transform, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        return patch if pixel_map is None else cv2.remap(image, patch, None, cv2.INTER_LINEAR)

    def _mask_background(self, patch: Image) -> tuple[Image, Image]:
        """Return the patch's grey levels on black, and the opacity of what is neutral in colour."""
        opacity = (
            (_compute_neutrality(patch).astype(np.float32) - self._threshold) / NEUTRALITY_RAMP + 0.5
        ).clip(0, 1)
        return opacity * cv2.cvtColor(patch, cv2.COLOR_BGR2GRAY), opacity

    def _isolate_tool(self, patch: Image) -> tuple[Image, Image]:
        """As `_mask_background`, for the largest central region only: highlights are neutral too."""
        grey, opacity = self._mask_background(patch)
        is_highlight = cv2.dilate(
            (patch[:, :, 2] >= SATURATED_LEVEL).astype(np.uint8), np.ones((3, 3), np.uint8)
        )
        # Closing restores a highlight on the tool itself, but not one that touches its outline.
        is_solid: Image = ((opacity > 0.5) & (is_highlight == 0)).astype(np.uint8)
        is_solid = cv2.morphologyEx(is_solid, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
        labels = cv2.connectedComponents(cv2.morphologyEx(is_solid, cv2.MORPH_CLOSE, CLOSING_KERNEL))[1]
        margin = len(labels) // 2 - RADIUS // 2
        areas = np.bincount(labels[margin:-margin, margin:-margin].ravel().astype(int), minlength=2)
        is_tool = cv2.dilate((labels == 1 + areas[1:].argmax()).astype(np.uint8), np.ones((3, 3), np.uint8))
        return grey * is_tool, opacity * is_tool

    def _match_template(self, patch: Image) -> Floats:
        """Return the offset of the template's best match from the patch's centre."""
        scores = cv2.matchTemplate(patch, self._template, cv2.TM_CCOEFF_NORMED)
        return cv2.minMaxLoc(scores)[3] - (np.array(scores.shape[::-1]) - 1) / 2


def _compute_neutrality(patch: Image) -> Image:
    """Return 255 less the saturation."""
    return 255 - cv2.cvtColor(patch, cv2.COLOR_BGR2HSV)[:, :, 1]


def _find_tip(opacity: Image) -> Floats | None:
    """Return the offset from the centre of the tool's end, or None unless one is near the centre."""
    points = np.argwhere(opacity > 0.5)[:, ::-1] - (len(opacity) - 1) / 2
    tip = np.zeros(2)
    for _ in range(4):
        nearby = points[np.linalg.norm(points - tip, axis=1) < 2 * RADIUS]
        # A tool enters the neighbourhood from one side, and a highlight lies wholly inside it.
        if len(nearby) < RADIUS**2 / 4 or (length := math.dist(tip, nearby.mean(axis=0))) < RADIUS / 3:
            return None
        axis = (tip - nearby.mean(axis=0)) / length
        extents = nearby @ axis
        end = nearby[extents > extents.max() - RADIUS / 6].mean(axis=0)
        tip = end + axis * (extents.max() - 0.5 - end @ axis)
    return tip if math.hypot(*tip) < RADIUS / 2 else None
