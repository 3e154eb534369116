"""A run's learning curves as a picture."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure


def plot_curves(record: dict[str, Any], path: Path) -> None:
    curve = {name: [point[name] for point in record["curve"]] for name in record["curve"][0]}
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    figure.suptitle(f"{record['recipe']['learner']} on {record['motion']}", parse_math=False)
    reward, error = figure.subplots(1, 2)
    reward.plot(curve["updates"], curve["reward_per_step"])
    reward.set(xlabel="updates of the actor", ylabel="validation reward per step")
    error.plot(curve["cpu_seconds"], curve["validation_rmse_mm"])
    error.set(xlabel="CPU time, s", ylabel="validation RMSE, mm", ylim=(0, None))
    figure.savefig(path, dpi=110)
