"""Stereo sequences for the tracker's tests and benchmark: rendered with exact truth, or real."""

import dataclasses
from typing import NamedTuple

import cv2
import numpy as np
import scipy.io

from stillheart_core.arm.tool_shape import JAW_LENGTH, Segment, build_tool_segments, compute_tool_shafts
from stillheart_core.geometry import Pose
from stillheart_core.motion import MotionOptions, load_motion
from stillheart_core.simulation.endoscope.model import EndoscopeModel
from stillheart_core.simulation.endoscope.renderer import EndoscopeRenderer
from stillheart_core.simulation.endoscope.tool import draw_segment
from stillheart_core.vision.calibration_files import load_stereo_camera
from stillheart_core.vision.camera import StereoCamera
from stillheart_core.vision.tracker import StereoTracker
from stillheart_core.vision.types import ToolShaft

RATE = 25.0
SHAFT_RADIUS = 0.0015
HAMLYN_PIXELS = ((230.5, 64.2), (171.4, 168.7), (289.2, 169.5), (230.7, 129.4))


class Sequence(NamedTuple):
    camera: StereoCamera
    pairs: list
    pixel: tuple
    truth: np.ndarray
    """m, in the left camera's frame."""
    tools: list
    """The `ToolShaft`s in each pair."""


def generate_heart_path(seed, frame_count):
    motion = load_motion("heart", MotionOptions(seed=seed))
    return motion.at(np.arange(frame_count) / RATE)


def load_hamlyn_trace(data_directory, name, point_index):
    measures = scipy.io.loadmat(data_directory / "hamlyn" / f"measures{name}.mat")["measures"]
    return measures[3 * point_index : 3 * point_index + 3].T / 1e3


def render_sequence(path, seed=0, smoke=None, tool_height=None, **model_values):
    """Render tissue whose target follows `path` less its mean. `smoke` has one opacity for each frame.

    With `tool_height`, a needle driver hangs that far above the target and follows it one frame late.
    """
    renderer = EndoscopeRenderer(EndoscopeModel(seed=seed, **model_values), look_at=(0.0, 0.0, 0.0))
    positions = path - path.mean(axis=0)
    velocities = np.gradient(positions, axis=0) * RATE
    pairs, tools = [], []
    for index, position in enumerate(positions):
        segments = []
        if tool_height is not None:
            pivot = positions[max(index - 1, 0)] + (0, 0, tool_height + JAW_LENGTH)
            segments = build_tool_segments(Pose(tuple(pivot), (1, 0, 0, 0)), remote_centre=(0, 0, 0.12))
        opacity = 0 if smoke is None else smoke[index]
        pairs.append(
            renderer.render_pair(index / RATE, position, segments, velocity=velocities[index], smoke=opacity)
        )
        tools.append(compute_tool_shafts(segments, renderer.camera_pose))
    pixel = tuple(renderer.project_points(positions[0]))
    return Sequence(renderer.camera, pairs, pixel, renderer.transform_to_camera(positions), tools)


def paste_shaft(sequence, mode, angle, path=None, radius=SHAFT_RADIUS, first_frame=1):
    """Draw a banded steel shaft 4 mm in front of `path`, by default the truth.

    A shaft in `mode` "hover" follows the path, as a compensated tool does, and always hides the target.
    One in `mode` "sweep" crosses the path's mean every second. `angle` is its direction in the image.
    """
    path = sequence.truth if path is None else path
    indices = np.flatnonzero(np.isfinite(path[:, 0]))
    path = np.transpose([np.interp(np.arange(len(path)), indices, axis[indices]) for axis in path.T])
    along, across = np.array([np.cos(angle), np.sin(angle), 0]), np.array([-np.sin(angle), np.cos(angle), 0])
    direction = 0.94 * along - (0, 0, np.sqrt(1 - 0.94**2))
    pairs, tools = list(sequence.pairs[:first_frame]), [()] * first_frame
    for index in range(first_frame, len(path)):
        sweep = np.cos(np.pi * index / RATE)
        centre = (
            path[index] + 0.0003 * sweep * across
            if mode == "hover"
            else path.mean(axis=0) + 0.008 * sweep * across
        )
        centre = centre * (1 - 0.004 / centre[2]) + (0.0002, 0, 0)
        tip = centre - (0.003 if mode == "hover" else 0.006) * direction
        pair = [image.copy() for image in sequence.pairs[index]]
        segment = Segment(tip, tip + 0.03 * direction, radius, radius)
        for image, x in zip(pair, (0, sequence.camera.baseline), strict=True):
            draw_segment(image, segment, np.array(segment[:2]) - (x, 0, 0), sequence.camera.left.matrix, 1.0)
        pairs.append(pair)
        tools.append((ToolShaft(tip, direction, radius),))
    return sequence._replace(pairs=pairs, tools=tools)


def load_hamlyn_sequence(data_directory, point_index, pairs=None, frame_count=300):
    """Return the real video, with another tracker's published trace in place of the truth."""
    directory = data_directory / "hamlyn-stereo"
    camera = load_stereo_camera(directory / "left.yaml", directory / "right.yaml")
    eyes = [sorted((directory / name).glob("*.*"))[:frame_count] for name in ("left", "right")]
    pairs = pairs or [[cv2.imread(str(path)) for path in paths] for paths in zip(*eyes, strict=True)]
    trace = load_hamlyn_trace(data_directory, "Invivo", point_index)[: len(pairs)]
    return Sequence(camera, pairs, HAMLYN_PIXELS[point_index], trace, [()] * len(pairs))


def distort_sequence(sequence):
    """Return what two rotated cameras with barrel distortion would have recorded."""
    eyes, maps = [], []
    for eye, angles in (
        (sequence.camera.left, (0.01, -0.02, 0.03)),
        (sequence.camera.right, (-0.01, 0.02, 0.0)),
    ):
        rotation, distortion = cv2.Rodrigues(np.array(angles))[0], np.array([-0.3, 0.1, 0.001, 0.0, 0.0])
        eyes.append(dataclasses.replace(eye, distortion=distortion, rectification=rotation))
        pixels = np.float32(np.mgrid[: eye.height, : eye.width][::-1]).reshape(2, -1).T
        sources = cv2.undistortPoints(
            pixels[:, None].copy(), eye.matrix, distortion, R=rotation, P=eye.matrix
        )
        maps.append(sources.reshape(eye.height, eye.width, 2))
    pairs = [
        [cv2.remap(image, sources, None, cv2.INTER_LINEAR) for image, sources in zip(pair, maps, strict=True)]
        for pair in sequence.pairs
    ]
    pixel = tuple(eyes[0].unrectify_pixels(np.array([sequence.pixel]))[0])
    return Sequence(StereoCamera(*eyes), pairs, pixel, sequence.truth @ eyes[0].rectification, sequence.tools)


def track_sequence(sequence, use_tool_poses=False):
    """Return the tracker's result for each pair."""
    tracker = StereoTracker(sequence.camera)
    tools = sequence.tools if use_tool_poses else [()] * len(sequence.pairs)
    first_result = tracker.select_target(*sequence.pairs[0], sequence.pixel, tools[0])
    return [first_result] + [
        tracker.track_pair(*pair, shafts) for pair, shafts in zip(sequence.pairs[1:], tools[1:], strict=True)
    ]


def get_positions(results):
    return np.array([result.point.position if result.point else np.full(3, np.nan) for result in results])


def compute_errors_mm(results, expected_positions):
    """Return the distance for each pair; NaN where the target is lost."""
    return 1e3 * np.linalg.norm(get_positions(results) - expected_positions, axis=1)
