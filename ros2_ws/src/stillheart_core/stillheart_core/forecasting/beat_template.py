"""The motion that follows an R peak, as a spline in the time since it. The spline includes the delay."""

from __future__ import annotations

import numpy as np

from stillheart_core.arrays import Floats

MIN_AGE, MAX_AGE = -0.12, 1.35
"""The template's support, s. It starts before the beat, in case the monitor stamps late."""
KNOT_SPACING = 0.03
RESOLUTION = 0.001
MEMORY = 40.0
RIDGE = 0.003
RIDGE_AGE = 0.5
"""The ridge grows with age on this scale, which selects the shortest template that fits a regular rhythm."""
MODULATION_RIDGE = 3.0
OUTLIER_SCALE = 3.0

_KNOTS = np.arange(MIN_AGE + 2 * KNOT_SPACING, MAX_AGE - 2 * KNOT_SPACING, KNOT_SPACING)
_DISTANCES = np.abs(np.arange(MIN_AGE, MAX_AGE, RESOLUTION)[:, None] - _KNOTS) / KNOT_SPACING
_BASIS = ((2 - _DISTANCES).clip(0.0) ** 3 - 4 * (1 - _DISTANCES).clip(0.0) ** 3) / 6  # Cubic B-splines.


class BeatTemplate:
    """Motion is the sum over beats of a waveform, plus a second one that scales with the preceding interval.

    `beats` has a row for each beat: its time, and the weights of the two waveforms.
    """

    def __init__(self) -> None:
        self._table = np.zeros((len(_BASIS), 2, 3))
        self._gram, self._cross = np.zeros((2 * len(_KNOTS),) * 2), np.zeros((2 * len(_KNOTS), 3))
        self._residual_scale = np.inf

    def compute_motion(self, times: Floats, beats: Floats) -> Floats:
        waveforms = self._table.take(_get_age_indices(times, beats), axis=0, mode="clip")
        return beats[:, 1:].ravel() @ waveforms.reshape(len(times), -1, 3)

    def fit_frames(self, times: Floats, frames: Floats, beats: Floats, stride: int) -> None:
        """Add the displacements over `stride` frames, in which slow motion such as breathing is small."""
        basis = _BASIS.take(_get_age_indices(times, beats), axis=0, mode="clip")
        design = (basis.swapaxes(1, 2) @ beats[:, 1:]).reshape(len(times), -1)
        design, displacements = design[stride:] - design[:-stride], frames[stride:] - frames[:-stride]
        residuals = frames - self.compute_motion(times, beats)
        squares = np.square(residuals[stride:] - residuals[:-stride]).sum(axis=1)
        # Cauchy weights keep missed and false beats out of the fit.
        median = float(np.median(squares)) + 1e-6
        self._residual_scale = (
            median if self._residual_scale == np.inf else 0.8 * self._residual_scale + 0.2 * median
        )
        weighted = design.T / (stride * (1 + squares / (OUTLIER_SCALE**2 * self._residual_scale)))
        retained = np.exp((times[stride - 1] - times[-1]) / MEMORY)
        self._gram = retained * self._gram + weighted @ design
        self._cross = retained * self._cross + weighted @ displacements
        ridge = RIDGE * np.outer(1 + (_KNOTS / RIDGE_AGE) ** 4, [1.0, MODULATION_RIDGE])
        coefficients = np.linalg.solve(self._gram + np.diag(ridge.ravel()), self._cross)
        self._table = (_BASIS @ coefficients.reshape(len(_KNOTS), 6)).reshape(-1, 2, 3)


def _get_age_indices(times: Floats, beats: Floats) -> np.ndarray:
    return ((times[:, None] - beats[:, 0]) / RESOLUTION + (0.5 - MIN_AGE / RESOLUTION)).astype(np.intp)
