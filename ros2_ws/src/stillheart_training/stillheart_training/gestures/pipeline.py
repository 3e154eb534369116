"""From labelled trials to the files of a gesture model."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import onnx
import torch

from stillheart_core.errors import StillheartError
from stillheart_core.gestures.agent import WindowLayout
from stillheart_core.gestures.arms import ARM_WIDTH
from stillheart_core.gestures.images import describe_stack, is_stack_repeated
from stillheart_core.gestures.inputs import InputEncoder
from stillheart_core.gestures.language import LanguageModel
from stillheart_core.gestures.novelty import fit_novelty
from stillheart_core.gestures.process import Process
from stillheart_training.gestures.augmentation import VARIANT_COUNT, augment_trial
from stillheart_training.gestures.cnn import BATCH, SpatialCnn, encode_frames, train_cnn
from stillheart_training.gestures.environment import LabellingEnv
from stillheart_training.gestures.export import export_onnx, seal_parts
from stillheart_training.gestures.policy import EPISODES, PolicyNetwork, export_policy, train_policy
from stillheart_training.gestures.recipe import Recipe
from stillheart_training.gestures.supervised import compute_class_frequencies
from stillheart_training.gestures.tcn import Ensemble, Tcn, predict_scores, train_tcn
from stillheart_training.gestures.trials import Dataset, ProgressCallback, Trial
from stillheart_training.gestures.value import (
    POOLING_SECONDS,
    ValueNetwork,
    predict_probabilities,
    train_value,
)

OFFLINE_HORIZON = 4.0  # s that an offline model's search reads ahead
MAX_COST_FRACTION = 0.7  # of the frames in a search, so that sufficient evidence can cause any transition
CLOSED_JAW_FRACTION = 0.25  # of the jaws' range in the training data
NOVELTY_GROUP_COUNT = 8
MAX_AUGMENTED_FRAMES = 2_000_000

type Graphs = dict[str, onnx.ModelProto]


def train_model(
    dataset: Dataset, held_out: Collection[str], recipe: Recipe, report_progress: ProgressCallback
) -> dict[str, bytes]:
    """Train every network on the operators not `held_out`, and return the content of each part's file."""
    frames, vectors = (
        [trial for trial in trials if trial.operator not in held_out]
        for trials in (dataset.frames, dataset.vectors)
    )
    if not frames and not vectors:
        raise StillheartError("every operator is held out, which leaves nothing to train on")
    torch.manual_seed(recipe.seed)
    class_count, graphs, trials = len(dataset.gestures), {}, vectors
    description: dict[str, Any] = {
        "gestures": dataset.gestures,
        "names": dataset.names,
        "rate_hz": dataset.rate,
        "horizon": recipe.get_horizon(dataset.rate),
        "frame_size": recipe.frame_size if frames else None,
        "arms": dataset.arms,
        "column_names": dataset.column_names,
        "split": dataset.split,
        "trained_on": dataset.source,
        "recipe": dataclasses.asdict(recipe),
    }
    if dataset.arms:
        low, high = np.percentile(
            np.concatenate([trial.inputs[:, ARM_WIDTH - 1 :: ARM_WIDTH] for trial in vectors]), (1, 99)
        )
        description["closed_jaw_angle"] = float(low + CLOSED_JAW_FRACTION * (high - low))
    if frames:
        cnn = SpatialCnn(recipe.frame_size, recipe.backbone)
        train_cnn(
            cnn, frames, class_count, recipe.cnn_updates, 3e-4 if recipe.backbone else 4e-3, report_progress
        )
        graphs["cnn"] = export_onnx(
            cnn, {"frames": torch.from_numpy(frames[0].inputs[:2])}, ["features"], ["frames", "features"]
        )
        description["image_novelty"] = _fit_image_novelty(frames, dataset.rate)
        trials = append_kinematics(
            [trial._replace(inputs=encode_frames(cnn, trial)) for trial in frames], vectors
        )

    encoder, variants = (
        InputEncoder(description),
        _generate_variants(trials, len(dataset.arms), dataset.rate, recipe.seed),
    )
    if vectors:
        description["novelty"] = _fit_kinematics_novelty(encoder, variants, dataset.rate)
    variants = [
        [trial._replace(inputs=encoder.compute_features(trial.inputs)) for trial in own] for own in variants
    ]
    ensemble, scored_trials = _train_ensemble(variants, dataset, recipe, report_progress)
    example = {"inputs": torch.zeros(BATCH, len(ensemble.mean))}
    graphs["tcn"] = export_onnx(ensemble, example, ["log_scores"], ["inputs", "log_scores"])
    description |= {"context": ensemble.members[0].body.context, "input_width": trials[0].inputs.shape[1]}  # type: ignore[union-attr]
    agent_graphs, agent_description = train_agent(
        scored_trials, class_count, dataset.rate, recipe, report_progress
    )
    return seal_parts(graphs | agent_graphs, description | agent_description)


def append_kinematics(encoded: list[Trial], vectors: list[Trial]) -> list[Trial]:
    """Return the trials of CNN features, with the rows of `vectors` after them if there are any."""
    return [
        trial._replace(inputs=np.hstack([trial.inputs, other.inputs]))
        for trial, other in zip(encoded, vectors, strict=False)
    ] or encoded


def _is_mirrored(variant_index: int, arm_count: int) -> bool:
    return arm_count == 2 and variant_index % 2 == 1


def _generate_variants(trials: Sequence[Trial], arm_count: int, rate: float, seed: int) -> list[list[Trial]]:
    """Return each trial, followed by its augmented variants if it holds arms."""
    rng, frame_count = np.random.default_rng(seed), sum(len(trial.labels) for trial in trials)
    indices = range(1, 1 + min(VARIANT_COUNT, MAX_AUGMENTED_FRAMES // frame_count) if arm_count else 1)
    return [
        [
            trial,
            *(
                augment_trial(trial, arm_count, rate, _is_mirrored(index, arm_count), rng)
                for index in indices
            ),
        ]
        for trial in trials
    ]


def _split_groups(trials: Sequence[Trial], count: int) -> list[list[int]]:
    """Return at most `count` groups of trial indices. Operators stay whole if there are more than three."""
    operators = sorted({trial.operator for trial in trials})
    keys = [operators.index(trial.operator) for trial in trials] if len(operators) > 3 else range(len(trials))
    return [
        [index for index, key in enumerate(keys) if key % count == group]
        for group in range(min(count, max(keys) + 1))
    ]


def _fit_image_novelty(frames: Sequence[Trial], rate: float) -> dict[str, Any]:
    descriptors = [np.array([describe_stack(stack) for stack in trial.inputs]) for trial in frames]
    groups = [[descriptors[index] for index in group] for group in _split_groups(frames, NOVELTY_GROUP_COUNT)]
    is_repeated = np.array([is_stack_repeated(stack) for trial in frames for stack in trial.inputs])
    return fit_novelty([np.concatenate(group) for group in groups], groups, is_repeated, rate)


def _fit_kinematics_novelty(
    encoder: InputEncoder, variants: Sequence[Sequence[Trial]], rate: float
) -> dict[str, Any]:
    descriptors = [[encoder.compute_descriptors(trial.inputs) for trial in own[:3]] for own in variants]
    groups = _split_groups([own[0] for own in variants], NOVELTY_GROUP_COUNT)
    samples = [np.concatenate([each for index in group for each in descriptors[index]]) for group in groups]
    is_repeated = np.concatenate([encoder.find_repeated_rows(own[0].inputs) for own in variants])
    return fit_novelty(
        samples, [[descriptors[index][0] for index in group] for group in groups], is_repeated, rate
    )


def _train_ensemble(
    variants: list[list[Trial]], dataset: Dataset, recipe: Recipe, report_progress: ProgressCallback
) -> tuple[Ensemble, list[Trial]]:
    """Return the TCNs, and each trial's scores by the member that did not train on it.

    A single member trains on every trial, and so its scores are overconfident.
    """
    originals = [own[0] for own in variants]
    groups, inputs = (
        _split_groups(originals, recipe.ensemble_size),
        np.concatenate([trial.inputs for trial in originals]),
    )
    members = [
        Tcn(inputs.shape[1] + 1, len(dataset.gestures), dataset.rate, recipe.get_horizon(dataset.rate))
        for _ in groups
    ]
    ensemble, scored_trials = Ensemble(members, inputs), []
    for own in variants:
        for index, trial in enumerate(own):
            scaled = ensemble.scale_inputs(
                torch.from_numpy(trial.inputs), _is_mirrored(index, len(dataset.arms))
            )
            own[index] = trial._replace(inputs=scaled.numpy())
    for number, (member, group) in enumerate(zip(members, groups, strict=True), 1):
        training = [
            trial
            for index, own in enumerate(variants)
            if index not in group or len(groups) == 1
            for trial in own
        ]
        train_tcn(member, training, recipe.tcn_updates, f"TCN {number} of {len(groups)}", report_progress)
        scored_trials += [
            originals[index]._replace(inputs=predict_scores(member, variants[index][0].inputs))
            for index in group
        ]
    return ensemble, scored_trials


def train_agent(
    trials: Sequence[Trial], class_count: int, rate: float, recipe: Recipe, report_progress: ProgressCallback
) -> tuple[Graphs, dict[str, Any]]:
    """Train the value and policy networks on log scores, and return their graphs and description."""
    torch.manual_seed(recipe.seed)
    language = LanguageModel.fit_labels([trial.labels for trial in trials], class_count)
    process = Process(class_count, *recipe.get_steps(rate))
    horizon = recipe.get_horizon(rate) or max(round(OFFLINE_HORIZON * rate), process.long)
    layout = WindowLayout(round(max(POOLING_SECONDS) * rate), horizon)
    costs = language.compute_costs(recipe.transition_cost * rate, MAX_COST_FRACTION * (horizon + 1))

    value = ValueNetwork(language, compute_class_frequencies(trials, class_count), layout, rate)
    train_value(value, layout, trials, recipe.value_updates, report_progress)
    trials = [trial._replace(inputs=predict_probabilities(value, layout, trial)) for trial in trials]
    env = LabellingEnv(process, layout, costs, trials, EPISODES, recipe.seed)
    policy = PolicyNetwork(class_count, env.reset().shape[1])
    train_policy(policy, env, recipe, report_progress)
    example = {"scores": torch.zeros(1, layout.history + horizon + 1, class_count)}
    return {"policy": export_policy(policy), "value": export_onnx(value, example, ["probabilities"])}, {
        "language": {name: table.tolist() for name, table in vars(language).items()},
        "transition_costs": costs.tolist(),
        "steps": [process.short, process.long],
        "history": layout.history,
        "search_horizon": horizon,
    }
