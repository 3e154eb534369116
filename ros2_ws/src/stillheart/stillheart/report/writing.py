"""Writes report.html and metrics.json."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from stillheart.report.run import Sources, load_runs
from stillheart.report.summary import describe_reason, format_number, list_run_labels
from stillheart_core.errors import StillheartError
from stillheart_core.outputs import create_output_file, require_new_output

FORMAT_VERSION = 1
MAX_BAG_COUNT = 10


def write_report(
    bags: Sequence[Path], output_directory: Path, sources: Sources = Sources()
) -> dict[str, Any]:
    """Write report.html and metrics.json, and return the latter. Several bags are listed under "runs"."""
    # Deferred, so that reading signals does not load the plotting libraries.
    import jinja2

    from stillheart.report import plots
    from stillheart.report.analysis import analyse_run

    if not 1 <= len(bags) <= MAX_BAG_COUNT:
        raise StillheartError(f"a report takes 1 to {MAX_BAG_COUNT} bags, not {len(bags)}")
    page_path, metrics_path = output_directory / "report.html", output_directory / "metrics.json"
    require_new_output(page_path)
    require_new_output(metrics_path)
    analyses, runs = [], []
    for path in bags:
        arm_analyses = [analyse_run(run) for run in load_runs(path, sources)]
        for analysis in arm_analyses:
            # A relative path keeps a run's directory the same wherever it is moved.
            analysis.metrics["bag"] = str(
                path.relative_to(output_directory) if output_directory in path.parents else path
            )
        primary, *others = (analysis.metrics for analysis in arm_analyses)
        runs.append(primary | {"other_arms": others})
        analyses += arm_analyses
    metrics = {"format_version": FORMAT_VERSION, **(runs[0] if len(runs) == 1 else {"runs": runs})}
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=format_number, describe_reason=describe_reason)
    page = environment.get_template("page.html").render(
        analyses=analyses,
        labels=list_run_labels([analysis.metrics for analysis in analyses]),
        comparison=plots.plot_comparison([analysis.error for analysis in analyses])
        if len(analyses) > 1
        else "",
        plots=plots,
    )
    with create_output_file(page_path) as page_file, create_output_file(metrics_path) as metrics_file:
        page_file.write_text(page, encoding="utf-8")
        metrics_file.write_text(json.dumps(metrics, indent=2, allow_nan=False) + "\n", encoding="utf-8")
    return metrics
