"""The labelling task as a batch of episodes, in Stable-Baselines3's vector interface."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv

from stillheart_core.gestures.agent import WindowLayout, build_contexts
from stillheart_core.gestures.language import Features, Labels
from stillheart_core.gestures.process import Process, State
from stillheart_training.gestures.trials import Trial

STEP_REWARD = 0.1  # the paper's alpha


def plan_labels(probabilities: Features, costs: Features, step: int) -> Labels:
    """Return the best path's first label for each window and previous label, as a full search would."""
    returns = np.zeros_like(probabilities[:, 0])
    for frame in reversed(range(probabilities.shape[1])):
        returns += probabilities[:, frame]
        if frame and frame % step == 0:
            returns = (returns[:, None] - costs[:-1]).max(axis=2)
    return (returns[:, None] - costs).argmax(axis=2)


class LabellingEnv(VecEnv):
    """An episode starts at a random frame, after the true label or a random one, and runs to the end.

    The inputs of `trials` are the value network's probabilities for a decision at each frame.
    """

    render_mode = None

    def __init__(
        self,
        process: Process,
        layout: WindowLayout,
        costs: Features,
        trials: Sequence[Trial],
        count: int,
        seed: int,
    ) -> None:
        self._process, self._costs, self._rng = process, costs, np.random.default_rng(seed)
        self._contexts, lengths = build_contexts(costs, layout), layout.get_prefix_lengths(process)

        def concatenate_trials(arrays: Sequence[Any], fill: int = 0) -> Any:
            return np.concatenate(
                [
                    np.concatenate([each, np.full((process.long, *each.shape[1:]), fill, each.dtype)])
                    for each in arrays
                ]
            )

        means = [
            (trial.inputs.cumsum(axis=1)[:, lengths - 1] / lengths[:, None]).astype(np.float32)
            for trial in trials
        ]
        self._means = concatenate_trials([each.reshape(len(each), -1) for each in means])
        self._plans = concatenate_trials(
            [plan_labels(trial.inputs, costs, process.short) for trial in trials]
        )
        self._has_ended = concatenate_trials([np.zeros(len(trial.labels), bool) for trial in trials], True)
        self._labels = concatenate_trials([trial.labels for trial in trials], -1)
        self._start_frames = np.flatnonzero(~self._has_ended)
        self._state = self._sample_start_states(count)
        observation_space = spaces.Box(-np.inf, np.inf, self._build_observations().shape[1:])
        super().__init__(count, observation_space, spaces.Discrete(2 * process.class_count))

    def get_planned_actions(self) -> Labels:
        """Return each episode's best label, with the long step if the plan keeps that label throughout."""
        position, process = self._state.position, self._process
        labels = self._plans[position, self._state.label]
        later = self._plans[position[:, None] + np.arange(1, process.long), labels[:, None]]
        return labels + process.class_count * (later == labels[:, None]).all(axis=1)

    def reset(self) -> Features:
        self._state = self._sample_start_states(self.num_envs)
        return self._build_observations()

    def step_async(self, actions: Labels) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Features, Features, Any, list[dict[str, Any]]]:
        """The reward is the paper's equation 2, less the cost of a change of label."""
        state, moved = self._state, self._process.apply_action(self._state, self._actions)
        frames = state.position[:, None] + np.arange(self._process.long)
        labels = np.where(frames < moved.position[:, None], self._labels[frames], -1)
        gains = (labels >= 0) * (STEP_REWARD - (labels != moved.label[:, None]))
        rewards = (gains.sum(axis=1) - self._costs[state.label, moved.label]).astype(np.float32)
        done = self._has_ended[moved.position]
        self._state = State(*np.where(done, self._sample_start_states(self.num_envs), moved))
        return self._build_observations(), rewards, done, [{}] * self.num_envs

    def _build_observations(self) -> Features:
        return np.hstack([self._means[self._state.position], self._contexts[self._state.label]])

    def _sample_start_states(self, count: int) -> State:
        positions = self._rng.choice(self._start_frames, count)
        labels, class_count = self._labels[positions - 1], self._process.class_count
        labels = np.where(
            self._rng.random(count) < 0.2, self._rng.integers(class_count + 1, size=count), labels
        )
        return State(positions, np.where(labels < 0, class_count, labels), np.zeros(count, np.int64))

    def close(self) -> None:
        """There is nothing to release."""

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self, attr_name)] * self.num_envs

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self, attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> list[Any]:
        return [getattr(self, method_name)(*args, **kwargs)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs
