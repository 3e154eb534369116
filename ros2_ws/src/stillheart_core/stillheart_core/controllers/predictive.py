"""Preview control along a forecast."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stillheart_core.arrays import Floats, parse_measurement, require_finite_vector
from stillheart_core.controllers.base import Controller
from stillheart_core.errors import StillheartError
from stillheart_core.forecasting import ROW_COUNT, BaseForecaster, Forecast, Forecaster
from stillheart_core.forecasting.splines import compute_spline_weights
from stillheart_core.plant import PERIOD, Plant

POINTS_PER_PERIOD = 8
# The fractions of an innovation in the tool's state that correct the estimate, in each 40 ms.
POSITION_OBSERVER_GAIN = 0.18
VELOCITY_OBSERVER_GAIN = 0.12
BIAS_OBSERVER_GAIN = 0.004
MAX_TICK_GAP = 1.5
"""In periods. After a missed tick the force may not have been held, so the estimate is reset."""
# Rows of the state matrix. Positions are absolute, so that the rest position enters through the gains.
POSITION, VELOCITY, BIAS, FORCE, REST, MEASURED_POSITION, MEASURED_VELOCITY, FORECAST = range(8)


class Costs(NamedTuple):
    """Relative to the mean squared error. A force counts as the distance that it moves the tool in 40 ms."""

    error_at_ticks: float
    force: float
    force_change: float
    sigma: float
    """The expected error of the forecast at which these costs apply, m."""


# High gain suits an accurate forecast; on an uncertain one it only amplifies noise.
AGGRESSIVE_COSTS = Costs(error_at_ticks=2.0, force=0.002, force_change=0.002, sigma=0.00026)
CONSERVATIVE_COSTS = Costs(error_at_ticks=2.0, force=0.04, force_change=0.01, sigma=0.00045)
GAIN_SCHEDULE_STEPS = 64


class Predictive(Controller):
    """The plan acts on an estimate of the tool's state from a low-gain observer.

    That keeps the loop stable when the tool's state is late or noisy, or the plant is not as configured.
    """

    def __init__(
        self,
        plant: Plant,
        period: float = PERIOD,
        create_forecaster: Callable[[], BaseForecaster] = Forecaster,
    ) -> None:
        super().__init__(plant)
        self._period, self._create_forecaster = period, create_forecaster
        self._gain_schedule = _compute_gain_schedule(plant, period, AGGRESSIVE_COSTS, CONSERVATIVE_COSTS)
        self.reset(np.zeros(3))

    def reset(self, rest_position: ArrayLike) -> None:
        self._state = np.zeros((FORECAST + ROW_COUNT, 3))
        self._state[REST] = rest = require_finite_vector(rest_position, "rest_position")
        self._forecaster = self._create_forecaster()
        self._forecast = Forecast(rest[None], np.zeros(1))
        self._command_time, self._has_frame = -math.inf, False
        self._next_force: Floats | None = None

    def observe(self, capture_time: float, target_position: ArrayLike) -> None:
        position = parse_measurement(target_position, "target_position")
        if position is not None and math.isfinite(capture_time):
            self._forecaster.observe(capture_time, position)
            self._has_frame = True

    def observe_beat(self, r_peak_time: float) -> None:
        self._forecaster.observe_beat(r_peak_time)

    def observe_context(
        self, capture_time: float, covariance: ArrayLike | None, neighbours: ArrayLike | None
    ) -> None:
        self._forecaster.observe_context(capture_time, covariance, neighbours)

    def train_model(self) -> None:
        self._forecaster.train_model()

    def command(self, now: float, tool_position: ArrayLike, tool_velocity: ArrayLike) -> Floats:
        state, limit = self._state, self.plant.max_force
        state[MEASURED_POSITION] = require_finite_vector(tool_position, "tool_position")
        state[MEASURED_VELOCITY] = require_finite_vector(tool_velocity, "tool_velocity")
        if not self._has_frame:
            return np.zeros(3)
        self._forecast = forecast = self._forecaster.predict(now)
        if np.shape(forecast.positions) != (ROW_COUNT, 3) or np.shape(forecast.sigmas) != (ROW_COUNT,):
            raise self._build_forecast_error()
        state[FORECAST:] = forecast.positions
        if 0 <= (elapsed := now - self._command_time) <= MAX_TICK_GAP * self._period:
            state[:FORCE] = _compute_observer_matrix(self.plant, round(elapsed, 5)).dot(state[:FORECAST])
            if max(map(abs, state[BIAS].tolist())) > limit:
                state[BIAS] = state[BIAS].clip(-limit, limit)
        else:
            state[:BIAS] = state[MEASURED_POSITION:FORECAST]
        sigma = float(forecast.sigmas[1])
        if not math.isfinite(sigma + forecast.positions.sum()):
            raise self._build_forecast_error()
        blend_factor = (sigma - AGGRESSIVE_COSTS.sigma) / (CONSERVATIVE_COSTS.sigma - AGGRESSIVE_COSTS.sigma)
        gains = self._gain_schedule[round(GAIN_SCHEDULE_STEPS * min(max(blend_factor, 0.0), 1.0))]
        forces = np.minimum(np.maximum(gains.dot(state), -limit), limit)
        state[FORCE] = force = forces[0]
        self._command_time, self._next_force = now, forces[1]
        return force

    def forecast(self) -> Forecast:
        return self._forecast

    def next_force(self) -> Floats | None:
        return self._next_force

    def _build_forecast_error(self) -> StillheartError:
        return StillheartError(
            f"{type(self._forecaster).__name__}.predict must return finite arrays: positions of shape "
            f"({ROW_COUNT}, 3) and sigmas of shape ({ROW_COUNT},), not {self._forecast}"
        )


def compute_preview_gains(plant: Plant, period: float, costs: Costs) -> Floats:
    """Return the least-squares plan's first two forces, as weights on offset, velocity, last force and
    forecast.
    """
    step_count = max(round((ROW_COUNT - 1) * PERIOD / period), 2)
    points = np.arange(1, step_count * POINTS_PER_PERIOD + 1) / POINTS_PER_PERIOD
    transitions = np.array([plant.compute_transition(period * point) for point in points])
    elapsed = np.arange(len(points))[:, None] - POINTS_PER_PERIOD * np.arange(step_count + 1)
    # The response to a force held for one period is the difference of two step responses.
    response = -np.diff(np.where(elapsed >= 0, transitions[elapsed.clip(0), 2], 0.0))
    targets = compute_spline_weights(ROW_COUNT, np.minimum(points * period / PERIOD, ROW_COUNT - 1))
    weights = np.sqrt(1 / POINTS_PER_PERIOD + costs.error_at_ticks * (points % 1 == 0))[:, None]
    force, change = plant.compute_transition(PERIOD)[2] * np.sqrt([costs.force, costs.force_change])
    identity = np.eye(step_count)
    design = np.vstack([weights * response, force * identity, change * (identity - np.eye(step_count, k=-1))])
    spring_forces = plant.stiffness * targets[POINTS_PER_PERIOD - 1 :: POINTS_PER_PERIOD]
    references = np.block(
        [
            [weights * -transitions[:, :2], np.zeros_like(weights), weights * targets],
            [np.zeros((step_count, 3)), force * spring_forces],
            [np.zeros((step_count, 2)), change * identity[:, :1], np.zeros((step_count, ROW_COUNT))],
        ]
    )
    return np.linalg.lstsq(design, references, rcond=None)[0][:2]


@functools.lru_cache(maxsize=32)
def _compute_gain_schedule(plant: Plant, period: float, first: Costs, last: Costs) -> Floats:
    """Return gains on the state matrix's rows, in even steps from the `first` costs to the `last`."""
    row = np.eye(FORECAST + ROW_COUNT)
    inputs = np.vstack(
        [row[POSITION] - row[REST], row[VELOCITY], row[FORCE] + row[BIAS], row[FORECAST:] - row[REST]]
    )
    ends = [compute_preview_gains(plant, period, costs) @ inputs - row[BIAS] for costs in (first, last)]
    return np.linspace(ends[0], ends[1], GAIN_SCHEDULE_STEPS + 1)


@functools.lru_cache(maxsize=256)
def _compute_observer_matrix(plant: Plant, elapsed: float) -> Floats:
    """Return the map from the state matrix to the position, velocity and bias estimated `elapsed` s later."""
    row, scale = np.eye(FORECAST), min(elapsed / PERIOD, 1.0)
    inputs = np.array([row[POSITION] - row[REST], row[VELOCITY], row[FORCE] + row[BIAS]])
    offset, velocity = np.reshape(plant.compute_transition(elapsed), (2, 3)) @ inputs
    innovation = scale * (row[MEASURED_POSITION] - row[REST] - offset)
    return np.array(
        [
            row[REST] + offset + POSITION_OBSERVER_GAIN * innovation,
            velocity + scale * VELOCITY_OBSERVER_GAIN * (row[MEASURED_VELOCITY] - velocity),
            row[BIAS] + BIAS_OBSERVER_GAIN * plant.mass / max(elapsed, PERIOD) ** 2 * innovation,
        ]
    )
