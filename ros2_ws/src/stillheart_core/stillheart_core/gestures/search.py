"""The single-player tree search of Gao et al.: equations 8 to 12 and Algorithm 1."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from stillheart_core.gestures.language import Features
from stillheart_core.gestures.process import Process, State


class Problem(Protocol):
    """One decision. Positions count from the frame to decide, and the frames before `length` are known."""

    process: Process
    length: int

    def compute_priors(self, state: State) -> Features:
        """Return the policy's probability of each action."""

    def evaluate_actions(self, state: State, memory: Any) -> tuple[Features, Sequence[Any]]:
        """Return the value of the path through each action, and the `memory` after it. The root's is None."""

    def choose_action(self, values: Features, visits: Features) -> int:
        """Return the action to take, from the root's values and visit counts."""

    def get_confidence(self, label: int, length: int, priors: Features) -> float:
        """Return the probability that `label` is right for the first `length` frames."""


class Node:
    """An expanded node, with one entry per action in `values` (Q) and `visits` (N)."""

    __slots__ = ("children", "exploration_weights", "memories", "state", "values", "visit_count", "visits")

    def __init__(self, problem: Problem, state: State, memory: Any) -> None:
        self.state, self.visit_count = state, 0
        self.values, self.memories = problem.evaluate_actions(state, memory)
        self.visits = np.zeros(len(self.values), np.float32)
        self.exploration_weights: Features | None = None  # 1 + the priors, computed on first use
        self.children: dict[int, Node] = {}


def search_tree(
    problem: Problem, state: State, simulations: int, exploration: float, priors: Features | None
) -> Node:
    """Return the root after `simulations`, of which the first expands it.

    `priors` are the root's. With None the policy is not used, and all actions are equally probable.
    """
    root = Node(problem, state, None)
    uniform = np.full_like(root.values, 1 / len(root.values))
    root.exploration_weights = 1 + (uniform if priors is None else priors)

    def select_action(node: Node) -> int:
        """Equations 9 and 10."""
        if not node.visit_count:
            return int(node.values.argmax())
        if node.exploration_weights is None:
            node.exploration_weights = 1 + (uniform if priors is None else problem.compute_priors(node.state))
        bounds = exploration * math.sqrt(node.visit_count) * node.exploration_weights / (1 + node.visits)
        return int((node.values + bounds).argmax())

    for _ in range(simulations - 1):
        node, action = root, select_action(root)
        path = [(node, action)]
        while action in node.children:
            node = node.children[action]
            action = select_action(node)
            path.append((node, action))
        leaf = problem.process.apply_action(node.state, action)
        if leaf.position < problem.length:
            node.children[action] = Node(problem, leaf, node.memories[action])
        for node, action in reversed(path):
            node.visits[action] += 1
            node.visit_count += 1
            if action in node.children:
                node.values[action] = node.children[action].values.max()  # equations 11 and 12
    return root
