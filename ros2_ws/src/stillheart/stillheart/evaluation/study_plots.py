"""The robustness study's figures."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

DPI = 90
MARKERS = {"first_5_s": ("first 5 s", "x"), "last_fifth": ("last fifth", "o")}


def plot_ratios(path: Path, panels: dict[str, dict[str, dict[str, dict[str, float]]]]) -> None:
    """`panels[title][case][controller][span]` is a ratio to tuned PD."""
    rows = max(map(len, panels.values()))
    columns = min(len(panels), 3)
    panel_rows = -(-len(panels) // columns)
    controller_count = len(next(iter(next(iter(panels.values())).values())))
    legend_height = 0.25 * len(MARKERS) * controller_count / columns
    figure = Figure(
        figsize=(5 * columns, panel_rows * (1.2 + 0.21 * rows) + legend_height), layout="constrained"
    )
    for index, (title, cases) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(panel_rows, columns, index)
        for colour, name in enumerate(next(iter(cases.values()))):
            for span, (label, marker) in MARKERS.items():
                ratios = [case[name][span] for case in cases.values()]
                axes.plot(ratios, range(len(cases)), marker, color=f"C{colour}", label=f"{name}, {label}")
        axes.axvline(1.0, color="grey", linewidth=1)
        axes.set_yticks(range(len(cases)), list(cases), fontsize=8, parse_math=False)
        axes.set_title(title, fontsize=10, parse_math=False)
        axes.set(xlabel="simulated RMSE / tuned PD's", xlim=(0, None), ylim=(len(cases) - 0.5, -0.5))
        axes.grid(axis="y", alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=columns, frameon=False)
    figure.savefig(path, dpi=DPI, bbox_inches="tight")


def plot_learning_curves(path: Path, curves: dict[str, dict[str, dict[int, float]]]) -> None:
    """`curves[controller][motion][seconds observed]` is an RMSE in mm."""
    figure = Figure(figsize=(3 + 4.5 * len(curves), 3.8), layout="constrained")
    panels = np.ravel(figure.subplots(1, len(curves), sharey=True))
    for axes, (name, by_motion) in zip(panels, curves.items(), strict=True):
        for motion, curve in by_motion.items():
            axes.plot(list(curve), list(curve.values()), ".-", label=motion.replace("$", r"\$"))
        axes.set_title(name, parse_math=False)
        axes.set(xlabel="seconds observed", ylabel="simulated RMSE (mm)")
        axes.grid(alpha=0.3)
    panels[0].set_ylim(bottom=0)
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False, fontsize=8
    )
    figure.savefig(path, dpi=DPI)
