"""Synthetic physiological motion: heartbeats on a rhythm, plus breathing and drift."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator

from stillheart_core.arrays import Floats
from stillheart_core.motion.signal import Motion
from stillheart_core.plant import RATE_HZ

SOURCE = "generated motion"
RHYTHMS = ("sinus", "ectopic", "fibrillation")
LEAD_IN = 3.0
"""Rhythms start this many seconds before time zero, so that a motion starts in mid-beat."""
MAX_SIZE_PER_STROKE_TIME = 0.04
"""In m/s. Limits the fastest strokes to about 3 mm a frame, which the reference plant can follow."""
BEAT_DELAY = 0.04
"""The assumed time from an R peak to the onset of its motion, s."""
BEAT_DELAY_JITTER = 0.004
FREE_HEART_RATE_HZ = 200.0
FREE_HEART_SIZE = 0.0027
"""The RMS excursion that gives strokes of about 7.5 mm."""


def compute_frame_times(duration: float, rate_hz: float = RATE_HZ) -> Floats:
    return np.arange(round(duration * rate_hz) + 1) / rate_hz


def generate_sinusoids(rng: Generator, duration: float) -> Motion:
    """Return the paper's model, with our values: 1.2 Hz at 2 mm plus 0.25 Hz at 5 mm on each axis."""
    times = compute_frame_times(duration)[:, None]
    beat_phases, breath_phases = rng.uniform(0.0, 2 * np.pi, (2, 3))
    beat = 0.002 * np.sin(2 * np.pi * 1.2 * times + beat_phases)
    breath = 0.005 * np.sin(2 * np.pi * 0.25 * times + breath_phases)
    return Motion("sinusoids", RATE_HZ, beat + breath, SOURCE)


def generate_beat_times(
    rng: Generator, duration: float, period: float, rhythm: str, variability: float = 0.015
) -> Floats:
    """Return beat times from before zero to after `duration`. `variability` is a fraction of `period`."""
    count = int((duration + LEAD_IN) / (0.5 * period)) + 4
    indices = np.arange(count, dtype=np.float64)
    if rhythm == "fibrillation":
        factors = rng.lognormal(0.0, 0.2, count).clip(0.55, 2.0)
    else:
        respiratory = np.sin(2 * np.pi * (indices / rng.uniform(3.5, 6.0) + rng.random()))
        factors = 1 + variability * (
            respiratory + 0.4 * rng.normal(size=count) + generate_smooth_noise(rng, indices, 30.0)[:, 0]
        )
    if rhythm == "ectopic":
        # Each premature beat is followed by a full compensatory pause.
        premature = np.flatnonzero(rng.random(count // 2) < 0.2) * 2
        prematurity = rng.uniform(0.25, 0.4, len(premature))
        factors[premature] -= prematurity
        factors[premature + 1] += prematurity
    return np.cumsum(period * factors) - LEAD_IN - period * rng.random()


def generate_smooth_noise(rng: Generator, times: Floats, timescale: float) -> Floats:
    """Return noise of unit variance on three axes, with periods near `timescale`."""
    frequencies = np.exp(rng.normal(0.0, 0.6, (8, 3))) / timescale
    phases = rng.random((8, 3))
    waves = (np.sin(2 * np.pi * (times[:, None] * f + p)) for f, p in zip(frequencies, phases, strict=True))
    return sum(waves, np.zeros((len(times), 3))) / 2


def generate_strokes(rng: Generator, times: Floats, onsets: Floats, size: float, stroke: float) -> Floats:
    """Return the sum of one fixed waveform from each of `onsets`, weaker after a short filling time.

    `size` is the RMS excursion, m, and `stroke` the duration of the fastest movement, s.
    """
    intervals = np.diff(onsets, prepend=2 * onsets[0] - onsets[1])
    period = float(np.median(intervals))
    strengths = (intervals / period).clip(0.5, 1.4) ** 0.5 * (1 + 0.02 * rng.normal(size=len(onsets)))
    ages = np.linspace(0.0, 1.5 * period + 2 * stroke, 600)
    shape = np.zeros((len(ages), 3))
    for weight in (1.0, 0.5, 0.3, 0.2):
        rise, fall = stroke * rng.uniform(1.0, 2.0, 2)
        start = rng.uniform(0.0, 0.6 * period) if weight < 1 else 0.0
        hold = rng.uniform(0.0, 0.3 * period)
        pulse = _compute_ramp((ages - start) / rise) - _compute_ramp((ages - start - rise - hold) / fall)
        shape += weight * pulse[:, None] * _draw_direction(rng)
    shape *= _compute_ramp((ages[-1] - ages) / (0.3 * period))[:, None]
    motion = np.zeros((len(times), 3))
    latest = np.searchsorted(onsets, times, side="right") - 1
    for lag in range(4):
        beat = (latest - lag).clip(0)
        age = np.where(latest >= lag, times - onsets[beat], 0.0)
        motion += strengths[beat, None] * np.stack([np.interp(age, ages, axis) for axis in shape.T], axis=1)
    return _scale_to_rms(motion, size)


def generate_harmonics(rng: Generator, times: Floats, onsets: Floats, size: float, decay: float) -> Floats:
    """Return a Fourier series in the cardiac phase, whose harmonic n has an amplitude of about n^-decay."""
    angle = 2 * np.pi * np.interp(times, onsets, np.arange(len(onsets)))[:, None]
    orders = np.arange(1, 7)
    sines, cosines = rng.normal(size=(2, len(orders), 3)) * orders[:, None] ** -decay
    return _scale_to_rms(np.sin(angle * orders) @ sines + np.cos(angle * orders) @ cosines, size)


def generate_breathing(rng: Generator, times: Floats, period: float, size: float) -> Floats:
    """Return ventilated breathing, with an end-expiratory pause and hysteresis."""
    phase_noise = 0.03
    phase = np.pi * (
        times / period + rng.random() + phase_noise * generate_smooth_noise(rng, times, 6 * period)[:, 0]
    )
    depth, hysteresis = np.sin(phase)[:, None] ** 4, np.sin(phase + 0.4)[:, None] ** 4
    return _scale_to_rms(depth * _draw_direction(rng) + 0.3 * hysteresis * _draw_direction(rng), size)


def generate_heart_from_beats(
    rng: Generator, times: Floats, onsets: Floats, breath: Floats | None = None, size: float = 0.002
) -> Floats:
    """Return the positions of an exposed heart whose strokes start at `onsets`."""
    beat = generate_strokes(rng, times, onsets, size, stroke=0.12)
    if breath is None:
        breath = generate_breathing(rng, times, period=4.0, size=0.0015)
    return beat + breath + 0.0003 * generate_smooth_noise(rng, times, 40.0)


def generate_heart(rng: Generator, duration: float, name: str = "heart", rhythm: str = "sinus") -> Motion:
    """Return a heart at 72 beats and 15 breaths a minute."""
    onsets = generate_beat_times(rng, duration, 60 / 72, rhythm)
    positions = generate_heart_from_beats(rng, compute_frame_times(duration), onsets)
    return Motion(name, RATE_HZ, positions, SOURCE, beat_times=_compute_r_peaks(rng, onsets, duration))


def generate_free_heart(
    rng: Generator,
    duration: float,
    name: str = "free_heart",
    rhythm: str = "sinus",
    *,
    onsets: Floats | None = None,
    beat_delay: float = BEAT_DELAY,
    beat_jitter: float = BEAT_DELAY_JITTER,
) -> Motion:
    """Return a heart with no stabiliser, sampled for a fast tracker. `onsets` replaces `rhythm`."""
    if onsets is None:
        onsets = generate_beat_times(rng, duration, 60 / 72, rhythm)
    times = compute_frame_times(duration, FREE_HEART_RATE_HZ)
    positions = generate_heart_from_beats(rng, times, onsets, size=FREE_HEART_SIZE)
    r_peaks = _compute_r_peaks(rng, onsets, duration, beat_delay, beat_jitter)
    return Motion(name, FREE_HEART_RATE_HZ, positions, SOURCE, beat_times=r_peaks)


def generate_random_heart(rng: Generator, duration: float) -> Motion:
    """Return a heart for training: 45 to 130 beats a minute, any rhythm, smooth or in sharp strokes."""
    times = compute_frame_times(duration)
    rhythm = str(rng.choice(RHYTHMS, p=(0.7, 0.15, 0.15)))
    onsets = generate_beat_times(
        rng, duration, 60 / rng.uniform(45, 130), rhythm, rng.uniform(0.0, 0.17) ** 2
    )
    size = _draw_log_uniform(rng, 0.0006, 0.003)
    if rng.random() < 0.6:
        stroke = _draw_log_uniform(rng, 0.035, 0.22)
        beat = generate_strokes(rng, times, onsets, min(size, MAX_SIZE_PER_STROKE_TIME * stroke), stroke)
    else:
        beat = generate_harmonics(rng, times, onsets, size, decay=rng.uniform(1.3, 2.5))
    beat *= 1 + rng.uniform(0.0, 0.1) * generate_smooth_noise(rng, times, 5.0)
    breath = generate_breathing(
        rng, times, rng.uniform(2.5, 6.0), rng.uniform(0.0, 0.003) * (rng.random() < 0.8)
    )
    drift = rng.uniform(0.0, 0.0006) * generate_smooth_noise(rng, times, 40.0)
    tremor = rng.uniform(0.0, 0.00008) * generate_smooth_noise(rng, times, 0.3)
    r_peaks = _compute_r_peaks(rng, onsets, duration)
    return Motion("random", RATE_HZ, beat + breath + drift + tremor, SOURCE, beat_times=r_peaks)


def _compute_r_peaks(
    rng: Generator,
    onsets: Floats,
    duration: float,
    delay: float = BEAT_DELAY,
    jitter: float = BEAT_DELAY_JITTER,
) -> Floats:
    r_peaks = np.sort(onsets - rng.normal(delay, jitter, len(onsets)))
    return r_peaks[(r_peaks >= 0) & (r_peaks <= duration)]


def _compute_ramp(progress: Floats) -> Floats:
    return 0.5 - 0.5 * np.cos(np.pi * progress.clip(0.0, 1.0))


def _draw_direction(rng: Generator) -> Floats:
    vector = rng.normal(size=3)
    return vector / np.linalg.norm(vector)


def _scale_to_rms(motion: Floats, size: float) -> Floats:
    centred = motion - motion.mean(axis=0)
    return centred * size / max(float(np.sqrt(centred.var(axis=0).sum())), 1e-12)


def _draw_log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


GENERATORS: dict[str, Callable[[Generator, float], Motion]] = {
    "sinusoids": generate_sinusoids,
    "heart": generate_heart,
    "ectopic": partial(generate_heart, name="ectopic", rhythm="ectopic"),
    "fibrillation": partial(generate_heart, name="fibrillation", rhythm="fibrillation"),
    "free_heart": generate_free_heart,
    "free_ectopic": partial(generate_free_heart, name="free_ectopic", rhythm="ectopic"),
    "free_fibrillation": partial(generate_free_heart, name="free_fibrillation", rhythm="fibrillation"),
    "random": generate_random_heart,
}
