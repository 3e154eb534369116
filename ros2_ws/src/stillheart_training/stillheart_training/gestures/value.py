"""The value network: the probability that each class is right at each frame up to the horizon."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from stillheart_core.gestures.agent import WindowLayout
from stillheart_core.gestures.language import Features, LanguageModel
from stillheart_training.gestures.supervised import compute_cross_entropy, minimise_loss
from stillheart_training.gestures.trials import ProgressCallback, Trial

POOLING_SECONDS = (1.5, 4.0)
FRAMES_PER_BATCH = 768
HIDDEN = 8


class ValueNetwork(nn.Module):
    """From windows x frames x log scores to windows x (horizon + 1) x probabilities.

    One small network rates every class from its score, its mean probability before and after the frame, and
    that of the classes that precede and follow it. No weight belongs to one class, so it cannot learn which
    classes a few operators' scores confuse.
    """

    def __init__(
        self, language: LanguageModel, frequencies: Tensor, layout: WindowLayout, rate: float
    ) -> None:
        super().__init__()
        self.history = layout.history
        length, frames = (
            layout.history + layout.horizon + 1,
            torch.arange(layout.horizon + 1)[:, None] + layout.history,
        )
        offsets = [
            sign * torch.arange(1, max(1, round(seconds * rate)) + 1)
            for sign in (-1, 1)
            for seconds in POOLING_SECONDS
        ]
        self.pooling = torch.stack(
            [torch.eye(length)[(frames + each).clamp(0, length - 1)].mean(dim=1) for each in offsets]
        )
        transitions = torch.tensor(language.transitions[:-1]).float()
        self.neighbours = torch.stack(
            [each for each in (transitions, transitions.T) for _ in POOLING_SECONDS]
        )
        durations = torch.tensor(np.log(language.mean / language.mean.mean())).float()
        self.constants = torch.stack([durations, frequencies.log()], dim=1)
        input_count = 2 + 2 * len(offsets)
        self.hidden, self.class_bias = (
            nn.Linear(input_count, HIDDEN + 1),
            nn.Linear(2, HIDDEN + 1, bias=False),
        )
        self.output = nn.Linear(HIDDEN, 1, bias=False)

    def compute_logits(self, scores: Tensor) -> Tensor:
        probabilities, own = scores.exp()[:, None], scores[:, None, self.history :]
        pooled = self.pooling @ probabilities
        inputs = torch.cat([own.exp(), 1 + own / 4, pooled, pooled @ self.neighbours], dim=1).permute(
            0, 2, 3, 1
        )
        hidden = self.hidden(inputs) + self.class_bias(self.constants)
        return 3 * (self.output(hidden[..., 1:].tanh())[..., 0] + hidden[..., 0])

    def forward(self, scores: Tensor) -> Tensor:
        return self.compute_logits(scores).softmax(dim=2)


def train_value(
    network: ValueNetwork,
    layout: WindowLayout,
    trials: Sequence[Trial],
    updates: int,
    report_progress: ProgressCallback,
) -> None:
    """Cross-entropy calibrates the outputs, provided that the TCN behind `trials` did not train on them."""
    rng = np.random.default_rng(torch.initial_seed())
    # One gather serves all trials: each is padded as the decoder pads a sequence.
    padding = ((layout.history, layout.horizon), (0, 0), (0, 0))
    scores = np.concatenate([np.pad(trial.inputs, padding, mode="edge") for trial in trials])
    labels = np.concatenate([np.pad(trial.labels, padding[0], constant_values=-1) for trial in trials])
    candidates, ahead = np.flatnonzero(labels >= 0), np.arange(layout.horizon + 1)

    def compute_loss() -> Tensor:
        positions = rng.choice(candidates, max(16, FRAMES_PER_BATCH // len(ahead)))
        logits = network.compute_logits(torch.from_numpy(layout.gather_scores(scores, positions)))
        return compute_cross_entropy(
            logits.transpose(1, 2), torch.from_numpy(labels[positions[:, None] + ahead])
        )

    minimise_loss(network, compute_loss, updates, 3e-2, "Value network", report_progress)


def predict_probabilities(network: ValueNetwork, layout: WindowLayout, trial: Trial) -> Features:
    """Return frames x (horizon + 1) x classes: what each frame's decision reads; zero past the end."""
    frames = np.arange(len(trial.labels))
    with torch.no_grad():
        batches = np.array_split(frames, len(frames) // 256 + 1)
        probabilities = np.concatenate(
            [network(torch.from_numpy(layout.gather_scores(trial.inputs, each))).numpy() for each in batches]
        )
    return probabilities * (frames[:, None] + np.arange(layout.horizon + 1) < len(frames))[..., None]
