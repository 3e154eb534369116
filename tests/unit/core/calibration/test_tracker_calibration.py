import dataclasses

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support.calibration_scene import calibrate_from_pixels, compute_tip, simulate_poses

from stillheart_core.arm.kinematics import compute_forward_kinematics
from stillheart_core.arm.tool_shape import build_tool_segments
from stillheart_core.calibration.excitation import CALIBRATION_EXCITATION, CALIBRATION_FIT_DURATION
from stillheart_core.calibration.identification import Track
from stillheart_core.calibration.tool_tip import ToolTipTracker
from stillheart_core.calibration.tracker_fit import fit_tracker
from stillheart_core.errors import StillheartError
from stillheart_core.simulation.endoscope.model import EndoscopeModel
from stillheart_core.simulation.endoscope.renderer import EndoscopeRenderer
from stillheart_core.simulation.scene import HEART_POSITION
from stillheart_core.vision.camera import StereoCamera

CAPTURES = np.arange(0, CALIBRATION_EXCITATION.duration, 0.04)
HOME = compute_forward_kinematics([0, 0, 0.12, 0, 0, 0])


def build_track(times):
    return Track(
        times, np.add([CALIBRATION_EXCITATION.compute_offset(time) for time in times], (0, 0, -0.12))
    )


TIP, CAPTURED = (
    build_track(np.arange(0, CALIBRATION_EXCITATION.duration, 0.01)),
    build_track(CAPTURES).positions,
)


def fit_positions(positions, latency=0.06, rows=slice(None)):
    tracked = Track(CAPTURES[rows] + latency, positions[rows])
    return fit_tracker(tracked, TIP, "camera", "PSM1_base", CALIBRATION_FIT_DURATION)


@settings(max_examples=15)
@given(st.tuples(*[st.floats(-3, 3)] * 3), st.tuples(*[st.floats(-0.2, 0.2)] * 3), st.floats(0, 0.25))
def test_pose_and_latency_are_recovered_despite_noise_and_outliers(rotation_vector, origin, latency):
    rng, rotation = np.random.default_rng(0), Rotation.from_rotvec(rotation_vector)
    positions = rotation.apply(CAPTURED - origin, inverse=True) + rng.normal(0, 1e-4, CAPTURED.shape)
    positions[::20] += rng.normal(0, 0.01, positions[::20].shape)
    fit = fit_positions(positions, latency)
    assert fit.latency == pytest.approx(latency, abs=0.0015)
    heart = rotation.apply(np.subtract(HEART_POSITION, origin), inverse=True)
    assert fit.registration.transform_to_arm(heart) == pytest.approx(HEART_POSITION, abs=1e-4)
    assert fit.held_out_error == pytest.approx(1e-4 * np.sqrt(3), rel=0.15)


@pytest.mark.parametrize(
    ("positions", "options", "message"),
    [
        (CAPTURED * 1000, {}, "times as far.*units"),
        (CAPTURED * 1.08, {}, "1.08 times as far"),
        (CAPTURED * (1, 1, -1), {}, "left-handed"),
        (np.ones_like(CAPTURED), {}, "did not move"),
        (0.003 * np.sin(np.outer(CAPTURES, (7, 8, 9))), {}, "must follow the tool's tip"),
        (CAPTURED + 0.0007 * (CAPTURES > 16)[:, None], {}, "held-out poses"),
        (CAPTURED, {"rows": slice(330)}, "poses a second"),
        (CAPTURED, {"latency": -0.03}, "latency is -30 ms"),
        (CAPTURED, {"latency": 0.4}, "latency is 400 ms"),
    ],
)
def test_bad_tracking_is_refused_with_its_cause(positions, options, message):
    with pytest.raises(StillheartError, match=message):
        fit_positions(positions, **options)


def test_poses_in_the_arm_frame_are_checked_and_not_registered():
    fit = fit_tracker(Track(CAPTURES + 0.05, CAPTURED), TIP, "PSM1_base", "PSM1_base", 14.0)
    assert (fit.latency, fit.registration.tracker_frame) == (0.05, "")
    with pytest.raises(StillheartError, match="frame_id of their own"):
        fit_tracker(Track(CAPTURES, CAPTURED + 0.002), TIP, "PSM1_base", "PSM1_base", 14.0)


@pytest.mark.slow
def test_rendered_endoscope_in_an_unknown_pose_is_calibrated():
    model = EndoscopeModel(seed=5, azimuth=-110.0, tilt=40.0, roll=15.0)
    fit, errors = calibrate_from_pixels(
        simulate_poses(), model, 0.12, pixel_error=(5, -4), ticks_per_frame=30
    )
    assert fit.latency == pytest.approx(0.12, abs=0.003)
    assert errors.max() < 3e-4


def render_tool(model=EndoscopeModel()):
    renderer = EndoscopeRenderer(model)
    return renderer, renderer.render_pair(0.0, HEART_POSITION, build_tool_segments(HOME))


@pytest.mark.parametrize(
    ("offset", "order", "message"),
    [
        ((60, 80), 1, "no tool's tip"),
        ((0, -60), 1, "no tool's tip"),
        ((900, 0), 1, "outside"),
        ((-65, 0), -1, "swapped"),
    ],
)
def test_pixel_that_is_not_a_tip_in_both_eyes_is_refused(offset, order, message):
    renderer, images = render_tool()
    with pytest.raises(StillheartError, match=message):
        ToolTipTracker(renderer.camera, *images[::order], renderer.project_points(compute_tip(HOME)) + offset)


@pytest.mark.slow
def test_tip_is_found_in_large_distorted_images():
    renderer, images = render_tool(EndoscopeModel(width=960, height=540, focal_length=1300.0))
    eyes = [
        dataclasses.replace(eye, distortion=[-0.4, 0, 0, 0, 0])
        for eye in (renderer.camera.left, renderer.camera.right)
    ]
    pixels = np.indices((960, 540), np.float32).T.reshape(-1, 1, 2)
    pixel_map = cv2.undistortPoints(pixels, eyes[0].matrix, eyes[0].distortion, P=eyes[0].matrix).reshape(
        540, 960, 2
    )
    images = [cv2.remap(image, pixel_map, None, cv2.INTER_LINEAR) for image in images]
    tracker = ToolTipTracker(StereoCamera(*eyes), *images, renderer.project_points(compute_tip(HOME)))
    assert tracker.track_pair(*images) == pytest.approx(
        renderer.transform_to_camera(compute_tip(HOME)), abs=3e-4
    )
    assert tracker.track_pair(*renderer.render_pair(0.0, HEART_POSITION)) is None
