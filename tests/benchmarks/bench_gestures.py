"""Times gesture decoding, the live path and `gestures label`, in CPU time, and measures the unknown rate.

--scores adds the shipped model's scores. --model DIR --subject S plays that DESK subject's first trial
through the live nodes on a beating heart, and feeds the model unrelated motion. The model must not have
trained on S.
"""

import argparse
import itertools
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from timing import print_table

from stillheart.gestures.dataset import read_dataset
from stillheart.gestures.labelling import FileLabeller
from stillheart_core.gestures.bundle import load_bundle
from stillheart_core.gestures.camera import suturing_video
from stillheart_core.gestures.decoder import expand_steps
from stillheart_core.gestures.extractor import FeatureExtractor
from stillheart_core.gestures.labeller import Labeller
from stillheart_core.gestures.metrics import compute_calibration_error, compute_mean_scores, score_labels
from stillheart_core.gestures.names import SUTURING
from stillheart_core.gestures.recognizer import Recognizer
from stillheart_core.gestures.settings import SearchSettings
from stillheart_core.images import decode_image
from stillheart_core.paths import get_data_directory
from stillheart_training.gestures.recipe import Recipe
from stillheart_training.gestures.trials import ignore_progress

TESTS = Path(__file__).parents[1]
sys.path[:0] = [str(TESTS), str(TESTS / "graph")]

from support.synthetic_gestures import play_live, record_compensation  # noqa: E402
from support.unrelated_inputs import generate_unrelated_motions, generate_unrelated_videos  # noqa: E402

PAPER_FRAMES = 73 * 600
TEST_OPERATORS = range(200, 220)  # used by neither training nor its validation
MODELS = {"suturing": load_bundle(), "version 1": load_bundle(TESTS / "fixtures/version_1/gesture_model")}


def measure_cpu_time(function, *arguments):
    start = time.process_time()
    result = function(*arguments)
    return time.process_time() - start, result


def encode_video(bundle, frames):
    extractor = FeatureExtractor(bundle)
    return np.array([extractor.push(index / 10, frame) for index, frame in enumerate(frames)])


def label_rows(bundle, rows, method="search"):
    return Labeller(bundle, SearchSettings(method)).label_sequence(rows)


def stream_rows(bundle, rows):
    recognizer = Recognizer(bundle)
    for index, row in enumerate(rows):
        recognizer.push(index / 10, row)


def compute_searched_fraction(steps):
    return sum(step.end - step.start for step in steps if step.searched) / sum(
        step.end - step.start for step in steps
    )


def compute_unknown_percent(bundle, rows):
    return 100 * (expand_steps(label_rows(bundle, rows))[0] < 0).mean()


def time_models(jpegs):
    table = []
    for name, bundle in MODELS.items():
        extraction, rows = measure_cpu_time(encode_video, bundle, jpegs)
        streaming = measure_cpu_time(stream_rows, bundle, rows)[0]
        batch, steps = measure_cpu_time(label_rows, bundle, np.resize(rows, (PAPER_FRAMES, rows.shape[1])))
        table.append(
            (
                name,
                1000 * extraction / len(rows),
                1000 * streaming / len(rows),
                batch,
                compute_searched_fraction(steps),
            )
        )
    columns = (
        "model",
        "FeatureExtractor.push, ms",
        "Recognizer.push, ms",
        "73 minutes of features, s",
        "searched",
    )
    print_table("CPU time (the paper decodes 73 minutes in 25.4 s)", columns, table)


def time_video_file(directory, jpegs):
    """MPEG-4, 640 x 480 and 30 frames a second, like JIGSAWS."""
    path = directory / "trial.avi"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 30, (640, 480))
    for jpeg in jpegs[:200]:
        for frame in [cv2.resize(decode_image(jpeg), (640, 480))] * 3:
            writer.write(frame)
    writer.release()
    capture = cv2.VideoCapture(str(path))
    reading = measure_cpu_time(lambda: all(iter(lambda: capture.read()[0], False)))[0]
    labelling = measure_cpu_time(FileLabeller(MODELS["suturing"]).label_file, path)[0]
    print_table("20 s of video, CPU s", ("labelling", "OpenCV, reading alone"), [(labelling, reading)])


def measure_unrelated_video():
    videos = generate_unrelated_videos(300, seed=1)
    if paths := sorted((get_data_directory() / "hamlyn-stereo/left").glob("*.png")):
        videos["a real heart (Hamlyn)"] = [cv2.imread(str(path)) for path in paths]
    bundle = MODELS["suturing"]
    table = [
        (name, compute_unknown_percent(bundle, encode_video(bundle, frames)))
        for name, frames in videos.items()
    ]
    print_table("30 s of unrelated video", ("input", "unknown, %"), table)


def score_shipped_model():
    trials, table = [], []
    for operator in TEST_OPERATORS:
        jpegs, labels = zip(*suturing_video(operator, 2), strict=True)
        trials.append(
            (
                encode_video(MODELS["suturing"], jpegs),
                np.array([list(SUTURING).index(label) for label in labels]),
            )
        )
    true = np.concatenate([labels for _, labels in trials])
    for name, method in (("suturing", "policy"), ("suturing", "search"), ("version 1", "search")):
        steps = [label_rows(MODELS[name], rows, method) for rows, _ in trials]
        scores = compute_mean_scores(
            (expand_steps(own)[0], labels) for own, (_, labels) in zip(steps, trials, strict=True)
        )
        predicted, confidences = expand_steps(steps := list(itertools.chain(*steps)))
        details = (
            compute_searched_fraction(steps),
            (predicted < 0).mean(),
            compute_calibration_error(confidences, predicted == true),
        )
        table.append((name, method, *scores, *details))
    columns = "model", "method", "accuracy", "edit", "F1@10", "F1@25", "F1@50", "searched", "unknown", "ECE"
    print_table(f"{len(trials)} simulated operators never trained on", columns, table)


def measure_desk_model(directory, model, subject):
    from harness import Rig

    desk, bundle = get_data_directory() / "desk-peg-transfer", load_bundle(model)
    dataset = read_dataset(desk, Recipe(inputs="kinematics", rate=30.0), ignore_progress)
    trials = [trial for trial in dataset.trials if trial.operator == subject]
    percents = {}
    for seed, trial in enumerate(trials, 100):
        for name, rows in generate_unrelated_motions(trial.inputs, 600, seed).items():
            percents.setdefault(name, []).append(compute_unknown_percent(bundle, rows))
    print_table(
        "60 s of unrelated motion",
        ("input", "unknown, %"),
        [(name, np.mean(own)) for name, own in percents.items()],
    )

    trial, gestures = trials[0], np.array(dataset.gestures)
    rows, is_labelled = trial.inputs.astype(float), trial.labels >= 0
    streaming = 1000 * measure_cpu_time(stream_rows, bundle, rows[::3])[0] / len(rows[::3])
    labelling, result = measure_cpu_time(
        FileLabeller(bundle).label_file, desk / f"kinematics/{trial.name}.csv"
    )
    print(
        f"CPU time: Recognizer.push {streaming:.2f} ms; labelling {len(rows) / 30:.0f} s of CSV "
        f"{labelling:.2f} s"
    )
    reports, displacements = record_compensation("heart", len(rows) / 30 + 2)
    beating = (
        rows[::3].reshape(-1, 2, 8) + np.pad(displacements[::5], ((0, 0), (0, 5)))[: len(rows[::3]), None]
    )
    unsubtracted = np.append(gestures, "unknown")[
        expand_steps(label_rows(bundle, beating.reshape(-1, 16)))[0]
    ]
    rig = Rig(directory)
    try:
        live = play_live(rig, model, rows, reports, displacements)
    finally:
        rig.close()
    runs = {
        "file": result.labels,
        "live nodes": live,
        "heartbeat not subtracted": unsubtracted.repeat(3)[: len(rows)],
    }
    table = [
        (name, *score_labels(labels[is_labelled], gestures[trial.labels[is_labelled]]))
        for name, labels in runs.items()
    ]
    print_table(trial.name, ("input", "accuracy", "edit", "F1@10", "F1@25", "F1@50"), table)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scores", action="store_true")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--subject", default="S06")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as directory:
        if arguments.model:
            measure_desk_model(Path(directory), arguments.model.resolve(), arguments.subject)
            return
        jpegs = [jpeg for jpeg, _ in suturing_video(TEST_OPERATORS[0], 2)]
        time_models(jpegs)
        time_video_file(Path(directory), jpegs)
        measure_unrelated_video()
        if arguments.scores:
            score_shipped_model()


if __name__ == "__main__":
    main()
