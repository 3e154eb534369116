import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stillheart_core import load_controller
from stillheart_core.controllers.policy_inputs import DelayedTarget
from stillheart_core.errors import StillheartError
from stillheart_core.evaluation.metrics import compute_scores
from stillheart_core.evaluation.protocols import run_paper, run_unseen
from stillheart_core.motion import Motion, MotionOptions, load_motion
from stillheart_core.plant import PERIOD, Plant
from stillheart_core.simulation.closed_loop import simulate_tracking

SHIPPED = ["td3_lstm", "td3_lstm_phantom", "td3_lstm_invivo"]
ZERO = np.zeros(3)


def run_steps(controller, motion, steps, rest):
    rng = np.random.default_rng(0)
    return simulate_tracking(controller, motion, start=0.0, steps=steps, rest=rest, rng=rng)


@given(st.floats(10.0, 100.0), st.floats(0.0, 0.04), st.permutations(range(12)))
def test_ramp_is_resampled_at_any_rate_in_any_order(rate, delay, order):
    speed, target = np.array([0.01, -0.02, 0.0]), DelayedTarget()
    for frame in [*order, order[0]]:
        target.observe(frame / rate, speed * frame / rate)
    now = 10 / rate + delay
    assert target.compute_rows(now)[0] == pytest.approx(speed * (now - PERIOD), abs=0.02 * 0.005)


def test_extrapolation_is_limited_to_one_period():
    target = DelayedTarget()
    target.observe(0.0, ZERO)
    target.observe(PERIOD, ZERO + 0.001)
    assert target.compute_rows(60.0)[0] == pytest.approx(ZERO + 0.002)


def test_plant_or_rate_mismatch_is_refused():
    with pytest.raises(StillheartError, match=r"td3_lstm\.onnx .*plant\.mass = 1, not 2"):
        load_controller("td3_lstm", Plant(mass=2.0))
    with pytest.raises(StillheartError, match="rate_hz = 25, not 50"):
        load_controller("td3_lstm", rate_hz=50.0)


@pytest.mark.parametrize(
    ("name", "tracker", "message"),
    [
        ("td3_lstm_invivo", (25, 0.085), "latency of 40 ms, not 85 ms"),
        ("td3_lstm_invivo", (10, 0.04, 0.0005), "25 Hz, not 10 Hz; 0.1 mm of noise, not 0.5 mm"),
        ("td3_lstm", (25, 0.3), "latency of 200 ms, not 300 ms"),
    ],
)
def test_worse_tracker_is_mismatch_and_better_one_is_not(name, tracker, message):
    policy = load_controller(name)
    assert message in policy.find_tracker_mismatch(*tracker)
    assert policy.find_tracker_mismatch(60, 0.02, 0.0) is None


@pytest.mark.parametrize("name", SHIPPED)
def test_no_force_without_a_finite_frame_and_never_past_the_limit(name):
    policy = load_controller(name)
    policy.observe(0.0, [np.nan, 0.0, 0.0])
    policy.observe(np.inf, ZERO)
    assert not policy.command(PERIOD, ZERO + 0.01, ZERO).any()
    policy.observe(0.0, [1.0, -1.0, 1.0])
    assert policy.command(PERIOD, ZERO, ZERO).tolist() == [5.0, -5.0, 5.0]
    assert policy.forecast().positions[0] == pytest.approx([1.0, -1.0, 1.0])


@pytest.mark.parametrize("name", SHIPPED)
def test_reset_clears_history_and_forces_are_translation_invariant(name):
    policy, heart = load_controller(name), load_motion("heart")
    first = run_steps(policy, heart, 60, ZERO)
    moved = Motion("moved", heart.rate_hz, heart.positions + 0.25)
    assert run_steps(policy, moved, 60, ZERO + 0.25).forces == pytest.approx(first.forces, abs=1e-3)


@pytest.mark.parametrize("name", SHIPPED)
def test_error_is_bounded_on_unseen_or_stationary_target(name):
    policy = load_controller(name)
    still = Motion("still", 25.0, np.zeros((300, 3)))
    assert compute_scores([run_steps(policy, still, 250, ZERO + 0.01).slice_from(25)]).peak_mm < 5.0
    assert compute_scores([run_steps(policy, load_motion("fibrillation"), 250, ZERO)]).peak_mm < 10.0


def test_general_policy_learns_unseen_heart():
    heart = load_motion("heart", MotionOptions(seed=77, duration=30.0))
    errors = [compute_scores(run_unseen(load_controller(name), heart)).rmse_mm for name in ("td3_lstm", "pd")]
    assert errors[0] < 0.5 * errors[1]


@pytest.mark.parametrize(("name", "published"), [("Phantom", 0.382), ("Invivo", 0.614)])
@pytest.mark.slow
def test_shipped_policies_beat_published_error(get_dataset, name, published):
    motion = load_motion(get_dataset("hamlyn") / f"measures{name}.mat")
    own = load_controller(f"td3_lstm_{name.lower()}")
    long_run = [run_steps(own, motion, 3000, motion.positions[0] + 0.005).slice_from(1500)]
    for traces in (run_paper(own, motion), run_unseen(load_controller("td3_lstm"), motion), long_run):
        assert compute_scores(traces).rmse_mm < published
