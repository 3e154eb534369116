"""Samples of the arms' poses and jaws, less the heartbeat compensation, from files and live topics alike."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stillheart_core.arrays import Floats
from stillheart_core.gestures.clock import MAX_REORDERING
from stillheart_core.motion.dropouts import is_dropout

ARM_WIDTH = 8  # position (m), quaternion (x, y, z, w), jaw angle (rad)
COMPENSATING_STATES = ("engaging", "engaged")
MAX_STATE_AGE = 0.5  # s: beyond the last bridge state by this much, the arm is not compensating
BUFFER_LENGTH = 2000


class ArmSeries(NamedTuple):
    """One arm's measurements. Each array's first column is the time, increasing."""

    poses: Floats
    jaws: Floats
    compensations: Floats = np.zeros((0, 4))

    def sample(self, times: Floats) -> Floats:
        """Return times x ARM_WIDTH. The orientation is the nearest pose's, and the rest is interpolated."""
        positions = _interpolate(self.poses[:, :4], times)
        if len(self.compensations):
            is_current = abs(times - times.clip(*self.compensations[[0, -1], 0])) < MAX_STATE_AGE
            positions -= is_current[:, None] * _interpolate(self.compensations, times)
        nearest = find_nearest(self.poses[:, 0], times)
        return np.hstack([positions, self.poses[nearest, 4:], _interpolate(self.jaws, times)])


def find_nearest(times: Floats, queries: Floats) -> NDArray[np.int64]:
    """Return the index of the nearest of the increasing `times` to each of `queries`."""
    return np.interp(queries, times, np.arange(len(times))).round().astype(np.int64)


def compute_tool_axes(quaternions: Floats) -> Floats:
    """Return the unit z axis of each orientation, which points along the jaws."""
    x, y, z, w = np.moveaxis(quaternions, -1, 0)
    axes = np.stack([2 * (x * z + w * y), 2 * (y * z - w * x), w * w + z * z - x * x - y * y], axis=-1)
    return axes / np.maximum(np.square(quaternions).sum(axis=-1, keepdims=True), 1e-12)


def compute_compensation(
    state: ArrayLike,
    position: ArrayLike,
    orientation: ArrayLike,
    tip_offset: ArrayLike,
    offset: ArrayLike,
    rest_position: ArrayLike,
) -> Floats:
    """Return the displacement that the bridge adds to the surgeon's motion, from the fields of BridgeState.

    It comes from the commanded pose, not `tool_position`, which ignores the bridge's `amplitude` cap.
    """
    tip = position + np.asarray(tip_offset)[..., None] * compute_tool_axes(np.asarray(orientation))
    return np.isin(state, COMPENSATING_STATES)[..., None] * (tip - offset - rest_position)


class ArmBuffer:
    """The latest rows of an `ArmSeries`, from live topics."""

    def __init__(self) -> None:
        self._rows: dict[str, deque[tuple[float, ...]]] = {
            name: deque(maxlen=BUFFER_LENGTH) for name in ArmSeries._fields
        }

    def append(self, field: str, stamp: float, values: Sequence[float]) -> None:
        """Add a row to one field of the series. The dVRK stamps an invalid measurement with zero."""
        rows = self._rows[field]
        if stamp <= 0 or not np.isfinite(values).all():
            return
        if field == "poses" and is_dropout((values[0], values[1], values[2])):
            return
        if rows and stamp < rows[-1][0] - MAX_REORDERING:
            rows.clear()
        if not rows or stamp > rows[-1][0]:
            rows.append((stamp, *values))

    def get_latest_time(self) -> float:
        """Return the time up to which both the pose and the jaw are known, or 0."""
        return min(rows[-1][0] if rows else 0.0 for rows in (self._rows["poses"], self._rows["jaws"]))

    def sample(self, time: float) -> Floats:
        """Return the arm's row at `time`, and discard the rows that no later time needs."""
        for rows in self._rows.values():
            while len(rows) > 1 and rows[1][0] <= time:
                rows.popleft()
        return ArmSeries(*map(np.array, self._rows.values())).sample(np.array([time]))[0]


def _interpolate(series: Floats, times: Floats) -> Floats:
    return np.column_stack([np.interp(times, series[:, 0], column) for column in series[:, 1:].T])
