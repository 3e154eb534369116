from hypothesis import example, given
from hypothesis import strategies as st

from stillheart_core.vision.pairing import StereoPairer


@given(
    st.sampled_from([25, 30, 60]),
    st.floats(-0.007, 0.007),
    st.floats(0, 0.2),
    st.sets(st.tuples(st.integers(0, 1), st.integers(2, 19)), max_size=8),
    st.integers(0, 1),
)
@example(60, 0.0, 0.125, {(0, 2), (0, 4), (0, 6)}, 1)
def test_frames_pair_by_stamp_despite_skew_delay_and_drops(
    rate, skew, delay, dropped_frames, first_left_index
):
    dropped_frames |= {(0, 0)} if first_left_index else set()
    arrivals = sorted(
        (index / rate + eye * delay, eye, index)
        for eye in (0, 1)
        for index in range(20)
        if (eye, index) not in dropped_frames
    )
    pairer = StereoPairer()
    pairs = [pairer.add_frame(eye, 5 + index / rate + eye * skew, index) for _, eye, index in arrivals]
    complete_indices = [index for index in range(20) if not {(0, index), (1, index)} & dropped_frames]
    assert list(filter(None, pairs)) == [(5 + index / rate, index, index) for index in complete_indices]
