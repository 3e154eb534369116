"""Forecasts of the target's trajectory, learned online."""

from stillheart_core.forecasting.base import ROW_COUNT, BaseForecaster, Forecast
from stillheart_core.forecasting.forecaster import Forecaster

__all__ = ["ROW_COUNT", "BaseForecaster", "Forecast", "Forecaster"]
