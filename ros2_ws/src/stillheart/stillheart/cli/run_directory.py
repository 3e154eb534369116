"""The directory that holds a run's bag, logs and report."""

from __future__ import annotations

import itertools
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from stillheart_core.errors import StillheartError
from stillheart_core.outputs import require_new_output

RUNS = Path("runs")


@contextmanager
def report_runs_on_exit(run_directory: Path, list_results: Callable[[], Sequence[Path]]) -> Iterator[None]:
    """However the run ends, report on each directory of `list_results`. Ctrl-C is not an error."""
    try:
        yield
    except KeyboardInterrupt:
        print("Interrupted.")
    except StillheartError as error:
        raise build_run_error(error, run_directory, has_result=bool(list_results())) from None
    finally:
        for directory in list_results():
            report_run(directory)


def report_run(run_directory: Path) -> None:
    """Write the report of the bag in `run_directory`, and print its summary."""
    # Deferred, since the plotting libraries would delay the start of every run.
    from stillheart.report import print_summary, write_report

    print_summary(write_report([run_directory / "bag"], run_directory))
    print(f"Report: {run_directory / 'report.html'}")


def create_run_directory(requested_path: Path | None) -> Path:
    """Return `requested_path`, which must be new or empty, or else a new directory under runs/."""
    name = time.strftime("%Y-%m-%d_%H-%M-%S")
    numbered_paths = (RUNS / (f"{name}_{number}" if number > 1 else name) for number in itertools.count(1))
    for directory in [requested_path] if requested_path else numbered_paths:
        if requested_path:
            require_new_output(directory)
        try:
            # Creating this directory is what claims the run directory, if two runs start at once.
            (directory / "logs").mkdir(parents=True)
        except FileExistsError:
            continue
        return directory
    raise StillheartError(f"another run is using {requested_path}; choose another --out")


def build_run_error(error: StillheartError, run_directory: Path, *, has_result: bool) -> StillheartError:
    """Return `error` with the location of the logs.

    A run with no result is moved to a new sibling directory, so that the same command can be run again.
    """
    if not has_result:
        source = run_directory.resolve()
        run_directory = Path(tempfile.mkdtemp(prefix=f"{source.name}_failed_", dir=source.parent))
        for path in list(source.iterdir()):
            shutil.move(path, run_directory)
    return StillheartError(f"{error}\nThe recording and the nodes' logs are in {run_directory}")
