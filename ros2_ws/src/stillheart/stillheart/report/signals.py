"""A run's signals on one time base, as a pandas table."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline

from stillheart.bags.poses import STAMP
from stillheart.report.gestures import find_gesture_labels
from stillheart.report.run import Run, Sources, load_runs
from stillheart.report.tracking import interpolate_linearly, is_covered
from stillheart_core.arrays import Floats
from stillheart_core.errors import StillheartError, build_unknown_name_error

MAX_RATE_HZ = 1000.0
MAX_ROW_COUNT = 5_000_000


def read_signals(
    path: str | Path,
    start: float = 0.0,
    end: float = math.inf,
    rate: float = 50.0,
    arm: str | None = None,
    sources: Sources = Sources(),
) -> pd.DataFrame:
    """Return one row each 1 / `rate` s from `start` to `end`, in seconds from the first target pose.

    An unknown value is NaN or an empty string. The error is known only while the arm is engaged.
    """
    if not (0 <= start <= end and 0 < rate <= MAX_RATE_HZ):
        raise StillheartError(
            f"start ({start:g} s) must be from 0 to end ({end:g} s), "
            f"and rate ({rate:g} Hz) from 0 to {MAX_RATE_HZ:g}"
        )
    runs = {run.arm.short_name: run for run in load_runs(Path(path), sources, requires_tool=False)}
    if (arm := arm or next(iter(runs))) not in runs:
        raise build_unknown_name_error("arm", arm, runs)
    run = runs[arm]
    if start > (duration := float(run.target.stamps[-1] - run.start)):
        raise StillheartError(f"start is {start:g} s, but {path} ends at {duration:.1f} s")
    if (row_count := int((min(end, duration) - start + 1e-6) * rate) + 1) > MAX_ROW_COUNT:
        raise StillheartError(
            f"{row_count:,} rows are over the limit of {MAX_ROW_COUNT:,}; lower the rate or the duration"
        )
    offsets = start + np.arange(row_count) / rate
    table = pd.DataFrame(
        {"time_s": offsets} | _compute_signals(run, np.minimum(run.start + offsets, run.target.stamps[-1]))
    )
    table.attrs = {
        "start_stamp": run.start,
        "arm": arm,
        "arms": list(runs),
        "gesture_names": run.gesture_names,
    }
    return table


def _compute_signals(run: Run, times: Floats) -> dict[str, Any]:
    unknown_vectors, unknown_text = np.full((len(times), 3), np.nan), np.full(len(times), "", object)
    target = _interpolate_positions(run.target.stamps, run.target.positions, times)
    tip = _interpolate_positions(run.tool.stamps, run.tip_positions, times) if run.tool else unknown_vectors
    offset, normal, state_signals = (
        unknown_vectors,
        unknown_vectors,
        {"state": unknown_text, "reason": unknown_text},
    )
    alarm = np.zeros(len(times), bool)
    if run.state is not None:
        rows, has_state = run.find_state_rows(times), run.has_state(times)
        offset = interpolate_linearly(run.state[STAMP], run.state["offset"], times)
        normal, alarm = run.state["tissue_normal"][rows], run.state["alarm"][rows] & has_state
        state_signals = {name: np.where(has_state, run.state[name][rows], "") for name in state_signals}
    elif run.tool:
        # As in the report, the mean offset over the whole bag is taken as intended.
        stamps = run.tool.stamps
        differences = run.tip_positions - _interpolate_positions(
            run.target.stamps, run.target.positions, stamps
        )
        offset = np.broadcast_to(pd.DataFrame(differences).mean().to_numpy(), target.shape)
    offset = np.where(run.is_engaged(times)[:, None], offset, np.nan)
    vectors = {"target": target, "tip": tip, "error": tip - offset - target}
    return {
        **{
            f"{name}_{axis}_mm": 1000 * vectors[name][:, index]
            for name in vectors
            for index, axis in enumerate("xyz")
        },
        "error_mm": 1000 * np.linalg.norm(vectors["error"], axis=1),
        "clearance_mm": 1000 * np.sum((tip - target) * normal, axis=1),
        "stand_off_mm": 1000 * np.sum(offset * normal, axis=1),
        **state_signals,
        "alarm": alarm,
        "gesture": find_gesture_labels(run, times),
    }


def _interpolate_positions(stamps: Floats, positions: Floats, times: Floats) -> Floats:
    return np.where(is_covered(stamps, times)[:, None], CubicSpline(stamps, positions)(times), np.nan)
