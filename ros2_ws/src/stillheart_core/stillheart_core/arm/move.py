"""CRTK's `move_*`: a straight line in joint space, from rest to rest, with a trapezoid of speed."""

from collections.abc import Sequence
from math import radians, sqrt

MAX_SPEEDS = (radians(90), radians(90), 0.2, *[radians(1080)] * 4)
MAX_ACCELERATIONS = (radians(90), radians(90), 0.2, *[radians(720)] * 4)


class Move:
    """`ratio` scales the limits on speed and acceleration."""

    def __init__(self, now: float, start: Sequence[float], goal: Sequence[float], ratio: float) -> None:
        self.goal = list(goal)
        self._displacements = [b - a for a, b in zip(start, goal, strict=True)]
        # Speed and acceleration of the completed fraction, set by the most constrained joint.
        speed, self._acceleration = (
            ratio
            * min(
                limit / max(abs(displacement), 1e-9)
                for limit, displacement in zip(limits, self._displacements, strict=True)
            )
            for limits in (MAX_SPEEDS, MAX_ACCELERATIONS)
        )
        self._speed = min(speed, sqrt(self._acceleration))
        self._start = now
        self.end = now + 1 / self._speed + self._speed / self._acceleration

    def compute_state(self, now: float) -> tuple[list[float], list[float]]:
        """Return the joint positions and velocities."""
        elapsed, remaining = now - self._start, max(0.0, self.end - now)
        speed = min(self._speed, self._acceleration * elapsed, self._acceleration * remaining)
        ramp = speed * speed / (2 * self._acceleration)
        remaining_fraction = speed * remaining - ramp if remaining < elapsed else 1 - speed * elapsed + ramp
        positions = [
            goal - remaining_fraction * displacement
            for goal, displacement in zip(self.goal, self._displacements, strict=True)
        ]
        return positions, [speed * displacement for displacement in self._displacements]
