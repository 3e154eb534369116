"""`stillheart register`: find the tracker's frame in the arm's, from paired points."""

from dataclasses import asdict
from pathlib import Path
from typing import Literal

import numpy as np

from stillheart.commissioning.results import create_parameter_file, describe_registration
from stillheart.graph.parameter_files import EVERY_NODE
from stillheart_core.calibration.paired_points import COLUMNS, fit_registration, read_points


def run_command(
    points: Path,
    /,
    *,
    tracker_frame: str,
    arm_frame: str,
    units: Literal["m", "cm", "mm", "um", "in"] | None = None,
    columns: str = COLUMNS,
    out: Path = Path("registration.yaml"),
) -> None:
    """
    Parameters
    ----------
    points
        a CSV, TSV or spreadsheet file, one pair of points a row
    tracker_frame
        frame_id of the tracker's poses
    arm_frame
        frame_id of the arm's measured_cp
    units
        of the points, if the header does not say
    columns
        the tracker's columns, then the arm's, by name or by number from 1
    out
        a new parameter file
    """
    with create_parameter_file(out, "register") as sections:
        tracker, arm = read_points(points, columns, units or "")
        rows = np.flatnonzero(~np.isnan(arm[:, 0]))
        registration, distances = fit_registration(tracker, arm, tracker_frame, arm_frame)
        sections[EVERY_NODE] = {"registration": asdict(registration)}
        extent = " x ".join(f"{1e3 * value:.1f}" for value in np.ptp(arm[rows], axis=0))
        print(f"Points: {len(rows)} pairs, range {extent} mm, {len(arm) - len(rows)} rows dropped")
        print(describe_registration(registration))
        print(
            f"Residual {1e3 * registration.residual:.2f} mm over {len(rows)} points; "
            f"the worst is point {rows[distances.argmax()] + 1}, at {1e3 * distances.max():.2f} mm."
        )
