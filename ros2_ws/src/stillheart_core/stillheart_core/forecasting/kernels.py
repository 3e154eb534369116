"""The kernels, and the linear maps from a window of frames to their features."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from stillheart_core.arrays import Floats
from stillheart_core.forecasting.history import WINDOW_STEPS
from stillheart_core.forecasting.sampled import HORIZON_COUNT

FULL_RATE_STEPS = 3
"""A fast tracker's frames are separate features for this many steps; older ones are averaged by step."""
VELOCITY_DECAY = 4.5


class Metric(NamedTuple):
    """The weight of each sample of a window by its age, and of the window's offset from the mean position."""

    gain: float
    decay: float
    recency: float
    level: float

    def compute_weights(self, ages: Floats, spans: Floats) -> Floats:
        """Return squared weights for samples of `ages` and `spans`, in steps, and then for the offset."""
        squares = spans * (np.exp(-self.decay * ages) * (1 + self.recency * np.exp(-ages / 2))) ** 2
        weights = self.gain * np.append(squares / squares.sum(), self.level**2)
        return np.where(weights > 1e-8, weights, 0.0)  # Subnormal products are slow.


class Kernel(NamedTuple):
    """A Gaussian term matches similar cardiac and respiratory phases; a linear term extrapolates."""

    window_steps: int
    is_whitened: bool
    linear: tuple[Metric, ...]
    """For the target and, with neighbours, for the centroid and each neighbour's offset from the target."""
    gaussian: tuple[Metric, ...]
    ridge: float
    ridge_powers: tuple[float, float]
    """Of the beat's size and of the noise."""
    centre_decay: float = 0.0
    persistence: float = 0.0
    """The prior mean keeps this fraction of its offset from the window's centre after each step."""
    local_linear: tuple[float, float] = (0.0, 0.0)
    """The weight of a linear term that applies only among similar windows, and its exponent's scale."""
    smoother: tuple[float, float] = (0.0, 0.0)
    """The weight of a Nadaraya-Watson mean over the most similar windows, and its exponent's scale."""
    velocity_gains: tuple[float, float] = (0.0, 0.0)
    """The linear and Gaussian weights of the differences between a fast tracker's newest frames."""

    def build_maps(self, stride: int) -> tuple[Floats, Floats, Floats]:
        """Return the maps from `History.frames` to the features and to the prior mean, and the metrics.

        The metrics are (linear, Gaussian) x features x point groups.
        """
        frame_count, full_rate_count = self.window_steps * stride, FULL_RATE_STEPS * stride
        starts = np.append(np.arange(full_rate_count), np.arange(full_rate_count, frame_count, stride))
        lengths = np.diff(starts, append=frame_count)
        frames = np.eye(WINDOW_STEPS * stride + 1)
        samples = np.add.reduceat(frames[:frame_count], starts) / lengths[:, None]
        ages, spans = (starts + (lengths - 1) / 2) / stride, lengths / stride
        centring = spans * np.exp(-self.centre_decay * ages)
        centre = centring @ samples / centring.sum()
        features = np.vstack([samples - centre, centre - frames[-1]])
        prior = centre + self.persistence ** np.arange(1, HORIZON_COUNT + 1)[:, None] * (frames[0] - centre)
        terms = self.linear, self.gaussian
        metrics = np.array([[metric.compute_weights(ages, spans) for metric in term] for term in terms])
        if stride > 1:
            features = np.vstack([features, stride * (frames[:stride] - frames[1 : stride + 1])])
            metrics = np.pad(metrics, ((0, 0), (0, 0), (0, stride)))
            weights = np.exp(-VELOCITY_DECAY * np.arange(stride) / stride) / stride
            metrics[:, 0, -stride:] = np.outer(self.velocity_gains, weights)
        return features, prior, metrics.swapaxes(1, 2)


# Fitted by gradient descent on the error of online forecasts, over frames 1 to 600 of the Hamlyn traces and
# generated hearts. SHORT spans about half a second and suits a natural rhythm. LONG averages over several
# beats and suits a paced rhythm or a noisy tracker.
SHORT = Kernel(
    window_steps=32,
    is_whitened=True,
    linear=(Metric(1.9, 0.062, 0.68, 0.26),),
    gaussian=(Metric(11.6, 0.12, 0.42, 0.15),),
    ridge=0.74,
    ridge_powers=(-0.58, 0.29),
    centre_decay=0.31,
    persistence=0.6,
    local_linear=(0.75, 0.122),
    smoother=(0.34, 6.0),
    velocity_gains=(0.95, 0.4),
)
LONG = Kernel(
    window_steps=WINDOW_STEPS - 1,
    is_whitened=False,
    linear=(Metric(0.23, 0.0, 0.0, 1.3),),
    gaussian=(Metric(7.0, 0.007, 0.0, 0.12),),
    ridge=0.23,
    ridge_powers=(-0.68, 0.45),
)
SHORT_FAST = SHORT._replace(
    linear=(Metric(2.1, 0.064, 0.26, 0.24),),
    gaussian=(Metric(8.2, 0.174, 0.46, 0.04),),
    local_linear=(0.85, 0.1),
    smoother=(0.17, 12.8),
)
SHORT_WITH_NEIGHBOURS = SHORT._replace(
    linear=(Metric(0.72, 0.11, 0.33, 1.0), Metric(3.8, 0.116, 0.33, 0.08), Metric(0.45, 0.14, 1.2, 2.6)),
    gaussian=(Metric(2.9, 0.18, 1.6, 0.19), Metric(7.1, 0.19, 0.34, 0.05), Metric(2.3, 1.1, 3.4, 0.12)),
    ridge=0.61,
    local_linear=(0.17, 0.28),
    smoother=(0.37, 7.1),
)
LONG_WITH_NEIGHBOURS = LONG._replace(
    linear=(Metric(0.03, 0.0, 0.0, 3.0), Metric(0.29, 0.0, 0.0, 0.2), Metric(0.09, 0.0, 0.0, 0.3)),
    gaussian=(Metric(1.0, 0.004, 0.0, 0.6), Metric(6.0, 0.012, 0.1, 0.3), Metric(1.4, 0.003, 0.0, 0.08)),
    ridge=0.2,
)


def select_kernels(stride: int, has_neighbours: bool) -> tuple[Kernel, Kernel]:
    if has_neighbours:
        return SHORT_WITH_NEIGHBOURS, LONG_WITH_NEIGHBOURS
    return SHORT_FAST if stride > 1 else SHORT, LONG
