"""The robustness study: one condition at a time is degraded, and PD is retuned for each case."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stillheart_core.controllers import load_controller
from stillheart_core.evaluation.metrics import compute_rms, compute_scores
from stillheart_core.evaluation.protocols import (
    compute_rest_position,
    count_frames,
    get_first_scored_frame,
    run_whole,
)
from stillheart_core.evaluation.tuning import TUNED_PD, describe_baseline, tune_pd
from stillheart_core.motion import Motion, MotionOptions, load_motion, rhythms
from stillheart_core.motion.generator import compute_frame_times, generate_heart_from_beats
from stillheart_core.paths import find_hamlyn_files, get_data_directory
from stillheart_core.plant import PERIOD, RATE_HZ, Plant
from stillheart_core.simulation.closed_loop import Conditions, simulate_tracking
from stillheart_core.simulation.sensing import ToolSensor, TrackerModel

INITIAL_FRAME_COUNT = round(5 * RATE_HZ)
OBSERVATION_SECONDS = (0, 1, 2, 5, 10, 15, 20, 24)
SCORED_SECONDS = 6
RHYTHM_DURATION = 120.0
RHYTHM_NAMES = {
    "sinus": "sinus rhythm",
    "fibrillation": "atrial fibrillation",
    "ectopic": "ventricular ectopy",
}

REFERENCE = "reference"
# Every controller but tuned PD is configured for the reference plant, whichever one is simulated.
CONDITIONS = {
    REFERENCE: Conditions(),
    **{f"delay {ms} ms": Conditions(tracker=TrackerModel(delay=ms / 1000)) for ms in (0, 80, 120, 160, 200)},
    **{f"noise {mm} mm": Conditions(tracker=TrackerModel(noise=mm / 1000)) for mm in (0, 0.25, 0.5)},
    "10% of frames lost": Conditions(tracker=TrackerModel(dropout=0.1)),
    "jitter 20 ms": Conditions(tracker=TrackerModel(jitter=0.02)),
    "2% outliers": Conditions(tracker=TrackerModel(outliers=0.02)),
    **{f"tracker at {hz} Hz": Conditions(tracker=TrackerModel(rate_hz=hz)) for hz in (10, 30, 100)},
    **{
        f"mass {mass:+}%, damping {damping:+}%": Conditions(plant=Plant(1 + mass / 100, 10 + damping / 10))
        for mass in (-30, 30)
        for damping in (-30, 30)
    },
    **{f"tool {ms} ms late, noisy": Conditions(tool=ToolSensor(ms / 1000, 0.0001)) for ms in (20, 40, 80)},
}


class Errors(NamedTuple):
    """RMSE at frames over three spans of one run, and the peak error, in mm."""

    first_5_s: float
    last_fifth: float
    whole: float
    peak: float


class StudyMotions(NamedTuple):
    all_conditions: list[Motion]
    reference_only: list[Motion]
    learning_curves: list[Motion]


def load_standard_motions() -> StudyMotions:
    """Return the real recordings where they are present, else generated motion."""
    if not find_hamlyn_files():
        names = "heart", "sinusoids", "ectopic", "fibrillation"
        hearts = [load_motion(name, MotionOptions(duration=30)) for name in names]
        return StudyMotions(hearts[:1], hearts[1:], hearts[:1])
    traces = [
        load_motion(file, MotionOptions(point=point))
        for file in find_hamlyn_files()
        for point in (1, 2, 3, 4)
    ]
    others = [trace for trace in traces if trace not in traces[3::4]]
    for rhythm, name in RHYTHM_NAMES.items():
        if rhythms.get_rhythm_path(rhythm).is_file():
            times, onsets = (
                compute_frame_times(RHYTHM_DURATION),
                rhythms.load_beat_times(rhythm, RHYTHM_DURATION),
            )
            positions = generate_heart_from_beats(np.random.default_rng(0), times, onsets)
            others.append(Motion(name, RATE_HZ, positions, rhythms.SOURCE))
    others += [load_motion(file) for file in sorted((get_data_directory() / "breathing").glob("*.csv"))]
    return StudyMotions(traces[3::4], others, traces)


def run_case(
    names: Sequence[str], motion: Motion, conditions: Conditions, seed: int = 0
) -> tuple[dict[str, Errors], str]:
    """Return the errors of the named controllers and of tuned PD under the same noise, and the baseline."""
    tuned, errors = tune_pd(motion, conditions), {}
    for name, controller in ({name: load_controller(name) for name in names} | {TUNED_PD: tuned}).items():
        trace = run_whole(controller, motion, seed, conditions)
        at_frames = 1000 * (trace.tool - trace.target)[:, -1]
        spans = at_frames[:INITIAL_FRAME_COUNT], at_frames[get_first_scored_frame(motion) - 1 :], at_frames
        errors[name] = Errors._make([*map(compute_rms, spans), compute_scores([trace]).peak_mm])
    return errors, describe_baseline(tuned)


def compute_learning_curve(name: str, motion: Motion, seed: int = 0) -> dict[int, float]:
    """Return the RMSE in mm by seconds observed, as far as the motion is long enough.

    Every point scores the motion's last six seconds. Each of those seconds ends its own run from a reset
    controller, so the curve shows learning and not the varying difficulty of the motion.
    """
    controller, rng, second = load_controller(name), np.random.default_rng(seed), round(RATE_HZ)
    ends, rest = count_frames(motion) - 1 - second * np.arange(SCORED_SECONDS), compute_rest_position(motion)
    curve = {}
    for seconds in OBSERVATION_SECONDS:
        steps = min((seconds + 1) * second, int(ends[-1]))
        if steps < (seconds + 1) * second - 1:
            break
        runs = [
            simulate_tracking(
                controller, motion, start=PERIOD * float(end - steps), steps=steps, rest=rest, rng=rng
            )
            for end in ends
        ]
        curve[seconds] = compute_scores([run.slice_from(-second) for run in runs]).rmse_mm
    return curve
