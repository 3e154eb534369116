"""Labelled sequences, data sets of them, and batches of windows cut from them."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stillheart_core.errors import StillheartError
from stillheart_core.gestures.language import Labels

type ProgressCallback = Callable[[str, int, int], None]
"""Takes the name of a stage, the amount of it that is done, and its total."""


def ignore_progress(stage: str, done: int, total: int) -> None:
    """The `ProgressCallback` of a caller with no progress bar."""


class Trial(NamedTuple):
    name: str
    operator: str
    inputs: NDArray[Any]  # one entry per frame at the model's rate: pixels, rows or scores
    labels: Labels  # -1 where there is none
    file_labels: Labels | None = None  # one for each of the file's own frames
    sample_indices: Labels | None = None  # the entry of `inputs` that stands for each of those frames


@dataclass
class Dataset:
    """The same trials as CNN inputs, as rows of numbers, or as both."""

    source: str
    gestures: list[str]
    rate: float
    names: dict[str, str] = field(default_factory=dict)
    frames: list[Trial] = field(default_factory=list)
    vectors: list[Trial] = field(default_factory=list)
    arms: tuple[str, ...] = ()  # whose poses and jaws the rows hold; none for other numbers
    column_names: tuple[str, ...] = ()
    split: int | None = None  # the fold of Lea's features that was read

    @property
    def trials(self) -> list[Trial]:
        return self.frames or self.vectors

    def validate(self) -> None:
        if len(self.gestures) < 2:
            raise StillheartError(f"{self.source} has fewer than two gestures, so there is nothing to learn")
        for trial in self.vectors:
            if (width := trial.inputs.shape[1]) != (first := self.vectors[0]).inputs.shape[1]:
                raise StillheartError(
                    f"{trial.name} has {width} columns, but {first.name} has {first.inputs.shape[1]}"
                )


def parse_operator(trial_name: str) -> str:
    """`Task_S01_T02` is by S01 and `Suturing_B001` by B. A name of another form is its own operator."""
    match = re.search(r"(?i)(?:^|[_ -])([^\W\d_]+\d+)[_ -](?:t|trial|r|run|rep)?\d+$", trial_name)
    match = match or re.search(
        r"(?i)(?:^|[_ -])((?:s|p|sub|subj|subject|participant|surgeon|user)[_ -]?\d+)(?:[_ -]|t\d)",
        trial_name,
    )
    match = match or re.search(r"(?:^|_)([^\W\d_]+)\d+$", trial_name)
    return match[1] if match else trial_name


def sample_windows(trials: Sequence[Trial], count: int, length: int, rng: np.random.Generator) -> Labels:
    """Return `count` x `length` indices into the concatenated trials. Every trial is equally probable.

    A window that would leave its trial repeats the trial's first or last frame.
    """
    lengths = np.array([len(trial.labels) for trial in trials])
    chosen = rng.integers(len(trials), size=(count, 1))
    frames = rng.integers(lengths[chosen]) + np.arange(length) - length // 2
    return (lengths.cumsum() - lengths)[chosen] + frames.clip(0, lengths[chosen] - 1)
