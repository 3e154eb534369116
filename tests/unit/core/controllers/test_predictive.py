import copy
import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stillheart_core import load_controller
from stillheart_core.controllers import list_controller_names
from stillheart_core.errors import StillheartError
from stillheart_core.evaluation.metrics import compute_scores
from stillheart_core.evaluation.protocols import run_unseen, run_whole
from stillheart_core.evaluation.study import CONDITIONS, run_case
from stillheart_core.evaluation.sweep import run_sweep
from stillheart_core.evaluation.tuning import TUNED_PD
from stillheart_core.motion import Motion, MotionOptions, load_motion
from stillheart_core.plant import PERIOD, Plant
from stillheart_core.simulation.closed_loop import Conditions
from stillheart_core.simulation.sensing import TrackerModel

HEART = load_motion("heart", MotionOptions(duration=12))
ZERO = np.zeros(3)
USER_MODULE = """
import numpy as np
from stillheart_core.controllers.pd import PD
from stillheart_core.forecasting import BaseForecaster, Forecast

class Hold(BaseForecaster):
    def __init__(self, shift=0.0, row_count=8):
        self.shift, self.row_count = shift, row_count
    def observe(self, capture_time, position):
        self.position = position
    def predict(self, now):
        return Forecast(np.tile(self.position + self.shift, (self.row_count, 1)), np.zeros(self.row_count))

class Proportional(PD):
    def __init__(self, plant, gain):
        super().__init__(plant, gain, 0.0)
"""


@pytest.fixture
def user_module(tmp_path, monkeypatch):
    (tmp_path / "user_classes.py").write_text(USER_MODULE)
    monkeypatch.syspath_prepend(tmp_path)


def compute_ratio_to_pd(motion, conditions=Conditions()):
    return run_sweep(["predictive"], [motion], [conditions])[0].results["predictive"].ratio_to_tuned_pd


def settle_tool(controller, disturbance=0.0):
    offset, velocity = ZERO, ZERO
    for index in range(250):
        controller.observe((index - 1) * PERIOD, [0.01, 0, 0])
        force = controller.command(index * PERIOD, offset, velocity)
        offset, velocity = Plant().step(offset, velocity, force + disturbance, PERIOD)
    return offset


@pytest.mark.slow
@pytest.mark.parametrize("condition", CONDITIONS)
def test_error_is_below_tuned_pd_in_each_study_condition(condition):
    errors, _ = run_case(["predictive"], HEART, CONDITIONS[condition])
    assert errors["predictive"].first_5_s < 1.05 * errors[TUNED_PD].first_5_s
    assert errors["predictive"].last_fifth < 0.8 * errors[TUNED_PD].last_fifth


@pytest.mark.slow
@pytest.mark.parametrize("scale", [0.3, 4.0])
@pytest.mark.parametrize("rate_hz", [10.0, 24.0, 60.0])
def test_default_settings_suit_other_sizes_and_rates(scale, rate_hz):
    motion = Motion("scaled", 25.0, scale * HEART.positions + [0.5, -1.0, 0.2])
    assert compute_ratio_to_pd(motion, Conditions(tracker=TrackerModel(rate_hz=rate_hz))) < 0.6


@pytest.mark.slow
def test_random_walk_is_tracked_no_worse_than_by_pd():
    walk = np.cumsum(np.random.default_rng(0).normal(0, 0.0003, (500, 3)), axis=0)
    assert compute_ratio_to_pd(Motion("walk", 25.0, walk)) < 1.0


@pytest.mark.slow
def test_faster_tracker_and_replanning_reduce_error():
    motion = load_motion("free_fibrillation", MotionOptions(duration=30, seed=5))

    def compute_rmse(tracker_rate, control_rate):
        conditions = Conditions(
            tracker=TrackerModel(tracker_rate, 0.08, 0.0003), control_rate_hz=control_rate
        )
        trace = run_whole(load_controller(rate_hz=control_rate), motion, 0, conditions)
        return compute_scores([trace.slice_from(375)]).rmse_mm

    slow, fast, replanned = compute_rmse(25, 25), compute_rmse(100, 25), compute_rmse(100, 100)
    assert fast < slow
    assert replanned < 0.85 * fast


def test_constant_disturbance_leaves_no_offset():
    assert settle_tool(load_controller(), disturbance=0.5) == pytest.approx([0.01, 0, 0], abs=2e-5)


def test_reset_clears_history():
    controller = load_controller()
    first = run_whole(controller, HEART)
    run_whole(controller, load_motion("ectopic", MotionOptions(duration=3)))
    assert np.array_equal(run_whole(controller, HEART).forces, first.forces)


@pytest.mark.parametrize("name", list_controller_names())
def test_deep_copy_continues_identically_and_independently(name):
    def run_frames(controller, indices):
        for index in indices:
            controller.observe(index * PERIOD, HEART.positions[index])
            force = controller.command((index + 1) * PERIOD, HEART.positions[index], ZERO)
        return force

    original = load_controller(name)
    run_frames(original, range(32))  # Ends with a regression update pending.
    duplicate = copy.deepcopy(original)
    assert np.array_equal(run_frames(original, range(32, 60)), run_frames(duplicate, range(32, 60)))


EXTREME_VALUES = st.sampled_from([math.nan, math.inf, 1e9, -1e9, 0.0, 1e-9])
FRAMES = st.lists(
    st.tuples(st.floats(-0.1, 0.6) | EXTREME_VALUES, st.floats(-0.01, 0.01) | EXTREME_VALUES), max_size=40
)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["predictive", "rls", "ekf", "pd"])
@settings(max_examples=40)
@given(frames=FRAMES)
def test_arbitrary_frames_give_finite_force_within_limit(name, frames):
    controller, now = load_controller(name), 0.0
    for gap, position in frames:
        controller.observe(now + gap, [position, 0, 0])
        now += gap if abs(gap) < 1 else 0
        assert np.abs(controller.command(now, ZERO, ZERO)).max() <= 5
        assert np.isfinite(controller.forecast().positions).all()
        assert np.isfinite(controller.forecast().sigmas).all()


@pytest.mark.parametrize("name", ["predictive", "pd"])
def test_invalid_vector_error_names_the_argument(name):
    controller = load_controller(name)
    controller.observe(0.0, ZERO)
    with pytest.raises(StillheartError, match="target_position"):
        controller.observe(0.04, [1, 2])
    with pytest.raises(StillheartError, match="tool_position"):
        controller.command(0.04, [math.nan, 0, 0], ZERO)


def test_user_forecaster_and_controller_take_arguments(user_module):
    assert settle_tool(load_controller("user_classes:Hold(shift=0.002)")) == pytest.approx(
        [0.012, 0.002, 0.002], abs=1e-5
    )
    assert settle_tool(load_controller("user_classes:Proportional(gain=50)")) == pytest.approx(
        [0.005, 0, 0], abs=1e-5
    )


@pytest.mark.parametrize("arguments", ["row_count=3", "shift=1e999"])
def test_invalid_user_forecast_gives_no_force(user_module, arguments):
    with pytest.raises(StillheartError, match=r"Hold\.predict must return finite arrays"):
        settle_tool(load_controller(f"user_classes:Hold({arguments})"))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("predictiv", "did you mean 'predictive'"),
        ("pd:1", "not like pd:150:600"),
        ("pd:nan:1", "not like pd:150:600"),
        ("missing.onnx", "no policy file"),
        ("no_such_module:Mine", "PYTHONPATH"),
        ("json:JSONDecoder", "no subclass of Controller"),
        ("my_lab.py", "name its class as my_lab:ClassName"),
        ("my_lab.py:Damped", "name its class as my_lab:Damped"),
        ("code/my_lab.py:Damped", "my_lab:Damped, with PYTHONPATH=code"),
        ("rls(ordr=3)", "did you mean 'order'"),
        ("rls(order=0)", "order is 0"),
        ("rls(3)", "named Python literals"),
        ("rls(order=len('abc'))", "named Python literals"),
        ("predictive(order=3)", "unexpected keyword argument 'order'"),
    ],
)
def test_invalid_controller_name_is_explained(name, message):
    with pytest.raises(StillheartError, match=message):
        load_controller(name)


@pytest.mark.slow
def test_default_controller_imports_no_slow_library():
    code = "import sys, stillheart_core; stillheart_core.load_controller(); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"scipy", "onnxruntime"} & set(modules.split())


@pytest.mark.slow
@pytest.mark.parametrize(("heart", "max_error_mm"), [("Phantom", 0.13), ("Invivo", 0.32)])
def test_error_on_recordings_does_not_regress(get_dataset, heart, max_error_mm):
    motion = load_motion(get_dataset("hamlyn") / f"measures{heart}.mat")
    scores = compute_scores(run_unseen(load_controller(), motion))
    assert scores.rmse_mm < max_error_mm
    assert scores.rmse_continuous_mm < 1.15 * max_error_mm
    with_neighbours = compute_scores(
        run_unseen(load_controller(), motion, 0, Conditions(uses_neighbours=True))
    )
    assert with_neighbours.rmse_mm < scores.rmse_mm
