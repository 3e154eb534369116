"""The report's figures as SVG, of a size that does not grow with the run."""

from __future__ import annotations

import io
import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stillheart.gestures.plots import draw_ribbon
from stillheart.report.gestures import find_ribbon_segments
from stillheart.report.run import Run
from stillheart.report.timing import get_latencies
from stillheart.report.tracking import MAX_GAP, Tracking
from stillheart_core.arrays import Floats
from stillheart_core.control.control_loop import DEADLINE
from stillheart_core.simulation.closed_loop import Trace

RUN_COLOUR, TARGET_COLOUR, PD_COLOUR, STATIONARY_COLOUR, STOP_COLOUR = (
    "#0b7285",
    "#c2255c",
    "#e8890c",
    "#9aa3ad",
    "#c92a2a",
)
RUN_COLOURS = [
    RUN_COLOUR,
    TARGET_COLOUR,
    "#5f3dc4",
    PD_COLOUR,
    "#2b8a3e",
    "#1971c2",
    "#862e9c",
    "#a9711a",
    "#495057",
    "#74b816",
]
WIDTH = 10.0
MAX_POINTS = 700
CLOSE_UP_FRAMES = 150
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "stillheart",
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#adb5bd",
    "axes.labelcolor": "#343a40",
    "axes.xmargin": 0.0,
    "xtick.color": "#6c757d",
    "ytick.color": "#6c757d",
    "lines.linewidth": 1.2,
    "legend.frameon": False,
}


@contextmanager
def _create_panels(heights: Sequence[float], svg: io.StringIO, top: float = 0.35) -> Iterator[list[Axes]]:
    """Margins are fixed, so that time lines up from figure to figure."""
    with matplotlib.rc_context(STYLE):
        height = sum(heights) + top + 0.5
        figure = Figure(figsize=(WIDTH, height))
        figure.subplots_adjust(left=0.09, right=0.99, bottom=0.5 / height, top=1 - top / height, hspace=0.18)
        panels = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
        yield list(panels)
        panels[-1].set_xlabel("time (s)")
        figure.align_ylabels()
        document = io.StringIO()
        figure.savefig(document, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    svg.write(document.getvalue()[document.getvalue().index("<svg") :])


def _draw_legend(axes: Axes) -> None:
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=5, borderaxespad=0.1)


def plot_axes(run: Run, tracking: Tracking) -> str:
    """The last seconds of the scored window."""
    first_row = max(len(tracking.run.times) - CLOSE_UP_FRAMES, 0)
    measured, pd = tracking.run.slice_from(first_row), tracking.pd.slice_from(first_row)
    centre, times = measured.target.mean(axis=(0, 1)), measured.times[:, 1::2].ravel() - run.start
    lines: list[tuple[Floats, dict[str, Any]]] = [
        (measured.target, {"label": "target", "color": TARGET_COLOUR, "linewidth": 3.2, "alpha": 0.35}),
        (measured.tool, {"label": "tool", "color": RUN_COLOUR, "zorder": 3}),
        (pd.tool, {"label": "PD, simulated offline", "color": PD_COLOUR, "linewidth": 0.8}),
    ]
    with _create_panels([1.25] * 3, svg := io.StringIO()) as panels:
        for index, axes in enumerate(panels):
            for positions, style in lines:
                values = 1000 * (positions[:, 1::2, index].ravel() - centre[index])
                axes.plot(*_insert_gaps(times, values, MAX_GAP).T, **style)
            axes.set_ylabel(f"{'xyz'[index]} (mm)")
        _draw_legend(panels[0])
    return svg.getvalue()


def plot_timeline(run: Run, tracking: Tracking | None, stops: list[float]) -> str:
    """Error, clearance, force and latency over the whole run."""
    series: dict[str, tuple[Floats, Floats, np.ufunc]]
    series = {"target, z\n(mm)": (run.target.stamps, 1000 * run.target.positions[:, 2], np.maximum)}
    if tracking:
        series.clear()
        if tracking.clearance is not None:
            series["clearance\n(mm)"] = (
                tracking.clearance[:, 0],
                1000 * tracking.clearance[:, 1],
                np.minimum,
            )
            forces = np.linalg.norm(tracking.run.forces, axis=1)
            series["force\n(N)"] = (tracking.run.times[:, -1], forces, np.maximum)
    if len(command_latencies := get_latencies(run)):
        series["latency\n(ms)"] = (command_latencies[:, 0], 1000 * command_latencies[:, 1], np.maximum)
    with _create_panels([1.9] * bool(tracking) + [1.05] * len(series), svg := io.StringIO()) as panels:
        if tracking:
            _draw_errors(panels[0], run, tracking)
        for axes, (label, (times, values, reduction)) in zip(
            panels[bool(tracking) :], series.items(), strict=True
        ):
            starts = np.arange(0, len(times), -(-len(times) // MAX_POINTS))
            line = _insert_gaps(times[starts] - run.start, reduction.reduceat(values, starts), 1.0)
            axes.plot(*line.T, color=RUN_COLOUR, linewidth=0.9)
            axes.set_ylabel(label)
            if tracking:
                axes.axhline(0, color=TARGET_COLOUR if reduction is np.minimum else "none", linewidth=1)
            if label.startswith("latency") and values.max() > 500 * DEADLINE:
                axes.axhline(1000 * DEADLINE, color=STOP_COLOUR, linewidth=0.8, linestyle=":")
        for axes in panels:
            axes.vlines(stops, 0, 1, STOP_COLOUR, "--", transform=axes.get_xaxis_transform(), linewidth=0.9)
            axes.set_xlim(0, run.target.stamps[-1] - run.start)
    return svg.getvalue()


def _draw_errors(axes: Axes, run: Run, tracking: Tracking) -> None:
    traces = [
        (tracking.run, "this run", RUN_COLOUR, 1.8),
        (tracking.pd, "PD, simulated offline", PD_COLOUR, 1.2),
        (tracking.build_stationary_trace(0), "no compensation", STATIONARY_COLOUR, 1.2),
    ]
    for trace, label, colour, width in traces:
        axes.plot(*compute_running_error(trace, run.start).T, label=label, color=colour, linewidth=width)
    window = tracking.run.times[[tracking.first_scored_row, -1], [0, -1]] - run.start
    axes.axvspan(*window, color=RUN_COLOUR, alpha=0.08, linewidth=0, label="scored window")
    axes.set(ylabel="RMSE over 1 s\n(mm)", ylim=(0, None))
    _draw_legend(axes)


def compute_running_error(trace: Trace, start: float) -> Floats:
    """Rows of time from `start` and RMSE in mm over a second, or over longer in a long run."""
    squares = np.sum((trace.tool[:, -1] - trace.target[:, -1]) ** 2, axis=1)
    step = -(-len(squares) // MAX_POINTS)
    sums = np.concatenate([[0.0], np.cumsum(squares)])
    ends = np.arange(1, len(squares) + 1, step)
    starts = (ends - max(25, step)).clip(0)
    values = 1000 * np.sqrt((sums[ends] - sums[starts]) / (ends - starts))
    return _insert_gaps(trace.times[ends - 1, -1] - start, values, MAX_GAP)


def _insert_gaps(times: Floats, values: Floats, gap: float) -> Floats:
    """Rows of time and value, with NaN in each gap so that no line is drawn across it."""
    steps = np.diff(times)
    gaps = np.flatnonzero(steps > gap + 2 * (np.median(steps) if len(steps) else 0.0)) + 1
    return np.insert(np.stack([times, values], axis=1), gaps, np.nan, axis=0)


def plot_ribbon(run: Run) -> str:
    rows = find_ribbon_segments(run)
    with _create_panels([0.42 * len(rows)], svg := io.StringIO(), top=0.45) as (axes,):
        draw_ribbon(axes, rows, run.gesture_names)
        axes.set_xlim(0, run.target.stamps[-1] - run.start)
    return svg.getvalue()


def plot_comparison(errors: Sequence[Floats | None]) -> str:
    with _create_panels([2.4], svg := io.StringIO(), top=0.1) as (axes,):
        for error, colour in zip(errors, itertools.cycle(RUN_COLOURS)):
            if error is not None:
                axes.plot(*error.T, color=colour)
        axes.set(ylabel="RMSE over 1 s\n(mm)", ylim=(0, None))
    return svg.getvalue()
