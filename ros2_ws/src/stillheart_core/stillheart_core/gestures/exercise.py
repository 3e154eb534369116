"""A simulated suturing exercise: two tools pass a needle through four stitches, in JIGSAWS's ten gestures.

Points are complex numbers, x + iy, in widths of the image from its top left corner.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

RATE_HZ = 10.0
STITCHES = (0.5 + 0.22j, 0.5 + 0.33j, 0.5 + 0.44j, 0.5 + 0.55j)
BITE = 0.06  # from the wound to where the needle enters and leaves
NEEDLE_RADIUS = 0.05
HOME = {"left": 0.17 + 0.58j, "right": 0.85 + 0.4j}
THREAD_END = 0.95 + 0.12j


class Scene(NamedTuple):
    left: complex
    right: complex
    needle: complex
    left_jaw: float = 0.0  # 0 closed, 1 open
    right_jaw: float = 0.0
    angle: float = 0.0  # of the needle, rad
    buried: float = 0.0  # the fraction of the needle inside the tissue
    slack: float = 1.0  # of the thread
    stitches: float = 0.0


@dataclass(frozen=True)
class Operator:
    """One person's style, generated from their number."""

    number: int
    duration_scale: float  # relative to the nominal duration
    endpoint_std: float  # of the end point of a move
    tremor: float
    error_probability: float  # of each type of error
    optional_probability: float  # of each optional gesture
    reach: float  # how far the thread is pulled
    centre: complex  # where the needle is handed over

    @classmethod
    def from_number(cls, number: int) -> Operator:
        rng = np.random.default_rng([number, 0])
        low, high = (0.75, 0.004, 0.0005, 0.03, 0.15, 0.22), (1.4, 0.014, 0.003, 0.25, 0.45, 0.34)
        duration_scale, endpoint_std, tremor, error_probability, optional_probability, reach = rng.uniform(
            low, high
        ).tolist()
        return cls(
            number,
            duration_scale,
            endpoint_std,
            tremor,
            error_probability,
            optional_probability,
            reach,
            complex(*rng.normal((0.5, 0.36), 0.04)),
        )


class Exercise:
    """One run, as `scenes` and their `labels` at RATE_HZ."""

    def __init__(self, operator: Operator, attempt: int) -> None:
        self.scenes: list[Scene] = []
        self.labels: list[str] = []
        self._operator, self._rng = operator, np.random.default_rng([operator.number, 1, attempt])
        self._scene = Scene(
            HOME["left"], HOME["right"], self._perturb_point(0.68 + 0.6j, 3), angle=self._rng.normal()
        )
        self._pick_up()
        for count, stitch in enumerate(STITCHES, 1):
            self._stitch(stitch, count)
            if count < len(STITCHES):
                self._hand_over(stitch)
        self._move("G11", 0.7, left_jaw=1)
        self._move(
            "G11",
            2.2,
            left=self._perturb_point(HOME["left"]),
            right=self._perturb_point(HOME["right"]),
            slack=1,
        )
        self._move("G11", 0.8, left_jaw=0, right_jaw=0)

    def _pick_up(self) -> None:
        self._grasp("G1", "right", 1.9)
        centre = self._operator.centre
        self._move(
            "G5",
            2.2,
            "right",
            right=self._perturb_point(centre + 0.1, 2),
            left=self._perturb_point(centre - 0.17, 2),
        )

    def _stitch(self, stitch: complex, count: int) -> None:
        if self._draw_event(self._operator.optional_probability):
            self._orient()
        self._insert(stitch)
        while self._draw_event(self._operator.error_probability):
            self._move("G3", 0.9, "right", right=self._perturb_point(stitch + 3 * BITE), angle=0.0, buried=0)
            self._insert(stitch)
        self._move(
            "G3", 1.8, "right", right=self._perturb_point(stitch + NEEDLE_RADIUS), angle=-2.6, buried=0.7
        )
        self._grasp("G6", "left", 0.8)
        self._move("G6", 0.6, right=self._perturb_point(stitch + 0.2), right_jaw=1)
        pulled = self._perturb_point(stitch - self._operator.reach - 0.08j, 2)
        self._move("G6", 2.4, "left", left=pulled, buried=0, slack=0.2, stitches=count, right_jaw=0.3)
        if self._draw_event(self._operator.optional_probability / 2):
            self._move("G9", 1.4, right=self._perturb_point(stitch - 1.5 * BITE), right_jaw=1)
            self._move("G9", 0.4, right_jaw=0)
            self._move("G9", 1.5, right=self._perturb_point(stitch + 0.05 - 0.13j), slack=0)
        elif self._draw_event(self._operator.optional_probability / 2):
            self._move("G10", 1.4, right=self._perturb_point(THREAD_END - 0.17 + 0.05j), right_jaw=1)
            self._move("G10", 0.4, right_jaw=0)
            self._move("G10", 1.5, right=self._perturb_point(0.68 + 0.28j), slack=1.3)

    def _insert(self, stitch: complex) -> None:
        entry = stitch + BITE + 2 * NEEDLE_RADIUS
        pending = self._perturb_point(stitch - 0.19 + 0.04j, 2)
        self._move(
            "G2",
            1.6,
            "right",
            right=self._perturb_point(entry + 0.02, 2),
            left=pending,
            angle=0.0,
            left_jaw=0,
        )
        for _ in range(self._rng.integers(1, 3)):
            self._move("G2", 0.6, "right", right=self._perturb_point(entry), angle=self._rng.normal(0, 0.15))
        self._move("G3", 1.7, "right", right=self._perturb_point(entry - BITE), angle=-1.2, buried=0.45)

    def _orient(self) -> None:
        self._grasp("G8", "left", 0.9)
        for _ in range(self._rng.integers(1, 4)):
            self._move("G8", 0.8, right_jaw=1, angle=self._rng.normal(0, 0.9))
            self._move("G8", 0.4, right_jaw=0)
        self._move("G8", 0.4, left_jaw=1)

    def _hand_over(self, stitch: complex) -> None:
        centre = self._operator.centre
        meeting = self._perturb_point(centre - NEEDLE_RADIUS, 2)
        self._move(
            "G4", 2.0, "left", left=meeting, right=self._perturb_point(centre + 0.16), angle=0.3, slack=0.8
        )
        if self._draw_event(self._operator.error_probability / 2):
            self._move("G4", 0.5, left_jaw=1, needle=self._perturb_point(stitch + 0.12 + 0.14j, 3), angle=1.5)
            self._pick_up()
        else:
            self._grasp("G4", "right", 0.8)
            self._move("G4", 0.5, left_jaw=1)

    def _grasp(self, label: str, tool: str, seconds: float) -> None:
        grip = self._scene.needle + (NEEDLE_RADIUS if tool == "right" else -NEEDLE_RADIUS)
        for miss in (4, 0.3) if self._draw_event(self._operator.error_probability) else (0.3,):
            reaching: dict[str, Any] = {tool: self._perturb_point(grip, miss), f"{tool}_jaw": 1}
            closing: dict[str, Any] = {f"{tool}_jaw": 0}
            self._move(label, seconds, **reaching)
            self._move(label, 0.4, **closing)

    def _move(self, label: str, seconds: float, carrier: str = "", **goal: Any) -> None:
        """A minimum-jerk move to `goal`, and sometimes a pause. The needle goes with its `carrier`."""
        if carrier:
            goal["needle"] = self._scene.needle + goal[carrier] - getattr(self._scene, carrier)
        frames = max(
            2, round(seconds * self._operator.duration_scale * self._rng.lognormal(0, 0.2) * RATE_HZ)
        )
        pause = self._rng.integers(3, 12) if self._draw_event(self._operator.error_probability) else 0
        phase = np.minimum(np.arange(1, frames + pause + 1) / frames, 1)[:, None]
        start, self._scene = np.array(self._scene), self._scene._replace(**goal)
        path = start + (np.array(self._scene) - start) * phase**3 * (10 - 15 * phase + 6 * phase**2)
        path[:, :2] += self._rng.normal(0, self._operator.tremor, (len(path), 2, 2)) @ (1, 1j)
        self.scenes += [Scene(*row[:3].tolist(), *row[3:].real.tolist()) for row in path]
        self.labels += [label] * len(path)

    def _perturb_point(self, point: complex, noise_scale: float = 1.0) -> complex:
        return point + complex(*self._rng.normal(0, noise_scale * self._operator.endpoint_std, 2))

    def _draw_event(self, probability: float) -> bool:
        return self._rng.random() < probability
