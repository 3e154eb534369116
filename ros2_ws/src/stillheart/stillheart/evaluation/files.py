"""A sweep's results as JSON, CSV, LaTeX or a figure, by the file's suffix."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from stillheart.evaluation.tables import SweepReport, format_interval
from stillheart_core.errors import StillheartError
from stillheart_core.evaluation.sweep import Case, Result, Run
from stillheart_core.outputs import create_output_file, require_new_output
from stillheart_core.plant import PERIOD
from stillheart_core.tables import write_csv

FORMAT_VERSION = 2
LATEX_ESCAPES = str.maketrans(
    {character: rf"\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": ". "}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


def check_output_paths(paths: Sequence[Path]) -> None:
    for path in paths:
        if path.suffix.lower() not in WRITERS:
            raise StillheartError(f"--out {path} must end in one of {', '.join(WRITERS)}")
        require_new_output(path)
    if len({path.resolve() for path in paths}) < len(paths):
        raise StillheartError("--out names the same file twice")


def write_report(report: SweepReport, path: Path) -> None:
    with create_output_file(path) as partial:
        WRITERS[path.suffix.lower()](report, partial)


def _describe_case(report: SweepReport, case: Case, controller: str) -> dict[str, Any]:
    settings = {name: case.conditions.get_value(name) for name in report.setting_values}
    motion = case.motion
    return {
        "motion": motion.name,
        "controller": controller,
        "source": motion.source,
        "baseline": case.baseline,
        **settings,
    }


def _get_scores(result: Result | Run) -> dict[str, Any]:
    return vars(result.scores) | {
        "ratio_to_tuned_pd": result.ratio_to_tuned_pd,
        "settling_s": result.settling_s,
    }


def _write_json(report: SweepReport, path: Path) -> None:
    document: dict[str, Any] = {
        "version": FORMAT_VERSION,
        "protocol": report.protocol,
        "seeds": report.seed_count,
    }
    for name, values in report.setting_values.items():
        group, _, field = name.partition(".")
        if group in ("plant", "tracker"):
            document.setdefault(group, {})[field] = values if len(values) > 1 else values[0]
    document["results"] = [
        _describe_case(report, case, name)
        | _get_scores(result)
        | {"rmse_interval_mm": result.rmse_interval_mm, "forecast_rmse_mm": result.forecast_rmse_mm}
        | {
            "runs": [
                {"seed": run.seed, **_get_scores(run), "forecast_rmse_mm": run.forecast_rmse_mm}
                for run in result.runs
            ]
        }
        for case in report.cases
        for name, result in case.results.items()
    ]
    path.write_text(json.dumps(document, indent=2), encoding="utf-8")


def _write_csv(report: SweepReport, path: Path) -> None:
    rows = []
    for case in report.cases:
        for name, result in case.results.items():
            labelled: list[tuple[int | str, Result | Run]] = [
                *((run.seed, run) for run in result.runs),
                ("all", result),
            ]
            for seed, outcome in labelled:
                low, high = (outcome is result and result.rmse_interval_mm) or (None, None)
                row = _describe_case(report, case, name) | {"protocol": report.protocol, "seed": seed}
                row |= _get_scores(outcome) | {"rmse_low_mm": low, "rmse_high_mm": high}
                for index, error in enumerate(outcome.forecast_rmse_mm):
                    row[f"forecast_rmse_mm_{1000 * PERIOD * index:.0f}ms"] = error
                rows.append(row)
    header = max(rows, key=len)
    write_csv(path, [header, *(map(row.get, header) for row in rows)])


def _write_latex(report: SweepReport, path: Path) -> None:
    labels = ["Motion", *report.swept_names, "Controller"]
    headings = [
        *labels,
        "RMSE (mm)",
        *["95% interval"] * (report.seed_count > 1),
        "vs PD",
        "Continuous (mm)",
        "Peak (mm)",
    ]
    lines = []
    for case in report.cases:
        settings = [f"{case.conditions.get_value(name):g}" for name in report.swept_names]
        lines.append(r"\midrule")
        for name, result in case.results.items():
            scores = result.scores
            cells = [f"{scores.rmse_mm:.3f}", format_interval(result), f"{result.ratio_to_tuned_pd:.3f}"]
            cells += [f"{scores.rmse_continuous_mm:.3f}", f"{scores.peak_mm:.2f}"]
            lines.append(_format_latex_row([case.motion.name, *settings, name, *filter(None, cells)]))
    sources = "; ".join(dict.fromkeys(case.motion.source for case in report.cases))
    caption = (
        f"Simulated tracking error: {report.protocol} protocol, seeds: {report.seed_count}\nMotion: "
        f"{sources}\n"
        f"{report.format_conditions()}\nBaseline: PD tuned for each case; it equals none where no gains help."
    )
    columns = "l" * len(labels) + "r" * (len(headings) - len(labels))
    header = [r"% Requires \usepackage{booktabs}.", r"\begin{table}", r"\centering"]
    header += [
        rf"\caption{{{caption.translate(LATEX_ESCAPES)}}}",
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
    ]
    footer = [r"\bottomrule", r"\end{tabular}", r"\end{table}", ""]
    path.write_text("\n".join([*header, _format_latex_row(headings), *lines, *footer]), encoding="utf-8")


def _format_latex_row(cells: list[str]) -> str:
    return " & ".join(cell.translate(LATEX_ESCAPES) for cell in cells) + r" \\"


def _write_figure(report: SweepReport, path: Path) -> None:
    from stillheart.evaluation.sweep_plots import plot_sweep

    plot_sweep(report, path)


WRITERS: dict[str, Callable[[SweepReport, Path], None]] = {
    ".json": _write_json,
    ".csv": _write_csv,
    ".tex": _write_latex,
    ".pdf": _write_figure,
    ".png": _write_figure,
}
