"""One training run: roll out a batch of episodes, update, and repeat."""

from __future__ import annotations

import time
from typing import NamedTuple

import numpy as np
import torch

from stillheart_core.arrays import Floats
from stillheart_core.evaluation.metrics import compute_rms
from stillheart_training.controller.environment import Environment
from stillheart_training.controller.episodes import Episodes, EpisodeSource
from stillheart_training.controller.networks import Ensemble
from stillheart_training.controller.recipe import Recipe
from stillheart_training.controller.replay import ReplayBuffer, Sequences
from stillheart_training.controller.td3 import Agent


class CurvePoint(NamedTuple):
    updates: int
    cpu_seconds: float
    reward_per_step: float
    validation_rmse_mm: float


class Trainer:
    def __init__(self, source: EpisodeSource, recipe: Recipe, device: str = "cpu") -> None:
        self.source, self.recipe, self.device = source, recipe, device
        self.updates = 0
        self.cpu_seconds = 0.0
        self.curve: list[CurvePoint] = []
        self._validation = source.build_validation()
        episodes = self._sample_episodes(0, 0)
        spread = float(np.sqrt(episodes.truth.var(axis=0).mean()))
        self.agents = [Agent(recipe, source.inputs, spread, device) for _ in range(recipe.members)]
        self.policy = Ensemble([agent.actor for agent in self.agents])
        first, _ = self.roll_out(self.policy, episodes, recipe.exploration)
        self.replay = ReplayBuffer(recipe.replay_episodes, first)

    def train_batch(self) -> None:
        started, recipe = time.process_time(), self.recipe
        end = min(self.updates + recipe.updates_per_batch, recipe.updates)
        for member, agent in enumerate(self.agents):
            episodes = self._sample_episodes(member, 1 + self.updates)
            self.replay.add_episodes(self.roll_out(agent.actor, episodes, recipe.exploration)[0])
            for update_index in range(self.updates, end):
                agent.update_networks(self.replay, update_index)
        self.updates = end
        self.cpu_seconds += time.process_time() - started

    def run_validation(self) -> CurvePoint:
        """Run the validation episodes with no exploration, and add the result to the learning curve."""
        run, errors = self.roll_out(self.policy, self._validation, 0.0)
        reward = float((run.rewards * run.running)[:-1].sum() / run.running[:-1].sum())
        self.curve.append(CurvePoint(self.updates, self.cpu_seconds, reward, compute_rms(errors)))
        return self.curve[-1]

    @torch.no_grad()
    def roll_out(
        self, actor: torch.nn.Module, episodes: Episodes, exploration: float
    ) -> tuple[Sequences, Floats]:
        """Return the episodes under the actor, and the error after each step in mm."""
        environment = Environment(episodes, self.source.inputs, self.recipe)
        shape = (environment.steps + 1, len(episodes.plants))
        observations = np.empty((*shape, len(self.source.inputs), 3), dtype=np.float32)
        actions = exploration * torch.randn(*shape, 3).numpy()
        rewards, running, errors = np.zeros(shape), np.ones(shape, dtype=bool), np.empty((*shape, 3))
        memory = None
        for k in range(environment.steps):
            observations[k] = environment.observation
            action, memory = actor(torch.from_numpy(observations[k : k + 1]).to(self.device), memory)
            actions[k] = (actions[k] + action[0].cpu().numpy()).clip(-1.0, 1.0)
            rewards[k], ended = environment.step(actions[k])
            running[k + 1], errors[k] = running[k] & ~ended, environment.error
        observations[-1] = environment.observation
        critic_inputs = observations if self.recipe.preset == "paper" else environment.compute_true_states()
        parts = (observations, critic_inputs, actions, rewards, running)
        tensors = (torch.as_tensor(part, dtype=torch.float32, device=self.device) for part in parts)
        return Sequences(*tensors), errors[:-1]

    def _sample_episodes(self, member: int, batch: int) -> Episodes:
        # Seeding each batch separately makes a resumed run identical to an uninterrupted one.
        rng = np.random.default_rng([self.recipe.seed, member, batch])
        torch.manual_seed(int(rng.integers(2**62)))
        return self.source.sample_training(self.recipe.episodes, self.recipe.episode_steps, rng)
