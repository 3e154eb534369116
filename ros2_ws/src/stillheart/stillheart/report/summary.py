"""The metrics in a terminal."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rich.console import Console
from rich.table import Column, Table

from stillheart_core.control.reasons import Fault, Reason

ROWS = [
    ("RMSE at frames (mm)", ("rmse_mm",), 3),
    ("  tuned PD, simulated offline", ("baselines", "pd", "rmse_mm"), 3),
    ("  no compensation", ("baselines", "none", "rmse_mm"), 3),
    ("RMSE, continuous (mm)", ("rmse_continuous_mm",), 3),
    ("RMSE, whole engaged time (mm)", ("whole", "rmse_mm"), 3),
    ("peak error (mm)", ("peak_mm",), 2),
    ("least clearance (mm)", ("least_clearance_mm",), 2),
    ("control rate (Hz)", ("rate_hz",), 2),
    ("latency, p99 (ms)", ("latency_p99_ms",), 2),
    ("missed deadlines", ("missed_deadlines",), 0),
    ("gesture edit score", ("gestures", "edit"), 1),
]


def format_number(value: float | None, digits: int = 2) -> str:
    return "\N{EN DASH}" if value is None else f"{value:.{digits}f}"


def describe_reason(event: dict[str, Any]) -> str:
    """Return the "reason" of a stop or a state, with its "detail" and its fix."""
    reason = Reason.__members__.get(event["reason"].upper())
    return str(Fault(reason, event.get("detail", "")) if reason else event["reason"])


def list_run_labels(runs: Sequence[dict[str, Any]]) -> list[str]:
    """Return a distinct label for each run: its controller, and whatever else differs."""
    labels = [str(run["controller"] or run["bag"]) for run in runs]
    for suffixes in (
        [run["arm"] for run in runs],
        [run["bag"] for run in runs],
        [f"#{n + 1}" for n in range(len(runs))],
    ):
        if len(set(labels)) < len(labels) and len(set(suffixes)) > 1:
            labels = [
                label if label == suffix else f"{label} {suffix}"
                for label, suffix in zip(labels, suffixes, strict=True)
            ]
    return labels


def print_summary(metrics: dict[str, Any]) -> None:
    """Print what `write_report` returns."""
    runs = [arm for run in metrics.get("runs", [metrics]) for arm in (run, *run["other_arms"])]
    labels = list_run_labels(runs)
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    for bag, target in {run["bag"]: run["target"] for run in runs}.items():
        extent = " x ".join(f"{value:.1f}" for value in target["range_mm"])
        console.print(
            f"{bag}: {target['topic']}, {target['samples']:,} samples at {target['rate_hz']:.4g} Hz, "
            f"{target['duration_s']:.1f} s, range {extent} mm, {target['dropped']:,} dropped"
        )
    columns = [Column(label, justify="right", overflow="fold") for label in labels]
    table = Table(Column("last fifth of the engaged time", no_wrap=True), *columns, box=None)
    for heading, keys, digits in ROWS:
        values = runs
        for key in keys:
            values = [value.get(key) if value else None for value in values]
        if any(value is not None for value in values):
            table.add_row(heading, *(format_number(value, digits) for value in values))
    console.print(table)
    for label, run in zip(labels, runs, strict=True):
        prefix = f"{label}: " if len(runs) > 1 else ""
        if cap := run["amplitude_cap_mm"]:
            console.print(
                f"{prefix}amplitude caps the motion at {cap:g} mm; the error includes the motion beyond that"
            )
        for stop in run["stops"]:
            console.print(f"{prefix}stopped at {stop['time_s']:.1f} s: {describe_reason(stop)}")
        if run["window"] is None:
            reason = describe_reason(run["last_state"]) if run["last_state"] else ""
            console.print(f"{prefix}no engaged time to score{reason and f': {reason}'}")
