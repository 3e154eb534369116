"""Labelled data that needs no decoding of files: the simulated exercise, and Lea's features."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from stillheart_core.errors import StillheartError, build_unknown_name_error
from stillheart_core.gestures import exercise, files
from stillheart_core.gestures.bundle import SIMULATED_SOURCE
from stillheart_core.gestures.camera import suturing_video
from stillheart_core.gestures.images import MotionStack
from stillheart_core.gestures.names import SUTURING
from stillheart_core.images import decode_image
from stillheart_training.gestures.recipe import Recipe
from stillheart_training.gestures.trials import Dataset, ProgressCallback, Trial, parse_operator

SURGEONS = "BCDEFGHI"  # fold k of JIGSAWS holds out the k-th


def generate_simulated_dataset(
    operators: Sequence[int], recipe: Recipe, report_progress: ProgressCallback
) -> Dataset:
    """Two exercises in a row by each operator, so that the change from one to the next is learned too."""
    if recipe.inputs != "video" or recipe.rate != exercise.RATE_HZ:
        raise StillheartError(f"the simulated exercise has only video, at {exercise.RATE_HZ:g} Hz")
    dataset = Dataset(SIMULATED_SOURCE, list(SUTURING), exercise.RATE_HZ, SUTURING)
    for done, operator in enumerate(operators, 1):
        jpegs, labels = zip(*suturing_video(operator, 2), strict=True)
        stack = MotionStack(recipe.frame_size)
        frames = np.array([stack(decode_image(jpeg), min(index, 1)) for index, jpeg in enumerate(jpegs)])
        indices = np.array([dataset.gestures.index(label) for label in labels])
        dataset.frames.append(Trial(f"operator_{operator}", str(operator), frames, indices))
        report_progress("Rendering", done, len(operators))
    return dataset


def read_lea_features(directory: Path, surgeon: str, recipe: Recipe) -> Dataset:
    """The split whose CNN never saw `surgeon`. `directory` holds the splits, or is that split."""
    if surgeon not in list(SURGEONS):
        raise build_unknown_name_error("surgeon to hold out", surgeon, SURGEONS)
    if recipe.rate != files.LEA_RATE_HZ or recipe.backbone:
        raise StillheartError("Lea's features are at 10 Hz and past the CNN, so take no --rate or --backbone")
    fold, given = SURGEONS.index(surgeon) + 1, files.get_split_number(directory)
    split = directory if given else directory / f"Split_{fold}"
    paths = sorted(split.glob("[!.]*.mat", case_sensitive=False))
    if not paths:
        raise StillheartError(f"surgeon {surgeon} is fold {fold}, and there is no {split}/*.mat")
    if wrong := {files.get_split_number(path.resolve()) for path in paths} - {fold, None}:
        raise StillheartError(
            f"surgeon {surgeon} is fold {fold}, which must read Split_{fold}: "
            f"the CNN behind Split_{wrong.pop()} was trained on that surgeon"
        )
    dataset = Dataset("Lea's features", [], files.LEA_RATE_HZ, split=fold)
    for path in paths:
        inputs, (labels,) = files.read_lea(path, recipe.inputs), files.read_mat(path, "Y")
        labels = files.require_finite_table(labels, f"Y in {path}").ravel().astype(np.int64)
        if len(labels) != len(inputs):
            raise StillheartError(f"{path} has {len(inputs)} frames of features, but {len(labels)} labels")
        name = re.sub(r"(_capture\d|\.avi).*", "", path.stem)
        dataset.vectors.append(Trial(name, parse_operator(name), inputs, labels))
    classes = np.unique(np.concatenate([trial.labels for trial in dataset.vectors]))
    suturing = classes.tolist() == list(range(len(SUTURING))) and "suturing" in paths[0].name.lower()
    dataset.gestures = list(SUTURING) if suturing else [f"class_{number}" for number in classes]
    dataset.vectors = [
        trial._replace(labels=np.searchsorted(classes, trial.labels)) for trial in dataset.vectors
    ]
    dataset.names = SUTURING if suturing else {}
    dataset.validate()
    return dataset
