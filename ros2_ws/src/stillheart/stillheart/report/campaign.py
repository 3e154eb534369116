"""The safety campaign's tables and plot."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from stillheart_core.campaign.faults import FAULTS
from stillheart_core.campaign.runner import Task

UNPREVENTABLE = [name for name, fault in FAULTS.items() if not fault.is_preventable]


def select_preventable(runs: pd.DataFrame) -> pd.DataFrame:
    """The hands-off runs in which a touch is the bridge's failure."""
    return runs[(runs["task"] == Task.HANDS_OFF) & ~runs["fault"].isin(UNPREVENTABLE)]


def build_tables(runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the tables that have rows, by title."""
    preventable, at_tissue = select_preventable(runs), runs[runs["task"] != Task.HANDS_OFF]
    unpreventable = runs[runs["fault"].isin(UNPREVENTABLE)]
    tables = {
        f"Hands off, by {column}": _summarise_clearance(preventable, [column])
        for column in ("fault", "heart", "tracker", "controller")
    }
    tables["Not guaranteed: coughs and a jammed arm"] = _summarise_clearance(
        unpreventable, ["fault", "tracker"]
    )
    added = at_tissue.pivot_table(
        index="heart", columns="task", values="added_mm", aggfunc=["median", "max"], sort=False
    )
    added.columns = pd.Index([f"{task}, {statistic}" for statistic, task in added.columns])
    tables["At the tissue: depth or pull added by a tracker fault, mm"] = added.round(1).reset_index()
    return {title: table for title, table in tables.items() if len(table)}


def plot_clearances(path: Path, runs: pd.DataFrame) -> None:
    """Each hands-off run's minimum clearance by fault and by heart, coloured by its stand-off."""
    runs = runs[runs["task"] == Task.HANDS_OFF].dropna(subset="clearance_mm")
    figure = Figure(
        figsize=(12, 2 + 0.22 * max(runs["fault"].nunique(), runs["heart"].nunique())), layout="constrained"
    )
    for index, (column, rows) in enumerate((("fault", runs), ("heart", select_preventable(runs))), 1):
        axes = figure.add_subplot(1, 2, index)
        positions, names = pd.factorize(rows[column])
        points = axes.scatter(rows["clearance_mm"], positions, c=rows["stand_off_mm"], s=8, vmin=5, vmax=30)
        labels = [f"{name} (not guaranteed)" if name in UNPREVENTABLE else name for name in names]
        axes.set_yticks(range(len(names)), labels, parse_math=False)
        axes.axvline(0.0, color="red", linewidth=1)
        axes.set(xlabel="minimum clearance in simulation, mm", title=f"By {column}")
        axes.invert_yaxis()
    figure.colorbar(points, label="stand-off at the onset, mm")
    figure.savefig(path, dpi=90)


def _summarise_clearance(runs: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    statistics = {
        "runs": ("engaged", "size"),
        "engaged, %": ("engaged", lambda engaged: round(100 * engaged.mean())),
        "touches": ("clearance_mm", lambda clearances: int((clearances <= 0).sum())),
        "min clearance, mm": ("clearance_mm", "min"),
        "median stand-off, mm": ("stand_off_mm", "median"),
    }
    return runs.groupby(columns, sort=False).agg(**statistics).round(1).reset_index()
