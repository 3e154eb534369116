"""The parameters of target_tracker."""

from dataclasses import dataclass

from stillheart_core.simulation.heart import HeartSettings
from stillheart_core.simulation.sensing import TrackerModel


@dataclass(frozen=True)
class TargetTrackerSettings(HeartSettings):
    sensing: TrackerModel = TrackerModel()
