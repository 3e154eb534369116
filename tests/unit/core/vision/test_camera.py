import dataclasses

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.stereo_files import format_calibration

from stillheart_core.errors import StillheartError
from stillheart_core.vision.calibration_files import load_camera, load_stereo_camera
from stillheart_core.vision.camera import Camera, StereoCamera

IDEAL = StereoCamera.create_ideal(360, 288, 650.0, 0.0055)
MATRIX, DISTORTION = np.array([[300.0, 0, 170], [0, 310, 150], [0, 0, 1]]), np.array([-0.3, 0.1, 0, 0.001, 0])
ROTATION, TRANSLATION = np.array([0.01, 0.05, -0.02]), np.array([-0.005, 0.0002, 0.0001])


def build_converging_camera():
    arguments = (
        MATRIX,
        DISTORTION,
        MATRIX,
        DISTORTION,
        (360, 288),
        cv2.Rodrigues(ROTATION)[0],
        TRANSLATION[:, None],
    )
    left_r, right_r, left_p, right_p, *_ = cv2.stereoRectify(*arguments, flags=0)
    return StereoCamera(
        *(Camera(360, 288, MATRIX, DISTORTION, r, p) for r, p in ((left_r, left_p), (right_r, right_p)))
    )


CONVERGING = build_converging_camera()


@given(st.floats(-0.012, 0.012), st.floats(-0.012, 0.012), st.floats(0.03, 0.2))
def test_triangulation_inverts_opencv_projection(x, y, z):
    point = np.array([[x, y, z]])
    left = cv2.projectPoints(point, np.zeros(3), np.zeros(3), MATRIX, DISTORTION)[0].ravel()
    right = cv2.projectPoints(point, ROTATION, TRANSLATION, MATRIX, DISTORTION)[0].ravel()
    (u, v), (right_u, right_v) = CONVERGING.left.rectify_pixel(left), CONVERGING.right.rectify_pixel(right)
    assert v == pytest.approx(right_v, abs=1e-5)
    assert CONVERGING.triangulate_points((u, v, u - right_u)) == pytest.approx(point[0], abs=1e-7)
    assert CONVERGING.project_points(point[0]) == pytest.approx([u, v, u - right_u], abs=1e-5)


def test_rectified_input_needs_no_map_and_keeps_the_frame():
    rectified = CONVERGING.remove_distortion()
    assert CONVERGING.left.rectification_map is not None and rectified.left.rectification_map is None
    assert rectified.triangulate_points((10, 20, 60)) == pytest.approx(
        CONVERGING.triangulate_points((10, 20, 60))
    )


@pytest.mark.parametrize(
    "encode_text",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: ("%YAML:1.0\n---\n" + text.replace("matrix:", "matrix: !!opencv-matrix")).encode(),
    ],
)
def test_calibration_file_round_trip(tmp_path, encode_text):
    (tmp_path / "right.yaml").write_bytes(encode_text(format_calibration(CONVERGING.right)))
    camera = load_camera(tmp_path / "right.yaml")
    for field in dataclasses.fields(Camera):
        assert np.array_equal(getattr(camera, field.name), getattr(CONVERGING.right, field.name))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("projection_matrix", "projection", "has no 'projection_matrix'"),
        ("plumb_bob", "equidistant", "distortion model 'equidistant'"),
        ("650.0", "0.0", "not calibrated"),
        ("650.0", "nan", "finite numbers"),
        ("650.0", "six", "not a ROS camera calibration"),
        ("-3.57", "-3575.", "lengths in metres"),
        ("-3.57", "3.57", "swapped"),
        ("143.5", "150.0", "not one stereo pair"),
        ("image_width: 360", "image_width: 99999", "outside 1 to 8192"),
        ("image_width: 360", "[", "not a ROS camera calibration"),
        ("image_width: 360", "#" * 70000, "exceeds 65536 bytes"),
    ],
    ids=range(11),
)
def test_bad_calibration_names_file_and_cause(tmp_path, old, new, message):
    (tmp_path / "left.yaml").write_text(format_calibration(IDEAL.left))
    (tmp_path / "right.yaml").write_text(format_calibration(IDEAL.right).replace(old, new))
    with pytest.raises(StillheartError, match=rf"(?s)right\.yaml.*{message}"):
        load_stereo_camera(tmp_path / "left.yaml", tmp_path / "right.yaml")


def test_same_calibration_for_both_eyes_is_refused():
    with pytest.raises(StillheartError, match="no baseline"):
        StereoCamera(IDEAL.left, IDEAL.left)
