"""Outlier rejection and frame-period estimation for a tracker's frames."""

from __future__ import annotations

import math
from collections.abc import Sequence
from enum import Enum, auto

from stillheart_core.plant import PERIOD

MAX_GAP = 0.5
"""Frames further apart than this, in seconds and in either direction, belong to different segments."""
MIN_GATE_RADIUS = 0.003
INITIAL_DISPLACEMENT = 0.003
DISPLACEMENT_DECAY = 0.998
CONFIRMATION_FRAME_COUNT = 3
MAX_CONFIRMATION_DISPLACEMENT = 0.01
MIN_GRID_PERIOD = 0.009
"""A tracker faster than this is decimated."""


class FrameClass(Enum):
    REJECTED = auto()
    CONTINUATION = auto()
    SEGMENT_START = auto()
    """The first frame, or the first after a confirmed jump in position or in time."""


class OutlierGate:
    """Rejects late frames, and displacements beyond those seen recently unless later frames confirm them."""

    def __init__(self) -> None:
        self._time: float | None = None
        self._position: Sequence[float] = (0.0, 0.0, 0.0)
        self._max_displacement = INITIAL_DISPLACEMENT
        self._outlier: Sequence[float] = self._position
        self._outlier_time, self._outlier_count = 0.0, 0

    def classify_frame(self, time: float, position: Sequence[float], period: float) -> FrameClass:
        if self._time is None:
            self._time, self._position = time, position
            return FrameClass.SEGMENT_START
        gap = time - self._time
        if -MAX_GAP <= gap <= 0:
            return FrameClass.REJECTED
        displacement = math.dist(position, self._position) / math.sqrt(max(gap / period, 1.0))
        if 0 < gap <= MAX_GAP and displacement <= MIN_GATE_RADIUS + 1.5 * self._max_displacement:
            decayed = self._max_displacement * DISPLACEMENT_DECAY ** (gap / PERIOD)
            self._max_displacement = max(displacement, decayed)
            self._time, self._position, self._outlier_count = time, position, 0
            return FrameClass.CONTINUATION
        displacement = math.dist(position, self._outlier)
        confirms = 0 < time - self._outlier_time <= MAX_GAP and displacement <= MAX_CONFIRMATION_DISPLACEMENT
        self._outlier_count = self._outlier_count + 1 if confirms else 1
        self._outlier, self._outlier_time = position, time
        if self._outlier_count < CONFIRMATION_FRAME_COUNT:
            return FrameClass.REJECTED
        self._max_displacement = max(displacement, self._max_displacement)
        self._time, self._position, self._outlier_count = time, position, 0
        return FrameClass.SEGMENT_START


class PeriodEstimator:
    """`period` is the tracker's frame period, or its smallest multiple above `MIN_GRID_PERIOD`."""

    def __init__(self) -> None:
        self.period = PERIOD
        self._gaps: list[float] = []
        self._batch_size = 4

    def add_gap(self, gap: float) -> None:
        self._gaps.append(gap)
        if len(self._gaps) < self._batch_size:
            return
        short_gap = sorted(self._gaps)[len(self._gaps) // 5]
        single_gaps = [gap for gap in self._gaps if gap < 1.6 * short_gap]
        period = sum(single_gaps) / len(single_gaps)
        self.period = period * math.ceil(MIN_GRID_PERIOD / period)
        self._gaps, self._batch_size = [], min(4 * self._batch_size, 256)
