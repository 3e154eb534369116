"""Reads a directory of labelled recordings: DESK, one task of JIGSAWS, or a lab's own."""

from __future__ import annotations

import logging
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stillheart.gestures.recordings import LENGTH_TOLERANCE, ReadOptions, Recording, read_recording
from stillheart_core.errors import StillheartError
from stillheart_core.gestures.annotations import Annotation, read_annotations
from stillheart_core.gestures.images import MotionStack
from stillheart_core.gestures.names import get_task_names
from stillheart_core.gestures.settings import UNKNOWN_LABEL
from stillheart_core.tables import TABLE_SUFFIXES
from stillheart_core.tables.files import read_text
from stillheart_training.gestures.recipe import Recipe
from stillheart_training.gestures.trials import Dataset, ProgressCallback, Trial, parse_operator

LABEL_DIRECTORIES = ("transcriptions", "gestures", "labels", "annotations")
LABEL_SUFFIXES = (".txt", ".csv", ".tsv")
VIDEO_SUFFIXES = (".avi", ".mp4", ".mkv", ".mov", ".webm")
NAMES_FILE = "gesture_names.txt"
MIN_COVERAGE = 0.9  # of at least one trial: labels at 25 Hz cover 0.83 of frames at 30 Hz


def list_files(directory: Path, suffixes: Collection[str]) -> dict[str, Path]:
    """Return the visible files with one of `suffixes` by stem, which must be unique."""
    files: dict[str, Path] = {}
    for path in sorted(directory.glob("[!.~]*")):
        if path.suffix.lower() in suffixes and files.setdefault(path.stem, path) != path:
            raise StillheartError(f"{files[path.stem]} and {path.name} are for the same trial; remove one")
    return files


def get_default_inputs(directory: Path) -> str:
    return "video" if list_files(directory / "video", VIDEO_SUFFIXES) else "kinematics"


def read_dataset(directory: Path, recipe: Recipe, report_progress: ProgressCallback) -> Dataset:
    paths = next(
        filter(None, (list_files(directory / name, LABEL_SUFFIXES) for name in LABEL_DIRECTORIES)), {}
    )
    if not paths:
        raise StillheartError(f"{directory} has no label files in {'/, '.join(LABEL_DIRECTORIES)}/")
    annotations = dict(zip(paths, read_annotations(list(paths.values())), strict=True))
    labels = {segment.label for each in annotations.values() for segment in each.segments} - {UNKNOWN_LABEL}
    gestures = sorted(labels, key=lambda label: (len(label), label))
    names = get_task_names(next(iter(paths))) | _read_names(directory / NAMES_FILE)
    dataset = Dataset(
        directory.resolve().name,
        gestures,
        recipe.rate,
        {label: names[label] for label in gestures if label in names},
    )
    tables = list_files(directory / "kinematics", TABLE_SUFFIXES) | list_files(
        directory / "kinematics/AllGestures", TABLE_SUFFIXES
    )
    videos = list_files(directory / "video", VIDEO_SUFFIXES)
    frame_times = {}
    classes = {label: index for index, label in enumerate(gestures)} | {UNKNOWN_LABEL: -1}
    for done, (name, annotation) in enumerate(annotations.items(), 1):
        recording = _read_trial(directory, name, tables, videos, recipe)
        print(f"{name}: {recording.format_summary()}")
        frame_times[name] = recording.frame_times
        if done == 1:
            dataset.arms, dataset.column_names = recording.arms, recording.column_names
        if (recording.arms, recording.column_names) != (dataset.arms, dataset.column_names):
            raise StillheartError(f"{name} and {next(iter(paths))} have different arms or columns")
        frame_labels = sample_frame_labels(annotation, recording.frame_times, paths[name])
        frame_classes = np.array([classes[label] for label in frame_labels.tolist()])
        # A sample's label is that of the middle of its period, for all of which its decision stands.
        middles = recording.frame_times[recording.frame_indices] + 0.499 / recipe.rate
        sample_classes = frame_classes[np.searchsorted(recording.frame_times[:-1], middles, side="right") - 1]
        if (sample_classes < 0).all():
            raise StillheartError(f"{name} has no labelled frame at {recipe.rate:g} Hz")
        for trials, inputs in ((dataset.frames, recording.images), (dataset.vectors, recording.rows)):
            if inputs is not None:
                trials.append(
                    Trial(
                        name,
                        parse_operator(name),
                        inputs,
                        sample_classes,
                        frame_classes,
                        recording.get_sample_indices(),
                    )
                )
        report_progress("Reading", done, len(paths))
    require_coverage(annotations, frame_times)
    dataset.validate()
    return dataset


def _read_trial(
    directory: Path, name: str, tables: Mapping[str, Path], videos: Mapping[str, Path], recipe: Recipe
) -> Recording:
    has_video, has_kinematics = recipe.inputs != "kinematics", recipe.inputs != "video"
    options = ReadOptions(
        recipe.rate,
        recipe.kinematics_rate,
        MotionStack(recipe.frame_size) if has_video else None,
        has_kinematics,
    )
    video = next(
        (videos[stem] for stem in (name, f"{name}_capture1", f"{name}_capture2") if stem in videos), None
    )
    if (video or not has_video) and (name in tables or not has_kinematics):
        if video and has_video:
            return read_recording(video, options, tables[name] if has_kinematics else None)
        return read_recording(tables[name], options)
    for path in (directory / "bags" / (name + suffix) for suffix in ("", ".mcap", ".db3")):
        if path.exists():
            return read_recording(path, options)
    missing = f"video/{name}.mp4" if has_video and not video else f"kinematics/{name}.csv"
    raise StillheartError(
        f"{directory} has neither {missing} nor bags/{name}; --inputs chooses video, kinematics or both"
    )


def _read_names(path: Path) -> dict[str, str]:
    lines = read_text(path).splitlines() if path.is_file() else []
    matches = (re.fullmatch(r"(.+?)\s*[:\t]\s*(.+)", line.strip()) for line in lines)
    return {match[1]: match[2] for match in matches if match}


def sample_frame_labels(annotation: Annotation, frame_times: NDArray[Any], path: Path) -> NDArray[Any]:
    """Return each frame's label. Raise `StillheartError` if the annotation does not fit the recording."""
    frame_count, duration = len(frame_times) - 1, frame_times[-1]
    length, unit = (duration, "s") if annotation.in_seconds else (frame_count, "frames")
    end = annotation.segments[-1].end
    excess = (end / length - 1) * duration
    if excess > LENGTH_TOLERANCE or (annotation.is_per_frame and excess < -LENGTH_TOLERANCE):
        raise StillheartError(
            f"{path} labels {end:g} {unit}, but the recording has {length:g} {unit}: they differ in length "
            "or rate"
        )
    positions = (frame_times[:-1] + frame_times[1:]) / 2 if annotation.in_seconds else np.arange(frame_count)
    return annotation.sample_labels(np.asarray(positions, float))


def require_coverage(annotations: Mapping[str, Annotation], frame_times: Mapping[str, NDArray[Any]]) -> None:
    """Refuse labels that end early in every trial, as those made at a lower frame rate do."""
    coverage = {}
    for name, annotation in annotations.items():
        duration = frame_times[name][-1]
        length, unit = (duration, "s") if annotation.in_seconds else (len(frame_times[name]) - 1, "frames")
        end = annotation.segments[-1].end
        coverage[f"the labels of {name} end at {end:g} of {length:g} {unit}"] = (
            end / length + LENGTH_TOLERANCE / duration
        )
    if max(coverage.values()) < MIN_COVERAGE:
        raise StillheartError(
            f"{next(iter(coverage))}, and no trial's reach the end, so they may count frames at another "
            "rate. Give spans in seconds, under the header `start_s end_s label`, and label any unannotated "
            f"end `{UNKNOWN_LABEL}`"
        )
    for description, fraction in coverage.items():
        if fraction < 0.6:
            logging.getLogger(__name__).warning(
                "warning: %s; check that they are for this recording", description
            )
