"""A training run in its own directory, which a later call with the same settings resumes."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import json
import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from stillheart_core.controllers.policy import Policy
from stillheart_core.errors import StillheartError
from stillheart_core.evaluation.metrics import compute_scores
from stillheart_core.evaluation.protocols import run_paper
from stillheart_core.motion.signal import Motion
from stillheart_core.plant import RATE_HZ
from stillheart_core.simulation.sensing import TrackerModel
from stillheart_training.controller.checkpoint import load_checkpoint, save_checkpoint
from stillheart_training.controller.episodes import EpisodeSource
from stillheart_training.controller.export import export_policy
from stillheart_training.controller.hearts import GeneratedHearts
from stillheart_training.controller.recipe import Recipe
from stillheart_training.controller.recording import Recordings
from stillheart_training.controller.trainer import Trainer

FORMAT_VERSION = 2
RECORD_FILE, POLICY_FILE = "run.json", "policy.onnx"
CHECKPOINT_FILES = ("checkpoint.pt", "checkpoint.npz")
"""The present format, then version 1's."""
CURVE_POINT_COUNT = 25
SAVE_INTERVAL = 10.0

type Record = dict[str, Any]
type ProgressCallback = Callable[[str, int, int], None]
"""Called with a description, the completed count and the total."""


def train_policy(
    motions: Sequence[Motion],
    recipe: Recipe,
    output_directory: Path,
    device: str = "cpu",
    report_progress: ProgressCallback = lambda *_: None,
) -> Record:
    """Train on `motions`, or on generated hearts if there are none. Return the contents of `run.json`.

    A finished run is returned unchanged. A directory that holds anything else is refused.
    """
    _configure_torch(device)
    recordings = Recordings(motions, recipe) if motions else None
    record = _open_record(output_directory, motions, recipe)
    if "curve" in record and (output_directory / POLICY_FILE).is_file():
        return record
    source: EpisodeSource = recordings or GeneratedHearts(recipe, report_progress)
    trainer = Trainer(source, recipe, device)
    checkpoints = [output_directory / name for name in CHECKPOINT_FILES]
    if checkpoint := next((path for path in checkpoints if path.exists()), None):
        load_checkpoint(trainer, checkpoint)
    save_time = time.monotonic()
    while trainer.updates < recipe.updates:
        trainer.train_batch()
        if trainer.updates * CURVE_POINT_COUNT >= (len(trainer.curve) + 1) * recipe.updates:
            error = trainer.run_validation().validation_rmse_mm
            if not math.isfinite(error):
                raise StillheartError("training diverged; lower --actor-rate or --critic-rate")
        latest = f", validation {trainer.curve[-1].validation_rmse_mm:.3f} mm" if trainer.curve else ""
        report_progress(f"Training{latest}", trainer.updates, recipe.updates)
        if time.monotonic() - save_time >= SAVE_INTERVAL:
            with replace_file(checkpoints[0]) as path:
                save_checkpoint(trainer, path)
            save_time = time.monotonic()

    policy = export_policy(trainer)
    with replace_file(output_directory / POLICY_FILE) as path:
        path.write_bytes(policy)
    record["curve"] = [point._asdict() for point in trainer.curve]
    # A run that compares settings must not reveal the scored frames.
    if motions and not recipe.hold_out:
        controller = Policy(policy, recipe.plant, RATE_HZ)
        traces = [
            trace for motion in motions for trace in run_paper(controller, motion, 0, recipe.conditions)
        ]
        record["scores"] = dataclasses.asdict(compute_scores(traces))
    _write_record(output_directory, record)
    for path in checkpoints:
        path.unlink(missing_ok=True)
    return record


@contextlib.contextmanager
def replace_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block succeeds, so a kill leaves one whole file."""
    partial = path.with_name(f".partial-{os.getpid()}{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _configure_torch(device: str) -> None:
    # The networks are too small to gain from threads, and one thread makes a seed reproducible.
    torch.set_num_threads(1)
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise StillheartError(f"torch cannot use the device {device!r}: {error}".splitlines()[0]) from error


def _describe_motion(motion: Motion) -> str:
    digest = hashlib.sha256(np.append(motion.positions, motion.rate_hz).tobytes()).hexdigest()
    return f"{motion.name}, sha256 {digest[:16]}"


def _open_record(directory: Path, motions: Sequence[Motion], recipe: Recipe) -> Record:
    """Return the directory's record, which is created if the directory is new or empty."""
    settings = dataclasses.asdict(recipe)
    motion = "; ".join(map(_describe_motion, motions)) or GeneratedHearts.name
    new_record = {"version": FORMAT_VERSION, "motion": motion, "recipe": settings}
    directory.mkdir(parents=True, exist_ok=True)
    if not any(directory.iterdir()):
        _write_record(directory, new_record)
        return new_record
    try:
        record = json.loads((directory / RECORD_FILE).read_bytes())
        if record["version"] > FORMAT_VERSION:
            raise StillheartError(f"{directory} has format version {record['version']}: upgrade stillheart")
        # Version 1 stores no tracker, and always used the default.
        stored = {"motion": record["motion"], "tracker": dataclasses.asdict(TrackerModel())} | record[
            "recipe"
        ]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise StillheartError(
            f"{directory} is not empty and has no readable {RECORD_FILE}; choose another --out"
        ) from error
    requested = {"motion": motion} | settings
    if changes := [
        f"{key} {stored.get(key)}, not {value}"
        for key, value in requested.items()
        if stored.get(key) != value
    ]:
        raise StillheartError(f"{directory} holds another run ({'; '.join(changes)}); choose another --out")
    return record | new_record


def _write_record(directory: Path, record: Record) -> None:
    with replace_file(directory / RECORD_FILE) as path:
        path.write_text(json.dumps(record, indent=1), encoding="utf-8")
