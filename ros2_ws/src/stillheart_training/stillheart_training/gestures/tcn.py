"""Temporal convolutional networks: the paper's encoder-decoder, and a causal one that can stream."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from stillheart_core.gestures.language import Features
from stillheart_core.gestures.temporal import POOLING, pad_for_pooling
from stillheart_training.gestures.supervised import (
    compute_class_frequencies,
    compute_cross_entropy,
    minimise_loss,
)
from stillheart_training.gestures.trials import ProgressCallback, Trial, sample_windows

WIDTH = 32
KERNEL_SECONDS = 5.1
CAUSAL_SECONDS = 3.2
FRAMES_PER_BATCH = 1152
INPUT_DROPOUT = 0.2


class _ChannelNorm(nn.Module):
    def forward(self, values: Tensor) -> Tensor:
        return values / (values.amax(dim=1, keepdim=True) + 1e-5)


class EncoderDecoder(nn.Sequential):
    """Lea et al.'s network with the sizes of Liu and Jiang. It reads as far ahead as it reads back."""

    def __init__(self, input_count: int, rate: float) -> None:
        radius = round((KERNEL_SECONDS * rate - 1) / 2)

        def build_layer(before: int, after: int) -> list[nn.Module]:
            return [nn.Conv1d(before, after, 2 * radius + 1, padding=radius), nn.ReLU(), _ChannelNorm()]

        layers: list[nn.Module] = []
        for sizes in itertools.pairwise((input_count, 64, 96, 128)):
            layers += [*build_layer(*sizes), nn.MaxPool1d(2)]
        for sizes in itertools.pairwise((128, 96, 64, 64)):
            layers += [nn.Upsample(scale_factor=2.0), *build_layer(*sizes)]
        super().__init__(*layers, nn.Conv1d(64, WIDTH, 1), nn.Tanh())
        self.learning_rate = 3e-4
        self.context = (POOLING * math.ceil(2 * radius * (1 + 2 + 4) / POOLING + 1),) * 2


class Causal(nn.Module):
    """Residual layers of doubling dilation, which read no later frame."""

    def __init__(self, input_count: int, rate: float) -> None:
        super().__init__()
        self.dilations = [2**level for level in range(max(1, round(math.log2(CAUSAL_SECONDS * rate / 2))))]
        # Conv2d of height 1 with channels last trains twice as fast on a CPU as Conv1d.
        self.first = nn.Conv2d(input_count, WIDTH, 1)
        self.layers = nn.ModuleList(
            nn.Conv2d(WIDTH, WIDTH, (1, 3), dilation=(1, each)) for each in self.dilations
        )
        self.learning_rate, self.context = 1e-2, (2 * sum(self.dilations), 0)

    def forward(self, values: Tensor) -> Tensor:
        values = self.first(values[:, :, None].contiguous(memory_format=torch.channels_last)).relu()
        for layer, dilation in zip(self.layers, self.dilations, strict=True):
            values = values + layer(nn.functional.pad(values, (2 * dilation, 0))).relu()
        return values.squeeze(2)


class Tcn(nn.Module):
    """At each frame, estimates the class of that frame and of the `horizon` frames before it."""

    def __init__(self, input_count: int, class_count: int, rate: float, horizon: int | None) -> None:
        super().__init__()
        self.class_count, self.lag_count, self.is_causal = (
            class_count,
            (horizon or 0) + 1,
            horizon is not None,
        )
        self.body = (Causal if self.is_causal else EncoderDecoder)(input_count, rate)
        self.classifier = nn.Linear(WIDTH, class_count * self.lag_count)

    def forward(self, batch: Tensor) -> Tensor:
        """From batch x frames x inputs to logits, as 1 x classes x lags x (batch x frames)."""
        hidden = self.body(batch.transpose(1, 2)).transpose(1, 2).flatten(0, 1)
        logits = torch.addmm(self.classifier.bias[:, None], self.classifier.weight, hidden.T)
        return logits.reshape(1, self.class_count, self.lag_count, -1)


class Ensemble(nn.Module):
    """From frames x inputs to frames x lags x log class scores: the members' mean logits, normalised.

    The members have one more input, which is 1 for a mirrored trial and otherwise 0. They can thus learn
    from mirrored trials even where a gesture is specific to one hand.
    """

    def __init__(self, members: Sequence[Tcn], inputs: Features) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)
        deviation = inputs.std(axis=0, dtype=np.float64)
        self.mean = torch.tensor(inputs.mean(axis=0, dtype=np.float64)).float()
        self.gain = torch.tensor(
            np.divide(1, deviation, out=np.zeros_like(deviation), where=deviation > 1e-6)
        ).float()

    def scale_inputs(self, inputs: Tensor, is_mirrored: bool = False) -> Tensor:
        return nn.functional.pad((inputs - self.mean) * self.gain, (0, 1), value=2.0 * is_mirrored)

    def forward(self, inputs: Tensor) -> Tensor:
        batch = self.scale_inputs(inputs)[None]
        return _normalise_logits(torch.stack([member(batch) for member in self.members]).mean(dim=0))


def _normalise_logits(logits: Tensor) -> Tensor:
    return logits[0].permute(2, 1, 0).log_softmax(dim=2)


def predict_scores(network: Tcn, scaled_inputs: Features) -> Features:
    with torch.no_grad():
        return _normalise_logits(network(torch.from_numpy(pad_for_pooling(scaled_inputs))[None])).numpy()[
            : len(scaled_inputs)
        ]


def train_tcn(
    network: Tcn, trials: Sequence[Trial], updates: int, stage: str, report_progress: ProgressCallback
) -> None:
    """`trials` hold scaled inputs."""
    rng = np.random.default_rng(torch.randint(2**31, ()).item())  # type: ignore[arg-type]
    inputs = torch.from_numpy(np.concatenate([trial.inputs for trial in trials]))
    lagged_labels = np.concatenate(
        [
            np.lib.stride_tricks.sliding_window_view(
                np.append([-1] * (network.lag_count - 1), trial.labels).astype(np.int64), network.lag_count
            )[:, ::-1]
            for trial in trials
        ]
    )
    weights = None if network.is_causal else 1 / compute_class_frequencies(trials, network.class_count)
    length = POOLING * math.ceil(1.6 * max(network.body.context[0], network.lag_count) / POOLING)

    def compute_loss() -> Tensor:
        frames = sample_windows(trials, max(2, FRAMES_PER_BATCH // length), length, rng)
        labels = lagged_labels[frames.ravel()]
        labels[
            (np.diff(frames, prepend=-1) == 0).ravel()
        ] = -1  # a frame repeated past a trial's end counts once
        mask = nn.functional.dropout(torch.ones(len(frames), 1, inputs.shape[1]), INPUT_DROPOUT)
        logits = network(
            inputs.index_select(0, torch.from_numpy(frames.ravel())).unflatten(0, frames.shape) * mask
        )
        return compute_cross_entropy(logits, torch.from_numpy(labels.T.copy())[None], weights, smoothing=0.05)

    minimise_loss(
        network, compute_loss, updates, network.body.learning_rate, stage, report_progress, weight_decay=0.1
    )
