"""`stillheart study`: controllers against tuned PD as conditions degrade, with plots."""

import json
import time
from typing import Annotated, Any

from cyclopts import Parameter

from stillheart.cli.evaluate import ControllersFlag, JobsFlag, open_motions
from stillheart.cli.flags import MOTION_HELP, MotionOptionFlags, RunDirectoryFlag
from stillheart.cli.progress import show_progress
from stillheart.cli.run_directory import RUNS
from stillheart_core.controllers import DEFAULT_CONTROLLER, load_controller
from stillheart_core.errors import StillheartError
from stillheart_core.evaluation import study
from stillheart_core.evaluation.metrics import compute_ratio
from stillheart_core.evaluation.tuning import TUNED_PD
from stillheart_core.motion import MotionOptions
from stillheart_core.outputs import create_output_directory, require_new_output

FORMAT_VERSION = 1
MIN_DURATION = 8.0
SPANS = {"first_5_s": "first 5 s", "last_fifth": "last fifth", "whole": "whole run", "peak": "peak error"}


def run_command(
    *,
    motion: Annotated[
        tuple[str, ...],
        Parameter(help=f"{MOTION_HELP} (default: all the open recordings)", show_default=False),
    ] = (),
    controller: ControllersFlag = (),
    every_pair: Annotated[bool, Parameter(help="run every recording under every condition")] = False,
    out: RunDirectoryFlag = None,
    jobs: JobsFlag = 0,
    motion_options: MotionOptionFlags = MotionOptions(),
) -> None:
    from stillheart.evaluation.study_plots import plot_learning_curves, plot_ratios

    out = out or RUNS / time.strftime("study-%Y-%m-%d_%H-%M-%S")
    require_new_output(out)
    names = list(dict.fromkeys(controller or [DEFAULT_CONTROLLER]))
    for name in names:
        load_controller(name)
    motions = _select_motions(motion, motion_options, every_pair)
    all_motions = motions.all_conditions + motions.reference_only
    records, curves = _run_cases(names, motions, jobs)
    panels = {
        motion.name: {
            record["condition"]: record["ratios"] for record in records if record["motion"] == motion.name
        }
        for motion in motions.all_conditions
    }
    if motions.reference_only:
        panels["reference condition"] = {
            record["motion"]: record["ratios"] for record in records[: len(all_motions)]
        }
    sources = {motion.name: motion.source for motion in all_motions}
    results = {
        "version": FORMAT_VERSION,
        "sources": sources,
        "cases": records,
        "rmse_mm_by_seconds_watched": curves,
    }
    with create_output_directory(out) as directory:
        (directory / "study.json").write_text(json.dumps(results, indent=2))
        plot_ratios(directory / "robustness.png", panels)
        plot_learning_curves(directory / "learning.png", curves)

    print(*(motion.format_summary() for motion in all_motions), sep="\n")
    print(
        "Each case changes one setting of the reference:\n"
        f"{study.CONDITIONS[study.REFERENCE].format_summary()}"
    )
    zero_gain_count = sum(not record["baseline"].startswith(TUNED_PD) for record in records)
    print(
        f"Baseline: PD tuned for each case; in {zero_gain_count} its gains are zero, which is no compensation"
    )
    _print_worst_cases(names, records)
    print(f"Every case is in {out / 'study.json'}, and plotted beside it.")


def _select_motions(specs: tuple[str, ...], options: MotionOptions, every_pair: bool) -> study.StudyMotions:
    if not specs:
        varied, others, curves = motions = study.load_standard_motions()
        return study.StudyMotions(varied + others, [], curves) if every_pair else motions
    varied = open_motions(specs, options)
    for motion in varied:
        if motion.duration < MIN_DURATION:
            raise StillheartError(
                f"{motion.name} lasts {motion.duration:.1f} s; the study needs {MIN_DURATION:g} s"
            )
    return study.StudyMotions(varied, [], varied)


def _run_cases(
    names: list[str], motions: study.StudyMotions, jobs: int
) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """Return a record for each case, those of the reference condition first, and the learning curves."""
    from joblib import Parallel, delayed

    cases = [(motion, study.REFERENCE) for motion in motions.all_conditions + motions.reference_only]
    cases += [
        (motion, name)
        for motion in motions.all_conditions
        for name in study.CONDITIONS
        if name != study.REFERENCE
    ]
    pairs = [(name, motion) for name in names for motion in motions.learning_curves]
    tasks = [
        delayed(study.run_case)(names, motion, study.CONDITIONS[condition]) for motion, condition in cases
    ]
    tasks += [delayed(study.compute_learning_curve)(*pair) for pair in pairs]
    outcomes: list[Any] = []
    with show_progress() as report_progress:
        for outcome in Parallel(jobs or -1, return_as="generator")(tasks):
            outcomes.append(outcome)
            report_progress("Simulating", len(outcomes), len(tasks))
    records = [
        {
            "motion": motion.name,
            "condition": condition,
            "baseline": baseline,
            "errors_mm": {name: own._asdict() for name, own in errors.items()},
            "ratios": {
                name: dict(zip(SPANS, map(compute_ratio, errors[name], errors[TUNED_PD]), strict=True))
                for name in names
            },
        }
        for (motion, condition), (errors, baseline) in zip(cases, outcomes[: len(cases)], strict=True)
    ]
    curves: dict[str, Any] = {name: {} for name in names}
    for (name, motion), curve in zip(pairs, outcomes[len(cases) :], strict=True):
        curves[name][motion.name] = curve
    return records, curves


def _print_worst_cases(names: list[str], records: list[dict[str, Any]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    title = f"Ratio to tuned PD in {len(records)} simulated cases"
    table = Table(Column("controller", overflow="fold"), "span", "mean", "worst", "worst case", title=title)
    for name in names:
        for span, label in SPANS.items():
            ratios = [record["ratios"][name][span] for record in records]
            worst = records[ratios.index(max(ratios))]
            case = f"{worst['motion']}, {worst['condition']}"
            table.add_row(name, label, f"{sum(ratios) / len(ratios):.3f}", f"{max(ratios):.3f}", case)
    Console(markup=False, emoji=False).print(table)
