"""The closed loop offline: a tracker, a controller and the plant, with no clock."""

from __future__ import annotations

import bisect
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stillheart_core.arrays import Floats
from stillheart_core.controllers.base import Controller
from stillheart_core.forecasting import ROW_COUNT
from stillheart_core.motion.signal import Motion
from stillheart_core.plant import PERIOD, RATE_HZ, Plant
from stillheart_core.settings import Settings, define_setting
from stillheart_core.simulation.sensing import BeatMonitorModel, ToolSensor, TrackerModel

POINTS_PER_FRAME = 8
TIME_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Conditions(Settings):
    """Everything that is simulated but the motion and the controller. The defaults are the paper's."""

    plant: Plant = Plant()
    tracker: TrackerModel = TrackerModel()
    tool: ToolSensor = ToolSensor()
    beats: BeatMonitorModel = BeatMonitorModel()
    control_rate_hz: float = define_setting(RATE_HZ, "commands a second", (RATE_HZ, 100.0))
    uses_beats: bool = define_setting(False, "the controller gets the motion's R peaks")
    uses_neighbours: bool = define_setting(False, "the controller gets the motion's other tracked points")

    def format_summary(self) -> str:
        plant, beats = self.plant, self.beats
        lines = [
            f"Tracker: simulated, {self.tracker.format_summary()}"
            + ", with neighbours" * self.uses_neighbours,
            f"Plant: {plant.mass:g} kg, {plant.damping:g} N s/m, {plant.stiffness:g} N/m, "
            f"{plant.max_force:g} N, "
            f"commanded at {self.control_rate_hz:g} Hz",
        ]
        if self.uses_beats:
            lines.append(
                f"Beats: simulated, {1000 * beats.latency:g} ms late, {1000 * beats.jitter:g} ms of jitter, "
                f"{100 * beats.missed:g}% missed, {100 * beats.doubled:g}% doubled"
            )
        return "\n".join(lines)

    def compute_ticks(self, start: float, duration: float) -> Floats:
        """Return the control times, which lock to the tracker's arrivals as the live node's do."""
        period = 1 / self.control_rate_hz
        phase = (start - self.tracker.delay + TIME_TOLERANCE / 2) % period - TIME_TOLERANCE / 2
        return start - phase + period * np.arange(math.ceil((duration + phase) / period - 1e-6))


class Trace(NamedTuple):
    """Row k covers 40 ms, and its last point falls on a frame."""

    times: Floats  # steps x POINTS_PER_FRAME
    target: Floats  # steps x POINTS_PER_FRAME x 3
    tool: Floats  # steps x POINTS_PER_FRAME x 3
    forces: Floats  # steps x 3
    forecast_errors: Floats | None = None  # steps x ROW_COUNT: distances, NaN past the end of the motion

    def slice_from(self, step: int) -> Trace:
        return Trace._make(column if column is None else column[step:] for column in self)


def run_closed_loop(
    controller: Controller,
    motion: Motion,
    ticks: Floats,
    rest: Floats,
    rng: np.random.Generator,
    conditions: Conditions,
) -> Iterator[tuple[Floats, Floats, Floats]]:
    """Yield the tool's offset and velocity at each tick, and the force commanded there.

    The tool starts on the target, at rest. Frames in transit at the first tick arrive; earlier ones do not.
    """
    plant, tracker, tool, period = (
        conditions.plant,
        conditions.tracker,
        conditions.tool,
        1 / conditions.control_rate_hz,
    )
    first = max(0, int(np.floor((ticks[0] - tracker.delay) * tracker.rate_hz + 1e-6)))
    captures = np.arange(first, int(ticks[-1] * tracker.rate_hz + 1e-6) + 1) / tracker.rate_hz
    points = (motion, *motion.neighbours) if conditions.uses_neighbours else (motion,)
    frames = tracker.observe(captures, np.stack([point.at(captures) for point in points], axis=1), rng)
    frame_counts = np.searchsorted(frames.arrival_times, ticks + TIME_TOLERANCE).tolist()
    stamps, targets = frames.capture_times.tolist(), frames.positions[:, 0]
    covariance = np.diag(tracker.compute_sigmas() ** 2) if tracker.depth_noise else None
    has_context = covariance is not None or len(points) > 1
    beat_arrivals: list[float] = []
    if conditions.uses_beats:
        beat_arrivals, beat_stamps = (
            times.tolist() for times in conditions.beats.simulate_triggers(motion.beat_times, rng)
        )
    delay_periods = math.ceil(tool.delay / period - TIME_TOLERANCE)
    past: list[tuple[Floats, Floats, Floats]] = []

    controller.reset(rest)
    offset, velocity = motion.at(ticks[0]) - rest, np.zeros(3)
    sensed_offset, sensed_velocity = offset, velocity
    frame_index, beat_index = 0, bisect.bisect(beat_arrivals, ticks[0] - period)
    for now, frame_count in zip(ticks.tolist(), frame_counts, strict=True):
        for index in range(frame_index, frame_count):
            if has_context:
                controller.observe_context(stamps[index], covariance, frames.positions[index, 1:])
            controller.observe(stamps[index], targets[index])
        frame_index = frame_count
        while beat_index < len(beat_arrivals) and beat_arrivals[beat_index] <= now:
            controller.observe_beat(beat_stamps[beat_index])
            beat_index += 1
        if not delay_periods:
            sensed_offset, sensed_velocity = offset, velocity
        elif len(past) == delay_periods:
            sensed_offset, sensed_velocity = plant.step(*past.pop(0), delay_periods * period - tool.delay)
        if tool.noise:
            # The velocity has the noise of a difference of two positions 40 ms apart.
            error, previous_error = rng.normal(0.0, tool.noise, (2, 3))
            force = controller.command(
                now, rest + sensed_offset + error, sensed_velocity + (error - previous_error) / PERIOD
            )
        else:
            force = controller.command(now, rest + sensed_offset, sensed_velocity)
        force = np.minimum(np.maximum(force, -plant.max_force), plant.max_force)
        if delay_periods:
            past.append((offset, velocity, force))
        yield offset, velocity, force
        offset, velocity = plant.step(offset, velocity, force, period)


def simulate_tracking(
    controller: Controller,
    motion: Motion,
    *,
    start: float,
    steps: int,
    rest: Floats,
    rng: np.random.Generator,
    conditions: Conditions = Conditions(),
) -> Trace:
    """Run a reset controller for `steps` times 40 ms from time `start`."""
    ticks = conditions.compute_ticks(start, steps * PERIOD)
    states, forecasts = np.empty((len(ticks), 3, 3)), np.empty((len(ticks), ROW_COUNT, 3))
    for index, state in enumerate(run_closed_loop(controller, motion, ticks, rest, rng, conditions)):
        states[index] = state
        positions = controller.forecast().positions[:ROW_COUNT]
        forecasts[index, : len(positions)], forecasts[index, len(positions) :] = positions, positions[-1]
    times = start + PERIOD * (
        np.arange(steps)[:, None] + np.arange(1, POINTS_PER_FRAME + 1) / POINTS_PER_FRAME
    )
    indices = np.searchsorted(ticks, times - TIME_TOLERANCE) - 1
    durations, inverse = np.unique((times - ticks[indices]).round(8).ravel(), return_inverse=True)
    transitions = np.array([conditions.plant.compute_transition(dt)[:3] for dt in durations.tolist()])
    tool = rest + np.einsum("spi,spia->spa", transitions[inverse.reshape(times.shape)], states[indices])
    # Each row takes the last tick at or before its start.
    rows = np.searchsorted(ticks, start + PERIOD * np.arange(steps) + TIME_TOLERANCE) - 1
    forecast_times = ticks[rows, None] + PERIOD * np.arange(ROW_COUNT)
    errors = np.linalg.norm(forecasts[rows] - motion.at(forecast_times), axis=2)
    errors[forecast_times > motion.duration + TIME_TOLERANCE] = np.nan
    return Trace(times, motion.at(times), tool, states[rows, 2], errors)
