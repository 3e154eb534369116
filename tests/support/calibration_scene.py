"""The calibration's motion with no clock: the simulated arm, seen by the rendered endoscope."""

import numpy as np

from stillheart_core.arm.simulated import ArmSettings, SimulatedArm
from stillheart_core.arm.tool_shape import JAW_LENGTH, build_tool_segments
from stillheart_core.calibration.excitation import CALIBRATION_EXCITATION, CALIBRATION_FIT_DURATION
from stillheart_core.calibration.identification import Track
from stillheart_core.calibration.tool_tip import ToolTipTracker
from stillheart_core.calibration.tracker_fit import fit_tracker
from stillheart_core.geometry import add_vectors, rotate_vector
from stillheart_core.motion import load_motion
from stillheart_core.simulation.endoscope.renderer import EndoscopeRenderer
from stillheart_core.simulation.scene import HEART_POSITION, position_motion

TICK = 0.004


def simulate_poses():
    """Return the jaw pivot's pose at each tick."""
    arm = SimulatedArm(ArmSettings(homed=True), 0.0)
    centre, poses = arm.measured_cp(), []
    for time in np.arange(0, CALIBRATION_EXCITATION.duration, TICK).tolist():
        position = add_vectors(centre.position, CALIBRATION_EXCITATION.compute_offset(time))
        arm.servo_cp(time, centre._replace(position=position))
        poses.append(arm.measured_cp())
    return poses


def compute_tip(pose):
    return add_vectors(pose.position, rotate_vector(pose.orientation, (0.0, 0.0, JAW_LENGTH)))


def calibrate_from_pixels(poses, model, latency, pixel_error=(0, 0), ticks_per_frame=10):
    """Return the `TrackerFit`, and its errors, m, at the heart and 10 mm from it on each axis."""
    renderer, heart = EndoscopeRenderer(model), position_motion(load_motion("heart"))
    tracker, rows = None, []
    for index in range(0, len(poses), ticks_per_frame):
        time = index * TICK
        images = renderer.render_pair(time, heart.at([time])[0], build_tool_segments(poses[index]))
        pixel = np.rint(renderer.project_points(compute_tip(poses[0])) + pixel_error)
        tracker = tracker or ToolTipTracker(renderer.camera, *images, pixel)
        if (position := tracker.track_pair(*images)) is not None:
            rows.append((time + latency, position))
    tip = Track(TICK * np.arange(len(poses)), np.array([compute_tip(pose) for pose in poses]))
    fit = fit_tracker(Track.from_rows(rows), tip, "endoscope", "PSM1_base", CALIBRATION_FIT_DURATION)
    return fit, measure_registration_errors(fit.registration, renderer)


def measure_registration_errors(registration, renderer):
    points = HEART_POSITION + 0.01 * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
    registered = [registration.transform_to_arm(point) for point in renderer.transform_to_camera(points)]
    return np.linalg.norm(registered - points, axis=1)
