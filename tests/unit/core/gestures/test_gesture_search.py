import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import log_softmax

from stillheart_core.gestures.agent import Agent, WindowLayout, WindowProblem
from stillheart_core.gestures.bundle import load_bundle
from stillheart_core.gestures.decoder import Decoder, decode_scores, expand_steps
from stillheart_core.gestures.process import Process, State
from stillheart_core.gestures.search import search_tree
from stillheart_core.gestures.settings import SearchSettings


class FixedProblem:
    process, length = Process(2, 1, 2), 1

    def evaluate_actions(self, state, memory):
        return np.array([0.2, 0.6, -1.0, -1.0]), [None] * 4


@pytest.fixture(scope="module")
def agent():
    return Agent(load_bundle())


def generate_scores(agent, frame_count, seed):
    """Return frames x lags x classes of slowly varying log scores, which each lag revises."""
    rng, class_count, lag_count = (
        np.random.default_rng(seed),
        agent.process.class_count,
        agent.layout.horizon + 1,
    )
    logits = 4 * np.sin(rng.normal(0, 0.3, (frame_count, class_count)).cumsum(axis=0))
    lagged = logits[(np.arange(frame_count)[:, None] - np.arange(lag_count)).clip(0)]
    return log_softmax(lagged + rng.normal(0, 0.3, lagged.shape), axis=2).astype(np.float32)


def compute_best_total(probabilities, costs, process, state):
    """Return the expected correct frames less the costs of the best path, by enumeration."""
    if state.position >= len(probabilities):
        return 0.0
    following = [process.apply_action(state, action) for action in range(2 * process.class_count)]
    return max(
        probabilities[state.position : after.position, after.label].sum()
        - costs[state.label, after.label]
        + compute_best_total(probabilities, costs, process, after)
        for after in following
    )


@settings(max_examples=5)
@given(st.integers(0, 10_000))
def test_a_full_tree_holds_the_best_of_all_paths(agent, seed):
    probabilities = np.random.default_rng(seed).dirichlet(np.full(10, 0.1), 4).astype(np.float32)
    problem, state = WindowProblem(agent, 4 * probabilities), State(0, seed % 10, 5)
    root = search_tree(problem, state, 100, 50.0, problem.compute_priors(state))
    expected = compute_best_total(4 * probabilities, agent.costs, agent.process, state)
    assert root.values.max() == pytest.approx(2 * expected / 4 - 1, abs=1e-5)


def test_visits_follow_the_upper_confidence_bound():
    # Equations 9 and 10 select actions 1, 0, 0, 1 in turn.
    root = search_tree(FixedProblem(), State(0, 2, 0), 5, 1.0, np.array([0.9, 0.1, 0.0, 0.0]))
    assert root.visits.tolist() == [2, 2, 0, 0]


def test_a_window_holds_each_frames_newest_score():
    scores = (10 * np.arange(6)[:, None] + np.arange(3))[
        ..., None
    ]  # ten times the newest frame, plus the lag
    windows = WindowLayout(1, 2).gather_scores(scores, np.array([0, 2, 4]))
    assert windows[..., 0].tolist() == [[22, 22, 21, 20], [32, 42, 41, 40], [52, 51, 50, 50]]


@pytest.mark.parametrize(("length", "expected"), [(2, [1]), (20, [1, 2, 1])])
def test_a_brief_change_of_the_scores_is_ignored_and_a_long_one_followed(agent, length, expected):
    scores = log_softmax(4 * np.eye(10, dtype=np.float32)[np.repeat([1, 2, 1], [20, length, 20])], axis=1)
    labels = expand_steps(decode_scores(agent, scores[:, None], SearchSettings()))[0]
    assert labels[np.diff(labels, prepend=-1) != 0].tolist() == expected


def test_the_gate_decides_where_to_search(agent):
    scores = generate_scores(agent, 200, 0)
    assert decode_scores(agent, scores, SearchSettings(gate=0)) == decode_scores(
        agent, scores, SearchSettings("policy")
    )
    assert {step.searched for step in decode_scores(agent, scores, SearchSettings())} == {True, False}


@settings(max_examples=8)
@given(st.integers(0, 99), st.lists(st.integers(0, 90), max_size=12))
def test_the_division_of_a_stream_into_pushes_changes_no_decision(agent, seed, cuts):
    scores, decoder = generate_scores(agent, 90, seed), Decoder(agent, SearchSettings())
    steps = [
        step for part in np.split(scores, sorted(cuts)) for step in decoder.push(part)
    ] + decoder.finish()
    assert steps == decode_scores(agent, scores, SearchSettings())
    assert len(expand_steps(steps)[0]) == len(scores)


def test_no_decision_reads_past_its_horizon(agent):
    scores = generate_scores(agent, 120, 4)
    changed = np.concatenate([scores[:60], scores[60:, :, ::-1]])
    first, second = (decode_scores(agent, each, SearchSettings()) for each in (scores, changed))
    early_count = sum(step.start + agent.layout.horizon < 60 for step in first)
    assert first[:early_count] == second[:early_count]
    assert first[early_count] != second[early_count]
