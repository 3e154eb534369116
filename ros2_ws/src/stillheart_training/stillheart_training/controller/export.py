"""An actor as an ONNX policy that `load_controller` runs."""

from __future__ import annotations

import copy
import dataclasses
import io
import warnings

import onnx
import torch
from torch import Tensor, nn

from stillheart_core.controllers.policy import FORMAT_VERSION, MODEL_TYPE
from stillheart_core.onnx_model import seal_model
from stillheart_core.plant import RATE_HZ
from stillheart_training.controller.trainer import Trainer


class PolicyStep(nn.Module):
    """Hidden and cell state are the two rows of `memory`. With no LSTM it passes through."""

    def __init__(self, actor: nn.Module, max_force: float) -> None:
        super().__init__()
        self.actor, self.max_force = actor, max_force

    def forward(self, observation: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        action, state = self.actor(observation[None, None], (memory[0], memory[1]))
        return self.max_force * action.reshape(3).clamp(-1.0, 1.0), torch.stack(state)


def export_policy(trainer: Trainer) -> bytes:
    recipe, inputs = trainer.recipe, trainer.source.inputs
    step = PolicyStep(copy.deepcopy(trainer.policy).cpu(), recipe.plant.max_force)
    file = io.BytesIO()
    with warnings.catch_warnings():
        # They concern batch sizes other than one, and the exporter's successor, which takes seconds to load.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            step,
            (torch.zeros(len(inputs), 3), torch.zeros(2, recipe.members, 1, recipe.lstm_size)),
            file,  # type: ignore[arg-type]
            input_names=["observation", "memory"],
            output_names=["force", "next_memory"],
            opset_version=17,
            dynamo=False,
        )
    description = {
        "rate_hz": RATE_HZ,
        "plant": dataclasses.asdict(recipe.plant),
        "tracker": dataclasses.asdict(recipe.tracker),
        "inputs": inputs,
        "trained_on": trainer.source.name,
        "recipe": dataclasses.asdict(recipe),
    }
    return seal_model(onnx.load_from_string(file.getvalue()), MODEL_TYPE, FORMAT_VERSION, description)
