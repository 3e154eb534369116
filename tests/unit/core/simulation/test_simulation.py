import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm

from stillheart_core.controllers import load_controller
from stillheart_core.controllers.pd import PD
from stillheart_core.evaluation.protocols import run_whole
from stillheart_core.motion import GENERATORS, Motion, MotionOptions, load_motion
from stillheart_core.motion.generator import generate_beat_times, generate_random_heart
from stillheart_core.plant import Plant
from stillheart_core.simulation.closed_loop import Conditions
from stillheart_core.simulation.sensing import BeatMonitorModel, ToolSensor, TrackerModel

HEART = load_motion("heart", MotionOptions(duration=29.96))


class RecordingController(PD):
    def __init__(self):
        self.ticks = []
        super().__init__(Plant())

    def command(self, now, tool_position, tool_velocity):
        self.ticks.append((now, self._capture_time, tool_position))
        return super().command(now, tool_position, tool_velocity)


@given(st.floats(0.1, 10), st.floats(0, 200), st.floats(1, 1000), st.floats(0, 0.2))
def test_plant_step_matches_the_matrix_exponential(mass, damping, stiffness, dt):
    system = np.array([[0, 1, 0], [-stiffness / mass, -damping / mass, 1 / mass], [0, 0, 0]])
    expected = expm(system * dt)[:2].ravel()
    assert Plant(mass, damping, stiffness).compute_transition(dt) == pytest.approx(expected, abs=1e-7)


def test_plant_saturates_the_force():
    offset, _ = Plant().step(np.zeros(3), np.zeros(3), np.array([100.0, -100.0, 1.0]), 100.0)
    assert offset == pytest.approx([0.1, -0.1, 0.02])


@pytest.mark.parametrize("delay", [0.0, 0.04, 0.085, 0.2])
def test_newest_frame_age_equals_tracker_delay(delay):
    controller = RecordingController()
    run_whole(controller, HEART, 0, Conditions(tracker=TrackerModel(delay=delay)))
    assert [now - captured for now, captured, _ in controller.ticks[5:749]] == pytest.approx([delay] * 744)


def test_delayed_tool_state_equals_past_state():
    controller = RecordingController()
    trace = run_whole(controller, HEART, 0, Conditions(tool=ToolSensor(delay=0.06)))
    assert controller.ticks[100][2] == pytest.approx(trace.tool[98, 3], abs=1e-12)


def test_tracker_loses_and_corrupts_stated_fractions():
    tracker = TrackerModel(dropout=0.1, outliers=0.05, jitter=0.02)
    frames = tracker.observe(np.arange(20000) / 25, np.zeros((20000, 3)), np.random.default_rng(0))
    assert len(frames.positions) == pytest.approx(18000, rel=0.01)
    assert np.mean(np.linalg.norm(frames.positions, axis=1) > 0.01) == pytest.approx(0.05, abs=0.005)
    assert (np.diff(frames.arrival_times) >= 0).all() and (np.diff(frames.capture_times) < 0).any()


def test_beat_monitor_misses_and_doubles_stated_fractions():
    monitor, beats = BeatMonitorModel(missed=0.1, doubled=0.2), np.arange(5000.0)
    arrivals, stamps = monitor.simulate_triggers(beats, np.random.default_rng(0))
    assert arrivals - stamps == pytest.approx(0.03) and (np.diff(arrivals) > 0).all()
    assert np.array([(stamps % 1 == 0).sum(), (stamps % 1 > 0).sum()]) / 5000 == pytest.approx(
        [0.9, 0.2], abs=0.02
    )


@pytest.mark.parametrize("control_rate", [25.0, 60.0])
def test_trace_interpolates_plant_between_ticks_at_any_rate(control_rate):
    class ConstantForce(PD):
        def command(self, now, tool_position, tool_velocity):
            return np.ones(3)

    conditions = Conditions(tracker=TrackerModel(60.0, 0.085), control_rate_hz=control_rate)
    trace = run_whole(ConstantForce(Plant()), Motion("still", 25.0, np.zeros((50, 3))), 0, conditions)
    elapsed = trace.times.ravel() - conditions.compute_ticks(0.0, 1.0)[0]
    assert trace.tool[..., 0].ravel() == pytest.approx(
        [Plant().compute_transition(dt)[2] for dt in elapsed], abs=1e-8
    )


def test_pd_follows_equation_13_with_negative_feedback():
    pd = load_controller("pd:100:1000,0,0")
    assert not pd.command(0.0, [1, 1, 1], [0, 0, 0]).any()
    pd.observe(0.0, [0.001, 0.001, 1.0])
    assert pd.command(0.04, [0, 0, 0], [0, 0, 0]) == pytest.approx([0.1, 0.1, 5])
    pd.observe(0.04, [0.002, 0.002, 1.0])
    assert pd.command(0.08, [0, 0, 0], [0, 0, 0]) == pytest.approx([1.2, 0.2, 5])


@pytest.mark.parametrize("name", GENERATORS)
def test_generated_motion_is_reproducible(name):
    first, again, other = (load_motion(name, MotionOptions(duration=4, seed=seed)) for seed in (1, 1, 2))
    assert first.duration == 4
    assert np.array_equal(first.positions, again.positions)
    assert not np.allclose(first.positions, other.positions)


@given(st.integers(0, 10**6))
def test_random_hearts_have_bounded_range_and_speed(seed):
    positions = generate_random_heart(np.random.default_rng(seed), 8.0).positions
    assert 0.0005 < np.ptp(positions, axis=0).max() < 0.03
    assert np.linalg.norm(np.diff(positions, axis=0), axis=1).max() < 0.008


def test_rhythms_differ_in_regularity():
    rng = np.random.default_rng(0)
    sinus, ectopic, fibrillation = (
        np.diff(generate_beat_times(rng, 300.0, 0.8, rhythm, 0.015))
        for rhythm in ("sinus", "ectopic", "fibrillation")
    )
    assert sinus.std() < 0.03 < 0.12 < fibrillation.std()
    assert 0.05 < np.mean(ectopic < 0.65) < 0.15


def test_motion_is_reflected_at_its_end():
    assert HEART.at(HEART.duration + 1.01) == pytest.approx(HEART.at(HEART.duration - 1.01))
