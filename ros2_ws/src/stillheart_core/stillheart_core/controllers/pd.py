"""The paper's baseline (equations 11 to 13), with the sign inverted for negative feedback."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from stillheart_core.arrays import Floats, parse_measurement, require_finite_vector
from stillheart_core.controllers.base import Controller
from stillheart_core.errors import StillheartError
from stillheart_core.forecasting import Forecast
from stillheart_core.plant import PERIOD, Plant

GAINS_PER_KG = (150.0, 600.0)
REORDER_WINDOW = 0.5
"""A frame older than the newest by more than this many seconds is not late: the clock has jumped."""


class PD(Controller):
    """Both gains are in N/m: as in the paper, the error's difference is not divided by the time step.

    Each gain is one number, or three for the axes. At any `period`, kd applies to the change over 40 ms.
    """

    def __init__(
        self,
        plant: Plant,
        kp: ArrayLike = GAINS_PER_KG[0],
        kd: ArrayLike = GAINS_PER_KG[1],
        period: float = PERIOD,
    ) -> None:
        super().__init__(plant)
        self.kp, self.kd = np.array(kp, dtype=np.float64), np.array(kd, dtype=np.float64)
        self._derivative_gain = self.kd * (PERIOD / period)
        self.reset(np.zeros(3))

    @classmethod
    def parse_name(cls, name: str, plant: Plant, period: float) -> PD:
        """Parse "pd", or "pd:KP:KD", where each gain is one number or three with commas between."""
        try:
            gains = [[float(gain) for gain in axes.split(",")] for axes in name.split(":")[1:]]
        except ValueError:
            gains = [[]]
        is_valid = all(len(axes) in (1, 3) and all(0 <= gain < math.inf for gain in axes) for axes in gains)
        if len(gains) not in (0, 2) or not is_valid:
            raise StillheartError(f"{name!r} is not like pd:150:600 or pd:185,65,54:630,65,651")
        kp, kd = gains or [[plant.mass * gain] for gain in GAINS_PER_KG]
        return cls(plant, kp, kd, period)

    @property
    def name(self) -> str:
        """The name with which `load_controller` creates this controller."""
        return ":".join(["pd", *(",".join(f"{gain:g}" for gain in axes.flat) for axes in (self.kp, self.kd))])

    def reset(self, rest_position: ArrayLike) -> None:
        self._target = require_finite_vector(rest_position, "rest_position")
        self._capture_time = -math.inf
        self._last_error: Floats | None = None

    def observe(self, capture_time: float, target_position: ArrayLike) -> None:
        target = parse_measurement(target_position, "target_position")
        is_late = 0.0 <= self._capture_time - capture_time <= REORDER_WINDOW
        if target is not None and math.isfinite(capture_time) and not is_late:
            self._capture_time, self._target = capture_time, target

    def command(self, now: float, tool_position: ArrayLike, tool_velocity: ArrayLike) -> Floats:
        return self._compute_force(require_finite_vector(tool_position, "tool_position"))

    def forecast(self) -> Forecast:
        return Forecast(self._target[None], np.zeros(1))

    def _compute_force(self, tool_position: Floats) -> Floats:
        if self._capture_time == -math.inf:
            return np.zeros(3)
        error = self._target - tool_position
        change = 0.0 if self._last_error is None else error - self._last_error
        self._last_error = error
        return (self.kp * error + self._derivative_gain * change).clip(
            -self.plant.max_force, self.plant.max_force
        )
