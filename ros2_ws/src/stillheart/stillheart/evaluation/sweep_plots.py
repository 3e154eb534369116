"""A sweep's figure: tracking error against the swept setting, and forecast error against horizon."""

from __future__ import annotations

import itertools
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stillheart.evaluation.tables import SweepReport, format_settings
from stillheart_core.evaluation.sweep import Case, Result
from stillheart_core.plant import PERIOD
from stillheart_core.simulation.closed_loop import Conditions

DPI = 150
LINE_STYLES = ("-", "--", ":", "-.")
# Names are plain text, and journals require TrueType fonts.
STYLE: Any = {
    "text.parse_math": False,
    "pdf.fonttype": 42,
    "font.size": 9,
    "axes.grid": True,
    "grid.alpha": 0.3,
}


@matplotlib.rc_context(STYLE)
def plot_sweep(report: SweepReport, path: Path) -> None:
    groups = [list(cases) for _, cases in itertools.groupby(report.cases, lambda case: case.motion)]
    figure = Figure(figsize=(10, 1 + 2.8 * len(groups)), layout="constrained")
    for cases, (left, right) in zip(groups, figure.subplots(len(groups), 2, squeeze=False), strict=True):
        if report.swept_names:
            _plot_error_curves(left, cases, report.swept_names)
        else:
            results = list(cases[0].results.values())
            colours = [f"C{index}" for index in range(len(results))]
            rmse = [result.scores.rmse_mm for result in results]
            left.barh(list(cases[0].results), rmse, xerr=_get_error_bars(results), color=colours, capsize=3)
            left.set(xlabel="RMSE (mm)", axisbelow=True)
            left.invert_yaxis()
        left.set_title(cases[0].motion.name)
        for index, name in enumerate(report.controller_names):
            errors = cases[0].results[name].forecast_rmse_mm
            right.plot(1000 * PERIOD * np.arange(len(errors)), errors, ".-", color=f"C{index}", label=name)
        right.set(xlabel="time after the command (ms)", ylabel="forecast RMSE (mm)", ylim=(0, None))
        right.set_title(", ".join(format_settings(cases[0], report.swept_names)))
        right.legend(frameon=False)
    bars = f"; bars are 95% intervals over {report.seed_count} seeds" if report.seed_count > 1 else ""
    caption = f"Simulated, {report.protocol} protocol; PD is tuned for each case{bars}"
    figure.supxlabel(f"{caption}\n{report.format_conditions()}", fontsize=8)
    figure.savefig(path, dpi=DPI, bbox_inches="tight")


def _plot_error_curves(axes: Axes, cases: list[Case], swept_names: list[str]) -> None:
    """Plot against the setting with the most values, with a line style for each combination of the others."""
    x_name = max(swept_names, key=lambda name: len({case.conditions.get_value(name) for case in cases}))
    series: dict[str, list[Case]] = {}
    for case in sorted(cases, key=lambda case: case.conditions.get_value(x_name)):
        labels = format_settings(case, [name for name in swept_names if name != x_name])
        series.setdefault("".join(f", {label}" for label in labels), []).append(case)
    for style, (suffix, members) in zip(itertools.cycle(LINE_STYLES), series.items()):
        x = [case.conditions.get_value(x_name) for case in members]
        for index, name in enumerate(members[0].results):
            results = [case.results[name] for case in members]
            rmse = [result.scores.rmse_mm for result in results]
            axes.errorbar(
                x,
                rmse,
                _get_error_bars(results),
                fmt=f".{style}C{index % 10}",
                capsize=3,
                label=name + suffix,
            )
    axes.set(
        xlabel=f"{x_name}: {Conditions.get_fields()[x_name].metadata['help']}",
        ylabel="RMSE (mm)",
        ylim=(0, None),
    )
    axes.legend(frameon=False, fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))


def _get_error_bars(results: list[Result]) -> np.ndarray | None:
    if results[0].rmse_interval_mm is None:
        return None
    intervals = np.array([result.rmse_interval_mm for result in results], float)
    means = np.array([result.scores.rmse_mm for result in results], float)
    return np.abs(intervals.T - means)
