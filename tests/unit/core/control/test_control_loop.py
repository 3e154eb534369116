import numpy as np
import pytest

from stillheart_core.control.control_loop import ControlLoop, ControlSettings, FrameContext, ToolState
from stillheart_core.control.registration import Registration
from stillheart_core.control.target_filter import TargetChecks
from stillheart_core.controllers.predictive import Predictive
from stillheart_core.geometry import ZERO
from stillheart_core.timing.liveness import Timing

START, POSITION = 100.0, (0.01, 0.02, 0.03)


def run_loop(settings, rate_hz=25.0, get_delay=lambda time: 0.04, duration=2.0):
    """Return the loop, and for each command its time and the age of the newest pose."""
    loop, due, index, commands = ControlLoop(settings, "test"), START + 0.013, 0, []
    while due < START + duration:
        while (stamp := START + index / rate_hz) + (delay := get_delay(index / rate_hz)) <= due:
            loop.handle_target(Timing(stamp + delay, stamp, delay), "base", POSITION)
            index += 1
        loop.handle_tool_state(Timing(due, due, 0.0), "base", ToolState(1, POSITION, POSITION, ZERO, ZERO))
        if loop.step(due):
            commands.append((due - START, due - loop.target.timing.stamp))
        due = loop.get_next_tick_time(due)
    return loop, np.reshape(commands, (-1, 2))


@pytest.mark.parametrize(
    ("tracker_rate", "control_rate"), [(25.0, 25.0), (50.0, 25.0), (60.0, 30.0), (60.0, 60.0)]
)
def test_ticks_lock_to_frame_arrivals(tracker_rate, control_rate):
    _, commands = run_loop(ControlSettings(rate_hz=control_rate), tracker_rate)
    assert np.diff(commands[-20:, 0]) == pytest.approx(1 / control_rate, rel=0.005)
    assert commands[-20:, 1] == pytest.approx(0.0412, abs=0.0005)


@pytest.mark.parametrize(
    ("rate_hz", "delay", "message"),
    [(25.0, 0.085, "latency of 40 ms, not 85 ms"), (15.0, 0.04, "25 Hz, not 15 Hz")],
)
def test_policy_sends_no_commands_with_mismatched_tracker(rate_hz, delay, message):
    loop, commands = run_loop(ControlSettings("td3_lstm_invivo"), rate_hz, lambda time: delay)
    assert message in loop.tracker_check.mismatch
    assert not (commands[:, 0] > 0.4).any()
    assert len(run_loop(ControlSettings(), rate_hz, lambda time: delay)[1]) > 40


def test_mismatch_that_starts_later_warns_and_keeps_commanding():
    loop, commands = run_loop(
        ControlSettings("td3_lstm_invivo"), 25.0, lambda time: 0.04 + 0.03 * (time > 1.5), 4.0
    )
    assert "not 70 ms" in loop.tracker_check.mismatch
    assert len(commands) > 95


def test_context_and_beats_reach_controller_in_arm_frame_and_capture_time(monkeypatch):
    calls = []
    for method in ("observe_context", "observe_beat"):
        monkeypatch.setattr(Predictive, method, lambda self, *arguments: calls.append(arguments))
    quarter_turn = (0.0, 0.0, 0.5**0.5, 0.5**0.5)
    registration = Registration("camera", "base", (0.1, 0.0, 0.0), quarter_turn, 0.0, 0.02)
    loop = ControlLoop(ControlSettings(target=TargetChecks(latency=0.06), registration=registration), "test")
    loop.handle_tool_state(Timing(START, START, 0.0), "base", ToolState(1, ZERO, ZERO, ZERO, ZERO))
    loop.handle_tracker_status(FrameContext(START, np.diag([1.0, 2.0, 3.0]).ravel(), [0.01, 0.0, 0.0]))
    for stamp in (START, START + 0.04):
        loop.handle_target(Timing(stamp + 0.01, stamp, 0.01), "camera", POSITION)
    loop.handle_beat(Timing(START + 0.1, START + 0.07, 0.03))
    loop.handle_beat(Timing(START + 0.1, 0.0, START + 0.1))
    (capture_time, covariance, neighbours), (r_peak_time,) = calls
    assert (capture_time, r_peak_time) == pytest.approx((START - 0.06, START + 0.07))
    assert covariance == pytest.approx(np.diag([2.0, 1.0, 3.0]))
    assert neighbours == pytest.approx(np.array([[0.1, 0.01, 0.0]]))


def test_second_bridge_gets_commands_only_after_the_first_is_silent():
    loop, epochs = ControlLoop(ControlSettings(), "test"), []
    for now in (START + 0.04 * np.arange(40)).tolist():
        loop.handle_target(Timing(now, now - 0.04, 0.04), "base", POSITION)
        for epoch in (1, 2) if now < START + 0.8 else (2,):
            state = ToolState(epoch, POSITION, POSITION, ZERO, ZERO)
            loop.handle_tool_state(Timing(now, now, 0.0), "base", state, f"bridge {epoch}")
        epochs.append((command := loop.step(now)) and command.epoch)
    assert set(epochs[10:20]) == {1}
    assert set(epochs[-5:]) == {2}
