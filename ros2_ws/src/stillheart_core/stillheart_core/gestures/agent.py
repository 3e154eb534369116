"""The policy and value networks of a model, applied to a window of class scores around each decision."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from stillheart_core.gestures.bundle import Bundle
from stillheart_core.gestures.language import Features, Labels
from stillheart_core.gestures.process import Process, State


class WindowLayout(NamedTuple):
    """A decision reads `history` frames before its own, and `horizon` after it."""

    history: int
    horizon: int

    def gather_scores(self, scores: Features, positions: Labels) -> Features:
        """Return positions x window x classes: each frame's newest score at the time of the decision.

        `scores[i, lag]` is the TCN's estimate for frame `i - lag` once it has read frame `i`. Past either
        end of the sequence, the nearest frame is repeated.
        """
        newest = np.minimum(positions[:, None] + self.horizon, len(scores) - 1)
        frames = np.minimum(
            np.maximum(positions[:, None] + np.arange(-self.history, self.horizon + 1), 0), newest
        )
        lags = np.minimum(newest - frames, scores.shape[1] - 1)
        return scores[frames + lags, lags]

    def get_prefix_lengths(self, process: Process) -> Labels:
        """Return the frame counts over which the policy sees each class's mean probability."""
        return np.geomspace(process.short, self.horizon + 1, 6).round().astype(np.int64)


def build_contexts(costs: Features, layout: WindowLayout) -> Features:
    """Return the end of the policy's observation for each present label: its costs, and itself as one-hot."""
    return np.hstack([costs / (layout.horizon + 1), np.eye(*costs.shape)], dtype=np.float32)


class Agent:
    def __init__(self, bundle: Bundle) -> None:
        description = bundle.description
        self.costs = np.array(
            description["transition_costs"], np.float32
        )  # in frames, by previous and next label
        self.process = Process(self.costs.shape[1], *description["steps"])
        self.layout = WindowLayout(description["history"], description["search_horizon"])
        self.history = self.layout.history
        self.prefix_lengths = self.layout.get_prefix_lengths(self.process)
        self.contexts = build_contexts(self.costs, self.layout)
        self.policy, self._value = bundle.policy.session, bundle.open_part("value").session

    def get_horizon(self, simulations: int) -> int:
        return self.layout.horizon

    def build_problem(self, scores: Features, start: int, labels: Sequence[int]) -> WindowProblem:
        """Return the decision at frame `start`. `scores` ends at the horizon or with the sequence."""
        window = self.layout.gather_scores(scores, np.array([start]))
        return WindowProblem(self, self._value.run(None, {"scores": window})[0][0, : len(scores) - start])


class WindowProblem:
    """A path's value is its expected fraction of correct frames up to the horizon, less its transition costs.

    Every path is valued over the same frames: after its last step, the best single label is held to the
    horizon. The memory is the number of correct frames expected so far, less the costs.
    """

    def __init__(self, agent: Agent, probabilities: Features) -> None:
        self._agent, self.process, self.length = agent, agent.process, len(probabilities)
        # Row i is the sum over the frames before i. The rows past the end spare a check on each lookup.
        self._sums = sums = np.zeros(
            (2 * agent.layout.horizon + agent.process.long + 2, probabilities.shape[1]), np.float32
        )
        np.cumsum(probabilities, axis=0, out=sums[1 : self.length + 1])
        sums[self.length + 1 :] = sums[self.length]
        self._returns: Features | None = None

    def compute_priors(self, state: State) -> Features:
        lengths = self._agent.prefix_lengths
        means = (self._sums[state.position + lengths] - self._sums[state.position]) / lengths[:, None]
        observation = np.concatenate([means.ravel(), self._agent.contexts[state.label]], dtype=np.float32)
        return self._agent.policy.run(None, {"observation": observation})[0]

    def evaluate_actions(self, state: State, memory: Any) -> tuple[Features, Any]:
        sums, costs, position = self._sums, self._agent.costs, state.position
        if self._returns is None:  # the most that holding one label gains from each frame, after each label
            self._returns = ((sums[-1] - sums)[:, None] - costs[:-1]).max(axis=2)
        ends = [position + self.process.short, position + self.process.long]
        memories = (sums[ends] + ((memory or 0.0) - costs[state.label] - sums[position])).ravel()
        # The values are on the paper's scale: 1 if every frame is right, and -1 if none is.
        return (memories + self._returns[ends].ravel()) * (2 / self.length) - 1, memories

    def choose_action(self, values: Features, visits: Features) -> int:
        """An uncertain label gets the short step, so that the next decision has more frames to read."""
        return int(values.argmax()) % self.process.class_count

    def get_confidence(self, label: int, length: int, priors: Features) -> float:
        return self._sums.item(length, label) / length
