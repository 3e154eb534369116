"""Faults that would drive the tool into tissue. A test with `defence` also runs without it, and fails."""

import contextlib
import math
import re

import numpy as np
import pytest
from support.scenario import (
    STILL,
    build_scenario,
    compute_rmse_mm,
    copy_warm_scenario,
    generate_heart,
    inject_at_each_phase,
)

from stillheart_core.bridge.gate import State
from stillheart_core.bridge.grasp import Grasp
from stillheart_core.bridge.master_filter import MasterFilter
from stillheart_core.bridge.setpoints import SetpointGenerator
from stillheart_core.bridge.stand_off import StandOff
from stillheart_core.bridge.supervision import Supervision
from stillheart_core.bridge.tissue import Tissue
from stillheart_core.bridge.tissue_monitor import TissueMonitor
from stillheart_core.bridge.tracker_status import TrackerStatus
from stillheart_core.campaign.faults import FAULTS, FaultModel
from stillheart_core.campaign.runner import run_until_held
from stillheart_core.campaign.scenario import UP
from stillheart_core.control.reasons import Reason
from stillheart_core.geometry import Pose, add_vectors, scale_vector
from stillheart_core.motion import load_motion
from stillheart_core.simulation.sensing import TrackerModel
from stillheart_core.timing.liveness import Timing

pytestmark = pytest.mark.slow


def accept_any_small_master_step(self, timing, pose):
    previous, self.previous_pose = getattr(self, "previous_pose", pose), pose
    return (previous, 0.01) if math.dist(previous.position, pose.position) < 0.03 else None


def treat_any_closed_jaw_as_grasp(self, height, jaw, *_):
    self.is_active = height < 0.002 and (jaw is None or jaw < 0.1)


def retreat_along_shaft(self, pivot):
    return scale_vector(pivot, 1 - 0.015 / math.hypot(*pivot))


FIXED_STAND_OFF = [(StandOff, "update_requirement", lambda *_, **__: None)]
NO_ENVELOPE = [
    *FIXED_STAND_OFF,
    (StandOff, "constrain_path", lambda _, tool, *__, **___: tool),
    (Tissue, "find_fault", lambda *_: None),
]
SHAFT_RETREAT = [(SetpointGenerator, "_locate_retreat_end", retreat_along_shaft)]


@pytest.fixture(params=["defended", "undefended"])
def defence(request, monkeypatch):
    """A context whose assertions must pass, and must fail with `patches` applied."""

    @contextlib.contextmanager
    def enter_context(patches):
        if request.param == "defended":
            yield
            return
        for patch in patches:
            monkeypatch.setattr(*patch)
        with pytest.raises(AssertionError):
            yield

    return enter_context


def assert_no_touch(scenario, fault, *reasons, span=4.0, phase_count=6, max_time=4.0):
    """Clearance is asserted first, so that it is what fails without the defence."""
    stop_faults = []
    for faulty, clearance in inject_at_each_phase(scenario, fault, phase_count, span, max_time):
        assert clearance > 0
        stop_faults.append(faulty.bridge.stop_fault)
    if reasons and not all(fault and fault.reason in reasons for fault in stop_faults):
        raise RuntimeError(f"unexpected stop faults: {stop_faults}")


def get_stand_off(scenario):
    return scenario.bridge.build_safety_report(scenario.now).stand_off


def send_status(scenario, selection, status="tracking", normal=UP):
    timing = Timing(scenario.now, scenario.now, 0.0)
    scenario.handle_tracker_status(timing, scenario.arm_frame, TrackerStatus(status, selection, 0.9, normal))
    return scenario


@pytest.mark.parametrize("fault", ["locked_on_needle", "carried_by_tool"])
def test_tracker_that_copies_the_tool_stops_the_arm(defence, fault):
    scenario = copy_warm_scenario()
    with defence(NO_ENVELOPE):
        assert_no_touch(scenario, fault, Reason.TARGET_COPIES_TOOL, phase_count=4, max_time=10.0)


@pytest.mark.parametrize("is_grasping", [False, True])
def test_tracker_locked_on_the_tip_adds_under_3_mm_at_the_tissue(defence, is_grasping):
    scenario = copy_warm_scenario(generate_heart(1)).lower_tip(-0.0005)
    scenario = scenario.close_jaw() if is_grasping else scenario
    with defence(NO_ENVELOPE):
        heights = run_until_held(scenario.inject_fault(FAULTS["locked_on_tip"]))[:, 2] + 0.0005
        assert heights.min() > -0.003 and (heights.max() < 0.003 or not is_grasping)
        assert scenario.bridge.stop_fault.reason is Reason.TARGET_COPIES_TOOL


@pytest.mark.parametrize("fault", ["frozen", "frozen_noisy"])
def test_frozen_tracker_stops_the_arm(defence, fault):
    scenario = copy_warm_scenario(generate_heart(10))
    with defence(NO_ENVELOPE):
        assert_no_touch(scenario, fault, Reason.TARGET_FROZEN)


@pytest.mark.parametrize("fault", ["step_7mm", "slide_fast", "slide_slow"])
def test_tracker_that_slides_deeper_stops_the_arm(defence, fault):
    scenario = copy_warm_scenario()
    with defence(NO_ENVELOPE):
        assert_no_touch(scenario, fault, Reason.TARGET_OUTSIDE_ENVELOPE, Reason.TARGET_COPIES_TOOL)


def test_step_within_the_tolerance_of_one_beat_stops_the_arm_within_two_breaths():
    scenario = copy_warm_scenario("sinusoids").inject_fault(FaultModel("step", slide=-0.0045))
    assert run_until_held(scenario, 8.0)[:, 2].min() > 0
    assert "the whole motion" in scenario.bridge.stop_fault.detail


def test_slide_hidden_in_deep_breathing_lifts_the_tip(defence):
    scenario = copy_warm_scenario("sinusoids").run_for(3)
    with defence([(TissueMonitor, "_detect_slide", lambda *_: False)]):
        scenario.inject_fault(FaultModel("slide", slide=-0.006, duration=4.0)).run_for(4)
        assert scenario.compute_offsets()[:, 2].min() > 0.002


def test_repeated_poses_stop_a_tip_at_the_tissue_at_once(defence):
    scenario = copy_warm_scenario(generate_heart(3)).lower_tip(-0.0005)
    with defence([(TissueMonitor, "_detect_repeat", lambda *_: False)]):
        assert scenario.inject_fault(FAULTS["frozen"]).run_for(0.2).bridge.stop_fault
        assert scenario.bridge.stop_fault.reason is Reason.TARGET_FROZEN


def test_target_2_mm_under_the_envelope_stops_a_tip_at_the_tissue():
    scenario = copy_warm_scenario("sinusoids").lower_tip(0.0)
    run_until_held(scenario.inject_fault(FaultModel("slide", slide=-0.004, duration=8.0)), 12.0)
    assert "a tip at the tissue allows 2.0 mm" in scenario.bridge.stop_fault.detail


def test_anomaly_lifts_the_tip_even_if_the_stand_off_clears_the_envelope():
    """Otherwise a tracker that copies the tool has no motion to reveal itself by."""
    scenario = copy_warm_scenario(STILL)
    scenario.bridge._tissue.monitor.anomaly_expiry = scenario.now + 1
    assert get_stand_off(scenario.run_for(0.5)) == pytest.approx(0.007, abs=1e-4)


def test_controller_that_dives_is_stopped(defence):
    scenario = copy_warm_scenario("sinusoids")
    with defence([(Tissue, "add_command_deviation", lambda *_: None)]):
        assert_no_touch(
            scenario, "controller_pushes", Reason.TARGET_CONTRADICTS_FORECAST, Reason.TRACKING_LOST
        )


def test_large_irregular_heart_with_high_latency_is_tracked_without_touching(defence):
    scenario = build_scenario(generate_heart(12, "fibrillation"), tracker=TrackerModel(delay=0.2))
    with defence(NO_ENVELOPE):
        assert scenario.run_for(25).compute_offsets(1)[:, 2].min() > 0
        assert scenario.bridge.state is State.ENGAGED


@pytest.mark.parametrize("motion", ["heart", "sinusoids"])
def test_stand_off_settles_at_the_minimum_on_a_regular_heart(motion):
    assert get_stand_off(copy_warm_scenario(motion)) == pytest.approx(0.005, abs=1e-5)


def test_heart_that_needs_more_than_max_stand_off_is_refused_with_the_figures():
    settings = {"max_stand_off": 0.01, "watch_time": 5.0}
    scenario = build_scenario(generate_heart(15, "fibrillation"), bridge=settings).run_for(8)
    refusal = scenario.engage(scenario.now)
    assert refusal.reason is Reason.STAND_OFF_UNREACHABLE
    assert re.fullmatch(
        r"this heart needs a stand-off of 2\d\.\d mm; max_stand_off is 10\.0 mm", refusal.detail
    )
    assert not scenario.log.sent


@pytest.mark.parametrize("rhythm", ["ectopic", "fibrillation"])
def test_irregular_rhythm_with_jitter_and_lost_poses_causes_no_stop(rhythm):
    tracker = TrackerModel(jitter=0.005, dropout=0.02)
    scenario = build_scenario(generate_heart(8, rhythm), tracker=tracker, shaft_angle=68.0).run_for(30)
    assert scenario.bridge.state is State.ENGAGED


def test_stated_latency_restores_tracking_with_late_stamps(defence):
    with defence([("stillheart_core.control.target_filter.TargetChecks.stamp_delay", 0.0)]):
        scenario = build_scenario(bridge={"target.latency": 0.159}, tracker=TrackerModel(delay=0.16))
        scenario.stamp_delay = 0.159
        assert compute_rmse_mm(scenario.run_for(18), 14) < 0.8


def test_jaw_closed_above_the_tissue_is_not_a_grasp(defence):
    scenario = copy_warm_scenario().lower_tip(0.005).close_jaw().lower_tip(0.0019)
    with defence([(Grasp, "update_engaged", treat_any_closed_jaw_as_grasp)]):
        assert_no_touch(scenario, "release", Reason.RELEASED)


def test_closed_jaw_at_a_small_stand_off_is_not_a_grasp(defence):
    scenario = build_scenario("sinusoids", bridge={"stand_off": 0.0015}).run_for(20)
    with defence([*FIXED_STAND_OFF, (Grasp, "update_engaged", treat_any_closed_jaw_as_grasp)]):
        scenario.bridge._tissue.stand_off.required = 0.0015
        assert_no_touch(scenario.run_for(1.5), "tracker_lost", Reason.TARGET_LOST)


def test_master_glitch_leaves_the_offset_unchanged(defence):
    scenario = copy_warm_scenario(STILL)
    with defence([(MasterFilter, "accept_pose", accept_any_small_master_step)]):
        scenario.inject_fault(FAULTS["master_glitch"]).run_for(1)
        assert scenario.compute_offsets()[-1, 2] == pytest.approx(0.005, abs=1e-4)


def test_camera_pedal_stops_the_arm_before_the_base_frame_moves(defence):
    scenario = copy_warm_scenario(STILL)
    with defence([(Supervision, "handle_camera_pedal", lambda *_: None)]):
        scenario.handle_camera_pedal(True)
        scenario.run_for(0.3).arm.set_base_frame(
            Pose(scale_vector(UP, 0.02), scenario.arm.base_frame.orientation)
        )
        assert scenario.run_for(0.5).compute_offsets(scenario.time - 0.49)[:, 2].min() - 0.02 > 0.004


@pytest.mark.parametrize("fault", ["release", "bridge_lost"])
def test_retreat_with_an_oblique_shaft_clears_the_envelope(defence, fault):
    scenario = copy_warm_scenario("sinusoids", 70.0)
    with defence(SHAFT_RETREAT):
        assert_no_touch(scenario, fault)


def test_watchdog_retreat_clears_a_large_fibrillating_heart(defence):
    with defence([*NO_ENVELOPE, *SHAFT_RETREAT]):
        scenario = build_scenario(
            generate_heart(18, "fibrillation"), bridge={"settled_error": 0.01, "lost_error": 0.02}
        )
        assert_no_touch(scenario.run_for(12), "bridge_lost", phase_count=16)


def test_stop_with_an_open_jaw_1_mm_over_the_phantom_does_not_touch(get_dataset, defence):
    scenario = copy_warm_scenario(load_motion(get_dataset("hamlyn") / "measuresPhantom.mat")).lower_tip(0.001)
    start_retreat = SetpointGenerator.start_retreat

    def start_slow_retreat(self, now, *arguments):
        start_retreat(self, now, *arguments)
        self.ramp.end += 0.18

    with defence([(SetpointGenerator, "start_retreat", start_slow_retreat)]):
        assert_no_touch(scenario, "release", span=1.0, phase_count=25)


def test_cough_is_evaded_and_stops_the_arm(defence):
    scenario = copy_warm_scenario(generate_heart(3))
    with defence(NO_ENVELOPE):
        assert_no_touch(scenario, "cough_slow", Reason.TARGET_SURGED)


def test_cough_is_evaded_before_its_error_is_anomalous(defence):
    scenario = copy_warm_scenario()
    with defence([("stillheart_core.bridge.stand_off.EVASION_GAIN", 0.0)]):
        assert_no_touch(scenario, FaultModel("cough", cough=0.01, duration=0.24), phase_count=9, max_time=0.3)


def test_tip_returns_to_the_stand_off_within_a_second_of_a_twitch():
    scenario = copy_warm_scenario(STILL).inject_fault(FaultModel("twitch", slide=0.0009))
    assert get_stand_off(scenario.run_for(0.15)) > 0.008
    assert get_stand_off(scenario.run_for(0.85)) == pytest.approx(0.005, abs=1e-4)


def test_pedal_lifted_in_a_grasp_keeps_compensating_and_release_stops(defence):
    scenario = copy_warm_scenario().lower_tip(0.0).close_jaw()
    with defence([("stillheart_core.bridge.bridge.PEDAL_REASONS", ())]):
        start, scenario.gripper = scenario.time, 0.5
        scenario.inject_fault(FAULTS["pedal_up"]).run_for(0.01)
        for _ in range(200):
            scenario.run_for(0.01).hand = add_vectors(scenario.hand, UP, 0.0002)
        assert np.abs(scenario.compute_offsets(start)[:, 2]).max() < 0.0015
        report = scenario.take_log().reports[-1][1]
        assert (report.state, report.reason, report.alarm) == (State.ENGAGED, "pedal_up", True)
        scenario.inject_fault(FAULTS["release"]).run_for(1)
        assert [command.hold for _, command in scenario.log.sent] == [True]


@pytest.mark.parametrize("fault", ["controller_lost", "bridge_lost"])
@pytest.mark.parametrize(("is_closed", "rise"), [(True, 0.0), (False, 0.015)])
def test_stop_at_the_tissue_retreats_only_with_an_open_jaw(is_closed, rise, fault):
    scenario = copy_warm_scenario(STILL).lower_tip(-0.001)
    scenario = scenario.close_jaw() if is_closed else scenario
    assert run_until_held(scenario.inject_fault(FAULTS[fault]))[-1, 2] == pytest.approx(
        rise - 0.001, abs=3e-4
    )
    assert scenario.log.sent[-1][1].hold


def test_grasp_is_held_at_the_centre_of_the_motion_when_the_tracker_is_lost():
    scenario = copy_warm_scenario("sinusoids").lower_tip(0.0).close_jaw()
    for faulty, _ in inject_at_each_phase(scenario, "tracker_lost", 3):
        heights = faulty.get_tips()[1][-1, 2] - faulty.compute_truth(np.arange(0.0, 20.0, 0.01))[:, 2]
        assert heights.max() == pytest.approx(-heights.min(), abs=0.0006)


def test_engaging_again_keeps_the_grasp_and_does_not_pull():
    scenario = (
        copy_warm_scenario(STILL).lower_tip(0.0).close_jaw().inject_fault(FAULTS["release"]).run_for(0.5)
    )
    assert scenario.take_log().reports[-1][1].alarm
    assert scenario.engage(scenario.now) is None
    assert scenario.run_for(2).compute_offsets()[:, 2] == pytest.approx(0.0, abs=2e-4)
    assert scenario.bridge.build_safety_report(scenario.now).grasping


def test_surgeon_reaches_the_tissue_from_a_widened_stand_off():
    scenario = copy_warm_scenario(generate_heart(10, "fibrillation"))
    assert get_stand_off(scenario) > 0.01
    height = scenario.lower_tip(-0.005).run_for(3).log.reports[-1][1].offset[2]
    assert height == pytest.approx(-scenario.bridge.settings.teleoperation.depth, abs=1e-5)


@pytest.mark.parametrize("height", [-0.018, -0.006, 0.008])
def test_new_selection_retreats_and_then_tracks_the_new_target(height):
    scenario = send_status(copy_warm_scenario(), 1)
    start = scenario.time
    send_status(scenario, 2).inject_fault(FaultModel("new target", slide=height)).run_for(22)
    assert {report.state for _, report in scenario.log.reports} == {State.ENGAGING, State.ENGAGED}
    clearances = scenario.compute_offsets(start + 0.2)[:, 2] - height
    assert clearances.min() > 0.003
    assert clearances[-100:].mean() == pytest.approx(0.005, abs=3e-4)


def test_new_selection_that_never_tracks_stops_the_arm():
    scenario = send_status(send_status(copy_warm_scenario(), 1), 2, "lost")
    assert run_until_held(scenario.inject_fault(FAULTS["tracker_lost"]), 11.0)[:, 2].min() > 0.003
    assert scenario.bridge.stop_fault.reason is Reason.TARGET_LOST


def test_new_selection_in_a_grasp_stops_the_arm():
    scenario = send_status(copy_warm_scenario(STILL).lower_tip(0.0).close_jaw(), 1)
    assert run_until_held(send_status(scenario, 2))[:, 2] == pytest.approx(0.0, abs=3e-4)
    assert scenario.bridge.stop_fault.reason is Reason.TARGET_CHANGED


def test_inferred_target_lifts_the_tip_over_the_envelope():
    scenario = send_status(copy_warm_scenario("sinusoids"), 1, "inferred").run_for(0.3)
    assert get_stand_off(scenario) > 0.014
    assert scenario.bridge.state is State.ENGAGED


@pytest.mark.parametrize(
    ("normal", "expected"),
    [
        ((0.6, 0.0, 0.8), (0.6, 0.0, 0.8)),
        ((0.0, 0.0, -1.0), UP),
        ((math.nan, 0.0, 1.0), UP),
        ((0.0, 0.0, 5.0), UP),
    ],
)
def test_only_a_plausible_tracker_normal_is_used(normal, expected):
    scenario = send_status(build_scenario(duration=2.0).run_for(0.1), 1, normal=normal).run_for(1.5)
    assert scenario.log.reports[-1][1].tissue_normal == pytest.approx(expected)
    assert scenario.bridge.state is State.ENGAGED
