"""The paper's plant under a history of held forces, known at any recent time."""

from collections import deque
from typing import NamedTuple

from stillheart_core.geometry import ZERO, Vector, subtract_vectors
from stillheart_core.plant import Plant

# Bandwidth with which the tool follows a forecast when commands are late, rad/s.
COAST_BANDWIDTH = 40.0


class PathPoint(NamedTuple):
    position: Vector
    velocity: Vector
    acceleration: Vector


class _Segment(NamedTuple):
    start: float
    offset: Vector
    velocity: Vector
    force: Vector


class VirtualTool:
    def __init__(
        self,
        plant: Plant,
        now: float,
        rest: Vector,
        offset: Vector = ZERO,
        velocity: Vector = ZERO,
        force: Vector = ZERO,
    ) -> None:
        self._plant, self.rest = plant, rest
        self._segments = deque([_Segment(now, offset, velocity, force)], maxlen=256)

    @property
    def force(self) -> Vector:
        return self._segments[-1].force

    def compute_state(self, time: float) -> PathPoint:
        """Before the history begins, its first force is taken to have held."""
        for segment in reversed(self._segments):
            if segment.start <= time:
                break
        start, (x, y, z), (u, v, w), (f, g, h) = segment
        plant = self._plant
        xx, xv, xf, vx, vv, vf = plant.compute_transition(time - start)
        x, u = xx * x + xv * u + xf * f, vx * x + vv * u + vf * f
        y, v = xx * y + xv * v + xf * g, vx * y + vv * v + vf * g
        z, w = xx * z + xv * w + xf * h, vx * z + vv * w + vf * h
        m, b, k, rest = plant.mass, plant.damping, plant.stiffness, self.rest
        return PathPoint(
            (rest[0] + x, rest[1] + y, rest[2] + z),
            (u, v, w),
            ((f - b * u - k * x) / m, (g - b * v - k * y) / m, (h - b * w - k * z) / m),
        )

    def apply_force(self, time: float, force: Vector) -> None:
        """Hold `force` from `time` on; from the latest change, if that is later."""
        time = max(time, self._segments[-1].start)
        position, velocity, _ = self.compute_state(time)
        self.set_state(time, position, velocity, force)

    def set_state(self, time: float, position: Vector, velocity: Vector, force: Vector) -> None:
        """Adopt a measured state, unless it is from before the latest change of force."""
        if time >= self._segments[-1].start:
            self._segments.append(_Segment(time, subtract_vectors(position, self.rest), velocity, force))

    def track_goal(self, now: float, goal: Vector, goal_velocity: Vector) -> None:
        """Push towards a moving goal, critically damped."""
        plant, limit = self._plant, self._plant.max_force
        position, velocity, _ = self.compute_state(now)
        forces = [
            plant.stiffness * (position[i] - self.rest[i])
            + plant.damping * velocity[i]
            + plant.mass * COAST_BANDWIDTH**2 * (goal[i] - position[i])
            + plant.mass * COAST_BANDWIDTH * 2 * (goal_velocity[i] - velocity[i])
            for i in range(3)
        ]
        f, g, h = (min(max(force, -limit), limit) for force in forces)
        self.set_state(now, position, velocity, (f, g, h))
