"""An evenly sampled 3-D trajectory."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from stillheart_core.arrays import Floats


@dataclass(frozen=True, eq=False)
class Motion:
    """`positions` is frames x 3, in metres, and the first frame is at time zero."""

    name: str
    rate_hz: float
    positions: Floats
    source: str = ""
    """Whether the motion is recorded or generated, and its credit."""
    dropped_row_count: int | None = None
    """Rows of the file or bag without a valid position and time; None for a generated motion."""
    beat_times: Floats | None = None
    """Increasing times of the R peaks on the motion's clock, s; None if they are unknown."""
    neighbours: tuple[Motion, ...] = ()
    """Other tracked points of the same tissue, on the same clock."""

    @property
    def duration(self) -> float:
        return (len(self.positions) - 1) / self.rate_hz

    def at(self, times: ArrayLike) -> Floats:
        """Cubic-interpolated positions. The motion is reflected at both ends, so it is continuous."""
        folded = self.duration - np.abs(np.mod(np.asarray(times, float), 2 * self.duration) - self.duration)
        frames = folded * self.rate_hz
        nearest = np.rint(frames).astype(int)
        if np.abs(frames - nearest).max(initial=0.0) < 1e-6:
            return self.positions[nearest]
        return self._spline(folded)

    def format_summary(self) -> str:
        """Return the line that a command prints about the motion that it read."""
        extent = " x ".join(f"{1000 * value:.1f}" for value in np.ptp(self.positions, axis=0))
        dropped = "" if self.dropped_row_count is None else f", {self.dropped_row_count:,} rows dropped"
        return (
            f"Motion: {self.name}, {len(self.positions):,} samples at {self.rate_hz:.4g} Hz, "
            f"{self.duration:.1f} s, range {extent} mm{dropped}; {self.source}"
        )

    @cached_property
    def _spline(self) -> Callable[[Floats], Floats]:
        from scipy.interpolate import CubicSpline

        return CubicSpline(np.arange(len(self.positions)) / self.rate_hz, self.positions)
