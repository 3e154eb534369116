"""A run as traces that the evaluation metrics can score, beside tuned PD and a stationary tool."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline

from stillheart.bags.poses import STAMP
from stillheart.report.run import ACTIVE_STATES, Run
from stillheart.ros import topics
from stillheart_core.arrays import Floats
from stillheart_core.errors import StillheartError
from stillheart_core.evaluation.protocols import MIN_DURATION, compute_rest_position
from stillheart_core.evaluation.tuning import tune_pd
from stillheart_core.motion.options import MAX_DURATION
from stillheart_core.motion.signal import Motion
from stillheart_core.plant import PERIOD, RATE_HZ, Plant
from stillheart_core.simulation.closed_loop import POINTS_PER_FRAME, Conditions, Trace, simulate_tracking
from stillheart_core.simulation.sensing import TrackerModel

MAX_GAP = 0.25
"""Positions are not interpolated across a longer gap, s."""
MIN_FRAME_COUNT = 5


class Tracking(NamedTuple):
    """Each trace has one row for each engaged frame of the target."""

    run: Trace
    pd: Trace
    first_scored_row: int
    clearance: Floats | None
    """Rows of time and clearance from the first engagement to the end, stops included."""

    def build_stationary_trace(self, first_row: int) -> Trace:
        """Return the trace of a tool held at the best fixed point."""
        trace = self.run.slice_from(first_row)
        return trace._replace(tool=np.broadcast_to(trace.target.mean(axis=(0, 1)), trace.target.shape))


def compute_tracking(run: Run) -> Tracking | None:
    """Return None if the arm was not engaged for `MIN_FRAME_COUNT` frames."""
    if run.tool is None:
        return None
    stamps, tool_stamps = run.target.stamps, run.tool.stamps
    frames = stamps[:: max(1, round(PERIOD / float(np.median(np.diff(stamps)))))]
    fractions = np.arange(1, POINTS_PER_FRAME + 1) / POINTS_PER_FRAME
    times = frames[:-1, None] + np.diff(frames)[:, None] * fractions
    times = times[
        (run.is_engaged(times) & is_covered(stamps, times) & is_covered(tool_stamps, times)).all(axis=1)
    ]
    if len(times) < MIN_FRAME_COUNT:
        return None
    if times[-1, -1] - times[0, 0] > MAX_DURATION:
        raise StillheartError(f"{run.path} spans over {MAX_DURATION / 3600:g} hours, the limit for a report")
    target_spline = CubicSpline(stamps, run.target.positions)
    tool = np.stack([CubicSpline(tool_stamps, axis)(times) for axis in run.tip_positions.T], axis=-1)
    target, clearance = target_spline(times), None
    if run.state is None:
        tool -= (tool - target).mean(axis=(0, 1))
        forces = np.zeros((len(times), 3))
    else:
        tool -= interpolate_linearly(run.state[STAMP], run.state["offset"], times)
        forces = np.nan_to_num(run.state["force"][run.find_state_rows(times[:, POINTS_PER_FRAME // 2])])
        engage_time = run.state[STAMP][np.isin(run.state["state"], ACTIVE_STATES)][0]
        rows = (tool_stamps >= engage_time) & is_covered(stamps, tool_stamps)
        normals = run.state["tissue_normal"][run.find_state_rows(tool_stamps[rows])]
        heights = np.sum((run.tip_positions[rows] - target_spline(tool_stamps[rows])) * normals, axis=1)
        clearance = np.stack([tool_stamps[rows], heights], axis=1)
    pd_trace = _simulate_pd(run, target_spline, times)
    return Tracking(Trace(times, target, tool, forces), pd_trace, len(times) * 4 // 5, clearance)


def is_covered(stamps: Floats, times: Floats) -> NDArray[np.bool_]:
    """Return whether each time lies between two stamps that are at most `MAX_GAP` apart."""
    following = np.searchsorted(stamps, times).clip(1, len(stamps) - 1)
    return (
        (times >= stamps[0]) & (times <= stamps[-1]) & (stamps[following] - stamps[following - 1] <= MAX_GAP)
    )


def interpolate_linearly(stamps: Floats, vectors: Floats, times: Floats) -> Floats:
    return np.stack([np.interp(times, stamps, axis) for axis in vectors.T], axis=-1)


def _simulate_pd(run: Run, target_spline: CubicSpline, times: Floats) -> Trace:
    """Simulate tuned PD on the paper's plant, from the first engaged frame, with the run's tracker."""
    start, stamps = times[0, -1] - PERIOD, run.target.stamps
    rows = np.rint((times[:, -1] - times[0, -1]) / PERIOD).astype(int)
    grid = start + PERIOD * np.arange(max(rows[-1], MIN_DURATION * RATE_HZ) + 2)
    linear = interpolate_linearly(stamps, run.target.positions, grid)
    motion = Motion("bag", RATE_HZ, np.where(is_covered(stamps, grid)[:, None], target_spline(grid), linear))
    plant = Plant().replace_values(run.description.get("plant", {}))
    tracker = TrackerModel().replace_values(run.description.get("tracker", {}))
    if run.target_topic != topics.TRUTH:
        # These positions already contain a tracker's noise.
        delay = float(np.median(run.target.received - stamps).clip(0.0, 0.5))
        tracker = TrackerModel(delay=max(round(delay / PERIOD), 1) * PERIOD * 0.999, noise=0.0)
    conditions = Conditions(plant, tracker)
    trace = simulate_tracking(
        tune_pd(motion, conditions),
        motion,
        start=0.0,
        steps=rows[-1] + 1,
        rest=compute_rest_position(motion),
        rng=np.random.default_rng(0),
        conditions=conditions,
    )
    return Trace(times, trace.target[rows], trace.tool[rows], trace.forces[rows])
