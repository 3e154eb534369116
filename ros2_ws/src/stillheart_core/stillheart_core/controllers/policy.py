"""A trained policy, run by ONNX Runtime. Scaling and the LSTM's state are inside the graph."""

from __future__ import annotations

import copy
import dataclasses
import math
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from stillheart_core.arrays import Floats, parse_measurement, require_finite_vector
from stillheart_core.controllers.base import Controller
from stillheart_core.controllers.policy_inputs import (
    FORECAST_INPUTS,
    ForecastTarget,
    ObservationBuilder,
    create_target_model,
)
from stillheart_core.errors import StillheartError
from stillheart_core.forecasting import Forecast
from stillheart_core.onnx_model import open_model
from stillheart_core.plant import PERIOD, RATE_HZ, Plant

MODEL_TYPE = "compensation policy"
FORMAT_VERSION = 2
PAPER_TRACKER = {"rate_hz": RATE_HZ, "delay": PERIOD, "noise": 0.0001}
"""The tracker of a description that names none, as in version 1."""
GENERAL_MAX_DELAY = 0.2
GENERAL_MAX_NOISE = 0.0005
"""A general policy also trains on trackers up to these, whichever one it stores."""
DELAY_TOLERANCE = 0.015
NOISE_TOLERANCE = 0.0001
MIN_RATE_RATIO = 0.8


class Policy(Controller):
    """The graph maps `observation` (inputs x 3, SI) and `memory` to `force` (N) and `next_memory`."""

    def __init__(self, source: Path | str | bytes, plant: Plant, rate_hz: float) -> None:
        super().__init__(plant)
        self._name = "the policy" if isinstance(source, bytes) else str(source)
        self._session, self.description = open_model(
            source, MODEL_TYPE, FORMAT_VERSION, self._name, oldest_version=1
        )
        _check_description(self._name, self.description, plant, rate_hz)
        self._inputs = self.description["inputs"]
        self._tracker = PAPER_TRACKER | self.description.get("tracker", {})
        # ONNX Runtime's first call is slow, and must not fall on a control tick.
        self.reset(np.zeros(3))
        self.observe(0.0, np.zeros(3))
        self.command(0.0, np.zeros(3), np.zeros(3))
        self.reset(np.zeros(3))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """The copy shares the ONNX session, which holds no state and cannot be copied."""
        memo[id(self._session)] = self._session
        memo[id(self)] = duplicate = copy.copy(self)
        vars(duplicate).update(copy.deepcopy(vars(self), memo))
        return duplicate

    def reset(self, rest_position: ArrayLike) -> None:
        self._rest = require_finite_vector(rest_position, "rest_position")
        self._target = create_target_model(self._inputs, self._tracker["delay"])
        self._builder = ObservationBuilder(self._inputs)
        self._memory = np.zeros(self._session.get_inputs()[1].shape, dtype=np.float32)
        self._has_frame = False

    def observe(self, capture_time: float, target_position: ArrayLike) -> None:
        target = parse_measurement(target_position, "target_position")
        if target is not None and math.isfinite(capture_time):
            self._target.observe(capture_time, target - self._rest)
            self._has_frame = True

    def observe_beat(self, r_peak_time: float) -> None:
        if isinstance(self._target, ForecastTarget):
            self._target.forecaster.observe_beat(r_peak_time)

    def observe_context(
        self, capture_time: float, covariance: ArrayLike | None, neighbours: ArrayLike | None
    ) -> None:
        if isinstance(self._target, ForecastTarget):
            offsets = None if neighbours is None else np.reshape(neighbours, (-1, 3)) - self._rest
            self._target.forecaster.observe_context(capture_time, covariance, offsets)

    def train_model(self) -> None:
        if isinstance(self._target, ForecastTarget):
            self._target.forecaster.train_model()

    def command(self, now: float, tool_position: ArrayLike, tool_velocity: ArrayLike) -> Floats:
        if not self._has_frame:
            return np.zeros(3)
        if not math.isfinite(now):
            raise StillheartError(f"now must be a finite time, not {now!r}")
        tool = require_finite_vector(tool_position, "tool_position") - self._rest
        velocity = require_finite_vector(tool_velocity, "tool_velocity")
        observation = self._builder.build_observation(tool, velocity, self._target.compute_rows(now))
        feed = {"observation": observation.astype(np.float32), "memory": self._memory}
        force, self._memory = self._session.run(None, feed)
        return force.astype(np.float64)

    def forecast(self) -> Forecast:
        offsets, sigmas = self._target.get_forecast()
        return Forecast(self._rest + offsets, sigmas)

    def find_tracker_mismatch(self, rate_hz: float, delay: float, noise: float | None = None) -> str | None:
        """A faster, earlier or less noisy tracker matches: frames are resampled to the trained delay."""
        min_rate, max_delay, max_noise = (self._tracker[key] for key in PAPER_TRACKER)
        if isinstance(self._target, ForecastTarget):
            min_rate, max_delay, max_noise = (
                0.0,
                max(max_delay, GENERAL_MAX_DELAY),
                max(max_noise, GENERAL_MAX_NOISE),
            )
        mismatches = []
        if rate_hz < MIN_RATE_RATIO * min_rate:
            mismatches.append(f"a tracker at {min_rate:g} Hz, not {rate_hz:.3g} Hz")
        if delay > max_delay + DELAY_TOLERANCE:
            mismatches.append(f"a latency of {1000 * max_delay:g} ms, not {1000 * delay:.0f} ms")
        if noise is not None and noise > max_noise + NOISE_TOLERANCE:
            mismatches.append(f"{1000 * max_noise:g} mm of noise, not {1000 * noise:g} mm")
        return (
            _format_mismatch(self._name, mismatches, "--tracker-rate, --delay and --noise")
            if mismatches
            else None
        )


def _format_mismatch(name: str, mismatches: list[str], flags: str) -> str:
    return (
        f"{name} was trained for {'; '.join(mismatches)}. Use the `predictive` controller, "
        f"or train a policy with `stillheart train controller` and its {flags}"
    )


def _check_description(name: str, description: dict[str, Any], plant: Plant, rate_hz: float) -> None:
    trained = {"rate_hz": description["rate_hz"]} | {f"plant.{k}": v for k, v in description["plant"].items()}
    requested = {"rate_hz": rate_hz} | {f"plant.{k}": v for k, v in dataclasses.asdict(plant).items()}
    if mismatches := [
        f"{key} = {trained[key]:g}, not {value:g}"
        for key, value in requested.items()
        if not math.isclose(trained[key], value)
    ]:
        raise StillheartError(_format_mismatch(name, mismatches, "--plant-* options"))
    if unknown_inputs := set(description["inputs"]) - set(FORECAST_INPUTS):
        raise StillheartError(f"{name} needs unknown inputs: {', '.join(sorted(unknown_inputs))}")
