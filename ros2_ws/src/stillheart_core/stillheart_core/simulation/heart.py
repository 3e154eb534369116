"""The simulated heart behind target_tracker and simulated_endoscope, and the faults that can be injected."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from stillheart_core.geometry import Vector
from stillheart_core.motion import Motion, MotionOptions
from stillheart_core.settings import Settings, define_setting
from stillheart_core.simulation.scene import HEART_POSITION, position_motion
from stillheart_core.simulation.sensing import BeatMonitorModel

COUGH_HEIGHT = 0.006
COUGH_RISE_TIME, COUGH_FALL_TIME = 0.3, 0.9


class InjectedFault(StrEnum):
    NONE = "none"
    FREEZE = "freeze"
    BLOCK_VIEW = "block_view"
    COUGH = "cough"


@dataclass(frozen=True)
class HeartSettings(Settings):
    motion: str = define_setting(
        "", "a motion file or a generated motion; empty for the in-vivo recording, if present"
    )
    frame: str = define_setting("PSM1_base", "frame_id of the heart's position: the arm's frame")
    position: Vector = define_setting(
        HEART_POSITION, "where the top of the motion's first 10 s is put, m", (-10.0, 10.0)
    )
    seed: int = define_setting(0, "seed of the noise", (0, 2**31 - 1))
    truth_ends: bool = define_setting(False, "end the truth, and so the scoring, where the motion ends")
    publish_beats: bool = define_setting(False, "publish the R peaks of a generated heart, as an ECG monitor")
    motion_options: MotionOptions = MotionOptions()
    beats: BeatMonitorModel = BeatMonitorModel()


class SimulatedHeart:
    """Times are from the start of the motion, s."""

    def __init__(self, motion: Motion, settings: HeartSettings) -> None:
        self.motion = position_motion(motion, settings.position)
        self.truth_end = motion.duration + 1e-6 if settings.truth_ends else math.inf
        self.sensor_fault = InjectedFault.NONE
        self._cough_time = -math.inf
        self._triggers: deque[tuple[float, float]] = deque()
        if settings.publish_beats and motion.beat_times is not None:
            rng = np.random.default_rng([settings.seed, 1])
            self._triggers += zip(*settings.beats.simulate_triggers(motion.beat_times, rng), strict=True)

    @property
    def next_trigger_time(self) -> float:
        return self._triggers[0][0] if self._triggers else math.inf

    def take_beats(self, time: float) -> list[float]:
        """Return the times of the R peaks that the monitor has reported since the last call."""
        beats = []
        while self.next_trigger_time <= time:
            beats.append(float(self._triggers.popleft()[1]))
        return beats

    def inject_fault(self, time: float, fault: InjectedFault) -> None:
        """Start one cough, unless one is in progress, or set the fault of the sensor until the next call."""
        if fault is not InjectedFault.COUGH:
            self.sensor_fault = fault
        elif time > self._cough_time + COUGH_RISE_TIME + COUGH_FALL_TIME:
            self._cough_time = time

    def add_cough(self, time: float, position: Vector) -> Vector:
        """Return `position` with the displacement of any cough at `time`."""
        since_peak = time - self._cough_time - COUGH_RISE_TIME
        phase = min(max(-since_peak / COUGH_RISE_TIME, since_peak / COUGH_FALL_TIME), 1.0)
        return position[0], position[1], position[2] + COUGH_HEIGHT * (1 + math.cos(math.pi * phase)) / 2
