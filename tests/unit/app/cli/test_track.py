import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from rosbags.typesys import Stores, get_typestore
from support import stereo_scenes as scenes
from support.stereo_files import format_calibration, write_images, write_video

from stillheart.bags import BagWriter
from stillheart.cli import main
from stillheart_core.motion import load_motion
from stillheart_core.vision.camera import StereoCamera

pytestmark = pytest.mark.slow
FRAME_COUNT = 12
CALIBRATION = "--calibration left.yaml right.yaml"


def write_bag(directory, topics, cameras=()):
    """`topics` maps each name to its images. Each later topic is stamped 3 ms later."""
    store, records = get_typestore(Stores.LATEST), []

    def add_message(writer, name, type_name, stamp, *fields):
        time = store.types["builtin_interfaces/msg/Time"](*divmod(stamp, 10**9))
        message = store.types[f"sensor_msgs/msg/{type_name}"](
            store.types["std_msgs/msg/Header"](time, "eye"), *fields
        )
        if name not in writer.topics:
            writer.add_topic(name, message.__msgtype__)
        records.append((name, stamp, stamp, bytes(store.serialize_cdr(message, message.__msgtype__))))

    with BagWriter(directory) as writer:
        for eye_index, (name, images) in enumerate(topics.items()):
            for index, image in enumerate(images):
                stamp, (height, width, _) = 10**12 + index * 40_000_000 + eye_index * 3_000_000, image.shape
                if name.endswith("compressed"):
                    add_message(
                        writer, name, "CompressedImage", stamp, "jpeg", cv2.imencode(".jpg", image)[1].ravel()
                    )
                else:
                    add_message(
                        writer,
                        name,
                        "Image",
                        stamp,
                        height,
                        width,
                        "rgb8",
                        0,
                        3 * width,
                        image[..., ::-1].ravel(),
                    )
        for name, eye in zip(topics, cameras, strict=False):
            matrices = [
                values.ravel() for values in (eye.distortion, eye.matrix, eye.rectification, eye.projection)
            ]
            region = store.types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
            fields = (eye.height, eye.width, "plumb_bob", *matrices, 0, 0, region)
            add_message(writer, name.replace("image_raw", "camera_info"), "CameraInfo", 10**12, *fields)
        writer.write_records(sorted(records, key=lambda record: record[1]))


@pytest.fixture(scope="module")
def sequence():
    return scenes.render_sequence(scenes.generate_heart_path(1, FRAME_COUNT), seed=1)


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory, sequence):
    directory = tmp_path_factory.mktemp("stereo")
    eyes = dict(zip(("left", "right"), zip(*sequence.pairs, strict=True), strict=True))
    large_camera = StereoCamera.create_ideal(720, 576, 1300.0, 0.0055)
    for name, images in eyes.items():
        write_video(directory / f"{name}.avi", images)
        write_images(directory / "images" / name, images)
        (directory / f"{name}.yaml").write_text(format_calibration(getattr(sequence.camera, name)))
        (directory / f"large_{name}.yaml").write_text(format_calibration(getattr(large_camera, name)))
    side_by_side = [np.hstack(pair) for pair in sequence.pairs]
    write_video(directory / "both.avi", side_by_side)
    write_video(directory / "short.avi", eyes["right"][:-1])
    write_video(directory / "fast.avi", eyes["right"], rate=30.0)
    (directory / "text.mp4").write_text("not a video")
    topics = {f"/rig/{name}/image_raw": images for name, images in eyes.items()}
    write_bag(directory / "bag", topics, (sequence.camera.left, sequence.camera.right))
    write_bag(directory / "joined_bag", {"/stereo/image/compressed": side_by_side})
    write_bag(directory / "unnamed_bag", {"/a": eyes["left"], "/b": eyes["right"]})
    return directory


@pytest.fixture
def run_track(input_directory, sequence, tmp_path, monkeypatch):
    monkeypatch.chdir(input_directory)
    options = ["--pixel", *map(str, sequence.pixel), "--out", str(tmp_path / "motion.csv")]
    return lambda arguments: main(["track", *arguments.split(), *options])


def read_rows(directory):
    return np.genfromtxt(directory / "motion.csv", delimiter=",", skip_header=1, usecols=range(4))


@pytest.mark.parametrize(
    "arguments",
    [
        f"left.avi right.avi {CALIBRATION}",
        f"{CALIBRATION} both.avi",
        f"images/left images/right --rate 25 {CALIBRATION}",
        f"images --rate 25 {CALIBRATION}",
        "bag",
        f"joined_bag {CALIBRATION}",
        f"unnamed_bag --topics /a /b {CALIBRATION}",
    ],
)
def test_each_input_gives_the_true_motion(run_track, sequence, tmp_path, arguments):
    assert run_track(arguments) == 0
    rows = read_rows(tmp_path)
    assert (tmp_path / "motion.csv").read_text().startswith("time (s),x (mm),y (mm),z (mm),")
    assert rows[:, 0] == pytest.approx(np.arange(FRAME_COUNT) / 25, abs=1e-6)
    assert rows[:, 1:] == pytest.approx(1e3 * sequence.truth, abs=0.25)


def test_lost_frames_are_empty_and_the_file_loads_as_a_motion(run_track, sequence, tmp_path, capsys):
    pairs = sequence.pairs
    images = [np.hstack(pair) for pair in (pairs + pairs[-2:0:-1]) * 3]
    images[5] = np.zeros_like(images[5])
    write_images(tmp_path / "frames", images)
    (tmp_path / "frames" / "frame15.bmp").unlink()
    videos = f"--overlay {tmp_path}/overlay.mp4 --stabilised {tmp_path}/still.avi"
    assert run_track(f"{tmp_path}/frames --rate 25 {CALIBRATION} {videos}") == 0
    assert "65 frames: 64 tracked, 0 inferred under occlusion, 1 lost" in capsys.readouterr().out
    rows = read_rows(tmp_path)
    assert np.flatnonzero(np.isnan(rows[:, 1:]).all(axis=1)).tolist() == [5]
    assert rows[9:11, 0] == pytest.approx([0.36, 0.44])
    motion = load_motion(tmp_path / "motion.csv")
    assert np.diff(motion.at(np.array([0.0, 0.32])), axis=0)[0] == pytest.approx(
        (rows[8] - rows[0])[1:] / 1e3, abs=1e-5
    )
    for name in ("overlay.mp4", "still.avi"):
        assert sum(iter(cv2.VideoCapture(str(tmp_path / name)).grab, False)) == 65


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (f"right.avi left.avi {CALIBRATION}", "images are swapped"),
        ("left.avi right.avi --calibration right.yaml left.yaml", "calibrations are swapped"),
        ("left.avi right.avi --calibration large_left.yaml large_right.yaml", "calibration is for 720 x 576"),
        (f"left.avi short.avi {CALIBRATION}", "unequal lengths: left.avi has 12 frames and short.avi has 11"),
        (f"left.avi fast.avi {CALIBRATION}", "unequal frame rates"),
        (f"left.avi left.avi {CALIBRATION}", "both eyes are left.avi"),
        (f"left.avi {CALIBRATION}", "left.avi is 360 x 288, not two images side by side"),
        (f"images/left images/right {CALIBRATION}", "--rate"),
        (f"images --rate 0 {CALIBRATION}", "rate is 0 Hz"),
        (f"left.avi missing.avi {CALIBRATION}", "missing.avi does not exist"),
        (f"text.mp4 {CALIBRATION}", "not a video"),
        ("both.avi", "--calibration"),
        (f"unnamed_bag {CALIBRATION}", "--topics"),
        ("bag --topics /rig/left/camera_info", "not an image topic"),
        ("bag --rate 25", "--rate does not apply"),
        ("bag --overlay overlay.gif", "must end in one of"),
        ("bag --overlay left.avi", "never overwritten"),
    ],
)
def test_bad_input_names_the_cause_and_writes_nothing(run_track, tmp_path, capsys, arguments, message):
    assert run_track(arguments) == 1
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_damaged_image_is_named(run_track, tmp_path, capsys):
    shutil.copytree(Path("images"), tmp_path / "images")
    (tmp_path / "images" / "right" / "frame9.bmp").write_bytes(b"")
    assert run_track(f"{tmp_path}/images --rate 25 {CALIBRATION}") == 1
    assert "frame9.bmp is damaged" in capsys.readouterr().err
