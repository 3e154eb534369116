import functools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stillheart_core import load_controller
from stillheart_core.evaluation.metrics import compute_rms, compute_scores
from stillheart_core.evaluation.protocols import run_whole
from stillheart_core.forecasting import Forecaster
from stillheart_core.motion import Motion
from stillheart_core.motion.generator import generate_free_heart
from stillheart_core.simulation.closed_loop import Conditions
from stillheart_core.simulation.sensing import BeatMonitorModel, TrackerModel

pytestmark = pytest.mark.slow
TRACKER = TrackerModel(delay=0.08)


@functools.cache
def generate_motion(rhythm="fibrillation", beat_delay=0.04):
    return generate_free_heart(np.random.default_rng(3), 40.0, rhythm=rhythm, beat_delay=beat_delay)


@functools.cache
def compute_rmse(motion, monitor=None):
    conditions = Conditions(tracker=TRACKER, beats=monitor or BeatMonitorModel(), uses_beats=bool(monitor))
    return compute_scores([run_whole(load_controller(), motion, 0, conditions).slice_from(600)]).rmse_mm


@pytest.mark.parametrize("beat_delay", [0.04, 0.15])
def test_beats_make_fibrillation_predictable_at_any_delay(beat_delay):
    assert compute_rmse(generate_motion(beat_delay=beat_delay), BeatMonitorModel()) < 0.45
    assert compute_rmse(generate_motion()) > 0.9


@pytest.mark.parametrize("rhythm", ["sinus", "fibrillation"])
@pytest.mark.parametrize(
    "fault", [{"missed": 0.3}, {"doubled": 0.3}, {"latency": 0.4}, {"jitter": 0.05}], ids=str
)
def test_faulty_beats_are_no_worse_than_none(rhythm, fault):
    motion = generate_motion(rhythm)
    assert compute_rmse(motion, BeatMonitorModel(**fault)) < 1.05 * compute_rmse(motion)


@pytest.mark.parametrize(
    "later_beats", [np.zeros(0), np.arange(20.0, 40.0, 0.7)], ids=["absent", "unrelated"]
)
def test_beats_that_stop_being_valid_are_ignored(later_beats):
    heart = generate_motion()
    beats = np.append(heart.beat_times[heart.beat_times < 20], later_beats)
    motion = Motion("heart", heart.rate_hz, heart.positions, beat_times=beats)
    assert compute_rmse(motion, BeatMonitorModel()) < 1.05 * compute_rmse(heart)


def test_sigma_with_beats_matches_error():
    motion, forecaster, errors, sigmas = generate_motion(), Forecaster(), [], []
    for time in 0.04 * np.arange(900):
        forecaster.observe(time, motion.at(time))
        for beat in motion.beat_times[(motion.beat_times > time + 0.01) & (motion.beat_times <= time + 0.05)]:
            forecaster.observe_beat(beat)
        forecast = forecaster.predict(time + 0.08)
        errors.append(forecast.positions[1] - motion.at(time + 0.12))
        sigmas.append(forecast.sigmas[1:2])
    assert 0.7 < np.median(sigmas[500:]) / compute_rms(np.array(errors[500:])) < 1.5


@settings(max_examples=15)
@given(
    st.lists(st.floats(-3, 3) | st.sampled_from([math.nan, math.inf, -1e9, 0.0]), min_size=1, max_size=30),
    st.integers(1, 30),
)
def test_arbitrary_beats_give_finite_forecasts(offsets, interval):
    motion, forecaster = generate_motion(), Forecaster()
    forecaster.observe_beat(0.0)
    for index in range(150):
        forecaster.observe(0.04 * index, motion.positions[8 * index])
        if index % interval == 0:
            forecaster.observe_beat(0.04 * index + offsets[index // interval % len(offsets)])
        positions, sigmas = forecaster.predict(0.04 * index + 0.08)
        assert np.abs(positions).max() < 0.1 and np.isfinite(sigmas).all()
