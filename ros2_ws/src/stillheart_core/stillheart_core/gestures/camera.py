"""Pictures of the simulated suturing exercise."""

from __future__ import annotations

import cmath
import itertools
import math
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from stillheart_core.gestures.exercise import (
    BITE,
    NEEDLE_RADIUS,
    RATE_HZ,
    STITCHES,
    THREAD_END,
    Exercise,
    Operator,
    Scene,
)
from stillheart_core.images import Pixels

WIDTH, HEIGHT = 128, 96
FRACTION_BITS = 4
PORTS = (-0.25 + 0.95j, 1.25 + 0.95j)  # where the left and right shafts come from
WOUND, THREAD, NEEDLE = (40, 30, 110), (110, 40, 20), (250, 250, 250)
SHAFT, JAW = (45, 45, 45), (205, 200, 190)


class Camera:
    """One session's view: its own tissue, light, framing and sensor noise."""

    def __init__(self, seed: Iterable[int]) -> None:
        self._rng = rng = np.random.default_rng([*seed, 2])
        self._zoom = WIDTH * cmath.rect(rng.uniform(0.93, 1.07), rng.normal(0, 0.04))
        self._middle = complex(*rng.normal((0.5, 0.375), 0.015))
        self._light = rng.uniform(0.8, 1.1)
        texture = rng.normal((120, 125, 195), 10) + rng.normal(0, 12, (6, 8, 1)) + rng.normal(0, 3, (6, 8, 3))
        self._tissue = cv2.resize(texture, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
        self._tissue = self._tissue.clip(0, 255).astype(np.uint8)
        self._noise = rng.integers(0, 10, (2 * HEIGHT, WIDTH, 3), dtype=np.uint8)

    def render_frame(self, scene: Scene, time: float) -> Pixels:
        image = self._tissue.copy()
        middle = self._middle + 0.004 * cmath.exp(2j * math.pi * 0.25 * time)  # breathing

        def draw(points: Iterable[complex], colour: tuple[int, int, int], thickness: int = 1) -> None:
            placed = (np.array(points) - middle) * self._zoom + complex(WIDTH, HEIGHT) / 2
            fixed = (placed.view(np.float64) * 2**FRACTION_BITS).astype(np.int32).reshape(-1, 2)
            cv2.polylines(image, [fixed], False, colour, thickness, cv2.LINE_AA, FRACTION_BITS)

        draw([STITCHES[0] - 0.08j, STITCHES[-1] + 0.08j], WOUND, 2)
        done = STITCHES[: math.ceil(scene.stitches - 1e-6)]
        if done:
            draw([THREAD_END, *(stitch + side for stitch in done for side in (BITE, -BITE))], THREAD)
        arc = scene.needle + NEEDLE_RADIUS * np.exp(1j * (scene.angle + np.linspace(0, math.pi, 9)))
        anchor, along = done[-1] - BITE if done else THREAD_END, np.linspace(0, 1, 9)
        draw(anchor + (arc[0] - anchor) * along + 0.4j * scene.slack * along * (1 - along), THREAD)
        shown = max(2, round(len(arc) * (1 - scene.buried)))
        draw(arc[:shown], NEEDLE)
        tools = zip(PORTS, (scene.left, scene.right), (scene.left_jaw, scene.right_jaw), strict=True)
        for port, tip, jaw in tools:
            finger = 0.07 * (tip - port) / abs(tip - port)
            wrist, turn = tip - finger, cmath.exp(0.5j * jaw)
            draw([port, wrist], SHAFT, 5)
            draw([wrist + finger * turn, wrist, wrist + finger / turn], JAW, 2)
        row = self._rng.integers(HEIGHT)
        return np.asarray(
            cv2.addWeighted(image, self._light, self._noise[row : row + HEIGHT], 1, 0), np.uint8
        )


def suturing_video(operator: int, exercises: int | None = None) -> Iterator[tuple[bytes, str]]:
    """JPEG frames at RATE_HZ with their true gestures: one exercise after another, by default for ever."""
    style, frames = Operator.from_number(operator), itertools.count()
    for attempt in itertools.islice(itertools.count(), exercises):
        exercise, camera = Exercise(style, attempt), Camera((operator, attempt))
        for scene, label in zip(exercise.scenes, exercise.labels, strict=True):
            render_frame = camera.render_frame(scene, next(frames) / RATE_HZ)
            yield cv2.imencode(".jpg", render_frame, (cv2.IMWRITE_JPEG_QUALITY, 75))[1].tobytes(), label
