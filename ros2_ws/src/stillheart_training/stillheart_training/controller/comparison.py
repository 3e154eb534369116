"""The paper's comparison: four learners and PD, on each motion, over several seeds."""

from __future__ import annotations

import dataclasses
import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

from stillheart_core.errors import StillheartError
from stillheart_core.evaluation.metrics import compute_scores
from stillheart_core.evaluation.protocols import run_paper
from stillheart_core.evaluation.tuning import tune_pd
from stillheart_core.motion.signal import Motion
from stillheart_training.controller.recipe import LEARNERS, Recipe
from stillheart_training.controller.run import ProgressCallback, Record, train_policy

# For its feed-forward learners the paper gives only a range of errors, 1 to 3 mm.
PUBLISHED = {
    "measuresPhantom": {"pd": 0.961, "ddpg_lstm": 0.472, "td3_lstm": 0.382},
    "measuresInvivo": {"pd": 0.835, "ddpg_lstm": 0.689, "td3_lstm": 0.614},
}


class Row(NamedTuple):
    motion: str
    controller: str
    rmse_mm: float
    """Pooled over the seeds, as in the paper's equation 10."""
    min_rmse_mm: float
    max_rmse_mm: float
    rmse_continuous_mm: float
    published_mm: float | None
    cpu_seconds: float
    """Of one seed's training."""


def make_slug(name: str) -> str:
    return re.sub(r"\W+", "-", name).strip("-")


def compare(
    motions: Sequence[Motion],
    recipe: Recipe,
    seeds: int,
    folder: Path,
    jobs: int = -1,
    device: str = "cpu",
    report: ProgressCallback = lambda *_: None,
) -> list[Row]:
    """Seeds count up from the recipe's. Under `joblib.parallel_config` any back end executes the runs."""
    if len({make_slug(motion.name) for motion in motions}) < len(motions):
        raise StillheartError("two of the motions have the same name; rename one of the files")
    cases = list(itertools.product(motions, LEARNERS, range(recipe.seed, recipe.seed + seeds)))
    runs = (
        delayed(train_policy)(
            [motion],
            dataclasses.replace(recipe, learner=learner, seed=seed, hold_out=False),
            folder.resolve() / make_slug(motion.name) / f"{learner}-{seed}",
            device,
        )
        for motion, learner, seed in cases
    )
    records: dict[tuple[Motion, str], list[Record]] = {}
    report("Runs", 0, len(cases))
    for index, record in enumerate(Parallel(jobs, return_as="generator")(runs)):
        records.setdefault(cases[index][:2], []).append(record)
        report("Runs", index + 1, len(cases))
    rows = []
    for motion in motions:
        scores = compute_scores(run_paper(tune_pd(motion, recipe.conditions), motion, 0, recipe.conditions))
        records[motion, "pd"] = [{"scores": dataclasses.asdict(scores), "curve": [{"cpu_seconds": 0.0}]}]
        rows += [_pool_records(motion.name, name, records[motion, name]) for name in ("pd", *LEARNERS)]
    return rows


def _pool_records(motion: str, controller: str, records: list[Record]) -> Row:
    errors = np.array([[r["scores"]["rmse_mm"], r["scores"]["rmse_continuous_mm"]] for r in records])
    at_frames, continuous = np.sqrt(np.mean(errors**2, axis=0)).tolist()
    published = PUBLISHED.get(motion.partition(" ")[0], {}).get(controller)
    seconds = float(np.mean([record["curve"][-1]["cpu_seconds"] for record in records]))
    min_error, max_error = float(errors[:, 0].min()), float(errors[:, 0].max())
    return Row(motion, controller, at_frames, min_error, max_error, continuous, published, seconds)
