import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from stillheart.cli import main
from stillheart.graph.routing import resolve_parameters
from stillheart_core.bridge.settings import BridgeSettings
from stillheart_core.calibration.paired_points import COLUMNS, fit_registration
from stillheart_core.control.registration import Registration
from stillheart_core.errors import StillheartError

ARM = np.random.default_rng(0).uniform(-0.03, 0.03, (8, 3)) + np.array([0, 0, -0.12])
TRACKER = (ARM - (0.1, -0.05, 0.02)) @ Rotation.from_rotvec((2.5, 0.3, -1.0)).as_matrix()
MILLIMETRES = np.hstack([TRACKER, ARM]) * 1000
FRAMES = ["--tracker-frame", "camera", "--arm-frame", "PSM1_base"]


def format_table(header, values=MILLIMETRES, separator=","):
    return "\n".join([header, *(separator.join(f"{value:.6f}" for value in row) for row in values)])


def run_register(tmp_path, text, *arguments):
    (tmp_path / "points.csv").write_text(text)
    return main(
        ["register", str(tmp_path / "points.csv"), *FRAMES, "--out", str(tmp_path / "out.yaml"), *arguments]
    )


@given(st.tuples(*[st.floats(-3.15, 3.15)] * 3), st.tuples(*[st.floats(-1, 1)] * 3), st.booleans())
def test_any_rigid_transform_is_recovered(angles, origin, is_planar):
    arm, probe = ARM * (1, 1, not is_planar), np.array([0.01, 0.02, -0.2])
    rotation = Rotation.from_euler("xyz", angles).as_matrix()
    registration, distances = fit_registration((arm - origin) @ rotation, arm, "camera", "PSM1_base")
    assert registration.transform_to_arm((probe - origin) @ rotation) == pytest.approx(probe, abs=1e-9)
    assert distances.max() < 1e-9


@pytest.mark.parametrize(
    ("tracker", "arm", "message"),
    [
        (TRACKER[[0, 1, 2, 2]], ARM[[0, 1, 2, 2]], "at least 4 different points"),
        (ARM * (1, 0.05, 0), ARM * (1, 0.05, 0), "of one line"),
        (TRACKER + 0.006 * np.eye(8, 3, -7), ARM, "point 8 fits worst"),
        (TRACKER * (1, 1, -1), ARM, "left-handed"),
        (TRACKER / 10, ARM, "check their units"),
        (TRACKER * 1000, ARM * 1000, "check their units"),
        (np.where(np.eye(8, 3), np.nan, TRACKER)[:6], ARM[:6], "at least 4 different points"),
        (np.where(np.eye(8, 3, 2), np.nan, TRACKER + 0.006 * np.eye(8, 3, -7)), ARM, "point 8 fits worst"),
    ],
)
def test_bad_points_are_refused(tracker, arm, message):
    with pytest.raises(StillheartError, match=message):
        fit_registration(tracker, arm, "camera", "PSM1_base")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"residual": 0.0011}, "residual"),
        ({"spread": 0.002}, "one line"),
        ({"rotation": [0, 0, 0, 0.9]}, "unit quaternion"),
        ({"tracker_frame": ""}, "no tracker_frame"),
        ({"arm_frame": "camera"}, "differs"),
    ],
)
def test_a_bad_registration_is_refused_on_loading(change, message):
    with pytest.raises(StillheartError, match=message):
        Registration("camera", "PSM1_base", spread=0.02).replace_values(change)


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        (format_table(COLUMNS), ["--units", "mm"]),
        (
            "Points\n\n" + format_table(COLUMNS.upper().replace(",", ";"), separator=";").replace(".", ","),
            ["--units", "mm"],
        ),
        (format_table(""), ["--units", "mm", "--columns", "1,2,3,4,5,6"]),
        (format_table(COLUMNS, MILLIMETRES / 25.4), ["--units", "in"]),
        (
            format_table(
                "Arm X (m),Arm Y (m),Arm Z (m),Tracker X (mm),Tracker Y (mm),Tracker Z (mm)",
                np.hstack([ARM, 1000 * TRACKER]),
            ),
            [],
        ),
    ],
)
def test_register_writes_parameters_that_the_nodes_load(tmp_path, text, arguments):
    assert run_register(tmp_path, text, *arguments) == 0
    parameters = resolve_parameters([tmp_path / "out.yaml"], {})
    assert parameters["compensation_controller"] == parameters["dvrk_bridge"]
    registration = BridgeSettings().replace_values(parameters["dvrk_bridge"]).registration
    assert registration.transform_to_arm(TRACKER[0]) == pytest.approx(ARM[0], abs=1e-6)
    (tmp_path / "out.yaml").write_text("existing")
    assert run_register(tmp_path, text, *arguments) == 1
    assert (tmp_path / "out.yaml").read_text() == "existing"


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        (format_table(COLUMNS), [], "--units"),
        (format_table(""), ["--units", "mm"], "--columns"),
        (format_table("a,b,c,d,e,f"), ["--units", "mm"], "--columns"),
        (format_table(COLUMNS), ["--units", "mm", "--columns", "1,2,3,1,2,3"], "six different"),
    ],
)
def test_units_and_column_order_are_never_guessed(tmp_path, capsys, text, arguments, message):
    assert run_register(tmp_path, text, *arguments) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out.yaml").exists()


@pytest.mark.parametrize("fill", [0.0, np.nan, -3.697314e28])
def test_point_hidden_from_tracker_is_dropped_and_counted(tmp_path, capsys, fill):
    values = MILLIMETRES.copy()
    values[2, :3] = fill
    assert run_register(tmp_path, format_table(COLUMNS, values), "--units", "mm") == 0
    output = capsys.readouterr().out
    assert "1 rows dropped" in output and "Residual 0.00 mm over 7 points" in output
