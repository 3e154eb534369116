"""Actors and critics. Sequences are steps x batch x inputs x 3, in SI units: each network scales its own."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from stillheart_core.controllers.policy_inputs import FORECAST_ROWS
from stillheart_core.plant import PERIOD
from stillheart_training.controller.environment import TRUE_STATE_ROWS
from stillheart_training.controller.recipe import Recipe

Memory = tuple[Tensor, Tensor]
MM = 0.001
# With these, Adam's steps suit both parts of a `SplitActor`.
GAIN_SCALE, OUTPUT_SCALE = 4.0, 2.0
GENERAL_GAIN_LIMIT = 1.25
"""On the general policy's feedback of the tool's state. It keeps a tool 30% lighter than expected stable."""


class Trunk(nn.Module):
    """The paper's network: FC 200, FC 100, an LSTM if the learner has one, and an output layer."""

    def __init__(self, inputs: int, outputs: int, recipe: Recipe) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(inputs, 200), nn.ReLU(True), nn.Linear(200, 100), nn.ReLU(True))
        self.lstm = nn.LSTM(100, recipe.lstm_size) if recipe.is_recurrent else None
        self.output = nn.Linear(recipe.lstm_size if recipe.is_recurrent else 100, outputs)
        with torch.no_grad():
            self.output.weight.mul_(0.1)
            self.output.bias.zero_()

    def forward(self, inputs: Tensor, memory: Memory | None = None) -> tuple[Tensor, Memory | None]:
        features = self.layers(inputs)
        if self.lstm is not None:
            features, memory = self.lstm(features, memory)
        return self.output(features), memory


class PaperActor(nn.Module):
    def __init__(self, recipe: Recipe, spread: float) -> None:
        super().__init__()
        self.spread, self.unit = spread, compute_action_per_mm(recipe)
        self.trunk = Trunk(6, 3, recipe)

    def forward(self, observations: Tensor, memory: Memory | None = None) -> tuple[Tensor, Memory | None]:
        outputs, memory = self.trunk(observations.flatten(2) / self.spread, memory)
        return (self.unit * outputs).tanh(), memory


class PaperCritic(nn.Module):
    def __init__(self, recipe: Recipe, spread: float) -> None:
        super().__init__()
        self.spread, self.value_scale = spread, 1 / (1 - recipe.discount)
        self.unit = compute_action_per_mm(recipe)
        self.trunk = Trunk(9, 1, recipe)

    def forward(self, observations: Tensor, actions: Tensor) -> Tensor:
        inputs = torch.cat([observations.flatten(2) / self.spread, actions / self.unit], dim=2)
        return self.value_scale * self.trunk(inputs)[0][..., 0]


def compute_action_per_mm(recipe: Recipe) -> float:
    """Return the action that changes the tool's speed by a millimetre per period, in one period."""
    return recipe.plant.mass * MM / PERIOD**2 / recipe.plant.max_force


class SplitActor(nn.Module):
    """The sum of the spring force, learned linear feedback, and the trunk's response to the target's motion.

    The tool's state is not an input of the trunk. The closed loop is thus linear, and a heart unlike any in
    training can make the policy less accurate but not unstable.
    """

    linear_terms: Tensor
    trunk_terms: Tensor
    spring: Tensor
    limits: Tensor

    def __init__(self, recipe: Recipe, inputs: tuple[str, ...], spread: float) -> None:
        super().__init__()
        row = dict(zip(inputs, torch.eye(len(inputs)), strict=True))
        ahead = [row["target"], *(row[name] for name in FORECAST_ROWS[:-1] if name in row)]
        displacements = [row["target_step"], *torch.stack(ahead).diff(dim=0)]
        linear = [row["target"] - row["tool"], -PERIOD * row["velocity"], *displacements]
        trunk_rows = [row["target_swing"] / spread, *(row / (spread / 2) for row in displacements)]
        self.register_buffer("limits", torch.full((len(linear),), torch.inf))
        if "uncertainty" in row:
            self.limits[:2] = GENERAL_GAIN_LIMIT / GAIN_SCALE
            trunk_rows.append(row["uncertainty"] / MM)
        self.register_buffer("linear_terms", torch.stack(linear) / MM)
        self.register_buffer("trunk_terms", torch.stack(trunk_rows))
        self.register_buffer("spring", row["target"] * recipe.plant.stiffness / recipe.plant.max_force)
        self.unit = compute_action_per_mm(recipe)
        self.gains = nn.Parameter(torch.zeros(len(linear)))
        self.trunk = Trunk(3 * len(trunk_rows), 3, recipe)

    def forward(self, observations: Tensor, memory: Memory | None = None) -> tuple[Tensor, Memory | None]:
        by_axis = observations.transpose(2, 3)
        outputs, memory = self.trunk((by_axis @ self.trunk_terms.T).flatten(2), memory)
        feedback = self.spring + GAIN_SCALE * self.unit * self.gains.minimum(self.limits) @ self.linear_terms
        # Not `by_axis @ feedback`: ONNX Runtime 1.32 fuses a transpose with a vector product wrongly.
        return (feedback[:, None] * observations).sum(dim=2) + OUTPUT_SCALE * self.unit * outputs, memory


class Ensemble(nn.Module):
    """The mean action of several actors. Their memories are stacked along the first axis."""

    def __init__(self, actors: list[nn.Module]) -> None:
        super().__init__()
        self.actors = nn.ModuleList(actors)

    def forward(self, observations: Tensor, memory: Memory | None = None) -> tuple[Tensor, Memory | None]:
        results = [
            actor(observations, None if memory is None else (memory[0][i : i + 1], memory[1][i : i + 1]))
            for i, actor in enumerate(self.actors)
        ]
        actions, memories = zip(*results, strict=True)
        if memories[0] is not None:
            hidden, cell = zip(*memories, strict=True)
            memory = torch.cat(hidden), torch.cat(cell)
        return torch.stack(actions).mean(dim=0), memory


class QuadraticCritic(nn.Module):
    """A sum of squares of the true state and the action, alike on each axis.

    That is the exact form of a linear plant's value under a squared error.
    """

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.unit = compute_action_per_mm(recipe)
        self.terms = nn.Linear(TRUE_STATE_ROWS, 8)

    def forward(self, states: Tensor, actions: Tensor) -> Tensor:
        by_axis = states.transpose(2, 3)
        excess = (actions[..., None] - by_axis[..., :1]) / self.unit
        return -self.terms(torch.cat([excess, by_axis[..., 1:]], dim=3)).square().sum(dim=(2, 3))


def create_networks(
    recipe: Recipe, inputs: tuple[str, ...], spread: float
) -> tuple[nn.Module, nn.ModuleList]:
    """Return the actor, and one critic or two.

    `spread` is the target's RMS distance from its mean on an axis.
    """
    count = 2 if recipe.is_td3 else 1
    if recipe.preset == "paper":
        return PaperActor(recipe, spread), nn.ModuleList(PaperCritic(recipe, spread) for _ in range(count))
    return SplitActor(recipe, inputs, spread), nn.ModuleList(QuadraticCritic(recipe) for _ in range(count))
