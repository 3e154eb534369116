"""Video and motion that show no gesture, at 10 Hz, for novelty detection."""

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from stillheart_core.gestures.camera import suturing_video
from stillheart_core.images import decode_image


def generate_unrelated_videos(count, seed=0):
    """Return lists of `count` BGR frames by name."""
    rng, shape = np.random.default_rng(seed), (96, 128, 3)
    frame = decode_image(next(suturing_video(300 + seed))[0])
    page = np.full((96 + 2 * count, 128, 3), 245, np.uint8)
    for row in range(10, len(page), 12):
        cv2.putText(page, "".join(rng.choice(list("abcdefgh  "), 24)), (2, row), 0, 0.3, (20, 20, 20))
    texture = cv2.resize(rng.integers(256, size=(12 + count // 8, 16, 3), dtype=np.uint8), None, fx=8, fy=8)
    return {
        "black": [np.zeros(shape, np.uint8)] * count,
        "black with noise": list(rng.integers(40, size=(count, *shape), dtype=np.uint8)),
        "frozen": [frame] * count,
        "noise": list(rng.integers(256, size=(count, *shape), dtype=np.uint8)),
        "scrolling text": [page[2 * index :][:96] for index in range(count)],
        "scrolling colours": [texture[index:][:96] for index in range(count)],
    }


def generate_unrelated_motions(rows, count, seed=0):
    """Return `count` rows by name. Each starts from a posture in `rows`, so only the motion can differ."""
    rng, times = np.random.default_rng(seed), np.arange(count)[:, None, None] / 10
    posture = rows[rng.integers(len(rows))].reshape(-1, 8)
    shape = (count, len(posture), 3)

    def generate_smooth_noise(seconds):
        noise = gaussian_filter1d(rng.normal(size=shape), 10 * seconds, axis=0)
        return noise / noise.std()

    def build_rows(displacements, rotations=None, jaws=None):
        arms = np.tile(posture, (count, 1, 1))
        arms[..., :3] += displacements
        if rotations is not None:
            rotation = Rotation.from_rotvec(rotations.reshape(-1, 3)) * Rotation.from_quat(
                arms[..., 3:7].reshape(-1, 4)
            )
            arms[..., 3:7] = rotation.as_quat().reshape(count, -1, 4)
        if jaws is not None:
            arms[..., 7] = jaws
        return arms.reshape(count, -1).astype(np.float32)

    phases = rng.uniform(0, 2 * np.pi, shape[1:])
    waves = [np.sin(2 * np.pi * rng.uniform(0.2, 0.8, shape[1:]) * times + phases) for _ in range(3)]
    return {
        "frozen": build_rows(0),
        "heartbeat": build_rows(0.004 * np.sin(2 * np.pi * 1.2 * times + phases)),
        "circles": build_rows(0.02 * np.sin(2 * np.pi * 0.25 * times + [0, np.pi / 2, 0])),
        "sinusoids": build_rows(0.02 * waves[0], 0.4 * waves[1], 0.4 + 0.6 * waves[2][..., 0]),
        "white noise": build_rows(0.002 * rng.normal(size=shape)),
        "random walk": build_rows(0.001 * rng.normal(size=shape).cumsum(axis=0)),
        "smooth random": build_rows(
            0.015 * generate_smooth_noise(1),
            0.3 * generate_smooth_noise(1),
            0.4 + 0.4 * np.tanh(generate_smooth_noise(1)[..., 0]),
        ),
    }
