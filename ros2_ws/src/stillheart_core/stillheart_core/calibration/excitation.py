"""A small, smooth motion that exercises yaw, pitch and insertion across a heartbeat's frequencies."""

from __future__ import annotations

import math
from typing import NamedTuple

from stillheart_core.geometry import Vector

RAMP_DURATION = 1.0
# Hz. No two axes share a frequency, so that the fit cannot attribute one joint's motion to another.
FREQUENCIES = ((0.7, 1.3, 2.3, 3.7, 6.1), (0.8, 1.4, 2.5, 3.9, 5.9), (0.9, 1.5, 2.1, 4.1, 6.3))
SWEEP_FREQUENCIES = (0.23, 0.31, 0.41)


class Excitation(NamedTuple):
    """A multisine, which shows the servos' lags, plus a slow sweep, which shows a tracker's axes."""

    multisine_reach: float
    sweep_reach: float = 0.0
    duration: float = 15.0

    @property
    def reach(self) -> float:
        """The bound on the offset's length, m."""
        return self.multisine_reach + self.sweep_reach

    def compute_offset(self, elapsed: float) -> Vector:
        """Return the offset at `elapsed` s. It starts and ends at rest at zero."""
        ramp = max(0.0, min(elapsed, self.duration - elapsed, RAMP_DURATION)) / RAMP_DURATION
        gain, phase = math.sin(math.pi / 2 * ramp) ** 2 / math.sqrt(3), math.tau * elapsed
        x, y, z = (
            gain
            * self.multisine_reach
            * sum(math.sin(f * phase) / f for f in axis)
            / sum(1 / f for f in axis)
            + gain * self.sweep_reach * math.sin(sweep_frequency * phase)
            for axis, sweep_frequency in zip(FREQUENCIES, SWEEP_FREQUENCIES, strict=True)
        )
        return x, y, z


CALIBRATION_EXCITATION = Excitation(multisine_reach=0.002, sweep_reach=0.006, duration=21.0)
CALIBRATION_FIT_DURATION = 14.0
"""The rest of the calibration's motion is held out, to check the fit."""
