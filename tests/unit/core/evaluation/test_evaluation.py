import numpy as np
import pytest
from scipy import stats

from stillheart_core.controllers.pd import PD
from stillheart_core.errors import StillheartError
from stillheart_core.evaluation import metrics, study
from stillheart_core.evaluation.protocols import run_paper, run_unseen, run_whole
from stillheart_core.evaluation.sweep import expand_conditions, run_sweep
from stillheart_core.evaluation.tuning import describe_baseline, tune_pd
from stillheart_core.motion import Motion, MotionOptions, load_motion
from stillheart_core.plant import PERIOD, Plant
from stillheart_core.simulation.closed_loop import Conditions, Trace
from stillheart_core.simulation.sensing import TrackerModel

HEART = load_motion("heart", MotionOptions(duration=29.96))


def test_protocols_score_only_frames_601_to_750():
    (unseen,) = run_unseen(PD(Plant()), HEART)
    assert np.rint(unseen.times[:, -1] / PERIOD).tolist() == list(range(600, 750))
    runs = run_paper(PD(Plant()), HEART)
    starts = {round(run.times[0, -1] / PERIOD) - 1 for run in runs}
    assert len(starts) == 20 and starts <= set(range(600, 650))
    assert {len(run.forces) for run in runs} == {100}


def test_paper_protocol_refuses_short_motion():
    with pytest.raises(StillheartError, match="needs 21 s"):
        run_paper(PD(Plant()), load_motion("heart", MotionOptions(duration=10)))


def test_scores_distinguish_frames_from_continuous_path():
    tool = np.zeros((10, 8, 3))
    tool[:, :4, 2] = -0.002
    trace = Trace(np.zeros((10, 8)), np.zeros_like(tool), tool, np.tile([3.0, 4.0, 0.0], (10, 1)))
    assert list(vars(metrics.compute_scores([trace])).values()) == pytest.approx([0, 2**0.5, 2, 2, 3, 5])


def test_settling_time_is_when_error_drops_and_none_without_tracking():
    trace = run_whole(PD(Plant(), 0.0, 0.0), HEART)
    assert metrics.compute_settling_time(trace) is None
    errors = np.where(np.arange(len(trace.tool)) < 50, 0.01, 0.0001)[:, None, None]
    assert metrics.compute_settling_time(trace._replace(tool=trace.target + errors)) == 2.0


def test_forecast_error_of_held_frame_is_distance_travelled():
    ramp = Motion("ramp", 25.0, np.outer(np.arange(100), [0.0001, 0, 0]))
    traces = run_unseen(PD(Plant()), ramp, 0, Conditions(tracker=TrackerModel(noise=0.0)))
    assert metrics.compute_forecast_rmse(traces) == pytest.approx(0.1 * np.arange(1, 9))


def test_rmse_interval_matches_scipy():
    squares = np.square([0.30, 0.33, 0.29, 0.31])
    expected = np.sqrt(stats.t.interval(0.95, 3, squares.mean(), stats.sem(squares)))
    assert metrics.compute_rmse_interval(np.sqrt(squares)) == pytest.approx(expected)
    assert metrics.compute_rmse_interval([0.3]) is None


def test_tuning_ignores_scored_frames():
    changed = HEART.positions.copy()
    changed[600:] *= -3
    assert tune_pd(Motion("changed", 25.0, changed)).name == tune_pd(HEART).name


def test_tuned_gains_are_local_minimum():
    def compute_rmse(kp, kd):
        trace = run_whole(PD(Plant(), kp, kd), HEART)
        return metrics.compute_rms((trace.tool - trace.target)[:599, -1])

    tuned = tune_pd(HEART)
    others = [compute_rmse(tuned.kp * p, tuned.kd * d) for p, d in [(0.7, 1), (1.3, 1), (1, 0.7), (1, 1.3)]]
    assert compute_rmse(tuned.kp, tuned.kd) < min(others)
    assert describe_baseline(tuned) == f"tuned PD, {tuned.name}"


@pytest.mark.slow
def test_parallel_sweep_equals_serial_sweep():
    motions = [load_motion(name, MotionOptions(duration=4)) for name in ("heart", "ectopic")]
    conditions = expand_conditions({"tracker.delay": [0.04, 0.08, 0.04], "plant.mass": [1.0, 2.0]})
    serial, parallel = (
        run_sweep(["predictive"], motions, conditions, range(2), jobs=jobs) for jobs in (1, 2)
    )
    assert len(serial) == 8
    assert [case.results for case in serial] == [case.results for case in parallel]


def test_oversized_sweep_and_missing_inputs_are_refused():
    with pytest.raises(StillheartError, match="1000000 conditions"):
        expand_conditions({"tracker.delay": range(1000), "plant.mass": range(1000)})
    for setting, message in (("uses_beats", "no beat times"), ("uses_neighbours", "no neighbouring points")):
        with pytest.raises(StillheartError, match=message):
            run_sweep(["pd"], [load_motion("sinusoids")], expand_conditions({setting: [True]}))


@pytest.mark.slow
def test_study_finds_real_recordings(data):
    assert list(map(len, study.load_standard_motions())) == [2, 6 + 3 + 9, 8]
