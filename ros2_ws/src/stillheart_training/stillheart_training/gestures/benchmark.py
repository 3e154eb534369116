"""Leave one operator out: every decoder on identical inputs."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from stillheart_core.gestures.agent import WindowLayout
from stillheart_core.gestures.bundle import Bundle
from stillheart_core.gestures.decoder import UNKNOWN_CLASS, Step, decode_scores, expand_steps, load_agent
from stillheart_core.gestures.extractor import FeatureExtractor
from stillheart_core.gestures.inputs import InputEncoder
from stillheart_core.gestures.labeller import Labeller
from stillheart_core.gestures.language import Features, Labels
from stillheart_core.gestures.metrics import compute_calibration_error, compute_mean_scores
from stillheart_core.gestures.settings import SearchSettings
from stillheart_core.gestures.temporal import Temporal
from stillheart_training.gestures import scores
from stillheart_training.gestures.export import seal_parts
from stillheart_training.gestures.pipeline import append_kinematics, train_agent, train_model
from stillheart_training.gestures.recipe import Recipe
from stillheart_training.gestures.trials import Dataset, Trial, ignore_progress
from stillheart_training.gestures.viterbi import decode_fixed_lag, decode_viterbi

DECODERS = {
    "policy": SearchSettings("policy"),
    "value": SearchSettings("value", simulations=1),
    "search": SearchSettings(),
}
# The paper's "0 search times" still rates the root's children, which is the first simulation here.
SEARCH_TIMES = {
    f"{method}-{times}": SearchSettings(method, simulations=max(times, 1))
    for method in ("value", "search")
    for times in (0, 10, 20, 30, 40)
}
VITERBI_WEIGHT = 2.0  # of the log transition probabilities


class Outcome(NamedTuple):
    """One held-out trial, without its inputs, under every method."""

    trial: Trial
    labels: dict[str, Labels]
    steps: dict[str, list[Step]]

    def select_scored(self, values: Any) -> tuple[Any, Labels]:
        """Return `values`, given at the model's rate, and the true labels, at the file's labelled frames."""
        trial = self.trial
        true = trial.labels if trial.file_labels is None else trial.file_labels
        return (values if trial.sample_indices is None else values[trial.sample_indices])[true >= 0], true[
            true >= 0
        ]


def summarise_method(outcomes: Sequence[Outcome], method: str) -> dict[str, float]:
    """Return the mean scores over trials and, for a decoder that takes steps, fractions of all frames."""
    pairs = [outcome.select_scored(outcome.labels[method]) for outcome in outcomes]
    summary = compute_mean_scores(pairs)._asdict() | {"searched": 0.0}
    if method in outcomes[0].steps:
        steps = [step for outcome in outcomes for step in outcome.steps[method]]
        summary["searched"] = float(
            np.average([step.searched for step in steps], weights=[step.end - step.start for step in steps])
        )
        confidences = np.concatenate(
            [each.select_scored(expand_steps(each.steps[method])[1])[0] for each in outcomes]
        )
        predicted, true = map(np.concatenate, zip(*pairs, strict=True))
        summary["unknown"] = float((predicted == UNKNOWN_CLASS).mean())
        summary["calibration_error"] = compute_calibration_error(confidences, predicted == true)
    return summary


def run_score_fold(
    trials: Sequence[Trial], held_out: str, recipe: Recipe, decoders: Mapping[str, SearchSettings]
) -> list[Outcome]:
    """Train the decoders on the other surgeons' log scores, and decode this one's."""
    trials = [trial._replace(inputs=trial.inputs[:, None]) for trial in trials]
    training = [trial for trial in trials if trial.operator != held_out]
    bundle = Bundle(
        held_out,
        seal_parts(*train_agent(training, len(scores.GESTURES), scores.RATE_HZ, recipe, ignore_progress)),
    )
    return [
        _decode_trial(bundle, trial, trial.inputs, decoders) for trial in trials if trial.operator == held_out
    ]


def run_pipeline_fold(
    dataset: Dataset, held_out: str, recipe: Recipe, decoders: Mapping[str, SearchSettings]
) -> list[Outcome]:
    """Train every network on the other operators, and decode this one's trials."""
    bundle = Bundle(held_out, train_model(dataset, [held_out], recipe, ignore_progress))
    return evaluate_model(bundle, dataset, [held_out], decoders)


def evaluate_model(
    bundle: Bundle, dataset: Dataset, operators: Collection[str], decoders: Mapping[str, SearchSettings]
) -> list[Outcome]:
    """For a live model, add the method `live`: the search with novelty detection, as the nodes run it."""
    frames, trials = (
        [trial for trial in own if trial.operator in operators] for own in (dataset.frames, dataset.vectors)
    )
    if frames:
        extractor = FeatureExtractor(bundle)
        rows = (
            [extractor.encode_stack(stack, not index) for index, stack in enumerate(trial.inputs)]
            for trial in frames
        )
        trials = append_kinematics(
            [trial._replace(inputs=np.array(own)) for trial, own in zip(frames, rows, strict=True)], trials
        )
    temporal, encoder, labeller, outcomes = (
        Temporal(bundle),
        InputEncoder(bundle.description),
        Labeller(bundle, SearchSettings()),
        [],
    )
    for trial in trials:
        outcome = _decode_trial(
            bundle, trial, temporal.encode_sequence(encoder.compute_features(trial.inputs)), decoders
        )
        if bundle.description["horizon"]:
            outcome.steps["live"] = labeller.label_sequence(trial.inputs)
            outcome.labels["live"] = expand_steps(outcome.steps["live"])[0]
        outcomes.append(outcome)
    return outcomes


def _decode_trial(
    bundle: Bundle, trial: Trial, log_scores: Features, decoders: Mapping[str, SearchSettings]
) -> Outcome:
    agent, horizon = load_agent(bundle), log_scores.shape[1] - 1
    runs = {settings: decode_scores(agent, log_scores, settings) for settings in set(decoders.values())}
    steps = {name: runs[settings] for name, settings in decoders.items()}
    log_transitions = VITERBI_WEIGHT * bundle.get_language_model().compute_log_transitions()
    final_scores = WindowLayout(0, horizon).gather_scores(log_scores, np.arange(len(log_scores)))[:, 0]
    labels = {"argmax": final_scores.argmax(axis=1), "viterbi": decode_viterbi(final_scores, log_transitions)}
    if horizon:
        labels["fixed-lag-viterbi"] = decode_fixed_lag(log_scores, log_transitions, horizon)
    labels |= {name: expand_steps(own)[0] for name, own in steps.items()}
    return Outcome(trial._replace(inputs=np.zeros(0)), labels, steps)
