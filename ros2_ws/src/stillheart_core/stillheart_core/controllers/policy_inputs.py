"""A policy's observations. Training and the running controller both build them here."""

from __future__ import annotations

import bisect
import math
from collections.abc import Sequence

import numpy as np

from stillheart_core.arrays import Floats
from stillheart_core.forecasting import Forecast, Forecaster
from stillheart_core.plant import PERIOD

PAPER_INPUTS = ("tool", "target")
MOTION_INPUTS = ("tool", "velocity", "target", "target_step", "target_swing")
LOOKAHEAD_COUNT = 4
FORECAST_ROWS = (*(f"ahead_{periods + 1}" for periods in range(LOOKAHEAD_COUNT)), "uncertainty")
FORECAST_INPUTS = MOTION_INPUTS + FORECAST_ROWS

MEAN_TIME_CONSTANT = 5.0
BUFFER_SIZE = 64
TIME_TOLERANCE = 0.005
"""A frame this close to the requested time is used unchanged: extrapolation would only add noise."""


class ObservationBuilder:
    """Builds one row of three numbers per input, tick by tick, for one run or a batch of them.

    Positions are offsets from the spring's rest. `target_step` is the target's move since the last tick,
    and `target_swing` its offset from its running mean, which is independent of the rest position.
    """

    def __init__(self, inputs: Sequence[str]) -> None:
        self._inputs = inputs
        self._previous: Floats | None = None
        self._centre: Floats | float = 0.0

    def build_observation(self, tool: Floats, velocity: Floats, sensed: Floats) -> Floats:
        """`sensed` is the target, then any `FORECAST_ROWS`, along its first axis. So is the result."""
        target = sensed[0]
        step = target - (target if self._previous is None else self._previous)
        swing = target - self._centre
        self._previous, self._centre = target, self._centre + swing * (PERIOD / MEAN_TIME_CONSTANT)
        rows = dict(zip(FORECAST_INPUTS, (tool, velocity, target, step, swing, *sensed[1:]), strict=False))
        return np.array([rows[name] for name in self._inputs])


class DelayedTarget:
    """The target `delay` s ago, resampled from frames by their capture stamps. Positions have any shape."""

    def __init__(self, delay: float = PERIOD) -> None:
        self._delay = delay
        self._stamps: list[float] = []
        self._positions: list[Floats] = []

    def get_forecast(self) -> Forecast:
        return Forecast(np.array(self._positions[-1:] or [np.zeros(3)]), np.zeros(1))

    def observe(self, capture_time: float, position: Floats) -> None:
        index = bisect.bisect(self._stamps, capture_time)
        if index and math.isclose(self._stamps[index - 1], capture_time, rel_tol=0.0, abs_tol=1e-4):
            return
        self._stamps.insert(index, capture_time)
        self._positions.insert(index, position)
        del self._stamps[:-BUFFER_SIZE], self._positions[:-BUFFER_SIZE]

    def compute_rows(self, now: float) -> Floats:
        """Return one row. Past the newest frame it extrapolates for at most 40 ms, and then holds."""
        if len(self._stamps) == 1:
            return self._positions[0][None]
        index = min(max(bisect.bisect(self._stamps, now - self._delay), 1), len(self._stamps) - 1)
        earlier, later = self._stamps[index - 1 : index + 1]
        overshoot = min(now - self._delay - later, PERIOD, later - earlier)
        if abs(overshoot) < TIME_TOLERANCE:
            overshoot = 0.0
        weight = max(overshoot / (later - earlier), -1.0)
        return (self._positions[index] + weight * (self._positions[index] - self._positions[index - 1]))[None]


class ForecastTarget:
    """The target now and in the next periods, from the online forecaster."""

    def __init__(self) -> None:
        self.forecaster = Forecaster()
        self._forecast = Forecast(np.zeros((1, 3)), np.zeros(1))

    def get_forecast(self) -> Forecast:
        return self._forecast

    def observe(self, capture_time: float, position: Floats) -> None:
        self.forecaster.observe(capture_time, position)

    def compute_rows(self, now: float) -> Floats:
        """Return the target, then `FORECAST_ROWS`. The uncertainty is the next tick's, on each axis."""
        self._forecast = self.forecaster.predict(now)
        rows = self._forecast.positions[: LOOKAHEAD_COUNT + 2].copy()
        rows[-1] = self._forecast.sigmas[1]
        return rows


def create_target_model(inputs: Sequence[str], delay: float) -> DelayedTarget | ForecastTarget:
    return ForecastTarget() if set(inputs) & set(FORECAST_ROWS) else DelayedTarget(delay)
