"""Runs the folds of `stillheart gestures benchmark`, and writes its predictions, tables and plots."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from rich.console import Console
from rich.progress import track
from rich.table import Table

from stillheart.gestures.dataset import read_dataset
from stillheart.gestures.plots import save_ribbon
from stillheart_core.errors import StillheartError
from stillheart_core.gestures.metrics import Scores, Segment, find_segments
from stillheart_core.gestures.names import SUTURING
from stillheart_core.gestures.settings import UNKNOWN_LABEL
from stillheart_training.gestures import benchmark, datasets, scores
from stillheart_training.gestures.benchmark import DECODERS, SEARCH_TIMES, Outcome, summarise_method
from stillheart_training.gestures.recipe import PRESETS, Recipe
from stillheart_training.gestures.trials import Dataset, ignore_progress

# Gao et al., Table II: accuracy, edit, and F1 at 10, 25 and 50.
PUBLISHED = {
    "MsM-CRF": (71.78,),
    "Seg-ST-CNN": (74.22, 66.56),
    "TCN": (81.4, 83.1),
    "TCN + deep RL": (81.43, 87.96, 92.0, 90.5, 82.2),
    "policy": (81.52, 87.87, 92.20, 90.86, 82.77),
    "value": (80.91, 88.34, 92.32, 90.10, 81.36),
    "search": (81.67, 88.53, 92.68, 90.99, 83.15),
}
# Their Table I: accuracy and edit of the value network's search, then of both networks'.
PUBLISHED_BY_TIMES = {
    0: (80.91, 88.34, 81.67, 87.94),
    10: (80.99, 87.74, 81.67, 88.53),
    20: (80.99, 87.74, 81.70, 88.24),
    30: (81.02, 88.16, 81.61, 88.22),
    40: (81.01, 88.16, 81.69, 87.86),
}
SCORE_RECIPE = PRESETS["paper"]
SCORE_OPTIONS = (
    "short_step",
    "long_step",
    "transition_cost",
    "imitation_updates",
    "policy_steps",
    "value_updates",
    "seed",
)
STACKING_NOTE = (
    "Scores: Lea et al. (CVPR 2017); labels: JIGSAWS (Gao et al., 2014). The decoders train on the other "
    "surgeons' scores, which came from TCNs that had seen the test surgeon. The paper trains its own TCN."
)


class Benchmark(NamedTuple):
    jobs: dict[tuple[str, str], Any]  # by input and held-out operator
    dataset: Dataset  # for its gestures and rate
    recipe: Recipe
    is_jigsaws: bool
    """Whether to compare with the paper, and write class indices at the model's rate instead of labels."""
    note: str = ""


def plan_score_benchmark(directory: Path, recipe: Recipe) -> Benchmark:
    if not directory.is_dir():
        raise StillheartError(f"there is no directory {directory}: run `stillheart data`, or give --scores")
    recipe.get_steps(scores.RATE_HZ)
    for name in Recipe.get_fields():
        if name not in SCORE_OPTIONS and recipe.get_value(name) != SCORE_RECIPE.get_value(name):
            raise StillheartError(
                f"--{name.replace('_', '-')} is for --dataset, --jigsaws or --features, not for scores"
            )
    jobs = {
        (name, surgeon): delayed(benchmark.run_score_fold)(
            trials, surgeon, recipe, DECODERS | (SEARCH_TIMES if name == "video" else {})
        )
        for name, trials in scores.read_inputs(directory).items()
        for surgeon in datasets.SURGEONS
    }
    return Benchmark(
        jobs, Dataset("", scores.GESTURES, scores.RATE_HZ, SUTURING), recipe, True, STACKING_NOTE
    )


def plan_pipeline_benchmark(directory: Path, source: str, recipe: Recipe) -> Benchmark:
    """`source` is the flag that named `directory`: dataset, jigsaws or features."""
    if source == "features":
        folds = {
            surgeon: datasets.read_lea_features(directory, surgeon, recipe) for surgeon in datasets.SURGEONS
        }
    else:
        dataset = read_dataset(directory, recipe, ignore_progress)
        folds = {trial.operator: dataset for trial in dataset.trials}
    if len(folds) < 2:
        raise StillheartError(
            f"every trial in {directory} is by {next(iter(folds))}; the benchmark needs two operators"
        )
    name, decoders = (
        recipe.inputs.replace("both", "fused"),
        DECODERS | ({} if source == "dataset" else SEARCH_TIMES),
    )
    jobs = {
        (name, operator): delayed(benchmark.run_pipeline_fold)(own, operator, recipe, decoders)
        for operator, own in folds.items()
    }
    return Benchmark(jobs, next(iter(folds.values())), recipe, source != "dataset")


def run_benchmark(plan: Benchmark, job_count: int, directory: Path) -> None:
    """Run `job_count` folds at once, or with -1 one for each core."""
    results = Parallel(job_count, return_as="generator")(plan.jobs.values())
    outcomes: dict[str, list[Outcome]] = {}
    operator_scores: dict[str, dict[str, Any]] = {}
    for fold, (name, operator) in zip(
        track(results, "Folds", len(plan.jobs), transient=True), plan.jobs, strict=True
    ):
        outcomes.setdefault(name, []).extend(fold)
        for method in fold[0].labels:
            operator_scores.setdefault(f"{name}-{method}", {})[operator] = summarise_method(fold, method)
        for outcome in fold:
            _write_outcome(directory, name, plan, outcome)
    summaries = {
        name: {method: summarise_method(own, method) for method in own[0].labels}
        for name, own in outcomes.items()
    }
    record = {
        "version": 2,
        "recipe": dataclasses.asdict(plan.recipe),
        "scores": {
            f"{name}-{method}": row for name, rows in summaries.items() for method, row in rows.items()
        },
        "operators": operator_scores,
    }
    (directory / "results.json").write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
    console = Console(width=130, record=True, markup=False, highlight=False)
    if plan.is_jigsaws:
        console.print(_build_search_table(*next(iter(summaries.items()))))
    console.print(_build_main_table(summaries, plan.is_jigsaws), plan.note)
    console.save_text(str(directory / "tables.txt"))


def _write_outcome(directory: Path, name: str, plan: Benchmark, outcome: Outcome) -> None:
    trial, rate, gestures = (
        outcome.trial,
        plan.dataset.rate,
        np.array([*plan.dataset.gestures, UNKNOWN_LABEL]),
    )
    for method, labels in outcome.labels.items():
        path = directory / "predictions" / f"{name}-{method}" / f"{trial.name}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = labels[trial.labels >= 0] if plan.is_jigsaws else gestures[labels[trial.sample_indices]]
        path.write_text("".join(f"{line}\n" for line in lines.tolist()), encoding="utf-8")
    shown = {"truth": trial.labels} | {
        method: labels for method, labels in outcome.labels.items() if method not in SEARCH_TIMES
    }
    rows = {
        row: [
            Segment(start / rate, end / rate, label) for start, end, label in find_segments(gestures[labels])
        ]
        for row, labels in shown.items()
    }
    decisions = [(step.start / rate, step.confidence, step.searched) for step in outcome.steps["search"]]
    (directory / "plots").mkdir(exist_ok=True)
    save_ribbon(directory / "plots" / f"{name}-{trial.name}.png", rows, plan.dataset.names, decisions)


def _format_scores(values: Iterable[float]) -> list[str]:
    return [f"{value:.2f}" for value in values]


def _build_main_table(summaries: dict[str, dict[str, dict[str, float]]], has_published: bool) -> Table:
    columns = "input", "method", "accuracy", "edit", "F1@10", "F1@25", "F1@50", "searched", "unknown", "ECE"
    table = Table(
        *columns, title="Table II: leave one surgeon out" if has_published else "Leave one operator out"
    )
    for method, values in PUBLISHED.items() if has_published else ():
        table.add_row(
            "published: suturing video", method, *_format_scores(values), *["13%"] * (method == "search")
        )
    for name, rows in summaries.items():
        table.add_section()
        for method, row in rows.items():
            details: Sequence[str] = ()
            if "unknown" in row:
                details = f"{row['searched']:.0%}", f"{row['unknown']:.1%}", f"{row['calibration_error']:.3f}"
            if method not in SEARCH_TIMES:
                table.add_row(name, method, *_format_scores(row[field] for field in Scores._fields), *details)
    return table


def _build_search_table(name: str, rows: dict[str, dict[str, float]]) -> Table:
    table = Table(
        "search times",
        "value",
        "published",
        "policy + value",
        "published",
        title=f"Table I: accuracy / edit, {name}",
    )
    for times, published in PUBLISHED_BY_TIMES.items():
        value, both = (
            [rows[f"{method}-{times}"][key] for key in ("accuracy", "edit")] for method in ("value", "search")
        )
        table.add_row(
            str(times),
            *(" / ".join(_format_scores(pair)) for pair in (value, published[:2], both, published[2:])),
        )
    return table
