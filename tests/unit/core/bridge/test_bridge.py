"""The bridge with the real controller and the simulated arm, with no clock."""

import copy
import math

import numpy as np
import pytest
from support.scenario import (
    BRIDGE,
    STILL,
    build_scenario,
    compute_rmse_mm,
    copy_warm_scenario,
    get_stop_delay,
    inject_at_each_phase,
)

from stillheart_core import load_controller
from stillheart_core.bridge.gate import State
from stillheart_core.bridge.outputs import NO_COMMAND
from stillheart_core.bridge.settings import GestureResponse
from stillheart_core.campaign.faults import FAULTS, NO_FAULT
from stillheart_core.campaign.scenario import START
from stillheart_core.control.control_loop import TRANSIT_TIME, ToolState
from stillheart_core.control.reasons import Reason
from stillheart_core.controllers.predictive import Predictive
from stillheart_core.errors import StillheartError
from stillheart_core.evaluation.metrics import compute_scores
from stillheart_core.evaluation.protocols import run_unseen
from stillheart_core.geometry import IDENTITY, ZERO, Pose, compute_rotation_angle
from stillheart_core.motion import Motion, load_motion
from stillheart_core.simulation.sensing import TrackerModel
from stillheart_core.timing.liveness import Timing

pytestmark = pytest.mark.slow
RETREATED_HEIGHT = pytest.approx(0.02, abs=5e-4)


def load_hamlyn(get_dataset, heart):
    return load_motion(get_dataset("hamlyn") / f"measures{heart}.mat")


def get_timing(scenario):
    return Timing(scenario.now, scenario.now, 0.0)


def get_height(scenario):
    return scenario.compute_offsets()[-1, 2]


@pytest.mark.parametrize("heart", ["heart", "Phantom"])
def test_stop_begins_in_time_and_clears_the_tissue_at_every_phase(get_dataset, heart):
    motion = heart if heart == "heart" else load_hamlyn(get_dataset, heart)
    scenario = copy_warm_scenario(motion)
    # A tracker fault starts at capture, which is 40 ms before the bridge could know.
    for fault, max_delay in {
        "tracker_lost": 0.23,
        "jump_20mm": 0.23,
        "controller_lost": 0.16,
        "bridge_lost": 0.07,
    }.items():
        for faulty, clearance in inject_at_each_phase(scenario, fault, 11, 1.0):
            assert get_stop_delay(faulty) <= max_delay
            assert clearance > 0
            assert faulty.log.sent[-1][1].hold
            assert get_height(faulty) > 0.012


def test_tool_that_holds_still_without_retreating_is_touched():
    scenario = copy_warm_scenario("sinusoids")
    scenario.run_for(0.01 * np.argmin(scenario.compute_truth(scenario.time + np.arange(0, 4, 0.01))[:, 2]))
    scenario.frozen |= {"bridge", "watchdog"}
    assert scenario.run_for(4).compute_offsets()[:, 2].min() < 0


@pytest.mark.parametrize(
    ("heart", "mode"), [("Phantom", "position"), ("Invivo", "position"), ("Phantom", "force")]
)
def test_arm_tracks_within_ten_percent_of_the_bare_plant(get_dataset, heart, mode):
    motion = load_hamlyn(get_dataset, heart)
    plant_rmse = compute_scores(run_unseen(load_controller("predictive"), motion)).rmse_continuous_mm
    scenario = build_scenario(motion, bridge={"mode": mode}).run_for(29.9)
    assert compute_rmse_mm(scenario, 24) < 1.1 * plant_rmse
    assert scenario.compute_offsets(20)[:, 2].mean() == pytest.approx(0.005, abs=1e-4)


def test_default_limits_do_not_clip_the_phantom(get_dataset):
    wide_limits = {"limits.speed": 0.5, "limits.acceleration": 50.0, "limits.step": 0.01}
    default_tips, unclipped_tips = (
        build_scenario(load_hamlyn(get_dataset, "Phantom"), bridge=limits).run_for(14).get_tips(10)[1]
        for limits in ({}, wide_limits)
    )
    assert np.abs(default_tips - unclipped_tips).max() < 2e-5


def test_tracker_gap_of_120_ms_is_coasted_at_any_phase():
    scenario = copy_warm_scenario()
    for _ in range(10):
        scenario.inject_fault(FAULTS["tracker_lost"]).run_for(0.119).inject_fault(NO_FAULT).run_for(0.79)
    assert scenario.bridge.state is State.ENGAGED
    assert scenario.compute_offsets()[:, 2].min() > 0.002


def test_late_commands_are_replaced_by_the_forecast():
    scenario = copy_warm_scenario("sinusoids")
    scenario.frozen.add("controller")
    scenario.run_for(0.08).frozen.clear()
    assert scenario.run_for(0.5).bridge.state is State.ENGAGED
    assert compute_rmse_mm(scenario, 0) < 0.25


@pytest.mark.parametrize("rate_hz", [10.0, 100.0])
def test_other_tracker_rates_track_and_keep_the_control_period(rate_hz):
    scenario = build_scenario("sinusoids", tracker=TrackerModel(rate_hz=rate_hz)).run_for(13)
    assert compute_rmse_mm(scenario, 10) < 0.5
    assert np.diff([time for time, _ in scenario.log.commands[5:]]) == pytest.approx(0.04, rel=0.0041)


def test_controller_ticks_just_after_each_pose_and_bridge_just_after_each_command():
    scenario = build_scenario("sinusoids", tracker=TrackerModel(delay=0.057)).run_for(5)
    stamp = scenario.log.commands[-2][0]
    assert (stamp - TRANSIT_TIME - START - 0.057) % 0.04 == pytest.approx(0.0012, abs=1e-4)
    sent_times = np.array([time for time, _ in scenario.log.sent])
    assert sent_times[sent_times > stamp][0] - stamp < 1e-4
    assert np.diff(sent_times) == pytest.approx(0.004, rel=0.0041)


@pytest.mark.parametrize("delay", [0.04, 0.05, 0.06, 0.07])
def test_first_command_of_a_late_controller_is_in_phase_with_the_poses(delay):
    scenario = build_scenario("sinusoids", tracker=TrackerModel(delay=delay), duration=1.0)
    scenario.frozen.add("controller")
    scenario.run_for(0.19).frozen.clear()
    stamp = scenario.run_for(0.3).log.commands[0][0]
    assert (stamp - TRANSIT_TIME - START - delay) % 0.04 == pytest.approx(0.0012, abs=1e-4)


def test_planned_force_compensates_a_transport_delay(get_dataset, monkeypatch):
    def measure_rmse():
        bridge, arm = {"arm_model.delay": BRIDGE.arm_model.delay + 0.016}, {"transport_delay": 0.02}
        return compute_rmse_mm(
            build_scenario(load_hamlyn(get_dataset, "Phantom"), bridge=bridge, arm=arm).run_for(20), 15
        )

    assert measure_rmse() < 0.22
    monkeypatch.setattr(Predictive, "next_force", lambda _: None)
    assert measure_rmse() > 0.4


def test_planned_force_beyond_the_acceleration_limit_is_ignored():
    def measure_travel(acceleration):
        scenario = build_scenario(STILL, bridge={"limits.acceleration": acceleration}).run_for(3)
        scenario.frozen.add("controller")
        command = scenario.run_for(0.01).take_log().commands[-1][1]._replace(next_force=(4, 0, 0))
        scenario.bridge.handle_command(get_timing(scenario), command)
        return np.ptp([sent.pose.position[0] for _, sent in scenario.run_for(0.045).log.sent])

    assert measure_travel(15.0) > 0.002
    assert measure_travel(3.0) < 5e-5


@pytest.mark.parametrize("lead", [-0.015, -0.0002, 0.0002, 0.015])
def test_tool_state_may_precede_or_follow_the_control_tick(lead):
    scenario = copy_warm_scenario("sinusoids").run_for(0.1)
    due = scenario.log.commands[-1][0] - TRANSIT_TIME + 0.04
    scenario.frozen.add("controller")
    scenario.advance(due - 0.016)
    forces = []
    for time in (due - 0.016, due + lead):
        loop, report = copy.deepcopy(scenario.control), scenario.bridge.build_report(time)
        state = ToolState(
            report.epoch, report.rest_position, report.tool_position, report.tool_velocity, report.force
        )
        loop.handle_tool_state(Timing(time, time, 0.0), scenario.arm_frame, state)
        forces.append(loop.step(due).force)
    assert forces[0] == pytest.approx(forces[1], abs=1e-6)


def test_engaging_starts_from_rest_at_the_present_pose():
    scenario = build_scenario("sinusoids", bridge={"ramp_time": 1.5}).run_for(5)
    start, pose = scenario.log.sent[0][0], scenario.log.measured[0][1]
    early_positions = [command.pose.position for time, command in scenario.log.sent if time < start + 0.1]
    assert max(math.dist(position, pose.position) for position in early_positions) < 0.0002
    assert compute_rmse_mm(scenario, 4) < 0.6


def test_capped_amplitude_stays_within_its_cap_and_clears_the_heart():
    scenario = build_scenario("sinusoids", bridge={"amplitude": 0.001}).run_for(10)
    assert 0.001 < np.ptp(scenario.get_tips(4)[1][:, :2], axis=0).max() < 0.0023
    assert scenario.compute_offsets(1)[:, 2].min() > 0.004


@pytest.mark.parametrize(
    ("settings", "reason", "detail"),
    [
        ({"tissue_normal": (0.0, 0.0, -1.0)}, Reason.NORMAL_FACES_AWAY, "180.0 degrees"),
        ({"approach": 0.001, "stand_off": 0.01}, Reason.TOO_FAR, "approach is 1.0 mm"),
        ({"limits.highest": (0.15, 0.15, -0.105)}, Reason.WORKSPACE, "limits.highest"),
        ({"limits.lowest": (-0.15, -0.15, -0.113)}, Reason.WORKSPACE, "limits.lowest"),
        ({"watch_time": 5.0}, Reason.UNSETTLED, "watch_time 5 s"),
        ({"settled_error": 0.0001}, Reason.UNSETTLED, "settled_error 0.1 mm"),
        ({"target.latency": -1.0}, Reason.LATENCY_UNSTATED, "target.latency is not stated"),
        ({"envelope.min_motion": 0.0008}, Reason.TARGET_FROZEN, "under 0.8 mm"),
    ],
)
def test_refusal_gives_its_figures_and_sends_nothing(settings, reason, detail):
    scenario = build_scenario(STILL, bridge=settings, tracker=TrackerModel(), duration=2.0).run_for(1)
    refusal = scenario.engage(scenario.now)
    assert (refusal.reason, detail in refusal.detail) == (reason, True), refusal
    assert (reason, False, refusal.detail) in scenario.bridge.build_safety_report(scenario.now).checks
    assert not scenario.log.sent


def test_target_that_drifts_past_the_limit_stops_the_arm():
    motion = Motion("drift", 25.0, np.outer(np.arange(500), (0.0002, 0.0, 0.0)))
    scenario = build_scenario(motion, bridge={"envelope.drift_speed": 0.005}).run_for(9)
    assert scenario.bridge.stop_fault.reason is Reason.TARGET_DRIFTED
    assert scenario.get_tips()[1][:, 0].max() < 0.04


def test_controller_that_pushes_sideways_is_stopped():
    scenario = copy_warm_scenario(STILL).run_for(0.1)
    scenario.frozen.add("controller")
    command = scenario.log.commands[-1][1]._replace(force=(2.0, 0.0, 0.0))
    for _ in range(15):
        scenario.run_for(0.04).bridge.handle_command(get_timing(scenario), command)
    assert scenario.bridge.stop_fault.reason is Reason.TRACKING_LOST
    assert scenario.get_tips()[1][:, 0].max() < 0.025
    scenario.frozen.clear()
    assert scenario.run_for(2).engage(scenario.now) is None


def test_base_frame_with_z_pointing_away_gives_the_same_motion():
    plain = build_scenario(STILL)
    flipped = build_scenario(
        STILL,
        bridge={"tissue_normal": (0.0, 0.0, -1.0)},
        arm={
            "base_frame": "camera",
            "base_position": (0.0, 0.0, -0.2594),
            "base_orientation": (1.0, 0.0, 0.0, 0.0),
        },
    )
    for scenario in (plain, flipped):
        scenario.run_for(3).inject_fault(FAULTS["release"]).run_for(1)
    plain_tips, flipped_tips = plain.get_tips(1.5)[1], flipped.get_tips(1.5)[1]
    assert np.ptp(plain_tips[:, 2]) > 0.014
    assert flipped_tips[:, 2] == pytest.approx(-0.2594 - plain_tips[:, 2], abs=1e-4)


def move_master(scenario, displacement, roll=0.0):
    """Return how far the tip moves. `roll` is the master's final rotation about z."""
    scenario.hand = None
    start = scenario.run_for(0.2).get_tips()[1][-1]
    for fraction in np.clip(np.linspace(-0.2, 1.8, 100), 0, 1).tolist():
        wrist = (0.0, 0.0, math.sin(fraction * roll / 2), math.cos(fraction * roll / 2))
        pose = Pose(tuple(fraction * part for part in displacement), wrist)
        scenario.handle_master_pose(get_timing(scenario.run_for(0.01)), pose)
        scenario.handle_gripper(get_timing(scenario), scenario.gripper)
    return scenario.get_tips()[1][-1] - start


def test_master_motion_wrist_and_jaw_are_followed_except_when_clutched():
    scenario = copy_warm_scenario(STILL)
    start = scenario.arm.measured_cp().orientation
    assert move_master(scenario, (0.02, -0.01, 0), roll=0.4) == pytest.approx((0.004, -0.002, 0), abs=2e-4)
    assert compute_rotation_angle(start, scenario.arm.measured_cp().orientation) == pytest.approx(
        0.4, abs=0.02
    )
    assert scenario.arm.measured_jaw() == pytest.approx(0.5 * 80 / 60, abs=0.01)
    scenario.handle_clutch(True)
    scenario.gripper = 0.0
    assert move_master(scenario, (-0.05, 0, 0), roll=1.0) == pytest.approx((0, 0, 0), abs=1e-4)
    assert scenario.arm.measured_jaw() == pytest.approx(0.5 * 80 / 60, abs=0.01)


@pytest.mark.parametrize("has_trip_message", [True, False])
def test_stalled_bridge_sends_no_command_after_resume(has_trip_message):
    scenario = copy_warm_scenario(STILL).inject_fault(FAULTS["bridge_lost"]).run_for(0.5)
    scenario.frozen.clear()
    scenario.supervision.watchdog_tripped = has_trip_message
    assert scenario.bridge.step(scenario.now) == NO_COMMAND
    assert scenario.run_for(1).compute_offsets(12.4)[:, 2] == RETREATED_HEIGHT
    assert scenario.bridge.stop_fault.reason is Reason.BRIDGE_STALLED
    assert scenario.engage(scenario.now) is None


def test_watchdog_retreats_for_a_stalled_bridge_after_its_own_stall():
    scenario = copy_warm_scenario(STILL)
    scenario.frozen |= {"bridge", "watchdog"}
    scenario.run_for(0.1).frozen.remove("bridge")
    scenario.run_for(0.03).frozen.clear()
    assert get_height(scenario.run_for(1)) == RETREATED_HEIGHT


def test_second_bridge_stops_the_first_until_it_exits():
    scenario = copy_warm_scenario(STILL)
    scenario.bridge_loop.handle_heartbeat(scenario.now, "offline")
    assert scenario.run_for(0.1).bridge.state is State.ENGAGED
    scenario.bridge_loop.handle_heartbeat(scenario.now, "second")
    assert get_height(scenario.run_for(0.45)) == RETREATED_HEIGHT
    assert scenario.bridge.stop_fault.reason is scenario.engage(scenario.now).reason is Reason.TWO_BRIDGES
    assert scenario.run_for(0.1).engage(scenario.now) is None


def test_idle_bridge_does_not_disarm_the_watchdog():
    scenario = copy_warm_scenario(STILL).inject_fault(FAULTS["bridge_lost"])
    for _ in range(25):
        scenario.watchdog.handle_heartbeat(
            scenario.run_for(0.02).now, "second", "shadow", "", Pose(ZERO, IDENTITY), ZERO
        )
    assert get_height(scenario) == RETREATED_HEIGHT


def test_delicate_gesture_halves_the_teleoperation_scale():
    scenario = copy_warm_scenario(STILL)
    for label, expected_travel in (("G3", 0.002), ("unknown", 0.004)):
        scenario.handle_gesture(label)
        assert move_master(scenario, (0.02, 0, 0))[0] == pytest.approx(expected_travel, abs=2e-4)
    with pytest.raises(StillheartError, match="unknown"):
        GestureResponse(delicate=("G2", "unknown"))


def test_gesture_only_lowers_the_alarm_threshold_without_set_scale():
    scenario = build_scenario("sinusoids", bridge={"gestures.set_scale": False, "gestures.alarm": 0.0001})
    assert not scenario.run_for(3).log.reports[-1][1].alarm
    scenario.handle_gesture("G3")
    report = scenario.run_for(0.1).log.reports[-1][1]
    assert (report.alarm, report.state, scenario.bridge.teleoperation.requested_scale) == (
        True,
        State.ENGAGED,
        0.2,
    )
