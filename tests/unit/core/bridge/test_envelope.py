import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stillheart_core.bridge.envelope import EnvelopeSettings, TissueEnvelope
from stillheart_core.timing.sliding_maximum import SlidingMaximum

UP = (0.0, 0.0, 1.0)
coordinates = st.floats(-1, 1)


def learn_sine(normal=UP, duration=8.0):
    envelope = TissueEnvelope(EnvelopeSettings(), normal)
    for time in np.arange(0.0, duration, 0.01).tolist():
        envelope.add_pose(time, tuple(0.1 + 0.003 * math.sin(2 * math.pi * time) * np.array(normal)))
    return envelope


@given(st.lists(coordinates, min_size=1, max_size=40), st.integers(0, 10))
def test_sliding_maximum_equals_the_maximum_of_the_window(values, window):
    maximum = SlidingMaximum()
    for index, value in enumerate(values):
        assert maximum.add_sample(index, value, window) == max(values[max(index - window, 0) : index + 1])


@pytest.mark.parametrize("normal", [UP, (0.0, 0.0, -1.0), (0.6, 0.0, 0.8), (2 / 3, -2 / 3, -1 / 3)])
def test_envelope_is_aligned_with_any_normal(normal):
    envelope = learn_sine(normal)
    assert envelope.ceiling - envelope.floor == pytest.approx(0.006, abs=2e-5)
    assert envelope.compute_centre() == pytest.approx((0.1, 0.1, 0.1), abs=2e-5)
    assert envelope.compute_radius() < 1e-9


@given(st.lists(st.floats(-0.05, 0.05), min_size=1, max_size=50))
def test_no_pose_sequence_lowers_the_floor_faster_than_drift_speed(heights):
    envelope = TissueEnvelope(EnvelopeSettings(min_motion=0.0), UP)
    for time in range(8):
        envelope.add_pose(float(time), (0.0, 0.0, 0.0))
    for index, height in enumerate(heights, 1):
        envelope.add_pose(7 + 0.04 * index, (0.0, 0.0, height))
        assert envelope.floor >= -0.0002 * 0.04 * index - 1e-12
        assert envelope.top >= max(heights[:index])


@pytest.mark.parametrize("rate_hz", [15, 100])
def test_tracker_noise_is_not_motion(rate_hz):
    envelope = TissueEnvelope(EnvelopeSettings(), UP)
    for index, noise in enumerate(np.random.default_rng(0).normal(0.0, 0.0001, (1000, 3)).tolist()):
        envelope.add_pose(index / rate_hz, tuple(noise))
    assert not envelope.has_moved
