"""The forecast type, and the interface of a forecaster."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple

from numpy.typing import ArrayLike

from stillheart_core.arrays import Floats

ROW_COUNT = 8
"""Rows of a forecaster's forecast: 0 to 280 ms ahead."""


class Forecast(NamedTuple):
    """Row i is the target at `now` plus i times 40 ms."""

    positions: Floats
    sigmas: Floats
    """Expected RMS 3-D error of each row, m; zero if unknown."""


class TargetObserver(ABC):
    """The measurements that forecasters and controllers take. Times are in seconds, on one clock."""

    @abstractmethod
    def observe(self, capture_time: float, target_position: ArrayLike, /) -> None:
        """Take one measurement of the target, m. A non-finite one is dropped."""

    def observe_beat(self, r_peak_time: float) -> None:  # noqa: B027
        """Take the time of an ECG R peak, as soon as it is detected. Optional."""

    def observe_context(  # noqa: B027
        self, capture_time: float, covariance: ArrayLike | None, neighbours: ArrayLike | None
    ) -> None:
        """Take a frame's 3 x 3 covariance (m^2) and N x 3 neighbouring points (m), before `observe`.

        Optional.
        """

    def train_model(self) -> None:  # noqa: B027
        """Do the training that `observe` deferred. The node calls it after sending each command. Optional."""


class BaseForecaster(TargetObserver):
    """A subclass can drive the preview control law: see `load_controller`."""

    @abstractmethod
    def predict(self, now: float) -> Forecast:
        """Return `ROW_COUNT` rows, starting at `now`. Called only after a frame has been observed."""
