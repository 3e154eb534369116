import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

from stillheart.bags import BagWriter
from stillheart.motions import open_motion
from stillheart_core.errors import StillheartError
from stillheart_core.motion import MotionOptions, load_motion
from stillheart_core.tables.files import MAX_FILE_BYTES

TIMES = np.arange(101) / 25
HEADER = "time (s),x (mm),y (mm),z (mm)"


def compute_path_mm(times):
    return np.round(np.sin(np.outer(times, [2.0, 3.0, 5.0])) + np.array([10, -20, 50]), 4)


MM = compute_path_mm(TIMES)


def format_rows(times=TIMES, positions=MM):
    return [",".join(map(repr, row)) for row in np.c_[times, positions].tolist()]


CLEAN = "\n".join([HEADER, *format_rows()]) + "\n"
UNTIMED = "\n".join(row.partition(",")[2] for row in CLEAN.splitlines())


@pytest.fixture(scope="module")
def read_motion(tmp_path_factory):
    directory = tmp_path_factory.mktemp("motion")

    def read_motion(content, name="m.csv", **options):
        (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_motion(directory / name, MotionOptions(**options))

    return read_motion


def assert_expected_motion(motion, tolerance_mm=1e-9):
    assert motion.rate_hz == 25
    assert 1000 * motion.positions == pytest.approx(MM, abs=tolerance_mm)


EQUIVALENT_FILES = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs in UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "byte-order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "title in Windows-1252": ("Herz für Anna\nVersuch,3\n\n" + CLEAN).encode("cp1252"),
    "empty rows and a footer": CLEAN.replace("\n", "\n,,,\n\n") + "End of export\n",
    "upper case": CLEAN.upper(),
    "spaces": "\n".join(["# t_s  x_mm  y_mm  z_mm", *format_rows()]).replace(",", "   "),
    "row of units": "\n".join(["Time,X,Y,Z", "s,mm,mm,mm", *format_rows()]),
    "milliseconds, unstated": "\n".join([HEADER.replace(" (s)", ""), *format_rows(1000 * TIMES)]),
    "Unix times": "\n".join([HEADER, *format_rows(1.8e9 + TIMES)]),
    "dates": "\n".join(
        [HEADER, *(f"2026-01-05T10:00:{t:06.3f}Z,{x},{y},{z}" for t, x, y, z in np.c_[TIMES, MM])]
    ),
    "newest first": "\n".join([HEADER, *format_rows()[::-1]]),
    "repeated rows and header": "\n".join([HEADER, *format_rows()[:50], HEADER, *format_rows()[48:]]),
    "closing zeros": CLEAN + "0,0,0,0\n",
    "more columns": "\n".join([f"note,{HEADER},vx", *(f"ok,{row},1" for row in format_rows())]),
}


@pytest.mark.parametrize("form", EQUIVALENT_FILES)
def test_equivalent_files_give_same_motion(read_motion, form):
    assert_expected_motion(read_motion(EQUIVALENT_FILES[form]))


@pytest.mark.parametrize(
    "row", ["2.0,,,", "#VALUE!,1,1,1", "2.0,NaN,1,1", "2.0,0,0,0", "0.002,9,-20,49", "900,9,-20,49", ""]
)
def test_invalid_row_is_interpolated(read_motion, row):
    assert_expected_motion(
        read_motion("\n".join([HEADER, *format_rows()[:50], row, *format_rows()[51:]])), tolerance_mm=0.002
    )


def test_missing_values_keep_row_index_without_times(read_motion):
    lines = UNTIMED.splitlines()
    lines[50] = "NaN,NaN,NaN"
    assert_expected_motion(read_motion("\n".join(lines), rate=25), tolerance_mm=0.002)


def test_pandas_default_header_is_not_data(read_motion):
    assert_expected_motion(read_motion("\n".join(["0,1,2", *UNTIMED.splitlines()[1:]]), rate=25, units="mm"))


def test_motion_may_pass_through_the_origin(read_motion):
    assert len(read_motion("\n".join([HEADER, *format_rows(positions=MM - MM[0])])).positions) == len(MM)


@pytest.mark.slow
@given(st.integers(0, 1000))
def test_uneven_sampling_and_gaps_give_the_same_path(read_motion, seed):
    rng = np.random.default_rng(seed)
    times = (TIMES + np.r_[0, rng.uniform(-0.008, 0.008, 99), 0])[np.r_[True, rng.random(99) > 0.1, True]]
    motion = read_motion("\n".join([HEADER, *format_rows(times, compute_path_mm(times))]))
    assert 1000 * motion.at(TIMES) == pytest.approx(MM, abs=0.02)


def test_long_gap_is_interpolated_without_overshoot(read_motion):
    noisy = MM + np.random.default_rng(0).normal(0, 0.2, MM.shape)
    lines = format_rows(positions=noisy)
    interpolated = 1000 * read_motion("\n".join([HEADER, *lines[:30], *lines[70:]])).positions[30:70]
    assert (interpolated <= noisy[[29, 70]].max(axis=0)).all() and (
        interpolated >= noisy[[29, 70]].min(axis=0)
    ).all()


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        (CLEAN.replace(" (mm)", ""), "--units", {"units": "mm"}),
        (UNTIMED, "--rate", {"rate": 25}),
        (
            "\n".join([HEADER.replace("time (s)", "frame"), *format_rows(np.arange(101))]),
            "--rate",
            {"rate": 25},
        ),
        ("\n".join(f"7,{row}" for row in format_rows()), "--columns", {"columns": "2,3,4,5", "units": "mm"}),
        ("\n".join(["t,a mm,b mm,c mm", *format_rows()]), "--columns", {"columns": "T,A,b,c"}),
    ],
    ids=["units", "rate", "counter", "no header", "other names"],
)
def test_missing_information_needs_option(read_motion, content, message, options):
    with pytest.raises(StillheartError, match=message):
        read_motion(content)
    assert_expected_motion(read_motion(content, **options))


INVALID_FILES = {
    "--units says m": (CLEAN, {"units": "m"}),
    "--rate says 30": (CLEAN, {"rate": 30}),
    "did you mean 'time": (CLEAN, {"columns": "tme,x,y,z"}),
    "check --units": (CLEAN.replace("(mm)", "(m)"), {}),
    "line 103 has 'oops'": (CLEAN + "4.04,oops,1,1\n", {}),
    "line 103 has 5 cells": (CLEAN + "4,04,1,1,1\n", {}),
    "thousands": (CLEAN + '4.04,"1,000",1,1\n', {}),
    "no samples for 3.0 s": ("\n".join([HEADER, *format_rows()[:10], *format_rows()[84:]]), {}),
    "start again": (CLEAN + "\n".join(format_rows(positions=MM + 1)), {}),
    "share a time": ("\n".join([HEADER, *format_rows(TIMES.round(1))]), {}),
    "3 numbers": (HEADER, {}),
}


@pytest.mark.parametrize("message", INVALID_FILES)
def test_bad_file_is_refused_with_the_cause(read_motion, message):
    content, options = INVALID_FILES[message]
    with pytest.raises(StillheartError, match=rf"m\.csv.*{message}"):
        read_motion(content, **options)


def test_file_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(StillheartError, match="200 MB"):
        load_motion(tmp_path / "big.csv")


@pytest.mark.parametrize(
    ("variables", "options"),
    [
        ({"measures": np.r_[np.ones((3, 101)), MM.T, np.ones((6, 101))]}, {"point": 2}),
        ({"t": TIMES, "x": MM[:, 0], "y": MM[:, 1], "z": MM[:, 2], "note": "hello"}, {"units": "mm"}),
        ({"time": TIMES, "marker": MM.T}, {"units": "mm"}),
        ({"t": TIMES, "tool": -MM, "heart": MM}, {"units": "mm", "columns": "heart"}),
        ({"log": np.c_[MM, TIMES], "tool": MM}, {"units": "mm", "columns": "log:4,1,2,3"}),
    ],
)
def test_matlab_layouts(tmp_path, variables, options):
    savemat(tmp_path / "m.MAT", variables, appendmat=False)
    assert_expected_motion(load_motion(tmp_path / "m.MAT", MotionOptions(**options)))


@pytest.mark.parametrize("array", [MM, MM.T, np.rec.fromarrays([TIMES, *MM.T], names="t,x,y,z")])
def test_numpy_layouts(tmp_path, array):
    np.save(tmp_path / "m.npy", array)
    assert_expected_motion(load_motion(tmp_path / "m.npy", MotionOptions(units="mm", rate=25)))


def test_pickled_array_is_refused(tmp_path):
    np.save(tmp_path / "m.npy", np.array([{}], dtype=object))
    with pytest.raises(StillheartError, match="not a NumPy file of numbers"):
        load_motion(tmp_path / "m.npy")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["m.csv", "m.npy", "m.mat"])
@given(cut=st.floats(0, 1), noise=st.binary(max_size=8))
def test_damaged_file_gives_a_motion_or_a_clear_error(read_motion, tmp_path_factory, name, cut, noise):
    path = tmp_path_factory.getbasetemp() / name
    writers = {
        "m.csv": lambda: path.write_text(CLEAN),
        "m.npy": lambda: np.save(path, MM),
        "m.mat": lambda: savemat(path, {"marker": MM}, do_compression=True),
    }
    writers[name]()
    original = path.read_bytes()
    offset = int(cut**3 * len(original))
    for content in (original[:offset], original[:offset] + noise + original[offset + len(noise) :]):
        with contextlib.suppress(StillheartError):
            assert np.isfinite(read_motion(content, name, units="mm", rate=25).positions).all()


def test_bag_opens_as_motion(tmp_path):
    with BagWriter(tmp_path / "bag", run={}) as bag:
        bag.add_topic("/marker", "geometry_msgs/msg/PoseStamped")
        times = 1.8e9 + TIMES
        pose = {"pose.position": MM / 1000, "pose.orientation": (0, 0, 0, 1), "header.frame_id": "camera"}
        bag.write_columns({"/marker": {"received": times, "header.stamp": times, **pose}})
    assert_expected_motion(open_motion(tmp_path / "bag"))


def test_breathing_recordings_need_no_options(data):
    paths = sorted((data / "breathing").glob("*.csv"))
    assert len(paths) == 9
    for path in paths:
        motion = load_motion(path)
        assert motion.rate_hz == pytest.approx(10, abs=0.01)
        assert motion.duration == pytest.approx(int(path.stem.split("-")[4]), abs=1)
        assert np.abs(np.diff(motion.positions, axis=0)).max() < 0.0031
