"""Every storage format, whole or damaged."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore
from support.synthetic_run import (
    START,
    TOOL,
    build_pose_columns,
    compute_heart_positions,
    write_bag,
)

from stillheart.bags import Bag, Topic, read_poses, writer
from stillheart.bags.columns import encode_columns
from stillheart.bags.message_types import get_topic_typestore
from stillheart_core.errors import StillheartError

POSE, TRANSFORM = "geometry_msgs/msg/PoseStamped", "geometry_msgs/msg/TransformStamped"
TIMES = np.arange(500) / 25
POSITIONS = compute_heart_positions(TIMES)
RAWS = encode_columns(POSE, len(TIMES), {"header.stamp": START + TIMES, "pose.position": POSITIONS})
RECEIVED = [int(START) * 10**9 + 40_000_000 * k for k in range(len(TIMES))]


def write_stillheart_bag(directory):
    return write_bag(
        directory,
        ({TOOL: build_pose_columns(part, compute_heart_positions(part))} for part in np.split(TIMES, 20)),
    )


def write_ros2_bag(directory, storage="SQLITE3", compression=None):
    bag = rosbag2.Writer(directory, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
    if compression:
        bag.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with bag:
        connection = bag.add_connection(TOOL, POSE, typestore=get_topic_typestore(Topic(POSE)))
        for received, raw in zip(RECEIVED, RAWS, strict=True):
            bag.write(connection, received, raw)
    return directory


def write_ros1_bag(path, variant=POSE, compression=None):
    store, bag = get_typestore(Stores.ROS1_NOETIC), rosbag1.Writer(path.with_suffix(".bag"))
    bag.chunk_threshold = 4000
    if compression:
        bag.set_compression(bag.CompressionFormat[compression])
    raws = RAWS
    if variant == TRANSFORM:
        fields = {"child_frame_id": "PSM1", "transform.translation": POSITIONS}
        raws = encode_columns(variant, len(TIMES), {"header.stamp": START + TIMES, **fields})
    with bag:
        connection = bag.add_connection(TOOL, variant, typestore=store)
        for received, raw in zip(RECEIVED, raws, strict=True):
            bag.write(connection, received, get_topic_typestore(Topic(POSE)).cdr_to_ros1(raw, variant))
    return path.with_suffix(".bag")


def without_metadata(make):
    def write_bare_file(directory):
        (make(directory) / "metadata.yaml").unlink()
        return next(directory.iterdir())

    return write_bare_file


WRITERS = {
    "stillheart": write_stillheart_bag,
    "stillheart, bare": without_metadata(write_stillheart_bag),
    "stillheart, no metadata": lambda directory: without_metadata(write_stillheart_bag)(directory).parent,
    "stillheart, by its metadata": lambda directory: write_stillheart_bag(directory) / "metadata.yaml",
    "stillheart, by the run's directory": lambda directory: write_stillheart_bag(directory).parent,
    "mcap": lambda directory: write_ros2_bag(directory, "MCAP"),
    "mcap, compressed file": lambda directory: write_ros2_bag(directory, "MCAP", "FILE"),
    "sqlite": write_ros2_bag,
    "sqlite, bare": without_metadata(write_ros2_bag),
    "sqlite, compressed file": lambda directory: write_ros2_bag(directory, compression="FILE"),
    "sqlite, compressed messages, bare": without_metadata(
        lambda directory: write_ros2_bag(directory, compression="MESSAGE")
    ),
    "ros1": write_ros1_bag,
    "ros1, transforms, lz4": lambda path: write_ros1_bag(path, TRANSFORM, "LZ4"),
    "ros1, bz2": lambda path: write_ros1_bag(path, compression="BZ2"),
}


@pytest.mark.parametrize("variant", WRITERS)
def test_every_storage_format_gives_same_poses(variant, tmp_path):
    (tmp_path / "a b").mkdir()
    bag = Bag(WRITERS[variant](tmp_path / "a b" / "bag"))
    result = read_poses(bag, TOOL)
    assert np.array_equal(result.positions, POSITIONS)
    assert result.stamps - START == pytest.approx(TIMES, abs=1e-6)
    assert result.received - START == pytest.approx(TIMES, abs=1e-6)
    assert [m.message.header.stamp.sec for m in bag.messages([TOOL])] == [r // 10**9 for r in RECEIVED]
    assert bag.problems == []


@pytest.mark.parametrize("variant", ["stillheart, bare", "sqlite, bare", "ros1", "ros1, transforms, lz4"])
def test_truncated_file_is_read_up_to_truncation_with_warning(variant, tmp_path, caplog):
    path = WRITERS[variant](tmp_path / "bag")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 7 // 10])
    result = read_poses(Bag(path), TOOL)
    assert 150 < len(result.positions) < len(POSITIONS)
    assert np.array_equal(result.positions, POSITIONS[: len(result.positions)])
    assert "truncated" in caplog.text


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return {
        variant: WRITERS[variant](tmp_path_factory.mktemp("b") / "bag")
        for variant in ("stillheart, bare", "sqlite, bare", "ros1")
    }


@pytest.mark.parametrize("variant", ["stillheart, bare", "sqlite, bare", "ros1"])
@pytest.mark.slow
@given(fraction=st.floats(0, 1), damage=st.sampled_from(["cut", "zeroed", "flipped"]))
def test_damaged_file_reports_missing_messages(files, variant, fraction, damage):
    data = bytearray(files[variant].read_bytes())
    offset = int(fraction * (len(data) - 1))
    tails = {
        "cut": b"",
        "zeroed": bytes(len(data) - offset),
        "flipped": bytes([data[offset] ^ 0xFF]) + data[offset + 1 :],
    }
    data[offset:] = tails[damage]
    path = files[variant].with_stem("damaged")
    path.write_bytes(data)
    try:
        bag = Bag(path)
        result = read_poses(bag, TOOL)
    except StillheartError:
        return
    assert len(result.positions) == len(POSITIONS) or bag.problems


def test_sqlite_write_ahead_log_is_recovered(tmp_path):
    path = without_metadata(write_ros2_bag)(tmp_path / "bag")
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute(
            "INSERT INTO messages (topic_id, timestamp, data) VALUES (1, ?, ?)", (RECEIVED[-1], RAWS[0])
        )
        database.commit()
        shutil.copytree(path.parent, tmp_path / "crashed")
    assert len(read_poses(Bag(tmp_path / "crashed"), TOOL).stamps) == len(TIMES) + 1


def test_split_files_are_read_in_order_and_a_missing_one_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "FLUSHES_PER_FILE", 1)
    directory = write_stillheart_bag(tmp_path / "bag")
    assert [record[3] for record in Bag(directory).read_records([TOOL])] == [
        record[3] for record in Bag(write_stillheart_bag(tmp_path / "whole")).read_records([TOOL])
    ]
    assert np.all(np.diff([record[1] for record in Bag(directory).read_records([TOOL])]) > 0)
    assert "name its directory" in Bag(directory / "bag_0.mcap").problems[0]
    (directory / "bag_11.mcap").unlink()
    assert "475 of the 500" in Bag(directory).problems[1]
    (directory / "metadata.yaml").unlink()
    assert "lacks a file" in Bag(directory).problems[0]


def test_qos_that_differs_from_the_files_loses_nothing(tmp_path):
    metadata = write_stillheart_bag(tmp_path / "bag") / "metadata.yaml"
    metadata.write_text(metadata.read_text().replace("depth: 100", "depth: 7"))
    assert len(read_poses(Bag(metadata), TOOL).stamps) == len(TIMES)


def test_unknown_types_do_not_hide_known_ones(tmp_path):
    with (tmp_path / "mixed.mcap").open("wb") as file:
        mcap = McapWriter(file, use_chunking=False)
        mcap.start()
        unknown = mcap.register_channel("/odd", "cdr", mcap.register_schema("lab/msg/Odd", "ros2msg", b""))
        known = mcap.register_channel(TOOL, "cdr", mcap.register_schema(POSE, "ros2msg", b""))
        for received, raw in zip(RECEIVED, RAWS, strict=True):
            mcap.add_message(unknown, received, b"\0\1\0\0odd", received)
            mcap.add_message(known, received, raw, received)
        mcap.finish()
    bag = Bag(tmp_path / "mixed.mcap")
    assert np.array_equal(read_poses(bag, TOOL).positions, POSITIONS)
    with pytest.raises(StillheartError, match="lab/msg/Odd"):
        list(bag.messages(["/odd"]))


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_bags_that_rosbag2_wrote(get_dataset, storage):
    samples = get_dataset("rosbag2-samples")
    talker = Bag(samples / storage / "talker")
    assert list(talker.columns({"/topic": ["data"]})["/topic"]["data"]) == [
        f"Hello, world! {k}" for k in range(10)
    ]
    split = Bag(samples / storage / "reindex_test_bags" / "multiple_files")
    assert len(list(split.messages(["/chatter"]))) == 3177
    assert talker.problems == split.problems == []
