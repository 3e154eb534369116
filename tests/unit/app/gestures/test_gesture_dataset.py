import csv

import cv2
import numpy as np
import pytest
from support.synthetic_gestures import FIELDS, generate_trial, write_table

from stillheart.bags import BagWriter
from stillheart.cli import main
from stillheart.gestures.dataset import read_dataset
from stillheart.gestures.skill import compute_sparc
from stillheart_core.errors import StillheartError
from stillheart_training.gestures.recipe import Recipe
from stillheart_training.gestures.trials import ignore_progress, parse_operator

pytestmark = pytest.mark.slow
SPANS = "1 120 G1\n121 240 G2\n241 360 G3\n"


def write_trial(directory, labels, rate=30, name="Task_A001"):
    """Write 12 s of rows whose first column is the true class: 4 s each of 0, 1 and 2."""
    times = np.arange(12 * rate) / rate
    write_table(directory / f"kinematics/{name}.csv", np.column_stack([times // 4, times]), ["code", "clock"])
    (directory / "transcriptions").mkdir(exist_ok=True)
    (directory / f"transcriptions/{name}.txt").write_text(labels)


def read_trials(directory, **recipe):
    return read_dataset(directory, Recipe(inputs="kinematics").replace_values(recipe), ignore_progress)


@pytest.mark.parametrize(
    ("name", "operator"),
    [
        ("Peg_Transfer_S01_T02", "S01"),
        ("P3-trial2", "P3"),
        ("S01T02", "S01"),
        ("P01_needle_T1", "P01"),
        ("S01_T01_left", "S01"),
        ("Subject_01_Trial_02", "Subject_01"),
        ("Suturing_B001", "B"),
        ("Task2_C001", "C"),
        ("a b", "a b"),
    ],
)
def test_the_operator_is_parsed_from_the_trials_name(name, operator):
    assert parse_operator(name) == operator


@pytest.mark.parametrize(
    "labels",
    [
        SPANS,
        "0 120 G1 True\n120 240 G2 True\n240 360 G3 True",
        "start_s end_s label\n0 4 G1\n4 8 G2\n8 12 G3",
        "Frame\tPhase\n" + "".join(f"{row}\tG{row // 120 + 1}\n" for row in range(360)),
    ],
    ids=["from 1", "from 0", "seconds", "per frame"],
)
def test_every_row_gets_its_own_label(tmp_path, labels):
    write_trial(tmp_path, labels)
    [trial] = read_trials(tmp_path).trials
    assert trial.labels.tolist() == trial.inputs[:, 0].tolist() == np.repeat([0, 1, 2], 40).tolist()
    assert trial.file_labels.tolist() == np.repeat([0, 1, 2], 120).tolist()


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ("1 60 G1\n61 120 G2\n121 180 G3", "end at 180 of 360 frames"),
        ("1 96 G1\n97 192 G2\n193 288 G3", "another rate"),
        ("0 4 G1\n4 8 G2\n8 12 G3", "Give spans in seconds"),
        ("1 240 G1\n241 480 G2", "labels 480 frames, but the recording has 360"),
        ("G1\n" * 150 + "G2\n" * 150, "labels 300 frames"),
        ("1 360 G1", "fewer than two gestures"),
    ],
    ids=["half rate", "24 Hz", "bare seconds", "too long", "too few rows", "one gesture"],
)
def test_labels_that_do_not_fit_are_refused(tmp_path, labels, cause):
    write_trial(tmp_path, labels)
    with pytest.raises(StillheartError, match=cause):
        read_trials(tmp_path)


def test_video_and_kinematics_of_different_rates_are_paired_by_time_or_refused(tmp_path):
    write_trial(tmp_path, "1 60 G1\n61 120 G2\n121 180 G3", rate=50)
    (tmp_path / "video").mkdir()
    writer = cv2.VideoWriter(
        str(tmp_path / "video/Task_A001.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 15, (32, 24)
    )
    for _ in range(180):
        writer.write(np.zeros((24, 32, 3), np.uint8))
    writer.release()
    [trial] = read_trials(tmp_path, inputs="both", kinematics_rate=50.0).vectors
    assert (trial.labels == trial.inputs[:, 0]).all()
    with pytest.raises(StillheartError, match=r"180 frames in 12\.0 s, but .* 600 rows in 20\.0 s"):
        read_trials(tmp_path, inputs="both")


def test_a_bag_gives_the_arms_motion_less_the_compensation(tmp_path):
    rows = generate_trial(0)[0][:360, :8]
    stamps = 100 + np.arange(360) / 30
    heart = 0.004 * np.sin(8 * stamps)[:, None] * [1, 0, 1]
    common = {"received": stamps, "header.stamp": stamps}
    columns = {
        "/PSM1/measured_cp": {
            **common,
            "pose.position": (rows[:, :3] + heart) * (np.arange(360) != 99)[:, None],
            "pose.orientation": rows[:, 3:7],
        },
        "/PSM1/jaw/measured_js": {**common, "position": list(rows[:, 7:])},
        "/stillheart/state": {
            **common,
            "state": "engaged",
            "pose.position": heart + rows[:, :3],
            "offset": rows[:, :3],
        },
    }
    message_types = (
        "geometry_msgs/msg/PoseStamped",
        "sensor_msgs/msg/JointState",
        "stillheart_msgs/msg/BridgeState",
    )
    with BagWriter(tmp_path / "bags/Task_A001", run={}) as writer:
        for topic, message_type in zip(columns, message_types, strict=True):
            writer.add_topic(topic, message_type)
        writer.write_columns(columns)
    (tmp_path / "labels").mkdir()
    (tmp_path / "labels/Task_A001.csv").write_text("start (s),end (s),label\n0,6,a\n6,12,b\n")
    dataset = read_trials(tmp_path)
    assert dataset.arms == ("PSM1",)
    inputs = dataset.trials[0].inputs
    assert np.delete(inputs, 33, axis=0) == pytest.approx(np.delete(rows[::3], 33, axis=0), abs=1e-6)
    assert inputs[33, :3] == pytest.approx(rows[99, :3], abs=3e-4)  # A dropout, interpolated.


def test_desk_is_read_untouched(get_dataset):
    dataset = read_trials(get_dataset("desk-peg-transfer"))
    assert (len(dataset.trials), len({trial.operator for trial in dataset.trials})) == (48, 8)
    assert (dataset.arms, dataset.names["S3"]) == (("PSM1", "PSM2"), "lift the peg")
    assert dataset.trials[0].file_labels[[0, 172, 173, 2936, 2937]].tolist() == [0, 0, 1, 6, -1]


def test_score_compares_frames_with_seconds_and_refuses_another_length(tmp_path, capsys):
    for name, text in {
        "labels": "1 60 G1\n61 240 G2\n241 360 G3",
        "seconds": "0.0 4.5 G1\n4.5 8 G2\n8 12 G3",
        "short": "1 60 G1\n61 180 G2",
    }.items():
        (tmp_path / name).write_text(text)
    words = ["gestures", "score", str(tmp_path / "labels")]
    assert (
        main([*words, str(tmp_path / "seconds"), "--rate", "30", "--out", str(tmp_path / "scores.csv")]) == 0
    )
    assert (tmp_path / "scores.csv").read_text().splitlines()[
        1
    ] == "labels,79.17,100.00,100.00,100.00,66.67,0.00"
    for name, cause in (("seconds", "give --rate"), ("short", "differ in length or rate")):
        assert main([*words, str(tmp_path / name)]) == 1
        assert cause in capsys.readouterr().err


def test_skill_gives_known_times_and_paths_and_compares_trials(tmp_path):
    (tmp_path / "labels").mkdir()
    for name, speed in (("slow", 0.01), ("fast", 0.03)):
        rows = np.tile([0.0, 0, 0, 0, 0, 0, 1, 0], (360, 1))
        rows[:, 0] = speed * np.clip(np.arange(360) / 30 - 2, 0, 4)
        write_table(tmp_path / f"{name}.csv", rows, FIELDS)
        (tmp_path / f"labels/{name}_gestures.txt").write_text("1 240 =move\n241 360 wait")
    paths = [str(tmp_path / name) for name in ("slow.csv", "fast.csv")]
    assert (
        main(
            [
                "gestures",
                "skill",
                *paths,
                "--labels",
                str(tmp_path / "labels"),
                "--out",
                str(tmp_path / "skill.csv"),
            ]
        )
        == 0
    )
    table = {
        (row["gesture"], row["trial"]): row
        for row in csv.DictReader((tmp_path / "skill.csv").read_text().splitlines())
    }
    columns = "time_s", "path_length_mm", "idle_time_s", "path_ratio"
    assert [float(table["'=move", "slow"][name]) for name in columns] == pytest.approx(
        [8, 40, 4, 0.5], abs=0.15
    )
    assert [table["wait", "fast"][name] for name in ("idle_time_s", "smoothness")] == ["4.00", ""]
    assert table["all", "fast"]["path_length_mm"] == "120.00"


def test_smoothness_of_one_stroke_is_near_its_maximum_and_falls_with_submovements():
    times = np.arange(-1, 1, 0.01)
    assert compute_sparc(np.exp(-5 * times**2), 100) == pytest.approx(-1.41403, abs=1e-4)
    assert compute_sparc(np.exp(-50 * (abs(times) - 0.5) ** 2), 100) < -2
