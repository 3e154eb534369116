"""The tracker's inputs and results. Lengths are in m, in the left camera's optical frame."""

from __future__ import annotations

import dataclasses
import enum
from typing import NamedTuple

from numpy.typing import ArrayLike

from stillheart_core.arrays import Floats


class TrackingStatus(enum.StrEnum):
    IDLE = "idle"
    """No target is selected."""
    TRACKING = "tracking"
    INFERRED = "inferred"
    """The target is occluded, and its position follows from the surrounding tissue."""
    LOST = "lost"


class ToolShaft(NamedTuple):
    """A cylinder whose pixels the tracker ignores."""

    tip: ArrayLike
    direction: ArrayLike
    """Unit vector from the tip along the shaft, towards the port."""
    radius: float
    length: float = 0.3


@dataclasses.dataclass(frozen=True)
class TissuePoint:
    position: Floats
    covariance: Floats
    """Of `position`, 3 x 3, m^2."""
    normal: Floats
    """Unit vector out of the tissue."""
    neighbours: Floats
    """4 x 3: the tissue right of, below, left of and above the target; NaN where it is not tracked."""
    pixel: tuple[float, float]
    """In the left input image."""


@dataclasses.dataclass(frozen=True)
class TrackingResult:
    status: TrackingStatus
    point: TissuePoint | None = None
    """None if the status is idle or lost."""
    confidence: float = 0.0
    """0 to 1."""
    reason: str = ""
    """Why the target is lost."""
