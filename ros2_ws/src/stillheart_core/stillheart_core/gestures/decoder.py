"""The TCN's outputs to labelled steps, by the policy, the value network, or gated tree search over both."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from stillheart_core.gestures.agent import Agent
from stillheart_core.gestures.bundle import Bundle
from stillheart_core.gestures.language import Features, Labels
from stillheart_core.gestures.lstm_agent import LstmAgent
from stillheart_core.gestures.process import State
from stillheart_core.gestures.search import search_tree
from stillheart_core.gestures.settings import SearchSettings

UNKNOWN_CLASS = -1


class Step(NamedTuple):
    """One decision, for the frames `start <= t < end`."""

    start: int
    end: int
    label: int
    confidence: float
    searched: bool


def load_agent(bundle: Bundle) -> Agent | LstmAgent:
    return LstmAgent(bundle) if bundle.description["version"] == 1 else Agent(bundle)


class Decoder:
    """Decodes a stream in bounded memory. The result does not depend on how the stream is cut into pushes.

    The decision at frame t waits for frame t + `horizon`, and reads none later.
    """

    def __init__(self, agent: Agent | LstmAgent, settings: SearchSettings) -> None:
        self._agent, self._settings = agent, settings
        self.horizon = agent.get_horizon(settings.simulations)
        self._state = State(0, agent.process.class_count, 0)
        self._offset = 0  # the stream's index of the first frame in the two buffers
        self._scores: Features = np.zeros(0, np.float32)
        self._labels = [self._state.label]  # the label before each frame

    def push(self, scores: Features) -> list[Step]:
        """Append frames x lags x outputs of the TCN, and return the decisions that they allow."""
        if len(scores):
            self._scores = np.concatenate([self._scores, scores]) if len(self._scores) else scores
        return self._decide_until(len(self._scores) - self.horizon)

    def finish(self) -> list[Step]:
        """Label the remaining frames of a stream that has ended."""
        return self._decide_until(len(self._scores))

    def _decide_until(self, limit: int) -> list[Step]:
        steps = []
        while self._state.position < limit:
            steps.append(self._decide_step())
        if (expired_count := self._state.position - self._agent.history) > 0:
            self._scores, self._labels = self._scores[expired_count:], self._labels[expired_count:]
            self._state = self._state._replace(position=self._agent.history)
            self._offset += expired_count
        return steps

    def _decide_step(self) -> Step:
        settings, process, start = self._settings, self._agent.process, self._state.position
        problem = self._agent.build_problem(self._scores[: start + self.horizon + 1], start, self._labels)
        root = State(0, self._state.label, self._state.elapsed)
        priors = problem.compute_priors(root)
        action = int(priors.argmax())
        # The gate adds both step sizes: a policy that is uncertain only of the step size needs no search.
        label_probability = priors.item(action) + priors.item(action - process.class_count)
        is_gated = settings.method == "search" and label_probability < settings.gate
        if searched := is_gated or settings.method == "value":
            tree = search_tree(
                problem, root, settings.simulations, settings.exploration, priors if is_gated else None
            )
            action = problem.choose_action(tree.values, tree.visits)
        length, label, elapsed = process.apply_action(root, action)
        length = min(length, problem.length)
        self._state = State(start + length, label, elapsed)
        self._labels += [label] * length
        confidence = min(1.0, problem.get_confidence(label, length, priors))
        return Step(self._offset + start, self._offset + start + length, label, confidence, searched)


def decode_scores(agent: Agent | LstmAgent, scores: Features, settings: SearchSettings) -> list[Step]:
    """Return the steps of a whole sequence."""
    decoder = Decoder(agent, settings)
    return decoder.push(scores) + decoder.finish()


def expand_steps(steps: Iterable[Step]) -> tuple[Labels, Features]:
    """Return each frame's class and confidence."""
    starts, ends, labels, confidences, _ = map(np.array, zip(*steps, strict=True))
    return labels.repeat(ends - starts), confidences.repeat(ends - starts)
