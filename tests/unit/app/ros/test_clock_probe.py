import pytest

from stillheart.ros.clock_probe import ClockOffset

EARLIER = ClockOffset(offset=-0.02, uncertainty=0.001, measured_at=1.0)


def test_slow_round_trip_does_not_hide_a_measured_offset():
    slow = ClockOffset(offset=-0.005, uncertainty=0.018, measured_at=1.5)
    assert slow.min_magnitude == 0
    assert slow.narrow_with(EARLIER) == pytest.approx((-0.02, 0.001, 1.5))


def test_corrected_clock_replaces_the_earlier_offset():
    corrected = ClockOffset(offset=0.0, uncertainty=0.002, measured_at=1.5)
    assert corrected.narrow_with(EARLIER) == corrected
