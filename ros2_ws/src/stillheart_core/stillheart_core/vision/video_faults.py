"""Detect a frozen or lagging eye, which would otherwise read as still tissue or as a change in depth."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from stillheart_core.vision.camera import Image
from stillheart_core.vision.mesh import fit_affine
from stillheart_core.vision.surface import DISPARITY, TissueSurface, split_eyes

EYE_NAMES = ("left", "right")
THUMBNAIL_SIZE = (24, 18)
MAX_CHANGED_FRACTION = 0.01
MIN_DISPLACEMENT = 0.4
MAX_DISPLACEMENT_RATIO = 0.2
MAX_ROW_SHIFT = 0.4
"""Displacements and shifts are in samples."""
FAULT_HISTORY_LENGTH = 8
PROBE_POINTS = np.array([(-20, -20, 1), (-20, 20, 1), (20, -20, 1), (20, 20, 1)]).T


class VideoFaultDetector:
    """Each check returns the description of a fault, or an empty string."""

    def __init__(self, images: Sequence[Image], surface: TissueSurface) -> None:
        self._thumbnails = _create_thumbnails(images)
        # The probe points in each eye: at the last valid pair, and when both eyes last moved.
        self._reference_points = np.array([fit_affine(split_eyes(surface.fields)) @ PROBE_POINTS] * 2)
        self._fault_history: deque[bool] = deque(maxlen=FAULT_HISTORY_LENGTH)

    def check_images(self, images: Sequence[Image]) -> str:
        """A live sensor's noise changes most pixels in every frame."""
        previous_thumbnails, self._thumbnails = self._thumbnails, _create_thumbnails(images)
        for name, old, new in zip(EYE_NAMES, previous_thumbnails, self._thumbnails, strict=True):
            if old.shape == new.shape and np.count_nonzero(old != new) <= MAX_CHANGED_FRACTION * new.size:
                return f"the {name} image is frozen or blank"
        return ""

    def check_alignment(self, surface: TissueSurface) -> str:
        """Motion along the rows hides a lag, so repeated faults also reject the pairs that follow them."""
        fault = self._find_fault(surface)
        self._fault_history.append(bool(fault))
        return fault or ("the eyes are not synchronised" if sum(self._fault_history) > 1 else "")

    def _find_fault(self, surface: TissueSurface) -> str:
        # A frame grabber adds noise to a frozen image, but the tissue then moves in one eye only.
        points = fit_affine(split_eyes(surface.fields)) @ PROBE_POINTS
        displacements = np.sqrt(np.square(points - self._reference_points).sum(axis=2).mean(axis=2)).tolist()
        for pair in displacements:
            if max(pair) >= MIN_DISPLACEMENT and min(pair) <= MAX_DISPLACEMENT_RATIO * max(pair):
                return f"the {EYE_NAMES[pair.index(min(pair))]} image is frozen"
        row_shift = fit_affine(surface.fields[DISPARITY] - surface.estimators[DISPARITY].mean)[1, 2]
        if abs(row_shift) > MAX_ROW_SHIFT:
            return "the eyes are not synchronised: their rows no longer correspond"
        self._reference_points[: 2 if max(displacements[1]) >= MIN_DISPLACEMENT else 1] = points
        return ""


def _create_thumbnails(images: Sequence[Image]) -> list[Any]:
    return [cv2.resize(image, THUMBNAIL_SIZE, interpolation=cv2.INTER_NEAREST) for image in images]
