import numpy as np
import pytest
from support.synthetic_gestures import FIELDS, HEADER, generate_trial, write_table

from stillheart_core.errors import StillheartError
from stillheart_core.gestures.arms import ArmBuffer
from stillheart_core.gestures.kinematics_files import read_kinematics

TIMES = np.arange(150) / 50
ROWS = np.outer(TIMES, [0.01, 0.02, -0.01, 0, 0, 0, 0, 0.1]) + np.array([0.05, 0, -0.1, 0, 0, 0, 1, 0.5])


def read_rows(directory, header, *columns):
    return read_kinematics(write_table(directory / "a.csv", np.column_stack(columns), header), 30.0)


@pytest.mark.slow
def test_arms_are_found_by_name_in_any_order_and_unit(tmp_path):
    rows, times = generate_trial(0, 1)[0][:50], np.arange(50) / 50
    short_fields = ["x (mm)", "y (mm)", "z (mm)", "qx", "qy", "qz", "qw", "gripper (deg)"]
    header = [
        "time (ms)",
        "right velocity x",
        *(f"{arm} {field}" for arm in ("right", "left") for field in short_fields),
    ]
    table = np.column_stack(
        [5000 + 1000 * times, times, rows * np.tile([1000] * 3 + [1] * 4 + [180 / np.pi], 2)]
    )
    arms = read_kinematics(write_table(tmp_path / "a.csv", table[:, ::-1], header[::-1]), 30.0).arms
    assert np.hstack([arms[name].sample(times) for name in ("PSM1", "PSM2")]) == pytest.approx(rows, abs=1e-6)
    assert list(read_kinematics(write_table(tmp_path / "b.csv", rows[:, :8], FIELDS), 30.0).arms) == ["PSM1"]
    with pytest.raises(StillheartError, match=r"state its unit, as in 'PSM1_position_x \(mm\)'"):
        read_kinematics(write_table(tmp_path / "c.csv", table[:, 2:], HEADER), 30.0)


@pytest.mark.parametrize(
    ("names", "columns"),
    [
        (["time (min)"], [TIMES / 60]),
        (["timestamp"], [1.34e17 + TIMES * 1e7]),
        (["stamp.sec", "stamp.nanosec"], [1.8e9 + TIMES // 1, (TIMES % 1 * 1e9).round()]),
        (["time"], [np.where(TIMES == 1, np.nan, TIMES)]),
    ],
    ids=["minutes", "Windows ticks", "ROS stamps", "a missing time"],
)
def test_times_follow_the_rules_of_motion_files(tmp_path, names, columns):
    assert read_rows(tmp_path, names + FIELDS, *columns, ROWS).times == pytest.approx(TIMES, abs=1e-5)


def test_rate_in_preamble_is_used(tmp_path):
    path = write_table(tmp_path / "a.csv", ROWS, FIELDS)
    path.write_text("Sample rate: 50 Hz\n" + path.read_text())
    assert read_kinematics(path, 30.0).times == pytest.approx(TIMES)


@pytest.mark.parametrize("fill", [0.0, np.nan, -9999.0, -3.697314e28])
def test_dropouts_are_interpolated_and_counted(tmp_path, fill):
    rows = ROWS.copy()
    rows[60:63] = fill
    kinematics = read_rows(tmp_path, ["time", *FIELDS], TIMES, rows)
    assert kinematics.dropped_row_count == 3
    assert kinematics.arms["PSM1"].sample(kinematics.times) == pytest.approx(ROWS, abs=1e-6)


def test_live_dropout_is_ignored():
    buffer = ArmBuffer()
    for stamp, row in ((1.0, ROWS[0]), (1.1, np.zeros(8)), (1.2, ROWS[2])):
        buffer.append("poses", stamp, row[:7])
    buffer.append("jaws", 1.1, ROWS[1, 7:])
    assert buffer.sample(1.1) == pytest.approx(ROWS[1])


@pytest.mark.parametrize(
    ("names", "columns", "cause"),
    [
        (["time"], [TIMES * 1e7, ROWS], "5 Hz in us or 50 Hz in 100 ns"),
        (["time"], [TIMES, ROWS * (TIMES < 1)[:, None]], "no valid sample within 1 s of line 151"),
        (
            ["arm"],
            [np.arange(150) % 2, ROWS + np.outer(np.arange(150) % 2, np.eye(8)[0] / 20)],
            "mix 2 tools",
        ),
    ],
)
def test_ambiguous_or_incomplete_kinematics_are_refused(tmp_path, names, columns, cause):
    with pytest.raises(StillheartError, match=cause):
        read_rows(tmp_path, names + FIELDS, *columns)
