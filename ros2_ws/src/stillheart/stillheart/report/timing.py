"""Rates, deadlines and stops."""

from __future__ import annotations

from typing import Any

import numpy as np

from stillheart.bags.poses import STAMP
from stillheart.report.run import ACTIVE_STATES, MAX_STATE_AGE, Run, find_latest_rows
from stillheart.ros import topics
from stillheart_core.arrays import Floats
from stillheart_core.control.control_loop import DEADLINE
from stillheart_core.plant import RATE_HZ

CONTROL_KEYS = ("rate_hz", "missed_deadlines", "latency_p99_ms", "latency_max_ms")


def get_latencies(run: Run) -> Floats:
    """Rows of time and latency. A command carries the latency of the one before it, and zero if unknown."""
    if (commands := run.columns.get(topics.COMMAND)) is None:
        return np.empty((0, 2))
    rows = np.stack([commands[STAMP], commands["previous_latency"]], axis=1)
    return rows[(rows[:, 1] > 0) & np.isfinite(rows[:, 1])]


def compute_control_timing(run: Run) -> dict[str, Any]:
    """A deadline is missed by a late command, and by a tick that sends none while engaged."""
    timing: dict[str, Any] = dict.fromkeys(CONTROL_KEYS)
    if (commands := run.columns.get(topics.COMMAND)) is None or len(commands[STAMP]) < 2:
        return timing
    intervals, command_latencies = _get_engaged_intervals(run, commands[STAMP]), get_latencies(run)[:, 1]
    rate_hz = run.get_parameters("compensation_controller").get("rate_hz", RATE_HZ)
    skipped_count = int((np.rint(intervals * rate_hz) - 1).clip(0).sum())
    timing["rate_hz"] = 1 / float(intervals.mean()) if intervals.any() else None
    timing["missed_deadlines"] = skipped_count + int((command_latencies > DEADLINE).sum())
    if len(command_latencies):
        timing["latency_p99_ms"] = 1000 * float(np.percentile(command_latencies, 99))
        timing["latency_max_ms"] = 1000 * float(command_latencies.max())
    return timing


def compute_set_point_timing(run: Run) -> dict[str, Any]:
    """Jitter is an interval's distance from the mean interval."""
    intervals = _get_engaged_intervals(run, run.set_point_times)
    if not intervals.any():
        return {"set_point_rate_hz": None, "set_point_jitter_p99_ms": None}
    return {
        "set_point_rate_hz": 1 / float(intervals.mean()),
        "set_point_jitter_p99_ms": 1000 * float(np.percentile(np.abs(intervals - intervals.mean()), 99)),
    }


def _get_engaged_intervals(run: Run, times: Floats) -> Floats:
    """Return the intervals while engaged, or all of them if the arm never engaged."""
    is_engaged = run.is_engaged(times)
    return np.diff(times)[is_engaged[:-1] & is_engaged[1:]] if is_engaged.any() else np.diff(times)


def find_stops(run: Run) -> list[dict[str, Any]]:
    """Return the time and the reason of each stop."""
    stops = []
    if run.state is not None:
        stamps, is_active = run.state[STAMP], np.isin(run.state["state"], ACTIVE_STATES)
        ends = np.flatnonzero(is_active[:-1] & ~is_active[1:]) + 1
        stops += [(stamps[row], run.state["reason"][row]) for row in ends]
        silences = np.diff(stamps, append=run.target.stamps[-1])
        stops += [(t, "the bridge fell silent") for t in stamps[is_active & (silences > 4 * MAX_STATE_AGE)]]
    if watchdog := run.columns.get(topics.WATCHDOG):
        is_takeover = np.diff(watchdog["data"].astype(int), prepend=0) > 0
        stops += [(time, "the watchdog took the arm") for time in watchdog["received"][is_takeover]]
    return [
        {"time_s": float(time - run.start), **add_detail(run, time, reason)} for time, reason in sorted(stops)
    ]


def add_detail(run: Run, time: float, reason: str) -> dict[str, str]:
    """Return `reason`, with the figures that the bridge gave for it just after `time`, if any."""
    safety = run.columns.get(topics.SAFETY)
    detail = (
        safety["detail"][find_latest_rows(safety[STAMP], np.array([time + MAX_STATE_AGE]))][0]
        if safety
        else ""
    )
    return {"reason": reason, "detail": detail} if detail else {"reason": reason}
