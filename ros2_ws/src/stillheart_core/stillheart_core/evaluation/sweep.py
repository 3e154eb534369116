"""Controllers scored over motions, conditions and seeds, beside tuned PD and no compensation."""

from __future__ import annotations

import itertools
import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from joblib import Parallel, delayed

from stillheart_core.controllers import load_controller
from stillheart_core.errors import StillheartError
from stillheart_core.evaluation import metrics
from stillheart_core.evaluation.metrics import Scores, compute_ratio, compute_scores
from stillheart_core.evaluation.protocols import get_first_scored_frame, run_paper, run_whole
from stillheart_core.evaluation.tuning import TUNED_PD, describe_baseline, tune_pd
from stillheart_core.motion import Motion
from stillheart_core.simulation.closed_loop import Conditions, Trace

NO_COMPENSATION = "none"
MAX_RUN_COUNT = 100_000
MIN_PARALLEL_DURATION = 600.0
"""A sweep that simulates fewer seconds than this finishes before worker processes would have started."""

Protocol = Literal["unseen", "paper"]


class Run(NamedTuple):
    seed: int
    scores: Scores
    ratio_to_tuned_pd: float
    settling_s: float | None
    """None under the paper protocol, and for a controller that does not track."""
    forecast_rmse_mm: list[float]
    """At 0, 40, 80 ... ms after the command."""


class Result(NamedTuple):
    """One controller's runs, pooled."""

    scores: Scores
    ratio_to_tuned_pd: float
    settling_s: float | None
    forecast_rmse_mm: list[float]
    rmse_interval_mm: tuple[float, float] | None
    """The 95% confidence interval over seeds; None for one seed."""
    runs: list[Run]


class Case(NamedTuple):
    motion: Motion
    conditions: Conditions
    baseline: str
    results: dict[str, Result]


def expand_conditions(values: Mapping[str, Sequence[Any]]) -> list[Conditions]:
    """Return every combination of `values`, which are keyed by dotted names such as `tracker.delay`."""
    if (count := math.prod(map(len, values.values()))) > MAX_RUN_COUNT:
        raise StillheartError(f"the sweep has {count} conditions, over the limit of {MAX_RUN_COUNT} runs")
    combinations = itertools.product(*(dict.fromkeys(options) for options in values.values()))
    return [
        Conditions().replace_values(dict(zip(values, combination, strict=True)))
        for combination in combinations
    ]


def find_mismatches(names: Sequence[str], conditions: Conditions) -> dict[str, str]:
    """Return why controllers do not suit the tracker. Raise `StillheartError` if one cannot run at all."""
    tracker, mismatches = conditions.tracker, {}
    for name in names:
        controller = load_controller(name, conditions.plant, conditions.control_rate_hz)
        if text := controller.find_tracker_mismatch(
            tracker.rate_hz, tracker.delay, tracker.compute_sigmas().max()
        ):
            mismatches[name] = text
    return mismatches


def run_sweep(
    names: Sequence[str],
    motions: Sequence[Motion],
    all_conditions: Sequence[Conditions] = (Conditions(),),
    seeds: Sequence[int] = (0,),
    protocol: Protocol = "unseen",
    jobs: int | None = None,
    report_progress: Callable[[str, int, int], None] = lambda *_: None,
) -> list[Case]:
    """Return a case for each motion and conditions. Every controller gets the same noise for a seed."""
    pairs = list(itertools.product(motions, all_conditions))
    run_count = len(pairs) * (len(names) + 2) * len(seeds)
    if run_count > MAX_RUN_COUNT:
        raise StillheartError(f"the sweep has {run_count} runs, over the limit of {MAX_RUN_COUNT}")
    for motion, conditions in pairs:
        _check_inputs(motion, conditions)
    duration = len(names) * len(seeds) * sum(motion.duration for motion, _ in pairs)
    cases: list[Case] = []
    with Parallel(jobs or (-1 if duration > MIN_PARALLEL_DURATION else 1), return_as="generator") as parallel:
        report_progress("Tuning PD", 0, len(pairs))
        tuned = list(parallel(delayed(tune_pd)(*pair) for pair in pairs))
        specs = [
            {**{name: name for name in names}, TUNED_PD: pd.name, NO_COMPENSATION: "pd:0:0"} for pd in tuned
        ]
        outcomes = parallel(
            delayed(_simulate_run)(spec, motion, conditions, seed, protocol)
            for (motion, conditions), case_specs in zip(pairs, specs, strict=True)
            for spec in case_specs.values()
            for seed in seeds
        )
        for (motion, conditions), pd, case_specs in zip(pairs, tuned, specs, strict=True):
            report_progress("Simulating", len(cases), len(pairs))
            runs = {name: list(itertools.islice(outcomes, len(seeds))) for name in case_specs}
            cases.append(Case(motion, conditions, describe_baseline(pd), _pool_runs(runs, seeds)))
        next(outcomes, None)  # joblib warns about a generator that is not exhausted.
    return cases


def _check_inputs(motion: Motion, conditions: Conditions) -> None:
    if conditions.uses_beats and motion.beat_times is None:
        raise StillheartError(f"{motion.name} has no beat times; generated hearts and bags with beats do")
    if conditions.uses_neighbours and not motion.neighbours:
        raise StillheartError(f"{motion.name} has no neighbouring points; the Hamlyn recordings do")


def _simulate_run(
    spec: str, motion: Motion, conditions: Conditions, seed: int, protocol: Protocol
) -> tuple[list[Trace], float | None]:
    controller = load_controller(spec, conditions.plant, conditions.control_rate_hz)
    if protocol == "paper":
        return run_paper(controller, motion, seed, conditions), None
    trace = run_whole(controller, motion, seed, conditions)
    return [trace.slice_from(get_first_scored_frame(motion) - 1)], metrics.compute_settling_time(trace)


def _pool_runs(
    outcomes: dict[str, list[tuple[list[Trace], float | None]]], seeds: Sequence[int]
) -> dict[str, Result]:
    scores = {name: [compute_scores(traces) for traces, _ in runs] for name, runs in outcomes.items()}
    traces = {name: [trace for traces, _ in runs for trace in traces] for name, runs in outcomes.items()}
    baseline, results = compute_scores(traces[TUNED_PD]).rmse_mm, {}
    for name in outcomes:
        runs = [
            Run(
                seed,
                own,
                compute_ratio(own.rmse_mm, pd.rmse_mm),
                settling,
                metrics.compute_forecast_rmse(run_traces),
            )
            for seed, own, pd, (run_traces, settling) in zip(
                seeds, scores[name], scores[TUNED_PD], outcomes[name], strict=True
            )
        ]
        pooled = compute_scores(traces[name])
        settling = statistics.median(math.inf if run.settling_s is None else run.settling_s for run in runs)
        results[name] = Result(
            pooled,
            compute_ratio(pooled.rmse_mm, baseline),
            settling if settling < math.inf else None,
            metrics.compute_forecast_rmse(traces[name]),
            metrics.compute_rmse_interval([run.scores.rmse_mm for run in runs]),
            runs,
        )
    return results
