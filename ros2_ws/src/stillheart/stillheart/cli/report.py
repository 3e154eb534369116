"""`stillheart report`: analyse one bag, or compare several."""

import time
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from stillheart.cli.run_directory import RUNS
from stillheart_core.errors import StillheartError
from stillheart_core.outputs import create_output_file, require_new_output

if TYPE_CHECKING:
    from stillheart.report import Sources

UnitsFlag = Annotated[
    Literal["m", "cm", "mm", "um", "in"] | None, Parameter(help="unit of the target's positions (default: m)")
]


@Parameter(name="*", group="For a lab's own bag")
@dataclass(frozen=True)
class SourceFlags:
    target: Annotated[str | None, Parameter(help="the topic of the target's poses")] = None
    tool: Annotated[
        str | None, Parameter(help="the topic of the tool's poses (default: /PSM1/measured_cp)")
    ] = None
    registration: Annotated[
        Path | None,
        Parameter(help="the file of `stillheart register` or `calibrate`; its target.latency applies too"),
    ] = None
    units: UnitsFlag = None

    def load_sources(self) -> "Sources":
        from stillheart.bags.recorded_topics import extract_registration
        from stillheart.graph.routing import resolve_parameters
        from stillheart.report import Sources

        sources = Sources(self.target or "", self.tool or "", units=self.units or "")
        if self.registration is None:
            return sources
        values = resolve_parameters([self.registration], {})["dvrk_bridge"]
        registration, latency = extract_registration(values), values.get("target.latency", -1.0)
        if registration is None and latency < 0:
            raise StillheartError(f"{self.registration} holds no registration")
        return sources._replace(
            registration=registration or sources.registration, latency=latency if latency >= 0 else None
        )


def run_command(
    *bags: Path, out: Path | None = None, video: bool = False, source_flags: SourceFlags = SourceFlags()
) -> None:
    """Analyse one bag, or compare several.

    Parameters
    ----------
    bags
        each a bag's directory or file, or a run's directory
    out
        directory for report.html and metrics.json (default: a new one under runs/)
    video
        also write the run as report.mp4
    """
    from stillheart.report import print_summary, write_report

    output_directory = out or RUNS / time.strftime("report_%Y-%m-%d_%H-%M-%S")
    sources = source_flags.load_sources()
    video_path = output_directory / "report.mp4"
    if video and len(bags) != 1:
        raise StillheartError(f"--video takes one bag, not {len(bags)}")
    with create_output_file(video_path) if video else nullcontext() as staging_path:
        if staging_path:
            from stillheart.console.video import write_video

            require_new_output(output_directory / "report.html")
            write_video(bags[0], staging_path, sources.target, sources.tool, sources.registration)
        print_summary(write_report(bags, output_directory, sources))
    if video:
        print(f"Video: {video_path}")
    print(f"Report: {output_directory / 'report.html'}")
