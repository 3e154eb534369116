"""A replay buffer that stores episodes and samples sequences (the paper's section 2.5.3)."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor


class Sequences(NamedTuple):
    """Ticks x batch first. Row k holds tick k and the step that follows; the last row's step is unused."""

    observations: Tensor
    critic_inputs: Tensor
    actions: Tensor
    rewards: Tensor
    running: Tensor
    """1 until the episode ends by the paper's rules. Truncation is not termination."""


class ReplayBuffer:
    def __init__(self, capacity: int, first: Sequences) -> None:
        self.stored = Sequences(*(part.new_zeros(len(part), capacity, *part.shape[2:]) for part in first))
        self.added_count = 0
        self._capacity = capacity
        self.add_episodes(first)

    def add_episodes(self, episodes: Sequences) -> None:
        count = min(episodes.rewards.shape[1], self._capacity)
        slots = (self.added_count + torch.arange(count)) % self._capacity
        for store, part in zip(self.stored, episodes, strict=True):
            store[:, slots] = part[:, :count]
        self.added_count += count

    def sample_sequences(self, count: int, steps: int) -> Sequences:
        """Return `count` random sequences. Past the end of its episode, a sequence has `running` zero."""
        indices = torch.randint(min(self.added_count, self._capacity), (count,))
        if steps >= len(self.stored.running) - 1:
            return Sequences(*(store.index_select(1, indices.to(store.device)) for store in self.stored))
        lengths = self.stored.running[:-1, indices].sum(dim=0).cpu()
        starts = (torch.rand(count) * (lengths - steps + 1).clamp(min=1)).long()
        ticks = starts + torch.arange(steps + 1)[:, None]
        return Sequences(*(store[ticks, indices] for store in self.stored))
