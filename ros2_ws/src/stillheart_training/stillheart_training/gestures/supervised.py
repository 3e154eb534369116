"""The gradient loop that every supervised network here shares."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from stillheart_training.gestures.trials import ProgressCallback, Trial

WARM_UP_FRACTION = 0.05


def minimise_loss(
    network: nn.Module,
    compute_loss: Callable[[], Tensor],
    updates: int,
    learning_rate: float,
    stage: str,
    report_progress: ProgressCallback,
    weight_decay: float = 0.0,
) -> None:
    """Run AdamW, with a learning rate that rises to `learning_rate` and then decays to zero."""
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=weight_decay, fused=True)
    network.train()
    for update in range(updates):
        warm_up = min(1.0, (update + 1) / (WARM_UP_FRACTION * updates))
        optimiser.param_groups[0]["lr"] = (
            learning_rate * warm_up * (1 + math.cos(math.pi * update / updates)) / 2
        )
        optimiser.zero_grad()
        compute_loss().backward()
        optimiser.step()
        report_progress(stage, update + 1, updates)
    network.eval()


def compute_class_frequencies(trials: Sequence[Trial], class_count: int) -> Tensor:
    """Return each class's number of frames, relative to the mean over classes."""
    labels = np.concatenate([trial.labels for trial in trials])
    counts = np.maximum(np.bincount(labels[labels >= 0], minlength=class_count), 1)
    return torch.tensor(counts / counts.mean(), dtype=torch.float32)


def compute_cross_entropy(
    logits: Tensor, labels: Tensor, weights: Tensor | None = None, smoothing: float = 0.0
) -> Tensor:
    """Return the mean over all entries; those labelled -1 count as zero. Classes are the second axis."""
    total = nn.functional.cross_entropy(
        logits, labels, weights, ignore_index=-1, reduction="sum", label_smoothing=smoothing
    )
    return total / labels.numel()
