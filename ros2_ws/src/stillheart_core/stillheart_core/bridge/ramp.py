"""Smooth transitions: minimum jerk, and a critically damped filter."""

import math

from stillheart_core.control.virtual_tool import PathPoint
from stillheart_core.geometry import Vector, add_vectors, scale_vector, subtract_vectors

# The minimum-jerk profile's peak speed, as a multiple of its mean.
PEAK_SPEED_FACTOR = 1.875


class Ramp:
    """From rest at a point onto a goal, which may be moving, with minimum jerk."""

    def __init__(self, now: float, duration: float, origin: Vector) -> None:
        self.start, self.end, self._origin = now, now + duration, origin

    def blend_goal(self, now: float, goal: PathPoint) -> PathPoint:
        if now >= self.end:
            return goal
        duration = self.end - self.start
        u = max(now - self.start, 0.0) / duration
        weight = u**3 * (10 - 15 * u + 6 * u * u)
        rate = 30 * (u * (1 - u)) ** 2 / duration
        curvature = 60 * u * (1 - u) * (1 - 2 * u) / duration**2
        gap = subtract_vectors(goal.position, self._origin)
        return PathPoint(
            add_vectors(self._origin, gap, weight),
            add_vectors(scale_vector(gap, rate), goal.velocity, weight),
            add_vectors(
                add_vectors(scale_vector(gap, curvature), goal.velocity, 2 * rate), goal.acceleration, weight
            ),
        )


def step_damped_filter(
    position: float, velocity: float, goal: float, bandwidth: float, dt: float
) -> tuple[float, float, float]:
    """Return the position, velocity and acceleration after one exact step. `bandwidth` is in rad/s."""
    error, decay = position - goal, math.exp(-bandwidth * dt)
    slope = velocity + bandwidth * error
    error, velocity = (error + slope * dt) * decay, (velocity - bandwidth * slope * dt) * decay
    return goal + error, velocity, -bandwidth * (bandwidth * error + 2 * velocity)
