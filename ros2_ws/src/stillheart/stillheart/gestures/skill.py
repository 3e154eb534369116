"""Skill measures for each gesture: time, path length, smoothness and idle time."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from stillheart.gestures.dataset import sample_frame_labels
from stillheart.gestures.recordings import ReadOptions, read_recording
from stillheart_core.arrays import Floats
from stillheart_core.errors import StillheartError
from stillheart_core.gestures.annotations import Annotation
from stillheart_core.gestures.arms import ARM_WIDTH
from stillheart_core.gestures.metrics import find_segments
from stillheart_core.gestures.settings import UNKNOWN_LABEL

RATE_HZ = 30.0
SMOOTHING_TIME = 0.05  # s: the standard deviation of the Gaussian that filters positions
IDLE_SPEED = 0.002  # m/s, below which an arm is idle
MAX_FREQUENCY, MIN_AMPLITUDE = 10.0, 0.05  # SPARC's cut-offs: Hz, and a fraction of the spectrum's peak
ALL_GESTURES = "all"


class SkillRow(NamedTuple):
    gesture: str
    segment_count: int
    time_s: float
    path_length_mm: float  # summed over the arms
    smoothness: float  # the mean SPARC of the segments; nearer zero is smoother
    idle_time_s: float  # for which every arm is idle


def compute_sparc(speeds: Floats, rate: float) -> float:
    """Return the spectral arc length of a speed profile (Balasubramanian et al., 2015); NaN at rest."""
    length = 16 << (len(speeds) - 1).bit_length()
    spectrum = abs(np.fft.rfft(speeds, length))[np.fft.rfftfreq(length, 1 / rate) <= MAX_FREQUENCY]
    if spectrum.max() < 1e-9:
        return np.nan
    spectrum = spectrum[: np.flatnonzero(spectrum >= MIN_AMPLITUDE * spectrum.max())[-1] + 1] / spectrum.max()
    return -float(np.hypot(1 / (len(spectrum) - 1), np.diff(spectrum)).sum())


def measure_skill(
    path: Path, annotation: Annotation, annotation_path: Path, table_rate: float
) -> tuple[list[SkillRow], Floats]:
    """Return a row for each gesture and one for all labelled frames, and the times of the file's frames."""
    recording = read_recording(path, ReadOptions(RATE_HZ, table_rate))
    if recording.rows is None or not recording.arms:
        raise StillheartError(f"{path} has no arm with a named position, quaternion and jaw angle")
    print(f"{path}: {recording.format_summary()}")
    labels = sample_frame_labels(annotation, recording.frame_times, annotation_path)[recording.frame_indices]
    positions = recording.rows.reshape(len(labels), -1, ARM_WIDTH)[..., :3].astype(float)
    sequences = np.split(positions, recording.sequence_starts[1:])
    velocities = [
        RATE_HZ * gaussian_filter1d(np.diff(each, axis=0, append=each[-1:]), SMOOTHING_TIME * RATE_HZ, axis=0)
        for each in sequences
    ]
    speeds = np.linalg.norm(np.concatenate(velocities), axis=2)
    segments: dict[str, list[Floats]] = {}
    for start, end, label in find_segments(labels):
        if label != UNKNOWN_LABEL:
            segments.setdefault(label, []).append(speeds[int(start) : int(end)])
    if not segments:
        raise StillheartError(f"{annotation_path} labels no frame of {path}")
    rows = [
        _summarise_segments(label, segments[label])
        for label in sorted(segments, key=lambda name: (len(name), name))
    ]
    return [
        *rows,
        _summarise_segments(ALL_GESTURES, [each for own in segments.values() for each in own]),
    ], recording.frame_times


def _summarise_segments(gesture: str, segments: Sequence[Floats]) -> SkillRow:
    speeds = np.concatenate(segments)
    smoothness = [
        value for each in segments if not np.isnan(value := compute_sparc(each.sum(axis=1), RATE_HZ))
    ]
    return SkillRow(
        gesture,
        len(segments),
        len(speeds) / RATE_HZ,
        1000 * float(speeds.sum()) / RATE_HZ,
        float(np.mean(smoothness or np.nan)),
        int((speeds.max(axis=1) < IDLE_SPEED).sum()) / RATE_HZ,
    )
