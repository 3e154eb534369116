"""A trainer's whole state, so that an interrupted run resumes exactly."""

from __future__ import annotations

import pickle
import zipfile
from pathlib import Path

import numpy as np
import torch

from stillheart_core.errors import StillheartError
from stillheart_training.controller.trainer import CurvePoint, Trainer


def save_checkpoint(trainer: Trainer, path: Path) -> None:
    counters = [trainer.updates, trainer.replay.added_count, trainer.cpu_seconds]
    progress = {"counters": counters, "curve": trainer.curve}
    tensors = {name: torch.tensor(value, dtype=torch.float64) for name, value in progress.items()}
    torch.save(_collect_tensors(trainer) | tensors, path)


def load_checkpoint(trainer: Trainer, path: Path) -> None:
    """Load into a new trainer with the same source and recipe. Version 1 has the same tensors, as `.npz`."""
    # Adam creates its state in its first step. Everything that this batch changes is then overwritten.
    trainer.train_batch()
    try:
        with path.open("rb") as file:
            saved = (
                dict(np.load(file)) if path.suffix == ".npz" else torch.load(file, "cpu", weights_only=True)
            )
        for name, tensor in _collect_tensors(trainer).items():
            tensor.copy_(torch.as_tensor(saved[name]))
        updates, added_count, trainer.cpu_seconds = saved["counters"].tolist()
        trainer.curve = [CurvePoint(int(count), *values) for count, *values in saved["curve"].tolist()]
    except (
        zipfile.BadZipFile,
        pickle.UnpicklingError,
        EOFError,
        OSError,
        LookupError,
        ValueError,
        RuntimeError,
    ) as error:
        cause = str(error).partition("\n")[0]
        raise StillheartError(f"{path} is damaged ({cause}); delete it to start this run again") from error
    trainer.updates, trainer.replay.added_count = int(updates), int(added_count)


def _collect_tensors(trainer: Trainer) -> dict[str, torch.Tensor]:
    tensors = trainer.replay.stored._asdict()
    for member, agent in enumerate(trainer.agents):
        tensors |= agent.state_dict(prefix=f"{member}.")
        for role, optimiser in (("actor", agent.actor_optimiser), ("critic", agent.critic_optimiser)):
            for index, state in optimiser.state_dict()["state"].items():
                tensors |= {f"{member}.{role}_adam.{index}.{name}": value for name, value in state.items()}
    return tensors
