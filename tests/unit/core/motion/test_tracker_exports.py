"""Synthetic files in the layouts of trackers' and tools' exports. Each holds the same motion."""

import datetime

import h5py
import numpy as np
import openpyxl
import pytest
from scipy.io import savemat

from stillheart_core.errors import StillheartError
from stillheart_core.motion import MotionOptions, load_motion
from stillheart_core.motion.dropouts import find_dropouts, is_dropout

TIMES = np.arange(151) / 50
MM = np.sin(np.outer(TIMES, [2.0, 3.0, 5.0])) + np.array([10, -20, 50])
HEADER = "time (s),x (mm),y (mm),z (mm)\n"
ROW = "{t:.3f},{x:.4f},{y:.4f},{z:.4f}"
MIDNIGHT = datetime.datetime(2026, 2, 2)


def format_rows(template, hidden_template=None):
    """Fields: index k, time t, date d, stamp s and ns, x, y, z in mm, X, Y, Z in m."""
    lines = []
    for k, (t, (x, y, z)) in enumerate(zip(TIMES, MM, strict=True)):
        s, ns = divmod(1_800_000_000 * 10**9 + k * 20_000_000, 10**9)
        values = {
            "k": k,
            "t": t,
            "x": x,
            "y": y,
            "z": z,
            "X": x / 1e3,
            "Y": y / 1e3,
            "Z": z / 1e3,
            "s": s,
            "ns": ns,
        }
        values |= {"d": MIDNIGHT + datetime.timedelta(seconds=t - 1), "minutes": t / 60, "ticks": k * 200_000}
        values |= {"ms": 20 * k}
        values |= {"x_um": 1e3 * x, "y_um": 1e3 * y, "z_um": 1e3 * z}
        lines.append((hidden_template if hidden_template and 60 <= k < 63 else template).format(**values))
    return "\n".join(lines) + "\n"


MOTIVE = (
    "Format Version,1.23,Take Name,take 1,Capture Frame Rate,100.0,"
    "Export Frame Rate,50.0,Length Units,Meters\n\n"
    ",Type" + ",Rigid Body" * 8 + ",Rigid Body Marker" * 3 + "\n"
    ",Name" + ",patch" * 8 + ",patch:Marker1" * 3 + "\n"
    ",ID" + ",1" * 11 + "\n"
    "," + ",Rotation" * 4 + ",Position" * 3 + ",Mean Marker Error" + ",Position" * 3 + "\n"
    "Frame,Time (Seconds),X,Y,Z,W,X,Y,Z,,X,Y,Z\n"
) + format_rows("{k},{t:.3f},0,0,0,1,{X:.7f},{Y:.7f},{Z:.7f},0.0001,0.5,0.5,0.4", "{k},{t:.3f},,,,,,,,,,,")
VICON = (
    "\ufeffDevices\n1000\n,,Plate - Force,,\nFrame,Sub Frame,Fx,Fy,Fz\n,,N,N,N\n"
    + "".join(f"{k // 20},{k % 20},0.5,0.25,9.5\n" for k in range(400))
    + "\nTrajectories\n50\n,,Pig:base,,,Pig:patch,,,\nFrame,Sub Frame,X,Y,Z,X,Y,Z\n,,mm,mm,mm,mm,mm,mm\n"
    + format_rows("{k},0,1.5,2.5,3.5,{x:.4f},{y:.4f},{z:.4f}", "{k},0,1.5,2.5,3.5,,,")
    + "\n"
)
QUALISYS = (
    "NO_OF_FRAMES\t151\nNO_OF_CAMERAS\t8\nNO_OF_MARKERS\t2\nFREQUENCY\t50\nANALOG_FREQUENCY\t0\nDESCRIPTION\t--\n"
    "TIME_STAMP\t2026-02-01, 09:00:00.000\t1234.5\nDATA_INCLUDED\t3D\nMARKER_NAMES\tbase\tpatch\n"
) + format_rows("1.5\t2.5\t3.5\t{x:.4f}\t{y:.4f}\t{z:.4f}", "1.5\t2.5\t3.5\t0.000\t0.000\t0.000")
NDI = (
    "Tools,Port 1: s/n 39,Frame,Time [sec],Face,State,Q0,Qx,Qy,Qz,Tx,Ty,Tz,Error,Markers,State,Tx,Ty,Tz\n"
    + format_rows(
        "1,Port 1: s/n 39,{k},{s}.{ns:09},1,OK,1,0,0,0,{x:.4f},{y:.4f},{z:.4f},0.1,2,"
        "OK,1.5,2.5,3.5,OK,4.5,5.5,6.5",
        "1,Port 1: s/n 39,{k},{s}.{ns:09},0,Missing" + ",-3.697314E28" * 8 + ",0",
    )
)
TRC = (
    "PathFileType\t4\t(X/Y/Z)\ta.trc\nDataRate\tCameraRate\tNumFrames\tNumMarkers\tUnits\n50.0\t50.0\t151\t2\tmm\n"
    "Frame#\tTime\tbase\t\t\tpatch\t\t\n\t\tX1\tY1\tZ1\tX2\tY2\tZ2\n\n"
) + format_rows("{k}\t{t:.3f}\t1.5\t2.5\t3.5\t{x:.4f}\t{y:.4f}\t{z:.4f}\t")
PLOTJUGGLER = (
    ",".join(
        [
            "__time",
            "/arm/header/stamp",
            "/arm/effort",
            "/patch/header/stamp/sec",
            "/patch/header/stamp/nanosec",
        ]
        + [
            f"/patch/pose/{name}/{axis}"
            for name, axes in (("orientation", "wxyz"), ("position", "xyz"))
            for axis in axes
        ]
    )
    + "\n"
    + format_rows("{s}.5,{s}.5,0.25" + "," * 9 + "\n{s}.5,,,{s},{ns},1,0,0,0,{X:.7f},{Y:.7f},{Z:.7f}")
)
TUM_ROWS = format_rows("{s}.{ns:09} {X:.7f} {Y:.7f} {Z:.7f} 0 0 0 1")
EXPORTS = {
    "Motive": (MOTIVE, {}),
    "Motive, by name": (MOTIVE, {"columns": "patch"}),
    "Vicon": (VICON, {"columns": "Pig:patch"}),
    "Qualisys": (QUALISYS, {"columns": "patch"}),
    "NDI": (NDI, {}),
    "NDI, by columns": (NDI, {"columns": "Time,Tx,Ty,Tz", "units": "mm"}),
    "TRC": (TRC, {"columns": "patch"}),
    "TRC, by columns": (TRC, {"columns": "Time,X2,Y2,Z2"}),
    "PlotJuggler": (PLOTJUGGLER, {}),
    "TUM": ("# estimated by the stereo tracker\n" + TUM_ROWS, {"units": "m"}),
    "TUM, with names": ("# ground truth\n# timestamp tx ty tz qx qy qz qw\n" + TUM_ROWS, {"units": "m"}),
    "ros2 topic echo": (format_rows("{s},{ns},camera,{X:.7f},{Y:.7f},{Z:.7f},0.0,0.0,0.0,1.0"), {}),
    "ros2 topic echo, no frame": (
        format_rows("{s},{ns},,{X:.7f},{Y:.7f},{Z:.7f}"),
        {"columns": "1,4,5,6", "units": "m"},
    ),
    "rostopic echo": (
        "%time,field.header.seq,field.header.stamp,field.header.frame_id,field.point.x,field.point.y,field.point.z\n"
        + format_rows("{s}000000000,{k},{s}{ns:09},camera,{X:.7f},{Y:.7f},{Z:.7f}"),
        {},
    ),
    "matrix in the preamble": ("Calibration\n" + "1.0,0.0,0.0,5.0\n" * 4 + HEADER + format_rows(ROW), {}),
    "long prose preamble": (
        "Trial 3, pig 2, 12 kg, 80 bpm, at 37 degrees\n" * 300 + HEADER + format_rows(ROW),
        {},
    ),
    "numbers above no header": ("151,50,3\n" + format_rows(ROW), {"columns": "1,2,3,4", "units": "mm"}),
    "units in the preamble": (
        "Units: mm\nSample rate: 50 Hz\nx,y,z\n" + format_rows("{x:.4f},{y:.4f},{z:.4f}"),
        {},
    ),
    "row of mixed units": (
        "Time,X,Y,Z,Roll,Force,State\ns,mm,mm,mm,deg,N,-\n" + format_rows(ROW + ",3.5,0.2,OK"),
        {},
    ),
    "units with spaces": ("time ( s ) x (mm) y [ mm ] z mm\n" + format_rows(ROW).replace(",", " "), {}),
    "spelled units": (
        "Time in seconds,PosX (milli metres),PosY_mm,PosZ [Millimeters]\n" + format_rows(ROW),
        {},
    ),
    "velocities too": (
        "t,x (mm),y (mm),z (mm),x (mm/s),y (mm/s),z (mm/s)\n" + format_rows(ROW + ",1.5,2.5,3.5"),
        {},
    ),
    "Windows micrometres": (
        (HEADER.replace("mm", "µm") + format_rows("{t:.3f},{x_um:.1f},{y_um:.1f},{z_um:.1f}")).encode(
            "cp1252"
        ),
        {},
    ),
    "UTF-8 minus signs": (HEADER + format_rows(ROW).replace("-", "\N{MINUS SIGN}"), {}),
    "thousands separators": (
        HEADER.replace("mm", "µm") + format_rows('{t:.3f},"{x_um:,.1f}","{y_um:,.1f}","{z_um:,.1f}"'),
        {},
    ),
    "large fill value": (HEADER + format_rows(ROW, "{t:.3f},9999.99,9999.99,9999.99"), {}),
    "rate of another device": ("Frame rate: 30\nt,x mm,y mm,z mm\n" + format_rows(ROW), {}),
    "seconds and nanoseconds": (
        "sec,nanosec,x_m,y_m,z_m\n" + format_rows("{s},{ns},{X:.7f},{Y:.7f},{Z:.7f}"),
        {},
    ),
    "three header rows": ("Time,Patch,,\n,X,Y,Z\n[s],[mm],[mm],[mm]\n" + format_rows(ROW), {}),
    "aligned columns": (
        "Time [s]    Pos X [mm]    Pos Y [mm]    Pos Z [mm]\n"
        + "-" * 50
        + "\n"
        + format_rows(ROW).replace(",", "   "),
        {},
    ),
    "date and time columns": (
        "Date;Time;X [mm];Y [mm];Z [mm]\n"
        + format_rows("{d:%d/%m/%Y};{d:%H:%M:%S.%f};{x:.4f};{y:.4f};{z:.4f}").replace(".", ","),
        {},
    ),
    "date and time, by spaces": (
        "time x_mm y_mm z_mm\n" + format_rows("{d:%Y-%m-%d %H:%M:%S.%f} {x:.4f} {y:.4f} {z:.4f}"),
        {},
    ),
    "sparse tabs": (PLOTJUGGLER.replace(",", "\t"), {}),
    "lost at the start": (HEADER + "-0.040,,,\n-0.020,,,\n" + format_rows(ROW), {}),
    "events between rows": (HEADER + format_rows(ROW).replace("\n0.200", "\nEvent 1: clamp on\n0.200"), {}),
    "NDI, two tools": (
        "Tools"
        + ",Port,Frame,Time [sec],State,Tx,Ty,Tz,Markers" * 2
        + "\n"
        + format_rows("2,1,{k},{t:.3f},OK,{x:.4f},{y:.4f},{z:.4f},0,2,{k},{t:.3f},OK,1.5,2.5,3.5,0"),
        {"columns": "4,6,7,8"},
    ),
    "EuRoC": (
        "#timestamp [ns],p_RS_R_x [m],p_RS_R_y [m],p_RS_R_z [m],"
        "v_RS_R_x [m s^-1],v_RS_R_y [m s^-1],v_RS_R_z [m s^-1]\n"
        + format_rows("{s}{ns:09},{X:.7f},{Y:.7f},{Z:.7f},0.1,0.2,0.3"),
        {},
    ),
    "minutes": (HEADER.replace("(s)", "(min)") + format_rows(ROW.replace("t:.3f", "minutes:.9f")), {}),
    "stated ticks": (HEADER.replace("(s)", "(100 ns)") + format_rows(ROW.replace("t:.3f", "ticks")), {}),
    "Windows ticks": (
        HEADER.replace(" (s)", "") + format_rows("1340000000" + ROW.replace("t:.3f", "ticks:08")),
        {},
    ),
    "day first": (HEADER + format_rows(ROW.replace("t:.3f", "d:%d/%m/%Y %H:%M:%S.%f")), {}),
    "month first": (HEADER + format_rows(ROW.replace("t:.3f", "d:%m/%d/%Y %I:%M:%S.%f %p")), {}),
    "clock times": (HEADER + format_rows(ROW.replace("t:.3f", "d:%H:%M:%S.%f")), {}),
    "fill values": (HEADER + format_rows(ROW, "{t:.3f},-9999,-9999,-9999"), {}),
    "missing words": (HEADER + format_rows(ROW, "{t:.3f},MISSING,-nan(ind),#N/A"), {}),
    "total row": (HEADER + format_rows(ROW) + "Total,1510.5,-3020.5,7550.5\n", {}),
    "last number cut": (HEADER + format_rows(ROW) + "3.020,9.7000,-19.6000,5", {}),
    "last decimals cut": (HEADER + format_rows(ROW) + "3.020,9.7000,-19.6000,50.5", {}),
    "last row cut": (HEADER + format_rows(ROW) + "3.020,9.7000,-\0\0\0", {}),
    "last number cut, then saved": (HEADER + format_rows(ROW) + "3.020,9.7000,-19.6000,5\n", {}),
    "no header": (format_rows(ROW), {"units": "mm"}),
    "matrix above no header": ("1,0,0,0\n0,1,0,0\n0,0,1,0\n0,0,0,1\n\n" + format_rows(ROW), {"units": "mm"}),
    "spaces within units": (
        "Zeit (m s),x (m m),y [m m],z (m m)\n" + format_rows(ROW.replace("t:.3f", "ms")),
        {},
    ),
    "units within names": ("timeSec,xMm,mm_y,z_mm\n" + format_rows(ROW), {}),
    "time named by its unit": (
        HEADER.replace("time (s)", "minutes") + format_rows(ROW.replace("t:.3f", "minutes:.9f")),
        {},
    ),
    "12-hour clock": (HEADER + format_rows(ROW.replace("t:.3f", "d:%I:%M:%S.%f %p")), {}),
    "pandas durations": (HEADER + format_rows("0 days 00:00:" + ROW.replace("t:.3f", "t:06.3f")), {}),
    "largest double": (HEADER + format_rows(ROW, "{t:.3f}" + ",1.797e308" * 3), {}),
    "ros2 topic echo, odometry with no frames": (
        format_rows("{s},{ns},,,{X:.7f},{Y:.7f},{Z:.7f},0.0,0.0,0.0,1.0" + ",0.0" * 78),
        {},
    ),
    "one of two tools": (
        f"Tool,{HEADER}" + format_rows(f"patch,{ROW}\nbase,{{t:.3f}},1.5,2.5,3.5"),
        {"rows": "Tool=patch"},
    ),
}


def read_motion(path, content=None, **options):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return load_motion(path, MotionOptions(**options))


def assert_expected_motion(motion):
    assert motion.rate_hz == 50
    np.testing.assert_allclose(1000 * motion.positions, MM, atol=0.001)


@pytest.mark.parametrize("name", EXPORTS)
def test_export_gives_expected_motion(name, tmp_path):
    content, options = EXPORTS[name]
    assert_expected_motion(read_motion(tmp_path / "m.csv", content, **options))


def test_summary_counts_dropped_rows(tmp_path):
    assert read_motion(tmp_path / "m.csv", NDI).format_summary() == (
        "Motion: m, 151 samples at 50 Hz, 3.0 s, range 2.0 x 2.0 x 2.0 mm, 3 rows dropped; recorded"
    )


@pytest.mark.parametrize(
    ("field", "rates"), [("ticks", "5 Hz in us or 50 Hz in 100 ns"), ("minutes:.9f", "50 Hz in min")]
)
def test_ambiguous_time_unit_needs_rate(field, rates, tmp_path):
    content = HEADER.replace(" (s)", "") + format_rows(ROW.replace("t:.3f", field))
    with pytest.raises(StillheartError, match=f"{rates}.*--rate"):
        read_motion(tmp_path / "m.csv", content)
    assert_expected_motion(read_motion(tmp_path / "m.csv", content, rate=50))


TWO_TOOLS = format_rows(f"7,{ROW}\n9,{{t:.3f}},1.5,2.5,3.5")
REFUSALS = {
    "mix 2 tools.*--rows 'ID=7'": (f"ID,{HEADER}{TWO_TOOLS}", {"columns": "x,y,z", "rate": 50}),
    "mix 2 tools in turn": (HEADER + format_rows(f"{ROW}\n{{t:.3f}}5,1.5,2.5,3.5"), {}),
    "its values: 7, 9": (f"ID,{HEADER}{TWO_TOOLS}", {"rows": "ID=8"}),
    "several markers .'pig base', 'pig patch'": (VICON, {}),
    "states 50 Hz, but --rate says 30": (QUALISYS, {"columns": "patch", "rate": 30}),
    "is in m, but --units says mm": (MOTIVE, {"units": "mm"}),
    "--point applies": (MOTIVE, {"point": 2}),
    "'5,000', whose comma may separate thousands": (
        "x\ty\tz\n" + "5,000\t7\t8\n5,100\t7\t9\n" * 9,
        {"rate": 9, "units": "um"},
    ),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_ambiguous_or_contradictory_export_is_refused(message, tmp_path):
    content, options = REFUSALS[message]
    with pytest.raises(StillheartError, match=message):
        read_motion(tmp_path / "m.csv", content, **options)


def test_workbook_table_is_found_on_any_sheet_and_offset(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes", "pig 2"])
    sheet = workbook.create_sheet("trial")
    for row in (["Trial 3"], [], [None, *HEADER.strip().split(",")]):
        sheet.append(row)
    for time, position in zip(TIMES, MM.tolist(), strict=True):
        sheet.append([None, MIDNIGHT + datetime.timedelta(seconds=time), *position])
    workbook.save(tmp_path / "one.xlsx")
    assert_expected_motion(read_motion(tmp_path / "one.xlsx"))
    workbook.copy_worksheet(sheet)
    workbook.save(tmp_path / "two.xlsx")
    with pytest.raises(StillheartError, match="sheets trial, trial Copy"):
        read_motion(tmp_path / "two.xlsx")
    assert_expected_motion(read_motion(tmp_path / "two.xlsx", columns="trial:"))


@pytest.mark.parametrize("columns", ["trial.heart", "heart"])
def test_matlab_struct_gives_field_rate_and_unit(columns, tmp_path):
    savemat(tmp_path / "m.mat", {"trial": {"tool": -MM, "heart": MM.T, "fs": 50, "units": "mm"}})
    assert_expected_motion(read_motion(tmp_path / "m.mat", columns=columns))


def test_matlab_struct_array(tmp_path):
    samples = np.array(list(zip(TIMES, MM, strict=True)), dtype=[("t", object), ("pos", object)])
    savemat(tmp_path / "m.mat", {"samples": samples})
    assert_expected_motion(read_motion(tmp_path / "m.mat", units="mm"))


def test_motion_may_be_equal_on_all_axes():
    assert not find_dropouts(np.tile(100 + MM[:, :1], 3)).any()


def test_matlab_version_7_3(tmp_path):
    with h5py.File(tmp_path / "m.mat", "w", userblock_size=512) as file:
        file.create_group("trial").attrs["MATLAB_class"] = np.bytes_("struct")
        for name, values in {"t": TIMES[None], "heart": MM.T}.items():
            file.create_dataset(f"trial/{name}", data=values).attrs["MATLAB_class"] = np.bytes_("double")
    with (tmp_path / "m.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    assert_expected_motion(read_motion(tmp_path / "m.mat", units="mm"))


@pytest.mark.parametrize(
    "position", [(0, 0, 0), (-1, -1, -1), (1, -3.7e28, 1), (np.nan, 1, 1), (1, np.inf, 1), (0, 0, 50)]
)
def test_files_and_live_poses_share_dropout_rule(position):
    positions = np.insert(MM, 70, position, axis=0)
    assert is_dropout(position) == (position != (0, 0, 50))
    assert np.flatnonzero(find_dropouts(positions)).tolist() == [70] * is_dropout(position)
