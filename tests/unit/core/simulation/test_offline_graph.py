import copy

import numpy as np
import pytest
from support.offline_run import START, OfflineRun

from stillheart_core.control.reasons import Reason
from stillheart_core.geometry import add_vectors, compute_rotation_angle
from stillheart_core.timing.liveness import Timing

pytestmark = pytest.mark.slow
TWO_ARMS = ("PSM1", "PSM2")


@pytest.fixture(scope="module")
def settled_run():
    run = OfflineRun(TWO_ARMS).advance_by(10)
    for graph in run.graphs:
        assert graph.bridge.state == "engaged"
        graph.take_log()
    return run


@pytest.fixture
def run(settled_run):
    return copy.deepcopy(settled_run)


@pytest.fixture(scope="module")
def teleoperated_run():
    return OfflineRun(TWO_ARMS, scripted_operator={"teleoperate": True}).advance_by(35)


def get_stop_reasons(run):
    return [graph.bridge.stop_fault and graph.bridge.stop_fault.reason for graph in run.graphs]


def test_deep_copy_continues_identically(run):
    other = copy.deepcopy(run).advance_by(0.5)
    assert not run.graphs[0].log.sent
    assert [graph.log for graph in run.advance_by(0.5).graphs] == [graph.log for graph in other.graphs]


def test_camera_pedal_stops_both_arms_and_blocks_engaging(run):
    run.group.handle_camera_pedal(True)
    assert get_stop_reasons(run.advance_by(0.005)) == [Reason.CAMERA_PEDAL] * 2
    assert run.advance_by(1).graphs[0].engage(run.now).reason is Reason.CAMERA_PEDAL
    run.group.handle_camera_pedal(False)
    assert run.graphs[0].engage(run.now) is None


def test_fault_in_one_arm_stops_that_arm_with_an_alarm(run):
    run.graphs[1].arm.fault(run.now)
    assert get_stop_reasons(run.advance_by(1)) == [None, Reason.ARM_NOT_READY]
    assert [graph.log.reports[-1][1].alarm for graph in run.graphs] == [False, True]


def test_target_fault_that_one_bridge_detects_stops_both_arms(run):
    first = run.graphs[0]
    handle_target = first.handle_target
    first.handle_target = lambda timing, frame, position: handle_target(
        timing, frame, add_vectors(position, (0.0, 0.0, -0.02))
    )
    reasons = get_stop_reasons(run.advance_by(0.4))
    assert reasons[0].is_target_fault
    assert reasons[1] is Reason.PARTNER_FAULT


def test_operator_with_engage_false_presses_the_pedal_and_waits():
    run = OfflineRun(scripted_operator={"engage": False}).advance_by(8)
    graph = run.graphs[0]
    assert (graph.bridge.state, graph.log.sent) == ("shadow", [])
    assert graph.engage(run.now) is None
    graph.handle_pedal(Timing(run.now, run.now, 0.0), False)
    assert get_stop_reasons(run.advance_by(0.01)) == [Reason.PEDAL_UP]


def test_two_teleoperated_arms_track_one_heart_and_stay_apart(teleoperated_run):
    run, since = teleoperated_run, START + 15
    assert get_stop_reasons(run) == [None, None]
    assert max(run.compute_rmse(index, since) for index in (0, 1)) < 0.0006
    assert np.linalg.norm(run.get_tips(0, START)[1] - run.get_tips(1, START)[1], axis=1).min() > 0.01


@pytest.mark.parametrize("index", [0, 1])
def test_master_is_aligned_then_freed_again_after_the_shared_clutch(teleoperated_run, index):
    log = teleoperated_run.graphs[index].log
    free_time = next(time for time, command in log.master_commands if command.free)
    master = next(sample for time, sample in log.master if time >= free_time)
    tool = next(pose for time, pose in log.measured if time >= free_time)
    assert compute_rotation_angle(log.master[0][1].pose.orientation, tool.orientation) > 1
    assert compute_rotation_angle(master.pose.orientation, tool.orientation) < np.radians(5)
    release_time = next(time for time, is_pressed in log.clutch if not is_pressed)
    offsets = [report.offset for time, report in log.reports if 0 < time - release_time < 2]
    assert np.ptp(offsets, axis=0)[0] > 0.002
