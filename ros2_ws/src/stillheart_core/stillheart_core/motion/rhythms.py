"""Real beat times, from the VitalDB Arrhythmia Database."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from stillheart_core.arrays import Floats
from stillheart_core.errors import StillheartError
from stillheart_core.paths import get_data_directory

SOURCE = "generated on beat times from the VitalDB Arrhythmia Database; Eun et al."
CLEAN_RUNS = {"sinus": (1314, 900, 1660), "fibrillation": (1738, 9010, 11992), "ectopic": (884, 3260, 3961)}
"""For each rhythm: the case, and the start and end of its artefact-free span, s."""
MARGIN = 5.0


def get_rhythm_path(rhythm: str) -> Path:
    return get_data_directory() / "heartbeats" / f"Annotation_file_{CLEAN_RUNS[rhythm][0]}.csv"


def load_beat_times(rhythm: str, duration: float, offset: float = 0.0) -> Floats:
    """Return beat times from before zero to after `duration`, where zero is `offset` s into the clean run."""
    _, start, end = CLEAN_RUNS[rhythm]
    if not 0 <= offset <= end - start - duration:
        raise StillheartError(
            f"the {rhythm} run lasts {end - start} s, which excludes {duration:g} s from {offset:g} s"
        )
    times = (
        np.loadtxt(get_rhythm_path(rhythm), delimiter=",", skiprows=1, usecols=0, encoding="utf-8")
        - start
        - offset
    )
    return np.unique(times[(times > -MARGIN) & (times < duration + MARGIN)])
