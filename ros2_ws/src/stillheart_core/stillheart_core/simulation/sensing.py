"""Models of the sensors: the tracker, the ECG monitor and the tool's own state. Used offline and live."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stillheart_core.arrays import Floats
from stillheart_core.settings import Settings, define_setting

T_WAVE_DELAY = (0.2, 0.35)
"""The range of times from an R peak to a false trigger on its T wave, s."""


class Observations(NamedTuple):
    """Frames in order of arrival."""

    arrival_times: Floats
    capture_times: Floats
    positions: Floats


@dataclass(frozen=True)
class TrackerModel(Settings):
    """The defaults are the paper's."""

    rate_hz: float = define_setting(25.0, "frames a second", (10.0, 100.0))
    delay: float = define_setting(0.04, "time from capture to arrival, s", (0.0, 0.5))
    noise: float = define_setting(0.0001, "standard deviation of the noise on each axis, m", (0.0, 0.005))
    jitter: float = define_setting(0.0, "standard deviation of the delay, s", (0.0, 0.1))
    dropout: float = define_setting(0.0, "fraction of frames lost", (0.0, 0.9))
    outliers: float = define_setting(0.0, "fraction of frames that are outliers", (0.0, 0.5))
    outlier_size: float = define_setting(0.02, "distance of an outlier from the truth, m", (0.0, 1.0))
    depth_noise: float = define_setting(
        0.0, "standard deviation of additional noise along z, m", (0.0, 0.005)
    )

    def compute_sigmas(self) -> Floats:
        """Return the standard deviation of the noise on each axis, m."""
        return np.hypot(self.noise, [0.0, 0.0, self.depth_noise])

    def observe(self, capture_times: Floats, truth: Floats, rng: np.random.Generator) -> Observations:
        """Return the frames that arrive, given the true positions (frames x ... x 3) at `capture_times`."""
        count = len(capture_times)
        positions = truth + self.compute_sigmas() * rng.normal(size=np.shape(truth))
        arrivals = capture_times + np.maximum(rng.normal(self.delay, self.jitter, count), 0.0)
        outliers = np.flatnonzero(rng.random(count) < self.outliers)
        directions = rng.normal(size=positions[outliers].shape)
        positions[outliers] += (
            self.outlier_size * directions / np.linalg.norm(directions, axis=-1, keepdims=True)
        )
        kept = np.flatnonzero(rng.random(count) >= self.dropout)
        order = kept[np.argsort(arrivals[kept], kind="stable")]
        return Observations(arrivals[order], capture_times[order], positions[order])

    def format_summary(self) -> str:
        parts = [
            f"{self.rate_hz:g} Hz",
            f"{1000 * self.delay:g} ms late",
            f"{1000 * self.noise:g} mm of noise",
        ]
        optional_parts = (
            (self.depth_noise, f"{1000 * self.depth_noise:g} mm more in depth"),
            (self.jitter, f"{1000 * self.jitter:g} ms of jitter"),
            (self.dropout, f"{100 * self.dropout:g}% lost"),
            (self.outliers, f"{100 * self.outliers:g}% outliers of {1000 * self.outlier_size:g} mm"),
        )
        return ", ".join(parts + [text for value, text in optional_parts if value])


@dataclass(frozen=True)
class BeatMonitorModel(Settings):
    """An ECG monitor's QRS trigger."""

    latency: float = define_setting(0.03, "time from an R peak to the arrival of its trigger, s", (0.0, 1.0))
    jitter: float = define_setting(0.0, "standard deviation of a trigger's stamp, s", (0.0, 0.1))
    missed: float = define_setting(0.0, "fraction of beats with no trigger", (0.0, 1.0))
    doubled: float = define_setting(0.0, "fraction of beats that trigger again on the T wave", (0.0, 1.0))

    def simulate_triggers(self, beat_times: Floats | None, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Return the triggers' arrival times and R-peak stamps, in order of arrival."""
        beats = np.zeros(0) if beat_times is None else beat_times
        is_missed, is_doubled = rng.random((2, len(beats))) < [[self.missed], [self.doubled]]
        false_beats = (beats + rng.uniform(*T_WAVE_DELAY, len(beats)))[is_doubled]
        stamps = np.append(beats[~is_missed], false_beats)
        stamps = np.sort(stamps + rng.normal(0.0, self.jitter, len(stamps)))
        return stamps + self.latency, stamps


@dataclass(frozen=True)
class ToolSensor(Settings):
    """The controller's measurement of the tool. The defaults are the paper's: exact and immediate."""

    delay: float = define_setting(0.0, "age of the tool's position and velocity, s", (0.0, 0.2))
    noise: float = define_setting(0.0, "standard deviation of the position on each axis, m", (0.0, 0.005))
