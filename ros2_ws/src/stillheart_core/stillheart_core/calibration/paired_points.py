"""Fits a `Registration` to points measured by both the tracker and the arm."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from stillheart_core.arrays import Floats
from stillheart_core.control.registration import MAX_RESIDUAL, Registration
from stillheart_core.errors import StillheartError
from stillheart_core.motion.dropouts import is_dropout
from stillheart_core.tables import name_file_in_errors, read_table

COLUMNS = "tracker_x,tracker_y,tracker_z,arm_x,arm_y,arm_z"
ARM_REACH = 0.5
MIN_POINT_COUNT = 4
"""Three points fix a pose, but leave too few degrees of freedom for the residual to expose a bad one."""


def read_points(path: Path, columns: str = COLUMNS, units: str = "") -> tuple[Floats, Floats]:
    """Return the tracker's points and the arm's, m, with NaN in each row that has a dropout.

    The order of the columns is never assumed: swapped, the points also fit.
    """
    table = read_table(path)
    with name_file_in_errors(path):
        try:
            indices = [table.find_column(name) for name in columns.split(",")]
        except StillheartError as error:
            raise StillheartError(f"name the columns {COLUMNS}, or give --columns: {error}") from None
        if len(set(indices)) != 6 or len(indices) != 6:
            raise StillheartError(f"--columns takes six different columns, like {COLUMNS}")
        points = table.get_numbers(indices)
        points[[is_dropout(row[:3]) or is_dropout(row[3:]) for row in points.tolist()]] = np.nan
        points *= [table.get_metres_per_unit(index, units) for index in indices]
    points = np.vstack([points, np.full((table.dropped_row_count, 6), np.nan)])
    return points[:, :3], points[:, 3:]


def align_points(source: Floats, destination: Floats) -> tuple[Rotation, Floats, Floats]:
    """Return the least-squares rotation and translation of `source`, and the distance left at each point."""
    source_mean, destination_mean = source.mean(axis=0), destination.mean(axis=0)
    rotation = Rotation.align_vectors(destination - destination_mean, source - source_mean)[0]
    translation = destination_mean - rotation.apply(source_mean)
    return rotation, translation, np.linalg.norm(rotation.apply(source) + translation - destination, axis=1)


def compute_rms(values: Floats) -> float:
    return float(np.sqrt(np.square(values).mean()))


def compute_scale(source: Floats, destination: Floats) -> float:
    """Return the spread of `source` over that of `destination`."""
    return compute_rms(source.std(axis=0)) / compute_rms(destination.std(axis=0))


def fit_registration(
    tracker: Floats, arm: Floats, tracker_frame: str, arm_frame: str
) -> tuple[Registration, Floats]:
    """Return the rigid fit to rows of points in metres, and the distance left at each row without NaN."""
    rows = np.flatnonzero(np.isfinite(tracker + arm).all(axis=1))
    tracker, arm = tracker[rows], arm[rows]
    if len(np.unique(arm, axis=0)) < MIN_POINT_COUNT:
        raise StillheartError(
            f"a registration needs at least {MIN_POINT_COUNT} different points without a dropout; use 8 to 12"
        )
    if (extent := np.ptp(np.hstack([tracker, arm]), axis=0).max()) > ARM_REACH:
        raise StillheartError(f"the points span {extent:.3g} m, more than a PSM can reach; check their units")
    rotation, translation, distances = align_points(tracker, arm)
    if (residual := compute_rms(distances)) > MAX_RESIDUAL:
        if not 0.8 < (scale := compute_scale(tracker, arm)) < 1.25:
            cause = (
                f"the tracker's points are spread {scale:.3g} times as wide as the arm's: check their units"
            )
        elif compute_rms(align_points(-tracker, arm)[2]) <= MAX_RESIDUAL:
            cause = "the tracker's axes are left-handed, or two columns are swapped"
        else:
            number = rows[distances.argmax()] + 1
            cause = f"point {number} fits worst, at {distances.max() * 1e3:.2f} mm; measure again"
        raise StillheartError(
            f"the residual is {residual * 1e3:.2f} mm, above the limit of {MAX_RESIDUAL * 1e3:g} mm: {cause}"
        )
    spread = np.linalg.norm(np.linalg.svd(arm - arm.mean(axis=0), compute_uv=False)[1:]) / np.sqrt(len(arm))
    origin, quaternion = tuple(translation.tolist()), tuple(rotation.as_quat().clip(-1, 1).tolist())
    return Registration(tracker_frame, arm_frame, origin, quaternion, residual, float(spread)), distances
