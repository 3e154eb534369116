import copy
import functools
import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline

from stillheart_core.errors import StillheartError
from stillheart_core.evaluation.metrics import compute_rms
from stillheart_core.forecasting import Forecaster, regression
from stillheart_core.forecasting.baselines import EkfForecaster, RlsForecaster
from stillheart_core.forecasting.splines import compute_spline_weights
from stillheart_core.motion import MotionOptions, load_motion
from stillheart_core.plant import PERIOD

HEART = load_motion("heart", MotionOptions(duration=12))
TIMES = PERIOD * np.arange(290)


def compute_errors(stamps=TIMES, shifts=0.0, motion=HEART, forecaster=None, get_context=None):
    """Return the error in mm, 82 ms after each frame of `TIMES`, which is observed with `stamps` and
    `shifts`.
    """
    forecaster, forecasts = forecaster or Forecaster(), []
    for index, (stamp, position) in enumerate(zip(stamps, motion.at(TIMES) + shifts, strict=True)):
        if get_context:
            forecaster.observe_context(stamp, *get_context(index))
        forecaster.observe(stamp, position)
        forecasts.append(forecaster.predict(stamp + 0.042).positions[1])
    return 1000 * (forecasts - motion.at(TIMES + 0.082))


@given(st.lists(st.floats(-1, 1), min_size=3, max_size=20))
def test_spline_weights_match_scipy(values):
    points = np.linspace(0, len(values) - 1, 37)
    expected = CubicSpline(range(len(values)), values, bc_type="natural")(points)
    assert compute_spline_weights(len(values), points) @ values == pytest.approx(expected, abs=1e-9)


@settings(max_examples=25)
@given(st.integers(0, 1000), st.integers(1, 8), st.sampled_from([1, 2, 4, 8]))
def test_incremental_regression_equals_batch_fit_at_each_horizon(seed, block_count, block_size):
    rng, count = np.random.default_rng(seed), block_count * block_size
    features, outcomes = rng.normal(size=(count, 4)), rng.normal(size=(count, 15)).astype(np.float32)
    gram = np.exp(-np.sum((features[:, None] - features) ** 2, axis=2) / 4) + 0.1 * np.eye(count)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(regression, "PANEL_SIZE", 8)
        model = regression.IncrementalRegression(5)
        for end in range(block_size, count + 1, block_size):
            model.add_samples(gram[end - block_size : end, :end].astype(np.float32), outcomes[:end])
    for output, weights in enumerate(model.weights.T):
        known_count = max(count - 1 - output // 3, 0)
        expected = np.linalg.solve(gram[:known_count, :known_count], outcomes[:known_count, output])
        assert weights == pytest.approx(np.pad(expected, (0, count - known_count)), abs=1e-3)


def test_unix_times_give_same_forecast():
    errors = compute_errors()
    assert compute_rms(errors[200:]) < 0.25
    assert compute_errors(TIMES + 1.8e9) == pytest.approx(errors, abs=0.03)


@pytest.mark.parametrize(
    ("stamp", "shift"),
    [(2.0, 0.02), (2.0, math.nan), (math.nan, 0), (math.inf, 0), (0, 0), (1e9, 0), (1.92, 0)],
)
def test_invalid_frame_equals_lost_frame(stamp, shift):
    clean = Forecaster()
    for index in range(50):
        clean.observe(index * PERIOD, HEART.positions[index])
    corrupted = copy.deepcopy(clean)
    corrupted.observe(stamp, HEART.positions[50] + shift)
    for forecaster in (clean, corrupted):
        for index in range(51, 55):
            forecaster.observe(index * PERIOD, HEART.positions[index])
    assert np.array_equal(clean.predict(2.2).positions, corrupted.predict(2.2).positions)


@pytest.mark.parametrize(("seconds", "metres"), [(0, 0.02), (-5, 0), (5, 0)])
def test_persistent_jump_is_followed_without_retraining(seconds, metres):
    is_after = np.arange(len(TIMES)) >= 200
    errors = compute_errors(TIMES + seconds * is_after, metres * is_after[:, None])
    assert compute_rms(errors[230:] - 1000 * metres) < 0.4


def test_sigma_matches_error_and_grows_when_frames_stop():
    motion, forecaster, errors, sigmas = load_motion("fibrillation"), Forecaster(), [], []
    for index in range(500):
        forecaster.observe(index * PERIOD, motion.positions[index])
        forecast = forecaster.predict((index + 1) * PERIOD)
        errors.append(forecast.positions[1] - motion.positions[index + 2])
        sigmas.append(forecast.sigmas[1:2])
    assert sigmas[0] > 0.002
    assert compute_rms(np.array(sigmas[200:])) == pytest.approx(compute_rms(np.array(errors[200:])), rel=0.25)
    stale = forecaster.predict(30.0)
    assert stale.sigmas.min() > 0.05 and np.abs(stale.positions).max() < 0.01


@pytest.mark.slow
def test_memory_and_accuracy_are_constant_across_regression_handovers():
    motion, forecaster, used, errors = load_motion("heart", MotionOptions(duration=90)), Forecaster(), [], []
    for index in range(2100):
        if index == 900:
            tracemalloc.start()
        forecaster.observe(index * PERIOD, motion.positions[index])
        errors.append(
            math.dist(forecaster.predict((index + 1) * PERIOD).positions[1], motion.positions[index + 2])
        )
        if index in (1700, 1700 + 384):
            used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert used[1] < 1.02 * used[0]
    assert np.sqrt(np.mean(np.square(errors[700:]).reshape(-1, 100), axis=1)).max() < 0.0003


def test_frames_with_large_covariance_are_down_weighted():
    sigmas = np.where(np.random.default_rng(0).random((len(TIMES), 1)) < 0.15, [1e-4, 1e-4, 1.5e-3], 1e-4)
    noise = sigmas * np.random.default_rng(1).normal(size=sigmas.shape)
    weighted = compute_errors(shifts=noise, get_context=lambda index: (np.diag(sigmas[index] ** 2), None))
    assert compute_rms(weighted[150:]) < 0.85 * compute_rms(compute_errors(shifts=noise)[150:])


def test_neighbours_average_out_noise_and_may_be_lost():
    noise = np.random.default_rng(0).normal(0, 0.0003, (len(TIMES), 5, 3))
    neighbours = HEART.at(TIMES)[:, None] + 0.005 * np.eye(4, 3) + noise[:, 1:]

    def compute_rmse():
        errors = compute_errors(shifts=noise[:, 0], get_context=lambda index: (None, neighbours[index]))
        return compute_rms(errors[150:])

    alone = compute_rms(compute_errors(shifts=noise[:, 0])[150:])
    assert compute_rmse() < 0.9 * alone
    neighbours[160:, 0], neighbours[170:180, 1], neighbours[200:, 2] = (
        np.nan,
        np.nan,
        neighbours[200:, 2] + 0.03,
    )
    assert compute_rmse() < 1.05 * alone


def test_late_neighbours_and_unknown_covariance_change_nothing():
    def get_context(index):
        return np.full((3, 3), [0.0, np.nan][index % 2]), np.ones((2, 3)) if index > 100 else None

    assert np.array_equal(compute_errors(get_context=get_context), compute_errors())
    with pytest.raises(StillheartError, match="covariance must be 3 x 3"):
        Forecaster().observe_context(0.0, [1, 2], None)


@pytest.mark.parametrize(
    ("forecaster_type", "max_error_mm"),
    [(RlsForecaster, 0.2), (functools.partial(EkfForecaster, offset_noise=0.1, drift_noise=10), 0.5)],
)
def test_baselines_forecast_sinusoids(forecaster_type, max_error_mm):
    motion = load_motion("sinusoids", MotionOptions(duration=12))
    assert compute_rms(compute_errors(motion=motion, forecaster=forecaster_type())[200:]) < max_error_mm


@pytest.mark.parametrize("rate_hz", [25, 60])
def test_training_between_frames_does_not_change_the_forecast(rate_hz):
    eager, lazy = Forecaster(), Forecaster()
    for stamp in np.arange(70) / rate_hz:
        for forecaster in (eager, lazy):
            forecaster.observe_context(stamp, np.diag([1e-9, 1e-9, 1e-7]), None)
            forecaster.observe(stamp, HEART.at(stamp))
        eager.train_model()
        eager.train_model()
        np.testing.assert_array_equal(eager.predict(stamp).positions, lazy.predict(stamp).positions)
