import functools
import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stillheart_core.errors import StillheartError
from stillheart_core.gestures.language import LanguageModel
from stillheart_core.gestures.metrics import (
    compute_calibration_error,
    compute_edit_score,
    compute_mean_scores,
    find_segments,
    score_labels,
)
from stillheart_training.gestures.scores import read_inputs, read_scores
from stillheart_training.gestures.viterbi import decode_fixed_lag, decode_viterbi

labellings = st.lists(st.integers(0, 3), min_size=1, max_size=25)


@pytest.mark.parametrize(
    ("source", "expected"),
    [("video", [81.16, 84.53, 90.13, 88.36, 80.76]), ("kinematics", [82.76, 84.87, 90.26, 88.50, 81.58])],
)
def test_published_scores_give_the_check_rows(data, source, expected):
    trials = read_scores(data / "jigsaws-tcn-scores", source)
    result = compute_mean_scores((trial.inputs.argmax(axis=1), trial.labels) for trial in trials)
    assert len(trials) == 39
    assert [round(value, 2) for value in result] == expected


def test_kinematics_line_up_with_video_in_every_fold(data):
    for trial, own in zip(
        read_inputs(data / "jigsaws-tcn-scores")["kinematics"],
        read_scores(data / "jigsaws-tcn-scores", "kinematics"),
        strict=True,
    ):
        accuracies = [score_labels(each.inputs.argmax(axis=1), each.labels).accuracy for each in (trial, own)]
        assert accuracies[0] == pytest.approx(accuracies[1], abs=4)


@given(labellings, labellings)
def test_edit_score_follows_the_recursive_definition(first, second):
    a, b = ([label for label, _ in itertools.groupby(labels)] for labels in (first, second))

    @functools.cache
    def compute_distance(i, j):
        if not i or not j:
            return i + j
        return min(
            compute_distance(i - 1, j) + 1,
            compute_distance(i, j - 1) + 1,
            compute_distance(i - 1, j - 1) + (a[i - 1] != b[j - 1]),
        )

    expected = 100 * (1 - compute_distance(len(a), len(b)) / max(len(a), len(b)))
    assert compute_edit_score(find_segments(first), find_segments(second)) == pytest.approx(expected)


@given(labellings)
def test_a_perfect_labelling_scores_100_by_index_or_by_name(labels):
    names = [f"G{label}" for label in labels]
    assert score_labels(labels, labels) == score_labels(names, names) == (100,) * 5


def test_a_true_segment_is_matched_only_once():
    result = score_labels([0, 0, 0, 0, 1, 0, 0, 0, 0, 0], [0] * 10)
    assert result == pytest.approx((90, 100 / 3, 50, 50, 50))


def test_labels_of_different_lengths_are_refused():
    with pytest.raises(StillheartError, match="shape"):
        score_labels([0, 1], [0, 1, 1])


def test_calibration_error_is_the_weighted_gap_in_each_bin():
    assert compute_calibration_error([0.95] * 6 + [0.5] * 4, [1, 1, 1, 0, 0, 0, 1, 1, 0, 0]) == pytest.approx(
        0.27
    )


def test_rare_transitions_cost_more_and_unlabelled_frames_are_skipped():
    language = LanguageModel.fit_labels([np.repeat([0, -1, 1, 0, 1, 0, 2], 4)], 3)
    assert language.transitions[0] == pytest.approx([0, 2 / 3, 1 / 3], abs=0.01)
    costs = language.compute_costs(3.0, 5.0)
    assert 0 == costs[0, 0] < 3 < costs[0, 1] < costs[0, 2] < costs[1, 2] == 5


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_viterbi_finds_the_best_of_all_paths(seed):
    rng = np.random.default_rng(seed)
    transitions = LanguageModel.fit_labels(
        [np.repeat(rng.integers(3, size=9), 3)], 3
    ).compute_log_transitions()
    scores = 3 * rng.normal(size=(5, 3))

    def compute_objective(path):
        return scores[range(5), path].sum() + transitions[(3, *path[:-1]), path].sum()

    expected = max(itertools.product(range(3), repeat=5), key=compute_objective)
    assert tuple(decode_viterbi(scores, transitions)) == expected
    assert decode_fixed_lag(scores[:, None], transitions, 4)[0] == expected[0]
