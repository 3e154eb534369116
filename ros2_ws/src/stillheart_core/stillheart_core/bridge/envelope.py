"""The box that the tissue has been seen to move in, aligned with its normal."""

import math
from dataclasses import dataclass

from stillheart_core.geometry import Vector, add_vectors, compute_dot_product, scale_vector
from stillheart_core.settings import Settings, define_setting
from stillheart_core.timing.sliding_maximum import SlidingMaximum

LEARNING_TIME = 5.0
"""Covers a breath. Until then the bounds follow the target at once, s."""
MEMORY_TIME = 60.0
RELATIVE_TOLERANCE = 0.25
"""The fraction of the box's size by which one beat may exceed the others."""
MOTION_FILTER_TIME = 0.04
RELATIVE_MOTION = 0.15
"""A target is beating while it keeps moving by this fraction of the box's diagonal."""


@dataclass(frozen=True)
class EnvelopeSettings(Settings):
    drift_speed: float = define_setting(0.0002, "how fast the envelope may move, m/s", (0.00001, 0.005))
    tolerance: float = define_setting(
        0.0015, "how far the target may leave the envelope, besides a quarter of its size, m", (0.0005, 0.02)
    )
    min_motion: float = define_setting(
        0.0008, "smallest motion that counts as beating; 0 allows a still target, m", (0.0, 0.01)
    )
    motion_timeout: float = define_setting(
        2.5, "the target is frozen after this long without motion, s", (0.5, 10.0)
    )


class Bound:
    """One face of the box. Values increase outwards."""

    def __init__(self) -> None:
        self._maximum = SlidingMaximum()
        self.observed = self.limit = 0.0
        """`observed` is the recent maximum, and `limit` follows it at the drift speed."""

    def add_sample(self, time: float, value: float, max_step: float) -> None:
        self.observed = self._maximum.add_sample(time, value, MEMORY_TIME)
        self.limit += min(max(self.observed - self.limit, -max_step), max_step)


class TissueEnvelope:
    """Heights are coordinates along `normal` in the arm's frame. Times are capture times."""

    def __init__(self, settings: EnvelopeSettings, normal: Vector) -> None:
        self._settings, self.normal = settings, normal
        self._axes = (normal, *_build_tangents(normal))
        self._bounds = [(Bound(), Bound()) for _ in self._axes]
        self._top, self._bottom = self._bounds[0]
        self._time = self._motion_time = -math.inf
        self._first_motion_time = math.inf
        self._filtered = self._anchor = normal
        self._last_height = -math.inf
        self.age = self.still_time = self.diagonal = 0.0
        """`age` counts from the first motion, `still_time` from the last."""
        self.has_moved = False
        self._recent_top = SlidingMaximum()
        self.sinking = 0.0
        """How far both the top and the bottom of the recent motion are under those of the box."""
        self.excursion: Vector = (0.0, 0.0, 0.0)
        """Of the last pose: over the top, under the bottom and past a side; negative inside."""

    @property
    def is_learned(self) -> bool:
        return self.age >= LEARNING_TIME

    @property
    def top(self) -> float:
        """The highest that the tissue may be: a higher pose counts at once."""
        return max(self._top.observed, self._top.limit)

    @property
    def ceiling(self) -> float:
        return self._top.limit

    @property
    def floor(self) -> float:
        """The deepest that the tissue may be: a deeper pose counts only at the drift speed."""
        return -self._bottom.limit

    @property
    def unexplained_depth(self) -> float:
        """How far the deepest recent pose is under `floor`."""
        return self._bottom.observed - self._bottom.limit

    @property
    def motion_threshold(self) -> float:
        min_motion = self._settings.min_motion
        return max(min_motion, RELATIVE_MOTION * self.diagonal) if min_motion else 0.0

    def add_pose(self, time: float, position: Vector) -> None:
        interval, self._time = time - self._time, time
        self._detect_motion(time, interval, position)
        max_step = math.inf if not self.is_learned else self._settings.drift_speed * interval
        height, *lateral = (compute_dot_product(position, axis) for axis in self._axes)
        self._top.add_sample(time, height, max_step)
        # A depth counts once two consecutive poses have reached it.
        self._bottom.add_sample(time, -max(height, self._last_height), max_step)
        self._last_height, side = height, -math.inf
        for value, (upper, lower) in zip(lateral, self._bounds[1:], strict=True):
            upper.add_sample(time, value, max_step)
            lower.add_sample(time, -value, max_step)
            side = max(side, value - upper.limit, -value - lower.limit)
        self.excursion = (height - self.ceiling, self.floor - height, side)
        recent_top = self._recent_top.add_sample(time, height, LEARNING_TIME)
        self.sinking = min(self.ceiling - recent_top, self.unexplained_depth)
        self.diagonal = math.hypot(*(upper.limit + lower.limit for upper, lower in self._bounds))

    def compute_tolerance(self) -> float:
        return self._settings.tolerance + RELATIVE_TOLERANCE * self.diagonal

    def compute_centre(self) -> Vector:
        centre = (0.0, 0.0, 0.0)
        for axis, (upper, lower) in zip(self._axes, self._bounds, strict=True):
            centre = add_vectors(centre, axis, (upper.limit - lower.limit) / 2)
        return centre

    def compute_radius(self) -> float:
        return math.hypot(*(upper.limit + lower.limit for upper, lower in self._bounds[1:])) / 2

    def _detect_motion(self, time: float, interval: float, position: Vector) -> None:
        """The low-pass filter keeps a frozen tracker's noise from counting as motion."""
        weight = 1 - math.exp(-interval / MOTION_FILTER_TIME)
        self._filtered = add_vectors(scale_vector(self._filtered, 1 - weight), position, weight)
        if interval == math.inf:
            self._anchor, self._motion_time = position, time
        elif math.dist(self._filtered, self._anchor) >= self.motion_threshold:
            self._anchor, self._motion_time, self.has_moved = self._filtered, time, True
            self._first_motion_time = min(self._first_motion_time, time)
        self.age, self.still_time = max(time - self._first_motion_time, 0.0), time - self._motion_time


def _build_tangents(normal: Vector) -> tuple[Vector, Vector]:
    """Complete an orthonormal basis (Duff et al., 2017)."""
    x, y, z = normal
    sign = math.copysign(1.0, z)
    factor = -1 / (sign + z)
    shared = x * y * factor
    return (1 + sign * x * x * factor, sign * shared, -sign * x), (shared, sign + y * y * factor, -y)
