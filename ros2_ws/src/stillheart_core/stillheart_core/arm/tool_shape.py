"""A Large Needle Driver as a chain of cones, for drawing it and for masking it in images."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

from stillheart_core.arm.kinematics import WRIST_LENGTH
from stillheart_core.geometry import (
    ZERO,
    Pose,
    Vector,
    add_vectors,
    compute_dot_product,
    conjugate_quaternion,
    rotate_vector,
    scale_vector,
    subtract_vectors,
)
from stillheart_core.vision.types import ToolShaft

JAW_LENGTH = 0.0102
STEEL, CARBON = (168, 164, 166), (62, 58, 60)
MAX_RADIUS_STEP = 0.0005
MASK_MARGIN = 0.0005
"""Allows for the errors of the registration and of the arm's kinematics, m."""


class Segment(NamedTuple):
    """A truncated cone in the world's frame, m."""

    start: Vector
    end: Vector
    start_radius: float
    end_radius: float
    colour: tuple[int, int, int] = STEEL


def build_tool_segments(pose: Pose, jaw_angle: float = 0.0, remote_centre: Vector = ZERO) -> list[Segment]:
    """Return the shaft, wrist and jaws of the tool whose jaw pivot is at `pose`."""
    pivot, jaw_axis = pose.position, rotate_vector(pose.orientation, (1.0, 0.0, 0.0))
    radial = subtract_vectors(pivot, remote_centre)
    link = add_vectors(radial, jaw_axis, -compute_dot_product(radial, jaw_axis))
    wrist = add_vectors(pivot, link, -WRIST_LENGTH / max(math.hypot(*link), 1e-9))
    segments = [Segment(remote_centre, wrist, 0.0042, 0.0042, CARBON), Segment(wrist, pivot, 0.003, 0.0022)]
    for angle in (-jaw_angle / 2, jaw_angle / 2) if jaw_angle > 0.02 else (0.0,):
        direction = rotate_vector(pose.orientation, (0.0, math.sin(angle), math.cos(angle)))
        segments.append(Segment(pivot, add_vectors(pivot, direction, JAW_LENGTH), 0.0017, 0.0006))
    return segments


def compute_tool_shafts(segments: Iterable[Segment], camera_pose: Pose) -> list[ToolShaft]:
    """Return cylinders in the camera's frame that contain `segments`, given in the frame of its pose."""
    to_camera, shafts = conjugate_quaternion(camera_pose.orientation), []
    for start, end, start_radius, end_radius, _ in segments:
        length = max(math.dist(start, end), 1e-9)
        direction = rotate_vector(to_camera, scale_vector(subtract_vectors(start, end), 1 / length))
        tip = rotate_vector(to_camera, subtract_vectors(end, camera_pose.position))
        # A cone is covered in steps, since an oversized mask hides tissue that the tracker needs.
        step_count = max(1, math.ceil(abs(start_radius - end_radius) / MAX_RADIUS_STEP))
        step_length, radius_step = length / step_count, (start_radius - end_radius) / step_count
        for index in range(step_count):
            radius = end_radius + max(index * radius_step, (index + 1) * radius_step) + MASK_MARGIN
            base = add_vectors(tip, direction, index * step_length - MASK_MARGIN)
            shafts.append(ToolShaft(base, direction, radius, step_length + 2 * MASK_MARGIN))
    return shafts
