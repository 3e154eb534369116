"""The campaign's hearts: the Hamlyn recordings, and generated strokes on recorded beat times."""

from collections.abc import Iterator

import numpy as np

from stillheart_core.arrays import Floats
from stillheart_core.motion import Motion, MotionOptions, load_motion
from stillheart_core.motion.generator import (
    RHYTHMS,
    SOURCE,
    generate_beat_times,
    generate_breathing,
    generate_strokes,
)
from stillheart_core.motion.rhythms import CLEAN_RUNS, get_rhythm_path, load_beat_times
from stillheart_core.paths import find_hamlyn_files

SIZES_MM = (3, 6, 10, 15, 20)
RATE_HZ, STROKE_TIME = 100.0, 0.12
BREATH_SIZE, BREATH_PERIOD = 0.004, 4.0


def generate_sized_heart(name: str, size: float, beats: Floats, duration: float, seed: int) -> Motion:
    """Strokes of `size` m peak to peak, and 4 mm of breathing, each with its main axis along z."""
    rng, times = np.random.default_rng(seed), np.arange(round(duration * RATE_HZ) + 1) / RATE_HZ
    strokes = _align_with_z(generate_strokes(rng, times, beats, 1.0, STROKE_TIME), size)
    breath = _align_with_z(generate_breathing(rng, times, BREATH_PERIOD, 1.0), BREATH_SIZE)
    return Motion(name, RATE_HZ, strokes + breath, SOURCE)


def draw_beat_times(rhythm: str, duration: float, seed: int) -> Floats:
    """Recorded intervals from a random start, repeated to cover `duration` s, or else generated."""
    rng = np.random.default_rng(seed)
    if not get_rhythm_path(rhythm).is_file():
        return generate_beat_times(rng, duration, 60 / rng.uniform(60, 110), rhythm)
    _, start, end = CLEAN_RUNS[rhythm]
    intervals = np.diff(load_beat_times(rhythm, end - start - 10))
    intervals = np.roll(intervals, rng.integers(len(intervals)))
    return np.cumsum(np.resize(intervals, int((duration + 5) / intervals.min()))) - 3.0


def build_default_hearts(duration: float, seed: int) -> Iterator[Motion]:
    for path in find_hamlyn_files():
        for point in range(1, 5):
            motion = load_motion(path, MotionOptions(point=point))
            name = f"{path.stem.removeprefix('measures').lower()} {point}"
            yield Motion(name, motion.rate_hz, motion.positions, motion.source)
    for index, (rhythm, size) in enumerate((rhythm, size) for rhythm in RHYTHMS for size in SIZES_MM):
        beats = draw_beat_times(rhythm, duration, 100 * seed + index)
        name = f"{rhythm} {size} mm" + ("" if get_rhythm_path(rhythm).is_file() else ", generated beats")
        yield generate_sized_heart(name, size / 1000, beats, duration, 100 * seed + index)


def _align_with_z(positions: Floats, size: float) -> Floats:
    """The motion rests at its lowest and moves up, which is the hazardous direction."""
    centred = positions - positions.mean(axis=0)
    aligned = centred @ np.linalg.svd(centred, full_matrices=False)[2][::-1].T
    return aligned * np.copysign(size / np.ptp(aligned[:, 2]), np.mean(aligned[:, 2] ** 3))
