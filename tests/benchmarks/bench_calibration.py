"""Calibration against the simulated arm and endoscope, and the live loop through pixels.

By default, offline calibrations with the camera in random poses. `--live` rehearses one calibration and then
tracks with its file and with the true values, in about 100 s for each `--latency`.
"""

import argparse
import json
import math
import os
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from timing import print_table

sys.path.insert(0, str(Path(__file__).parents[1]))
from support.calibration_scene import (
    calibrate_from_pixels,
    compute_tip,
    measure_registration_errors,
    simulate_poses,
)
from support.commands import finish_command, read_until, start_command

from stillheart.graph.routing import build_settings, resolve_parameters
from stillheart_core.arm.kinematics import compute_forward_kinematics
from stillheart_core.simulation.endoscope.model import EndoscopeModel
from stillheart_core.simulation.endoscope.renderer import EndoscopeRenderer


def draw_camera(seed):
    """Return the settings of a camera in a random pose over a random texture."""
    rng = np.random.default_rng(seed)
    limits = {"azimuth": (-180, 180), "tilt": (25, 45), "roll": (-30, 30), "distance": (0.05, 0.07)}
    return {"seed": seed} | {name: rng.uniform(*bounds) for name, bounds in limits.items()}


def measure_offline(count):
    poses, rows = simulate_poses(), []
    for seed, latency in enumerate(np.linspace(0.03, 0.15, count).tolist(), 1000):
        pixel_error = np.random.default_rng(seed).uniform(-7, 7, 2)
        fit, errors = calibrate_from_pixels(poses, EndoscopeModel(**draw_camera(seed)), latency, pixel_error)
        lengths = (fit.latency - latency, errors[0], errors.max(), fit.held_out_error)
        rows.append((1e3 * latency, *(float(1e3 * length) for length in lengths)))
    rows += [
        (name, *function(np.abs(rows)[:, 1:], axis=0).tolist())
        for name, function in (("mean", np.mean), ("max", np.max))
    ]
    columns = ("latency, ms", "its error, ms", "error at the heart, mm", "within 10 mm, mm", "held out, mm")
    print_table("Offline calibration", columns, rows)


def rehearse_calibration(directory, latency):
    """Write scene.yaml and calibration.yaml. Return the seconds taken, and the errors in ms and mm."""
    camera = draw_camera(200 + round(1e3 * latency))
    values = {"delay": latency, "stamp_delay": latency, "camera": camera}
    (directory / "scene.yaml").write_text(json.dumps({"simulated_endoscope": {"ros__parameters": values}}))
    renderer = EndoscopeRenderer(EndoscopeModel(**camera))
    pixel = np.rint(renderer.project_points(compute_tip(compute_forward_kinematics([0, 0, 0.12, 0, 0, 0]))))
    run = ("run", "--rehearse", "--no-bridge", "--parameters", "scene.yaml")
    with start_command(os.environ, *run, cwd=directory) as process:
        read_until(process, "Console:")
        start = time.monotonic()
        status, output = finish_command(
            os.environ, "calibrate", "--rehearse", "--pixel", *pixel, cwd=directory
        )
        duration = time.monotonic() - start
    assert status == 0, output
    bridge = build_settings(resolve_parameters([directory / "calibration.yaml"], {}), "dvrk_bridge")
    errors = measure_registration_errors(bridge.registration, renderer)
    return duration, 1e3 * (bridge.target.latency - latency), float(1e3 * errors.max())


def measure_tracking(directory, name, *files):
    """Return the RMSE of the in-vivo motion's last fifth, mm, and the missed deadlines."""
    parameters = ("--parameters", *files) if files else ()
    arguments = ("demo", "--tracker", "stereo", "--no-gestures", "--no-console", "--out", name, *parameters)
    status, output = finish_command(os.environ, *arguments, cwd=directory)
    if status:
        print(output)
        return math.nan, math.nan
    metrics = json.loads((directory / name / "metrics.json").read_text())
    return metrics["rmse_mm"], metrics["missed_deadlines"]


def measure_live(latencies):
    rows = []
    for latency in latencies:
        with tempfile.TemporaryDirectory() as name:
            directory = Path(name)
            calibration = rehearse_calibration(directory, latency)
            calibrated = measure_tracking(directory, "calibrated", "scene.yaml", "calibration.yaml")
            rows.append(
                (1e3 * latency, *calibration, *calibrated, *measure_tracking(directory, "true", "scene.yaml"))
            )
    columns = ("latency, ms", "s", "latency error, ms", "registration error, mm")
    print_table("Rehearsal", (*columns, "RMSE, mm", "missed", "with true values, mm", "missed"), rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=8, help="offline calibrations")
    parser.add_argument("--live", action="store_true")
    parser.add_argument("--latency", type=float, nargs="+", default=[0.03, 0.09, 0.15], help="s")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    if options.live:
        measure_live(options.latency)
    else:
        measure_offline(options.count)
