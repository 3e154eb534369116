"""The interface of a controller."""

from __future__ import annotations

from abc import abstractmethod

from numpy.typing import ArrayLike

from stillheart_core.arrays import Floats
from stillheart_core.forecasting.base import Forecast, TargetObserver
from stillheart_core.plant import Plant


class Controller(TargetObserver):
    """Arrays are three floats in the arm's frame, in metres, seconds and newtons."""

    def __init__(self, plant: Plant) -> None:
        self.plant = plant

    @abstractmethod
    def reset(self, rest_position: ArrayLike) -> None:
        """Clear all history. `rest_position` is where the plant's spring is at rest."""

    @abstractmethod
    def command(self, now: float, tool_position: ArrayLike, tool_velocity: ArrayLike) -> Floats:
        """Return the force to hold for the next control period; zero before the first measurement."""

    @abstractmethod
    def forecast(self) -> Forecast:
        """Return the target's path as of the last command: one row, the last measurement, if there is no
        model.
        """

    def next_force(self) -> Floats | None:
        """Return the expected next command, for a controller that plans ahead."""
        return None

    def find_tracker_mismatch(self, rate_hz: float, delay: float, noise: float | None = None) -> str | None:
        """Return why the controller does not suit a tracker, or None. `noise` is None if it is unknown."""
        return None
