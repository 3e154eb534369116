"""The parameter files and tables that the set-up commands produce."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ruamel.yaml import YAML

from stillheart.ros.parameter_format import FORMAT_VERSION, VERSION_KEY
from stillheart_core.arm.kinematics import JOINT_NAMES
from stillheart_core.control.registration import Registration
from stillheart_core.outputs import create_output_file

if TYPE_CHECKING:
    from stillheart_core.calibration.identification import Identification


@contextlib.contextmanager
def create_parameter_file(path: Path, command: str) -> Iterator[dict[str, dict[str, Any]]]:
    """Yield a dictionary to fill with values by node. An unusable `path` fails before the block runs."""
    sections: dict[str, dict[str, Any]] = {}
    with create_output_file(path) as temporary_path:
        yield sections
        document = {
            node: {"ros__parameters": {VERSION_KEY: FORMAT_VERSION, **values}}
            for node, values in sections.items()
        }
        writer = YAML(typ="safe", pure=True)
        writer.width = 200
        with temporary_path.open("w", encoding="utf-8") as file:
            file.write(f"# Written by `stillheart {command}`.\n")
            writer.dump(document, file)
    print(f"Wrote {path}")


def describe_registration(registration: Registration) -> str:
    origin = ", ".join(f"{1e3 * component:.2f}" for component in registration.translation)
    return f"The origin of {registration.tracker_frame} is at {origin} mm in {registration.arm_frame}."


def report_identification(result: Identification, arm_name: str) -> dict[str, Any]:
    """Print the arm's model as a table, and return it as the bridge's parameters."""
    from rich.console import Console
    from rich.table import Table

    model = result.model
    caption = f"Delay {model.delay * 1e3:.0f} ms; fitted to {result.fitted_duration:.0f} s"
    table = Table("joint", "lag, ms", "with delay, ms", "error, mm", "unexplained, mm", caption=caption)
    for name, lag, *lengths in zip(JOINT_NAMES, model.lag, result.error, result.residual, strict=False):
        lags = (f"{1e3 * value:.1f}" for value in (lag, lag + model.delay))
        table.add_row(name, *lags, *(f"{1e3 * length:.3f}" for length in lengths))
    Console().print(table)
    values = {name: getattr(model, name) for name in ("lag", "inertia", "friction", "delay")}
    return {"calibrated_arm": arm_name, "arm_model": values}
