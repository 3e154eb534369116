"""A sweep's results as terminal tables. Each states its motion, its tracker and its baseline."""

from __future__ import annotations

import statistics
from dataclasses import dataclass
from functools import cached_property

from rich.console import Console
from rich.table import Column, Table

from stillheart_core.evaluation.sweep import Case, Result
from stillheart_core.motion.generator import SOURCE as GENERATED_SOURCE
from stillheart_core.plant import PERIOD
from stillheart_core.simulation.closed_loop import Conditions

HEADINGS = ("RMSE", "vs PD", "contin.", "p99", "peak", "clear.", "force", "settle")
LEGEND = (
    "Simulated. RMSE at frames (mm), its ratio to the baseline's, continuous RMSE, p99\n"
    "and peak error (mm), least clearance (mm), RMS force (N), time to settle (s)."
)


@dataclass(frozen=True)
class SweepReport:
    cases: list[Case]
    controller_names: list[str]
    protocol: str
    seed_count: int

    @cached_property
    def setting_values(self) -> dict[str, list[float]]:
        """The distinct values of each setting of `Conditions`, by dotted name."""
        return {
            name: list(dict.fromkeys(case.conditions.get_value(name) for case in self.cases))
            for name in Conditions.get_fields()
        }

    @cached_property
    def swept_names(self) -> list[str]:
        return [name for name, values in self.setting_values.items() if len(values) > 1]

    def format_conditions(self) -> str:
        """Return the first case's conditions, and the settings that vary from them."""
        swept = f"\nThose are the first values of the sweep over {', '.join(self.swept_names)}"
        return self.cases[0].conditions.format_summary() + (swept if self.swept_names else "")


def format_settings(case: Case, names: list[str]) -> list[str]:
    return [f"{name} {case.conditions.get_value(name):g}" for name in names]


def format_interval(result: Result) -> str:
    return "{:.3f} to {:.3f}".format(*result.rmse_interval_mm) if result.rmse_interval_mm else ""


def print_report(report: SweepReport, shows_horizons: bool) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    for case in report.cases:
        title = ", ".join(
            [case.motion.name, *format_settings(case, report.swept_names), f"{report.protocol} protocol"]
        )
        console.print(title, style="bold", soft_wrap=True)
        lines = [case.motion.format_summary(), case.conditions.format_summary(), f"Baseline: {case.baseline}"]
        console.print(*lines, *_list_notes(case), sep="\n", soft_wrap=True)
        console.print(
            _build_table(HEADINGS, {name: _format_scores(result) for name, result in case.results.items()})
        )
        if report.seed_count > 1:
            intervals = {name: [format_interval(result)] for name, result in case.results.items()}
            console.print(_build_table((f"RMSE, 95% interval over {report.seed_count} seeds",), intervals))
        if shows_horizons:
            errors = {name: case.results[name].forecast_rmse_mm for name in report.controller_names}
            headings = tuple(f"{1000 * PERIOD * row:.0f} ms" for row in range(max(map(len, errors.values()))))
            cells = {name: [f"{error:.3f}" for error in row] for name, row in errors.items()}
            console.print("Forecast RMSE (mm) by time after the command", _build_table(headings, cells))
        console.print()
    if len(report.cases) > 1:
        for name in report.controller_names:
            ratios = [case.results[name].ratio_to_tuned_pd for case in report.cases]
            mean, worst = statistics.mean(ratios), max(ratios)
            console.print(
                f"{name}: {mean:.3f} of tuned PD's error on average, {worst:.3f} at worst", soft_wrap=True
            )
    console.print(LEGEND, soft_wrap=True)


def _list_notes(case: Case) -> list[str]:
    """Return how the simulated tracker differs from the one that recorded a file."""
    motion, tracker, notes = case.motion, case.conditions.tracker, []
    if motion.source != GENERATED_SOURCE:
        if tracker.noise:
            notes.append(
                "The recording is the truth here, and the tracker adds noise to it (--noise 0 adds none)."
            )
        if abs(motion.rate_hz / tracker.rate_hz - 1) > 0.01:
            notes.append(
                f"The tracker samples this {motion.rate_hz:.4g} Hz recording at {tracker.rate_hz:g} Hz "
                "(--tracker-rate)."
            )
    return notes


def _format_scores(result: Result) -> list[str]:
    scores = result.scores
    errors = scores.rmse_mm, result.ratio_to_tuned_pd, scores.rmse_continuous_mm
    others = scores.p99_mm, scores.peak_mm, scores.least_clearance_mm, scores.rms_force_n
    settling = "-" if result.settling_s is None else f"{result.settling_s:.1f}"
    return [*(f"{error:.3f}" for error in errors), *(f"{other:.2f}" for other in others), settling]


def _build_table(headings: tuple[str, ...], rows: dict[str, list[str]]) -> Table:
    columns = (Column(heading, justify="right", no_wrap=True) for heading in headings)
    table = Table(Column("controller", overflow="fold"), *columns, box=None, pad_edge=False)
    for name, cells in rows.items():
        table.add_row(name, *cells)
    return table
