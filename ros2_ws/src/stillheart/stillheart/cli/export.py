"""`stillheart export`: a run's aligned signals as a CSV table."""

import math
from pathlib import Path

from stillheart.cli.report import SourceFlags
from stillheart_core.errors import StillheartError
from stillheart_core.outputs import create_output_file, escape_spreadsheet_text


def run_command(
    bag: Path,
    /,
    *,
    out: Path,
    start: float = 0.0,
    duration: float = math.inf,
    rate: float = 50.0,
    arm: str | None = None,
    source_flags: SourceFlags = SourceFlags(),
) -> None:
    """Write a run's target, tip, error, clearance, state and gesture on one time base.

    Parameters
    ----------
    bag
        a bag's directory or file, or a run's directory
    out
        a new .csv file
    start
        seconds from the first target pose
    duration
        seconds to write
    rate
        rows a second
    arm
        one of the run's arms (default: the first)
    """
    from stillheart.report.signals import read_signals

    if out.suffix.lower() != ".csv":
        raise StillheartError(f"--out must end in .csv, not {out.name!r}")
    with create_output_file(out) as path:
        table = read_signals(bag, start, start + duration, rate, arm, source_flags.load_sources())
        for name in ("state", "reason", "gesture"):
            table[name] = table[name].map(escape_spreadsheet_text)
        table.round(6).to_csv(path, index=False)
    first, last = table["time_s"].iloc[[0, -1]]
    print(
        f"{out}: {len(table):,} rows of {table.attrs['arm']} at {rate:g} Hz, from {first:.2f} to {last:.2f} s"
    )
