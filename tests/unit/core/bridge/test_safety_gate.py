import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.fuzz_bridge import find_violations, run_sequence

from stillheart_core.bridge.command_monitor import CommandMonitor
from stillheart_core.bridge.gate import SafetyGate, State
from stillheart_core.bridge.limiter import Limiter, Limits
from stillheart_core.control.command import Command
from stillheart_core.control.reasons import Fault, Reason
from stillheart_core.control.registration import Registration
from stillheart_core.control.target_filter import TargetChecks, TargetFilter
from stillheart_core.control.virtual_tool import PathPoint
from stillheart_core.errors import StillheartError
from stillheart_core.geometry import ZERO
from stillheart_core.timing.liveness import Timing

faults = st.sampled_from(Reason).map(Fault)
events = st.one_of(
    st.tuples(st.just("update_health"), st.none() | faults),
    st.tuples(st.just("engage"), st.none() | faults),
    st.tuples(st.just("stop"), faults),
    st.tuples(st.sampled_from(["finish_ramp", "restart_ramp", "finish_stop"])),
)
HOME = (0.0, 0.0, -0.12)


@given(st.lists(events, min_size=10, max_size=60))
def test_only_an_accepted_engage_starts_motion_and_every_stop_ends_it(sequence):
    gate = SafetyGate()
    for name, *arguments in sequence:
        was_following, was_commanding, reason = (
            gate.state.is_following,
            gate.state.is_commanding,
            gate.stop_fault,
        )
        getattr(gate, name)(*arguments)
        accepted = (name, arguments) == ("engage", [None]) and not was_commanding
        assert gate.state.is_following == (accepted or (was_following and name != "stop"))
        if name == "stop" and was_following:
            assert (gate.state, gate.stop_fault) == (State.STOPPING, arguments[0])
        elif not accepted:
            assert gate.stop_fault == reason


@pytest.mark.slow
def test_corrupted_inputs_never_produce_a_setpoint_outside_the_limits():
    assert {seed: broken for seed in range(150) if (broken := find_violations(seed))} == {}


@pytest.mark.slow
def test_corrupted_sequences_move_the_tool():
    travels = [max(math.dist(points[0], p) for p in points) for points, _ in map(run_sequence, range(50))]
    assert sum(travel > 0.005 for travel in travels) > 25


@given(
    st.lists(st.tuples(st.floats(1e-4, 0.1), st.floats(), st.floats(-9, 9), st.integers(1, 80)), max_size=8)
)
def test_limiter_alone_keeps_to_the_workspace(requests):
    limits, now = Limits(), 0.0
    limiter = Limiter(limits, now, HOME)
    for dt, goal, velocity, ticks in requests:
        for _ in range(ticks):
            now += dt
            point = limiter.limit_path(now, PathPoint((goal, 0.0, goal), (velocity, 0.0, velocity), ZERO))
            assert max(map(abs, point.velocity)) <= limits.speed + limits.acceleration * 0.02
            assert abs(point.position[0]) <= 0.15 + 1e-9
            assert -0.25 - 1e-9 <= point.position[2] <= -0.045 + 1e-9
            assert limits.contains(limiter.limit_setpoint((goal, goal, goal)))


def test_limiter_reaches_a_step_without_overshoot():
    limiter = Limiter(Limits(), 0.0, HOME)
    goal = PathPoint((0.02, 0.0, -0.12), ZERO, ZERO)
    path = [limiter.limit_path(0.004 * tick, goal).position[0] for tick in range(1, 100)]
    assert max(path) < 0.0201
    assert path[-1] == pytest.approx(0.02, abs=1e-6)


def send_pose(target, now, position=HOME, frame="arm", age=0.04):
    return target.accept_pose(Timing(now, now - age, age), frame, position, "arm")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"position": (math.nan, 0.0, 0.0)}, Reason.TARGET_INVALID),
        ({"position": (math.inf, -math.inf, 0.0)}, Reason.TARGET_INVALID),
        ({"position": ZERO}, Reason.TARGET_INVALID),
        ({"age": 10.04}, Reason.TARGET_INVALID),
        ({"age": 0.08}, Reason.TARGET_INVALID),
        ({"age": 0.2}, Reason.TARGET_INVALID),
        ({"age": -0.1}, Reason.TARGET_CLOCK),
        ({"age": 5.0}, Reason.TARGET_CLOCK),
        ({"position": (0.0, 0.0, -120.0)}, Reason.TARGET_UNITS),
        ({"frame": "camera"}, Reason.TARGET_FRAME),
        ({"frame": ""}, Reason.TARGET_FRAME),
        ({"position": (0.02, 0.0, -0.12)}, Reason.TARGET_JUMPED),
    ],
)
def test_invalid_pose_is_dropped_and_reported_after_the_timeout(change, reason):
    target = TargetFilter(TargetChecks(), Registration())
    assert target.find_fault(10.0).reason is Reason.TARGET_LOST
    assert send_pose(target, 10.0)
    assert not send_pose(target, 10.04 - 1e-9, **change)
    assert (target.position, target.find_fault(10.18), target.find_fault(10.19).reason) == (
        HOME,
        None,
        reason,
    )
    assert send_pose(target, 10.2)


def test_registered_frame_is_converted():
    registration = Registration("camera", "arm", (0.0, 0.0, -0.07), (1.0, 0.0, 0.0, 0.0), 0.0, 0.01)
    target = TargetFilter(TargetChecks(), registration)
    assert send_pose(target, 10.0, (0.01, 0.02, 0.05), "camera")
    assert target.position == pytest.approx((0.01, -0.02, -0.12))


def test_low_target_rate_is_a_fault_with_its_figures():
    target = TargetFilter(TargetChecks(), Registration())
    for frame in range(30):
        send_pose(target, now := 10 + 0.17 * frame)
    assert target.find_fault(now) == (
        Reason.TARGET_SLOW,
        "target pose rate is 6.2 Hz, below the minimum of 7 Hz",
    )


@pytest.mark.parametrize(
    "change",
    [
        {"force": (math.nan, 0, 0)},
        {"force": (0, 5.1, 0)},
        {"next_force": (0, 0, math.nan)},
        {"forecast": (0, 0, math.inf)},
        {"forecast": ()},
    ],
)
def test_invalid_command_is_a_fault_at_once(change):
    monitor, good = CommandMonitor(5.0), Command("a", 1, ZERO, ZERO, 0.05, 0.04, HOME, (0.0,))
    assert monitor.accept_command(Timing(10.0, 10.0, 0.0), good, 1)
    assert monitor.find_fault(10.0) is None
    assert not monitor.accept_command(Timing(10.04, 10.04, 0.0), good._replace(**change), 1)
    assert monitor.find_fault(10.04).reason is Reason.CONTROLLER_INVALID


def test_latency_is_subtracted_once_and_counts_towards_max_age():
    target = TargetFilter(TargetChecks(latency=0.06), Registration())
    assert send_pose(target, 10.0, age=0.001)
    assert target.timing == pytest.approx((10.0, 9.939, 0.061))
    assert not send_pose(target, 10.5, age=0.35)


def test_negative_latency_is_refused():
    with pytest.raises(StillheartError, match=r"latency is -0\.02"):
        TargetChecks(latency=-0.02)


def test_each_reason_has_its_own_fix():
    """Members with equal values would be aliases, with one name on the wire."""
    assert len(Reason) == len(Reason.__members__)
