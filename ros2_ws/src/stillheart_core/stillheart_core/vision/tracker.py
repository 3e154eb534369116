"""Track one point of tissue through stereo pairs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from stillheart_core.arrays import Floats
from stillheart_core.vision.camera import Image, StereoCamera
from stillheart_core.vision.estimate import estimate_target
from stillheart_core.vision.mesh import GRID_SIZE, fit_affine
from stillheart_core.vision.sampling import PairSampler, StereoView
from stillheart_core.vision.search import search_translation
from stillheart_core.vision.selection import select_surface
from stillheart_core.vision.stabilisation import warp_to_reference
from stillheart_core.vision.surface import TissueSurface, split_eyes
from stillheart_core.vision.types import ToolShaft, TrackingResult, TrackingStatus
from stillheart_core.vision.video_faults import VideoFaultDetector

SEARCH_RADII = (16, 2)
RECOVERY_SEARCH_RADII = (72, 10)
"""How far the target and its disparity are searched for, in samples: while tracking, and while lost."""
RECOVERY_SCALES = (1.0, 1.15, 0.87)


class StereoTracker:
    """Takes the camera's images as they come, BGR or grey, and rectifies what it reads."""

    def __init__(self, camera: StereoCamera) -> None:
        self.camera = camera
        self._surface: TissueSurface | None = None

    def select_target(
        self, left: Image, right: Image, pixel: Sequence[float], tools: Sequence[ToolShaft] = ()
    ) -> TrackingResult:
        """Start to track the tissue at `pixel` (u, v) of `left`, and return the result for this pair.

        Raises `StillheartError` with the cause if that is not possible, and then keeps the previous target.
        """
        self.camera.check_images(left, right)
        self._surface, self._spacing, result = select_surface(
            StereoView(self.camera, left, right, tools), pixel
        )
        self._fields, self._lost_count = self._surface.fields.copy(), 0
        self._fault_detector = VideoFaultDetector((left, right), self._surface)
        return result

    def track_pair(self, left: Image, right: Image, tools: Sequence[ToolShaft] = ()) -> TrackingResult:
        """Return the target in the next pair. `tools` are the instruments' poses at its capture, if known."""
        self.camera.check_images(left, right)
        if self._surface is None:
            return TrackingResult(TrackingStatus.IDLE)
        if fault := self._fault_detector.check_images((left, right)):
            return TrackingResult(TrackingStatus.LOST, reason=fault)
        view = StereoView(self.camera, left, right, tools)
        result = self._locate_target(self._surface, view, self._fields, SEARCH_RADII)
        if result.point is None:
            start = self._build_recovery_fields(self._surface)
            result = self._locate_target(self._surface, view, start, RECOVERY_SEARCH_RADII)
        if result.point is None:
            self._lost_count += 1
        elif fault := self._fault_detector.check_alignment(self._surface):
            return TrackingResult(TrackingStatus.LOST, reason=fault)
        else:
            self._fields, self._lost_count = self._surface.fields.copy(), 0
            self._surface.learn_pair()
        return result

    def stabilise_image(self, left: Image, step: int = 1) -> Image:
        """Return `left`, of the last tracked pair, warped so that the target stands still at its centre.

        While the target is lost, the last warp is held. Each side of the result is divided by `step`.
        """
        if self._surface is None:
            return left[::step, ::step]
        return warp_to_reference(self.camera.left, left, split_eyes(self._fields)[0], self._spacing, step)

    def _locate_target(
        self, surface: TissueSurface, view: StereoView, start: Floats, radii: tuple[int, int]
    ) -> TrackingResult:
        affines = fit_affine(split_eyes(start))
        extent = (GRID_SIZE / 2 + radii[0]) * np.abs(affines[..., :2]).sum(axis=-1).max()
        sampler = PairSampler(view, self._spacing, affines[..., 2], extent)
        surface.fields = search_translation(sampler, surface.templates[0].texture, start, *radii)
        return estimate_target(self.camera, surface, surface.align_pair(sampler), self._spacing)

    def _build_recovery_fields(self, surface: TissueSurface) -> Floats:
        """Return the patch's mean shape at its last position, at another scale for each lost pair."""
        fields = np.array([estimator.mean for estimator in surface.estimators])
        fields -= fit_affine(fields)[..., 2, None, None]
        fields *= RECOVERY_SCALES[self._lost_count % len(RECOVERY_SCALES)]
        return fields + fit_affine(self._fields)[..., 2, None, None]
