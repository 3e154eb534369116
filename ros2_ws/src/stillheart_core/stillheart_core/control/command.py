"""The controller's output."""

from collections.abc import Sequence
from typing import NamedTuple

from stillheart_core.geometry import ZERO, Vector, add_vectors, scale_vector, subtract_vectors


class Command(NamedTuple):
    """As stillheart_msgs/Command."""

    source: str
    epoch: int
    force: Vector
    next_force: Vector
    valid_for: float
    forecast_step: float
    forecast: Sequence[float]
    forecast_sigma: Sequence[float]

    def interpolate_forecast(self, elapsed: float) -> tuple[Vector, Vector]:
        """The target's position and velocity, `elapsed` s after the stamp. It rests at the last point."""
        points, steps = self.forecast, max(elapsed, 0.0) / self.forecast_step
        i = 3 * int(steps)
        if i + 3 >= len(points):
            return (points[-3], points[-2], points[-1]), ZERO
        start = (points[i], points[i + 1], points[i + 2])
        displacement = subtract_vectors((points[i + 3], points[i + 4], points[i + 5]), start)
        return add_vectors(start, displacement, steps % 1), scale_vector(displacement, 1 / self.forecast_step)
