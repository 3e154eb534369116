import csv
import itertools

import cv2
import numpy as np
import pytest

from stillheart.bags import BagWriter
from stillheart.cli import main
from stillheart.ros import topics
from stillheart_core.gestures.annotations import read_annotations
from stillheart_core.gestures.bundle import load_bundle
from stillheart_core.gestures.camera import HEIGHT, WIDTH, suturing_video
from stillheart_core.gestures.extractor import FeatureExtractor
from stillheart_core.gestures.metrics import score_labels
from stillheart_core.gestures.settings import FIRST_TEST_OPERATOR
from stillheart_core.images import decode_image

pytestmark = pytest.mark.slow
JPEGS, TRUE = zip(*itertools.islice(suturing_video(FIRST_TEST_OPERATOR + 501), 300), strict=True)


def label_file(path, *options):
    out = path.parent / "labels"
    assert main(["gestures", "label", str(path), "--out", str(out), *options]) == 0
    assert cv2.imread(str(out / f"{path.stem}_gestures.png")) is not None
    segments = read_annotations([out / f"{path.stem}_gestures.txt"])[0].segments
    return [label for start, end, label in segments for _ in range(start, end)]


def write_bag(path, stamps, names=(topics.COMPRESSED_IMAGE,)):
    data = [np.frombuffer(jpeg, np.uint8) for jpeg, _ in zip(itertools.cycle(JPEGS), stamps)]
    columns = {
        "received": 100 + np.arange(len(stamps)) / 10,
        "header.stamp": stamps,
        "format": "jpeg",
        "data": data,
    }
    with BagWriter(path, run={}) as writer:
        for name in names:
            writer.add_topic(name, "sensor_msgs/msg/CompressedImage")
        writer.write_columns(dict.fromkeys(names, columns))
    return path


def test_a_video_is_labelled_in_its_own_frame_numbers(tmp_path):
    writer = cv2.VideoWriter(
        str(tmp_path / "trial.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 30, (WIDTH, HEIGHT)
    )
    for jpeg in np.repeat(np.array(JPEGS, dtype=object), 3):
        writer.write(decode_image(jpeg))
    writer.release()
    assert score_labels(label_file(tmp_path / "trial.avi"), np.repeat(TRUE, 3)).accuracy > 90


def test_a_bag_and_its_features_give_the_same_labels_also_when_time_jumps_back(tmp_path):
    extractor, stamps = FeatureExtractor(load_bundle()), 100 + np.arange(300) / 10
    np.save(tmp_path / "rows.npy", [extractor.push(*frame) for frame in zip(stamps, JPEGS, strict=True)])
    from_features = label_file(tmp_path / "rows.npy")
    assert score_labels(from_features, TRUE).accuracy > 90
    assert label_file(write_bag(tmp_path / "bag", np.tile(stamps, 2))) == from_features * 2


def test_a_bag_with_two_cameras_needs_a_topic(tmp_path, capsys):
    bag = write_bag(tmp_path / "bag", 100 + np.arange(20) / 10, ["/left", "/right"])
    assert main(["gestures", "label", str(bag), "--out", str(tmp_path)]) == 1
    assert "/left and /right; choose one with --topic" in capsys.readouterr().err
    assert len(label_file(bag, "--topic", "/right")) == 20


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.avi", b"RIFF and no more", "not a video"),
        ("a.npy", b"", "NumPy file"),
        ("a.csv", b"1,2\n3,#DIV/0!\n5,6\n", "line 2"),
        ("a.txt", b"", "a.txt"),
        ("a.txt", b"1 2\n3 nan\n", "line 2"),
        ("a.txt", b"1 2\n3 4\n", "takes 64 features a frame, not 2"),
        ("a.mat", b"", "not trained on Lea's features"),
        ("earlier.txt", b"1", "never overwritten"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(tmp_path, capsys, name, content, cause):
    (tmp_path / name).write_bytes(content)
    (tmp_path / "earlier_gestures.txt").write_text("kept")
    assert main(["gestures", "label", str(tmp_path / name), "--out", str(tmp_path)]) == 1
    assert cause in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.glob("*_gestures.*")] == ["kept"]


def test_many_files_are_labelled_despite_a_bad_one_and_black_video_is_unknown(tmp_path, capsys):
    writer = cv2.VideoWriter(str(tmp_path / "black.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 25, (32, 24))
    for _ in range(100):
        writer.write(np.zeros((24, 32, 3), np.uint8))
    writer.release()
    bags = [write_bag(tmp_path / name / "bag", 100 + np.arange(60) / 10) for name in "ab"]
    paths = [tmp_path / "missing.avi", tmp_path / "black.avi", *bags]
    assert main(["gestures", "label", *map(str, paths), "--out", str(tmp_path / "out")]) == 1
    assert "missing.avi" in capsys.readouterr().err
    tables = {
        path.name: list(csv.reader(path.read_text().splitlines())) for path in tmp_path.glob("out/*.csv")
    }
    assert tables["black_gestures.csv"][1:] == [["0.000", "4.000", "unknown", "", "0.000", "1", "100"]]
    assert tables["a_bag_gestures.csv"] == tables["b_bag_gestures.csv"]
    assert tables["a_bag_gestures.csv"][1][2:4] == ["G1", "reach for the needle with the right hand"]
    assert float(tables["a_bag_gestures.csv"][1][4]) > 0.7
