"""Writes the results of `stillheart gestures label`."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

from rich.progress import Progress

from stillheart.gestures.labelling import FileLabeller, FrameLabels
from stillheart_core.errors import StillheartError
from stillheart_core.gestures.annotations import write_transcription
from stillheart_core.gestures.bundle import SIMULATED_SOURCE, load_bundle
from stillheart_core.gestures.metrics import Segment, find_segments
from stillheart_core.gestures.settings import UNKNOWN_LABEL
from stillheart_core.outputs import create_output_file, require_new_output
from stillheart_core.tables import write_csv

OUTPUT_SUFFIXES = ("_gestures.txt", "_gestures.csv", "_gestures.png")
CSV_HEADER = ("start_s", "end_s", "label", "name", "confidence", "first_frame", "last_frame")


def get_trial_names(paths: Sequence[Path]) -> list[str]:
    """Return each file's stem. Stems that repeat, such as `bag`, are prefixed with their directory's name."""
    resolved = [path.absolute() if path.name not in ("", "..") else path.resolve() for path in paths]
    stems = [path.stem for path in resolved]
    names = [
        f"{path.parent.name}_{path.stem}" if stems.count(path.stem) > 1 else path.stem for path in resolved
    ]
    for path, name in zip(paths, names, strict=True):
        if names.count(name) > 1:
            raise StillheartError(f"{path} and another file would both be named {name}; give them separately")
    return names


def write_labels(
    paths: Sequence[Path],
    kinematics: Sequence[Path],
    model: str,
    output_directory: Path,
    topic: str | None,
    rate: float | None,
) -> None:
    """Label every file that can be read, then raise `StillheartError` for those that cannot."""
    outputs = [
        [output_directory / (name + suffix) for suffix in OUTPUT_SUFFIXES] for name in get_trial_names(paths)
    ]
    for output in (each for own in outputs for each in own):
        require_new_output(output)
    bundle, errors = load_bundle(model), []
    labeller = FileLabeller(bundle, topic, rate)
    for index, (path, own) in enumerate(zip(paths, outputs, strict=True)):
        try:
            with Progress(refresh_per_second=2, transient=True) as bar:
                report_frame = functools.partial(
                    bar.advance, bar.add_task(f"File {index + 1} of {len(paths)}", total=None)
                )
                result = labeller.label_file(path, kinematics[index] if kinematics else None, report_frame)
        except StillheartError as error:
            errors.append(str(error))
            continue
        with contextlib.ExitStack() as stack:
            count = _write_files(
                result, bundle.names, *(stack.enter_context(create_output_file(each)) for each in own)
            )
        unknown_fraction = (result.labels == UNKNOWN_LABEL).mean()
        print(f"{count} gestures, {unknown_fraction:.0%} of frames {UNKNOWN_LABEL}")
        print(f"Transcription: {own[0]}\nSeconds and confidence: {own[1]}\nRibbon: {own[2]}")
    if errors:
        raise StillheartError("\n".join(errors))
    if bundle.description["trained_on"] == SIMULATED_SOURCE:
        print("This model knows simulated video only; `stillheart train gestures` makes one for real data")


def _write_files(
    result: FrameLabels, names: Mapping[str, str], text_path: Path, csv_path: Path, plot_path: Path
) -> int:
    from stillheart.gestures.plots import save_ribbon

    segments = [Segment(int(start), int(end), label) for start, end, label in find_segments(result.labels)]
    write_transcription(text_path, segments)
    seconds = [
        Segment(result.times[int(start)], result.times[int(end)], label) for start, end, label in segments
    ]
    rows: list[Sequence[object]] = [CSV_HEADER]
    for (first, last, label), (start, end, _) in zip(segments, seconds, strict=True):
        confidence = result.confidences[int(first) : int(last)].mean()
        rows.append(
            [f"{start:.3f}", f"{end:.3f}", label, names.get(label, ""), f"{confidence:.3f}", first + 1, last]
        )
    write_csv(csv_path, rows)
    save_ribbon(plot_path, {"gesture": seconds}, names)
    return len(segments)
