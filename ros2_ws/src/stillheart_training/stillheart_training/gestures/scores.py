"""Lea et al.'s published class scores for the JIGSAWS suturing trials."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from scipy.special import log_softmax

from stillheart_core.errors import StillheartError
from stillheart_core.gestures.files import read_mat, require_file, require_finite_table
from stillheart_core.gestures.names import SUTURING
from stillheart_core.tables.files import read_text
from stillheart_training.gestures.datasets import SURGEONS
from stillheart_training.gestures.trials import Trial, parse_operator

RATE_HZ = 2.0  # of the video scores
GESTURES = list(SUTURING)
SCORE_DIRECTORIES = {"video": "video_ED-TCN_L2_C20", "kinematics": "sensors_ED-TCN_L2_C15"}


def read_scores(directory: Path, source: str) -> list[Trial]:
    """Every trial's log scores at the source's own rate, from the fold that held its surgeon out."""
    trials = []
    for fold, surgeon in enumerate(SURGEONS, 1):
        path, listing = (
            directory / SCORE_DIRECTORIES[source] / f"{fold}.mat",
            directory / "splits" / f"Split_{fold}" / "test.txt",
        )
        scores, labels = (cells.ravel() for cells in read_mat(path, "S", "Y"))
        names = read_text(require_file(listing)).split()
        if not len(names) == len(scores) == len(labels) or {parse_operator(name) for name in names} != {
            surgeon
        }:
            raise StillheartError(
                f"{listing} does not list the trials of surgeon {surgeon} that {path} holds"
            )
        for name, own, true in zip(names, scores, labels, strict=True):
            own = require_finite_table(own, f"{name} in {path}")
            if len(own) != true.size or Path(name).name != name:
                raise StillheartError(
                    f"{name} in {path} is misnamed, or its scores and labels differ in length"
                )
            trials.append(Trial(name, surgeon, np.log(np.maximum(own, 1e-9)), true.ravel().astype(np.int64)))
    return trials


def read_inputs(directory: Path) -> dict[str, list[Trial]]:
    """Video, kinematics and their mean, all at the video's frames and with its labels."""
    inputs: dict[str, list[Trial]] = {"video": read_scores(directory, "video"), "kinematics": [], "fused": []}
    for video, sensors in zip(inputs["video"], read_scores(directory, "kinematics"), strict=True):
        # The sensors' rate differs between folds, and is always a whole number of hertz.
        ratio = round(RATE_HZ * len(sensors.labels) / len(video.labels)) / RATE_HZ
        times, known = np.arange(len(video.labels)) * ratio, np.arange(len(sensors.labels))
        resampled = np.column_stack([np.interp(times, known, column) for column in sensors.inputs.T])
        for name, scores in (("kinematics", resampled), ("fused", (resampled + video.inputs) / 2)):
            inputs[name].append(video._replace(inputs=log_softmax(scores, axis=1).astype(np.float32)))
    return inputs
