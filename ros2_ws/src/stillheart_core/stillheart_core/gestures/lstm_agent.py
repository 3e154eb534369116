"""The networks of a version 1 model: a policy on the TCN's hidden layer, and an LSTM as the value network."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from stillheart_core.gestures.bundle import Bundle
from stillheart_core.gestures.language import Features, LanguageModel
from stillheart_core.gestures.process import Process, State


class LstmAgent:
    def __init__(self, bundle: Bundle) -> None:
        self._description = description = bundle.description
        self.process = Process(len(description["gestures"]), *description["steps"])
        self.history: int = description["history"]
        self.policy = bundle.policy.session
        self.value, self.memory = (bundle.open_part(part).session for part in ("value", "memory"))
        self.one_hot = np.eye(self.process.class_count + 1, dtype=np.float32)
        self.contexts = _build_contexts(bundle.get_language_model())

    def get_horizon(self, simulations: int) -> int:
        """An offline model waits for every frame that the deepest search could reach."""
        return self._description["horizon"] or simulations * self.process.long

    def build_problem(self, scores: Features, start: int, labels: Sequence[int]) -> LstmProblem:
        """`labels` holds the label before each frame up to `start`."""
        first = max(0, start - self.history)
        return LstmProblem(self, scores[first:start, 0], labels[first:], scores[start:, 0])


class LstmProblem:
    """The paper's equations 1 and 5 to 7. The memory is the LSTM's state and the rewards' sum and count."""

    def __init__(
        self, agent: LstmAgent, history: Features, labels: Sequence[int], features: Features
    ) -> None:
        self._agent, self._history, self._labels = agent, history, labels
        self.process, self.length = agent.process, len(features)
        self._features = np.concatenate(
            [features, np.zeros((agent.process.long, features.shape[1]), np.float32)]
        )

    def compute_priors(self, state: State) -> Features:
        contexts, position = self._agent.contexts[state.label], state.position
        ahead = self._features[[position, position + self.process.short, position + self.process.long]]
        return self._agent.policy.run(
            None, {"observation": np.append(ahead, contexts[min(state.elapsed, len(contexts) - 1)])}
        )[0]

    def evaluate_actions(self, state: State, memory: Any) -> tuple[Features, Sequence[Any]]:
        lstm_state, total, depth = memory or (self._encode_history(), 0.0, 0)
        features = self._features[state.position : state.position + self.process.long]
        inputs = {"features": features, "previous": self._agent.one_hot[state.label], "memory": lstm_state}
        values, lstm_states = self._agent.value.run(["values", "memories"], inputs)
        values = values[: self.length - state.position]
        totals = total + np.append(values[: self.process.short].mean(axis=0), values.mean(axis=0))
        return totals / (depth + 1), [(*pair, depth + 1) for pair in zip(lstm_states, totals, strict=True)]

    def choose_action(self, values: Features, visits: Features) -> int:
        """Return the most visited action; among equals, the one of highest value."""
        return int(np.lexsort((values, visits))[-1])

    def get_confidence(self, label: int, length: int, priors: Features) -> float:
        return priors.item(label) + priors.item(label + self.process.class_count)

    def _encode_history(self) -> Features:
        session = self._agent.memory
        if not len(self._history):
            return np.zeros(session.get_outputs()[0].shape, np.float32)
        return session.run(None, {"features": self._history, "labels": self._agent.one_hot[self._labels]})[0]


def _build_contexts(language: LanguageModel) -> Features:
    """Return, by label and elapsed frames, each class's probability of being next, then the label as one-hot.

    Staying has the survival value of a Gaussian duration, and the transition row shares the rest.
    """
    count = len(language.mean)
    elapsed = np.arange(math.ceil((language.mean + 4 * language.spread).max()) + 1)
    deviations = (elapsed - language.mean[:, None]) / language.spread[:, None]
    survival = np.zeros((count + 1, len(elapsed), 1))
    survival[:count, :, 0] = np.vectorize(math.erfc)(deviations / math.sqrt(2)) / 2
    one_hot = np.eye(count + 1, count)[:, None]
    table = survival * one_hot + (1 - survival) * language.transitions[:, None]
    return np.concatenate([table, np.broadcast_to(one_hot, table.shape)], axis=2, dtype=np.float32)
