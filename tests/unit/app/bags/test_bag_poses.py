"""A bag's pose topics as a motion."""

import numpy as np
import pytest
import zstandard
from support.synthetic_run import (
    START,
    TOOL,
    build_pose_columns,
    compute_heart_positions,
    write_bag,
)

from stillheart.bags import Bag, BagWriter, read_motion, read_poses, writer
from stillheart.ros import topics
from stillheart_core.errors import StillheartError
from stillheart_core.motion import MotionOptions

TIMES = np.arange(500) / 25
POSITIONS = compute_heart_positions(TIMES)


def test_motion_drops_invalid_and_repeated_poses(tmp_path):
    rows = np.r_[0:100, 99, 101, 100, 102:500]
    columns = build_pose_columns(TIMES[rows], POSITIONS[rows])
    columns["received"] = START + np.arange(len(rows)) / 25
    columns["header.stamp"][300], columns["pose.position"][[300, 400]] = 0.0, [[0.0], [np.nan]]
    motion = read_motion(write_bag(tmp_path / "bag", {TOOL: columns}))
    assert motion.rate_hz == pytest.approx(25)
    assert np.abs(motion.positions - POSITIONS).max() < 1e-4


def test_bad_requests_name_their_cause(tmp_path, monkeypatch):
    directory = write_bag(
        tmp_path / "bag",
        {"/a": build_pose_columns(TIMES, POSITIONS), "/b": build_pose_columns(TIMES, 1000 * POSITIONS)},
    )
    (tmp_path / "text.mcap").write_text("not a bag")
    (tmp_path / "other.db3.zstd").write_bytes(zstandard.compress(b""))
    monkeypatch.setattr(writer, "FORMAT_VERSION", "2")
    for call, cause in [
        (lambda: read_motion(directory), "--columns"),
        (lambda: read_motion(directory, "/aa"), "did you mean '/a'"),
        (lambda: read_motion(directory, "/b"), "--units mm"),
        (lambda: BagWriter(directory), "never overwritten"),
        (lambda: Bag(tmp_path / "text.mcap"), "not an MCAP"),
        (lambda: Bag(tmp_path / "other.db3.zstd"), "is empty"),
        (lambda: Bag(tmp_path / "missing"), "does not exist"),
        (
            lambda: Bag(write_bag(tmp_path / "newer", {TOOL: build_pose_columns(TIMES, POSITIONS)})),
            "format '2'",
        ),
        (lambda: Bag(directory.rename(tmp_path / "moved").parent), "several bags"),
    ]:
        with pytest.raises(StillheartError, match=cause):
            call()


def test_bag_motion_honours_options_and_drops_zeros(tmp_path):
    hidden = POSITIONS.copy()
    hidden[100:103] = 0.0
    columns = {"/m": build_pose_columns(TIMES, hidden), "/mm": build_pose_columns(TIMES, 1000 * hidden)}
    directory = write_bag(tmp_path / "bag", columns)
    for topic, units in [("/m", ""), ("/m", "m"), ("/mm", "mm")]:
        motion = read_motion(directory, topic, MotionOptions(units=units, rate=25))
        assert motion.dropped_row_count == 3
        assert np.abs(motion.positions - POSITIONS).max() < 1e-4
    assert len(read_poses(Bag(directory), "/m").valid().stamps) == len(TIMES) - 3
    for options, cause in [({"units": "mm"}, "is in metres"), ({"rate": 7}, "25 Hz, but --rate says 7")]:
        with pytest.raises(StillheartError, match=cause):
            read_motion(directory, "/m", MotionOptions(**options))


def test_tf_child_frame_is_motion(tmp_path):
    def write_tf_bag(name, positions_by_child):
        columns = {"received": START + TIMES}
        for index, (child, positions) in enumerate(positions_by_child.items()):
            fields = {
                "header.stamp": START + TIMES,
                "child_frame_id": child,
                "transform.translation": positions,
            }
            columns |= {f"transforms.{index}.{field}": value for field, value in fields.items()}
        with BagWriter(tmp_path / name) as bag:
            bag.add_topic("/tf", "tf2_msgs/msg/TFMessage")
            bag.write_columns({"/tf": columns})
        return tmp_path / name

    one_moving = write_tf_bag("one", {"table": (1.0, 2.0, 0.5), "patch": POSITIONS})
    assert np.array_equal(read_motion(one_moving).positions, POSITIONS)
    two_moving = write_tf_bag("two", {"PSM1": -POSITIONS, "patch": POSITIONS})
    with pytest.raises(StillheartError, match="/tf:PSM1, /tf:patch"):
        read_motion(two_moving, "/tf")
    assert np.array_equal(read_motion(two_moving, "/tf:patch").positions, POSITIONS)


def test_beat_times_are_on_capture_clock_of_motion(tmp_path):
    beats = START + np.array([1.0, 1.8])
    columns = {
        topics.TARGET: build_pose_columns(TIMES + 0.06, POSITIONS),
        topics.BEAT: {"received": beats, "stamp": beats},
    }
    directory = write_bag(
        tmp_path / "bag", columns, {"parameters": {"dvrk_bridge": {"target.latency": 0.06}}}
    )
    assert read_motion(directory).beat_times == pytest.approx([1.0, 1.8], abs=1e-5)
