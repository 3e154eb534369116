"""Labels a video, a table or a bag with the code of the live nodes."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stillheart.gestures.recordings import (
    ReadOptions,
    Recording,
    get_file_type,
    read_recording,
    sample_kinematics,
)
from stillheart_core.arrays import Floats
from stillheart_core.errors import StillheartError
from stillheart_core.gestures import files
from stillheart_core.gestures.bundle import Bundle
from stillheart_core.gestures.clock import validate_rate
from stillheart_core.gestures.decoder import expand_steps
from stillheart_core.gestures.extractor import FeatureExtractor
from stillheart_core.gestures.kinematics_files import Kinematics
from stillheart_core.gestures.labeller import Labeller
from stillheart_core.gestures.language import Features
from stillheart_core.gestures.settings import UNKNOWN_LABEL, SearchSettings
from stillheart_core.tables import name_file_in_errors


class FrameLabels(NamedTuple):
    """One label and confidence for each of a file's own frames."""

    times: Floats  # s; one more than there are frames
    labels: NDArray[Any]
    confidences: Features


class FileLabeller:
    def __init__(self, bundle: Bundle, topic: str | None = None, rate: float | None = None) -> None:
        """`topic` is for bags, and `rate` is the rows per second of tables with no time column."""
        validate_rate(rate)
        self._bundle, self._topic, self._rate = bundle, topic, rate
        self._labeller = Labeller(bundle, SearchSettings())
        self._extractor = FeatureExtractor(bundle) if bundle.has_video else None

    def label_file(
        self, path: Path, kinematics: Path | None = None, report_frame: Callable[[], object] = lambda: None
    ) -> FrameLabels:
        recording = self._read_file(path, kinematics, report_frame)
        print(f"{path}: {recording.format_summary()}")
        description = self._bundle.description
        with name_file_in_errors(kinematics or path):
            if recording.arms and not self._bundle.arms:
                raise StillheartError(
                    f"it holds arms' poses, and the gesture model {self._bundle.name} was not trained on "
                    "those"
                )
            if self._bundle.arms and recording.column_names:
                raise StillheartError("its columns name no arm with a position, a quaternion and a jaw angle")
            rows = _select_columns(recording, description.get("column_names", []))
            rows = np.hstack(
                [each for each in (recording.images, rows) if each is not None], dtype=np.float32
            )
            bounds = itertools.pairwise([*recording.sequence_starts, len(rows)])
            sequences = [
                expand_steps(self._labeller.label_sequence(rows[start:end])) for start, end in bounds
            ]
        classes, confidences = (
            np.concatenate(each)[recording.get_sample_indices()] for each in zip(*sequences, strict=True)
        )
        return FrameLabels(
            recording.frame_times, np.array([*description["gestures"], UNKNOWN_LABEL])[classes], confidences
        )

    def _read_file(
        self, path: Path, kinematics: Path | None, report_frame: Callable[[], object]
    ) -> Recording:
        bundle, description, file_type = self._bundle, self._bundle.description, get_file_type(path)
        if self._topic and file_type != "bag":
            raise StillheartError(f"--topic is for a bag, and {path} is a {file_type}")
        if self._rate and file_type != "table" and not kinematics:
            raise StillheartError(f"--rate is for a table, and {path} is a {file_type}")
        if (
            is_fused_video := file_type == "video" and bundle.has_video and bundle.kinematics_width > 0
        ) != bool(kinematics):
            raise StillheartError(
                f"for {path}, the gesture model {bundle.name} {'needs' if is_fused_video else 'takes no'} "
                "--kinematics"
            )

        def encode_image(pixels: Any, periods: int) -> Features:
            assert self._extractor
            report_frame()
            return self._extractor.encode_pixels(pixels, periods)

        is_raw_table = bool(kinematics) or not (bundle.has_video or description["split"])
        table_rate = self._rate or (
            description["recipe"]["kinematics_rate"] if is_raw_table else description["rate_hz"]
        )
        options = ReadOptions(
            description["rate_hz"],
            table_rate,
            encode_image if bundle.has_video else None,
            bool(bundle.arms),
            bundle.arms,
            self._topic,
        )
        if path.suffix.lower() == ".mat" and (description["split"] or bundle.has_video):
            rows = _read_lea_file(path, bundle)
            return sample_kinematics(
                path, Kinematics(np.arange(len(rows)) / table_rate, {}, rows.astype(float)), options
            )
        return read_recording(path, options, kinematics)


def _select_columns(recording: Recording, names: list[str]) -> Features | None:
    """Return the model's columns in its order, if both it and the file name theirs."""
    if (
        recording.rows is None
        or not (names and recording.column_names)
        or tuple(names) == recording.column_names
    ):
        return recording.rows
    if missing := [name for name in names if name not in recording.column_names]:
        raise StillheartError(f"it has no column {missing[0]!r}, which the gesture model takes")
    return recording.rows[:, [recording.column_names.index(name) for name in names]]


def _read_lea_file(path: Path, bundle: Bundle) -> Features:
    expected, split = bundle.description["split"], files.get_split_number(path.resolve())
    if expected is None:
        raise StillheartError(f"the gesture model {bundle.name} was not trained on Lea's features")
    if split != expected:
        origin = f"from Split_{split}, which another CNN made" if split else "in no Split_<k> directory"
        raise StillheartError(f"{bundle.name} takes features from Split_{expected}, and {path} is {origin}")
    return files.read_lea(path, bundle.description["recipe"]["inputs"])
