"""The spatial CNN: a frame and its motion image to features (after Lea et al.)."""

from __future__ import annotations

import importlib.util
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from stillheart_core.errors import StillheartError
from stillheart_core.gestures.bundle import IMAGE_FEATURE_COUNT
from stillheart_core.gestures.language import Features
from stillheart_training.gestures.supervised import (
    compute_class_frequencies,
    compute_cross_entropy,
    minimise_loss,
)
from stillheart_training.gestures.trials import ProgressCallback, Trial

BATCH = 64
JITTER = 3  # pixels by which training shifts a batch


class SpatialCnn(nn.Module):
    """Takes bytes, as frames x height x width x (blue, green, red, motion)."""

    def __init__(self, size: tuple[int, int], backbone: str) -> None:
        super().__init__()
        self.body = _load_backbone(backbone) if backbone else _build_small_cnn()
        with torch.no_grad():
            flat = self.body.eval()(torch.zeros(1, 4, size[1], size[0])).shape[1]
        self.head = nn.Sequential(
            nn.Linear(flat, IMAGE_FEATURE_COUNT), nn.BatchNorm1d(IMAGE_FEATURE_COUNT), nn.Tanh()
        )

    def forward(self, frames: Tensor) -> Tensor:
        # Pretrained backbones expect red first. Motion is faint, so it gets the larger gain.
        scaled = (frames[..., [2, 1, 0, 3]].float() - 128) / torch.tensor([64.0, 64.0, 64.0, 16.0])
        return self.head(self.body(scaled.permute(0, 3, 1, 2)))


def _build_small_cnn() -> nn.Module:
    layers: list[nn.Module] = []
    for before, after in ((4, 16), (16, 32), (32, 32)):
        layers += [nn.Conv2d(before, after, 3, 2, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU()]
    return nn.Sequential(*layers, nn.Flatten())


def _load_backbone(name: str) -> nn.Module:
    if not importlib.util.find_spec("timm"):
        raise StillheartError("a pretrained backbone needs the timm package: `pip install timm`")
    import timm

    try:
        return timm.create_model(name, pretrained=True, num_class_count=0, in_chans=4)
    except RuntimeError as error:
        raise StillheartError(f"timm cannot load the backbone {name!r}: {error}") from error


def _randomise_lighting(frames: Tensor) -> Tensor:
    """Return each frame with a random brightness, tint and shading."""
    count, height, width, _ = frames.shape
    coarse = 12 * (torch.randn(count, 1, 6, 8) + torch.randn(count, 4, 1, 1))
    coarse[:, 3] = 0
    shading = nn.functional.interpolate(coarse, (height, width), mode="bilinear").permute(0, 2, 3, 1)
    return (frames - 128.0) * (1 + 0.12 * torch.randn(count, 1, 1, 1)) + 128 + shading


def train_cnn(
    network: SpatialCnn,
    trials: Sequence[Trial],
    class_count: int,
    updates: int,
    learning_rate: float,
    report_progress: ProgressCallback,
) -> None:
    rng = np.random.default_rng(torch.initial_seed())
    frames = [frame for trial in trials for frame in trial.inputs]
    labels = torch.from_numpy(np.concatenate([trial.labels for trial in trials]))
    classifier = nn.Sequential(network, nn.Dropout(0.1), nn.Linear(IMAGE_FEATURE_COUNT, class_count))
    weights = compute_class_frequencies(trials, class_count).rsqrt()

    def compute_loss() -> Tensor:
        chosen = rng.integers(len(frames), size=BATCH).tolist()
        shift = rng.integers(-JITTER, JITTER + 1, 2).tolist()
        batch = np.roll(np.stack([frames[index] for index in chosen]), shift, axis=(1, 2))
        return compute_cross_entropy(
            classifier(_randomise_lighting(torch.from_numpy(batch))), labels[chosen], weights
        )

    minimise_loss(classifier, compute_loss, updates, learning_rate, "Spatial CNN", report_progress)


def encode_frames(network: SpatialCnn, trial: Trial) -> Features:
    with torch.no_grad():
        return torch.cat([network(batch) for batch in torch.from_numpy(trial.inputs).split(BATCH)]).numpy()
