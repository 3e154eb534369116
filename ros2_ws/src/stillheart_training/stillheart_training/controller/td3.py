"""TD3 (equations 7 to 9). DDPG is the same with one critic, no delay and no smoothing."""

from __future__ import annotations

import copy
import math

import torch
from torch import Tensor, nn

from stillheart_training.controller.networks import create_networks
from stillheart_training.controller.recipe import Recipe
from stillheart_training.controller.replay import ReplayBuffer, Sequences

POLICY_DELAY = 2
WARM_UP_UPDATES = 30
HUBER_WIDTH = 0.5


class Agent(nn.Module):
    """Every sequence starts from zero hidden state, in all networks."""

    def __init__(self, recipe: Recipe, inputs: tuple[str, ...], spread: float, device: str) -> None:
        super().__init__()
        self.recipe = recipe
        self.actor, self.critics = create_networks(recipe, inputs, spread)
        self.target_actor = copy.deepcopy(self.actor).requires_grad_(False)
        self.target_critics = copy.deepcopy(self.critics).requires_grad_(False)
        self.to(device)
        self._actor_weights = list(self.actor.parameters())
        self._critic_weights = list(self.critics.parameters())
        self._target_weights = [*self.target_actor.parameters(), *self.target_critics.parameters()]
        groups = [
            {"params": [w for w in self._actor_weights if w.ndim > 1], "weight_decay": recipe.weight_decay},
            {"params": [w for w in self._actor_weights if w.ndim == 1], "weight_decay": 0.0},
        ]
        self.actor_optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
        self.critic_optimiser = torch.optim.Adam(self._critic_weights, betas=(0.9, 0.99), fused=True)

    def update_networks(self, replay: ReplayBuffer, update_index: int) -> None:
        """One update of the actor, after `update_index` others, with the critics' updates that precede it."""
        recipe = self.recipe
        decay = (1 + math.cos(math.pi * update_index / recipe.updates)) / 2
        for _ in range(POLICY_DELAY if recipe.is_td3 else 1):
            loss = self._compute_critic_loss(
                replay.sample_sequences(recipe.critic_sequences, recipe.sequence_steps)
            )
            _apply_gradient_step(
                loss, self._critic_weights, self.critic_optimiser, recipe.critic_rate * decay
            )
        loss = self._compute_actor_loss(
            replay.sample_sequences(recipe.actor_sequences, recipe.sequence_steps)
        )
        rate = recipe.actor_rate * decay * min(update_index / WARM_UP_UPDATES, 1.0)
        _apply_gradient_step(loss, self._actor_weights, self.actor_optimiser, rate)
        with torch.no_grad():
            for target, weight in zip(
                self._target_weights, self._actor_weights + self._critic_weights, strict=True
            ):
                target.lerp_(weight, recipe.soft_update)

    @torch.no_grad()
    def compute_targets(self, batch: Sequences) -> Tensor:
        """Equation 9, for each step of the batch."""
        actions = self.target_actor(batch.observations)[0]
        if self.recipe.is_td3:
            actions = actions + self.recipe.smoothing * torch.randn_like(actions).clamp(-2.5, 2.5)
        values = [critic(batch.critic_inputs, actions.clamp(-1, 1)) for critic in self.target_critics]
        future = torch.stack(values).amin(dim=0) * batch.running
        return batch.rewards[:-1] + self.recipe.discount * future[1:]

    def _compute_critic_loss(self, batch: Sequences) -> Tensor:
        values = torch.stack(
            [critic(batch.critic_inputs[:-1], batch.actions[:-1]) for critic in self.critics]
        )
        errors = (values - self.compute_targets(batch)) * batch.running[:-1]
        if self.recipe.preset == "paper":
            return errors.square().mean()
        return nn.functional.huber_loss(errors, torch.zeros_like(errors), delta=HUBER_WIDTH)

    def _compute_actor_loss(self, batch: Sequences) -> Tensor:
        actions = self.actor(batch.observations[:-1])[0]
        return -(self.critics[0](batch.critic_inputs[:-1], actions) * batch.running[:-1]).mean()


def _apply_gradient_step(
    loss: Tensor, weights: list[nn.Parameter], optimiser: torch.optim.Optimizer, rate: float
) -> None:
    for weight, gradient in zip(weights, torch.autograd.grad(loss, weights), strict=True):
        weight.grad = gradient
    nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)
    for group in optimiser.param_groups:
        group["lr"] = rate
    optimiser.step()
