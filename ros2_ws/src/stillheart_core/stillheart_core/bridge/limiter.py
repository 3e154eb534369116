"""The limits that every set-point passes, in the remote centre's frame."""

import math
from dataclasses import dataclass

from stillheart_core.control.virtual_tool import PathPoint
from stillheart_core.errors import StillheartError
from stillheart_core.geometry import ZERO, Vector, add_vectors, clamp_length, subtract_vectors
from stillheart_core.settings import Settings, define_setting

# Braking is planned with this fraction of the acceleration limit; the rest absorbs uneven ticks.
BRAKING_FRACTION = 0.25
MAX_TICK_INTERVAL = 0.02


@dataclass(frozen=True)
class Limits(Settings):
    lowest: Vector = define_setting(
        (-0.15, -0.15, -0.25), "workspace corner in the remote centre's frame, m", (-0.3, 0.3)
    )
    highest: Vector = define_setting((0.15, 0.15, -0.045), "the opposite corner, m", (-0.3, 0.3))
    speed: float = define_setting(0.25, "of the tool on each axis, m/s", (0.01, 0.5))
    acceleration: float = define_setting(15.0, "of the tool on each axis, m/s^2", (1.0, 50.0))
    step: float = define_setting(0.004, "from one set-point to the next, lead included, m", (0.0005, 0.01))

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(low >= high for low, high in zip(self.lowest, self.highest, strict=True)):
            raise StillheartError(f"limits.lowest {self.lowest} must be below limits.highest {self.highest}")

    def contains(self, point: Vector) -> bool:
        """False for a point that is not finite."""
        low, high = self.lowest, self.highest
        return (
            low[0] <= point[0] <= high[0] and low[1] <= point[1] <= high[1] and low[2] <= point[2] <= high[2]
        )

    def clamp_point(self, point: Vector) -> Vector:
        if self.contains(point):
            return point
        corners = zip(self.lowest, point, self.highest, strict=True)
        x, y, z = (min(max(value, low), high) for low, value, high in corners)
        return x, y, z


class Limiter:
    """Passes motion within the limits unchanged. Starts at rest, from a position in the workspace."""

    def __init__(self, limits: Limits, now: float, position: Vector) -> None:
        self._limits, self._time = limits, now
        self.position = self._setpoint = position
        self._rates = ZERO

    def limit_path(self, now: float, requested: PathPoint) -> PathPoint:
        """The nearest point to `requested` that the tool may be at now. A non-finite one makes it brake."""
        # After a late tick, catch up over several ticks.
        dt = min(max(now - self._time, 1e-6), MAX_TICK_INTERVAL)
        self._time = now
        if rates := self._find_smooth_rates(dt, requested):
            self.position, self._rates = requested.position, rates
            return requested
        if not math.isfinite(sum(requested.position) + sum(requested.velocity) + sum(requested.acceleration)):
            requested = PathPoint(self.position, ZERO, ZERO)
        (x, u, a, p), (y, v, b, q), (z, w, c, r) = (
            self._limit_axis(0, dt, requested),
            self._limit_axis(1, dt, requested),
            self._limit_axis(2, dt, requested),
        )
        self.position, self._rates = (x, y, z), (p, q, r)
        return PathPoint(self.position, (u, v, w), (a, b, c))

    def limit_setpoint(self, setpoint: Vector) -> Vector:
        """Clamp the lead-compensated set-point to the workspace and the step limit."""
        limits = self._limits
        if not limits.contains(setpoint):
            setpoint = limits.clamp_point(setpoint)
            setpoint = setpoint if math.isfinite(sum(setpoint)) else self._setpoint
        if math.dist(setpoint, self._setpoint) > limits.step:
            setpoint = add_vectors(
                self._setpoint, clamp_length(subtract_vectors(setpoint, self._setpoint), limits.step)
            )
        self._setpoint = setpoint
        return setpoint

    def _find_smooth_rates(self, dt: float, requested: PathPoint) -> Vector | None:
        """The usual case, in one test: vector lengths bound every axis, so `_limit_axis` would pass each."""
        limits, (x, y, z), (goal, velocity, acceleration) = self._limits, self.position, requested
        rates = (goal[0] - x) / dt, (goal[1] - y) / dt, (goal[2] - z) / dt
        speed, change = math.hypot(*rates), limits.acceleration * dt
        margin = speed * (speed / (2 * BRAKING_FRACTION * limits.acceleration) + MAX_TICK_INTERVAL)
        low, high = limits.lowest, limits.highest
        is_smooth = (
            speed < limits.speed
            and math.dist(rates, self._rates) < change > math.dist(rates, velocity)
            and math.hypot(*acceleration) < limits.acceleration
            and margin < min(x - low[0], y - low[1], z - low[2], high[0] - x, high[1] - y, high[2] - z)
        )
        return rates if is_smooth else None

    def _limit_axis(self, i: int, dt: float, requested: PathPoint) -> tuple[float, float, float, float]:
        """Position, velocity and acceleration, then the mean velocity over this tick."""
        limits, position, previous = self._limits, self.position[i], self._rates[i]
        goal, velocity, acceleration = requested[0][i], requested[1][i], requested[2][i]
        speed, max_acceleration = limits.speed, limits.acceleration
        rate, change, braking = (
            (goal - position) / dt,
            max_acceleration * dt,
            BRAKING_FRACTION * max_acceleration,
        )
        distance = limits.highest[i] - position if rate > 0 else position - limits.lowest[i]
        if (
            -change <= rate - previous <= change
            and -change <= rate - velocity <= change
            and -speed <= rate <= speed
            and -max_acceleration <= acceleration <= max_acceleration
            and rate * rate / (2 * braking) + abs(rate) * MAX_TICK_INTERVAL <= distance
        ):
            return goal, velocity, acceleration, rate

        gap = (rate - velocity) * dt
        rate = velocity + math.copysign(
            min(abs(gap) / dt, _compute_stoppable_speed(abs(gap), braking, dt)), gap
        )
        upward = min(
            speed, _compute_stoppable_speed(limits.highest[i] - position, braking, MAX_TICK_INTERVAL)
        )
        downward = min(
            speed, _compute_stoppable_speed(position - limits.lowest[i], braking, MAX_TICK_INTERVAL)
        )
        rate = min(max(rate, -downward), upward)
        rate = min(max(rate, previous - change), previous + change)
        return position + rate * dt, rate, (rate - previous) / dt, rate


def _compute_stoppable_speed(distance: float, braking: float, tick: float) -> float:
    """The speed that can be kept for one tick and still be braked to zero within `distance`."""
    return math.sqrt((braking * tick) ** 2 + 2 * braking * max(distance, 0.0)) - braking * tick
