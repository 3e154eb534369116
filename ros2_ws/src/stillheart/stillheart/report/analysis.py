"""One run's metrics and figures."""

from __future__ import annotations

import math
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from stillheart.report import plots
from stillheart.report.gestures import compute_duration, compute_gesture_metrics
from stillheart.report.run import Run
from stillheart.report.timing import add_detail, compute_control_timing, compute_set_point_timing, find_stops
from stillheart.report.tracking import Tracking, compute_tracking
from stillheart.ros import topics
from stillheart_core.arrays import Floats
from stillheart_core.bridge.settings import UNCAPPED
from stillheart_core.evaluation.metrics import compute_scores
from stillheart_core.simulation.closed_loop import Trace

ERROR_KEYS = ("rmse_mm", "rmse_continuous_mm", "p99_mm", "peak_mm")


class Analysis(NamedTuple):
    metrics: dict[str, Any]
    figures: dict[str, str]
    """SVG by name."""
    error: Floats | None
    """Rows of time from the start and running RMSE, for comparing runs."""


def analyse_run(run: Run) -> Analysis:
    tracking, state, description = compute_tracking(run), run.state, run.description
    amplitude = run.get_parameters("dvrk_bridge").get("amplitude", UNCAPPED)
    metrics = {
        "bag": str(run.path),
        "arm": run.arm.short_name,
        "controller": run.get_parameters("compensation_controller").get(
            "controller", description.get("controller")
        ),
        **{key: description.get(key) for key in ("motion", "credit")},
        "mode": description.get("mode") or (state["mode"][-1] if state else None),
        "simulated": description.get("simulated", True if run.target_topic == topics.TRUTH else None),
        "replay": description.get("replay"),
        "reference": "truth" if run.target_topic == topics.TRUTH else "tracker",
        "duration_s": float(run.target.stamps[-1] - run.start),
        "target": _describe_target(run),
        "amplitude_cap_mm": 1000 * amplitude if amplitude < UNCAPPED else None,
        **_compute_tracking_metrics(run, tracking),
        **compute_control_timing(run),
        **compute_set_point_timing(run),
        "stops": find_stops(run),
        "last_state": {"state": state["state"][-1], **add_detail(run, math.inf, state["reason"][-1])}
        if state
        else None,
        "alarm_share": float(state["alarm"].mean()) if state else None,
        "gestures": compute_gesture_metrics(run, tracking.run if tracking else None),
        "problems": run.problems,
    }
    figures = {"timeline": plots.plot_timeline(run, tracking, [stop["time_s"] for stop in metrics["stops"]])}
    if tracking:
        figures["axes"] = plots.plot_axes(run, tracking)
    if metrics["gestures"]:
        figures["gestures"] = plots.plot_ribbon(run)
    return Analysis(
        _round_numbers(metrics),
        figures,
        plots.compute_running_error(tracking.run, run.start) if tracking else None,
    )


def _describe_target(run: Run) -> dict[str, Any]:
    stamps = run.target.stamps
    return {
        "topic": run.target_topic,
        "samples": len(stamps),
        "rate_hz": 1 / float(np.median(np.diff(stamps))),
        "duration_s": float(stamps[-1] - stamps[0]),
        "range_mm": (1000 * np.ptp(run.target.positions, axis=0)).tolist(),
        "dropped": run.dropped_pose_count,
    }


def _compute_tracking_metrics(run: Run, tracking: Tracking | None) -> dict[str, Any]:
    if tracking is None:
        other_keys = (
            "rms_force_n",
            "window",
            "baselines",
            "whole",
            "least_clearance_mm",
            "least_stand_off_mm",
        )
        return dict.fromkeys(ERROR_KEYS + other_keys)
    clearance = tracking.clearance
    return {
        **_score_window(run, tracking, tracking.first_scored_row),
        "whole": _score_window(run, tracking, 0),
        "least_clearance_mm": None if clearance is None else 1000 * float(clearance[:, 1].min()),
        "least_stand_off_mm": _compute_min_stand_off(run),
    }


def _compute_min_stand_off(run: Run) -> float | None:
    if run.state is None:
        return None
    heights = np.sum(run.state["offset"] * run.state["tissue_normal"], axis=1)
    return 1000 * float(heights[run.state["state"] == "engaged"].min())


def _score_window(run: Run, tracking: Tracking, first_row: int) -> dict[str, Any]:
    trace = tracking.run.slice_from(first_row)
    return {
        **_score_errors(trace),
        "rms_force_n": compute_scores([trace]).rms_force_n if run.state else None,
        "window": {
            "start_s": float(2 * trace.times[0, 0] - trace.times[0, 1] - run.start),
            "end_s": float(trace.times[-1, -1] - run.start),
            "seconds": compute_duration(trace.times),
            "frames": len(trace.times),
        },
        "baselines": {
            "pd": _score_errors(tracking.pd.slice_from(first_row)),
            "none": _score_errors(tracking.build_stationary_trace(first_row)),
        },
    }


def _score_errors(trace: Trace) -> dict[str, float]:
    scores = asdict(compute_scores([trace]))
    return {key: scores[key] for key in ERROR_KEYS}


def _round_numbers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _round_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_round_numbers(item) for item in value]
    if isinstance(value, float | np.floating):
        return round(float(value), 4) if math.isfinite(value) else None
    return value
