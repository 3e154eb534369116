"""Vectors and poses as plain tuples: at 250 Hz, NumPy's cost per call would outweigh three-number sums."""

from __future__ import annotations

import math
from typing import NamedTuple

Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]
"""x, y, z, w, as in ROS messages."""

ZERO: Vector = (0.0, 0.0, 0.0)
IDENTITY: Quaternion = (0.0, 0.0, 0.0, 1.0)


class Pose(NamedTuple):
    position: Vector
    orientation: Quaternion


def add_vectors(a: Vector, b: Vector, weight: float = 1.0) -> Vector:
    """a + weight b."""
    return a[0] + weight * b[0], a[1] + weight * b[1], a[2] + weight * b[2]


def subtract_vectors(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


def scale_vector(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


def compute_dot_product(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def clamp_length(a: Vector, length: float) -> Vector:
    """`a`, shortened to `length` if it is longer."""
    norm = math.hypot(*a)
    return a if norm <= length else scale_vector(a, length / norm)


def rotate_vector(q: Quaternion, v: Vector) -> Vector:
    if q is IDENTITY:
        return v
    x, y, z, w = q
    tx, ty, tz = 2 * (y * v[2] - z * v[1]), 2 * (z * v[0] - x * v[2]), 2 * (x * v[1] - y * v[0])
    return v[0] + w * tx + y * tz - z * ty, v[1] + w * ty + z * tx - x * tz, v[2] + w * tz + x * ty - y * tx


def multiply_quaternions(p: Quaternion, q: Quaternion) -> Quaternion:
    """The rotation q, then p."""
    if p is IDENTITY:
        return q
    a, b, c, d = p
    x, y, z, w = q
    return (
        d * x + a * w + b * z - c * y,
        d * y - a * z + b * w + c * x,
        d * z + a * y - b * x + c * w,
        d * w - a * x - b * y - c * z,
    )


def conjugate_quaternion(q: Quaternion) -> Quaternion:
    return -q[0], -q[1], -q[2], q[3]


def compute_rotation_angle(p: Quaternion, q: Quaternion) -> float:
    """The angle of the shortest turn from p to q, rad."""
    x, y, z, w = multiply_quaternions(q, conjugate_quaternion(p))
    return 2 * math.atan2(math.hypot(x, y, z), abs(w))


def compose_poses(outer: Pose, inner: Pose) -> Pose:
    """`inner`, given in the frame that `outer` places, in the frame that `outer` is given in."""
    position = add_vectors(outer.position, rotate_vector(outer.orientation, inner.position))
    return Pose(position, multiply_quaternions(outer.orientation, inner.orientation))


def invert_pose(pose: Pose) -> Pose:
    back = conjugate_quaternion(pose.orientation)
    return Pose(scale_vector(rotate_vector(back, pose.position), -1.0), back)


def is_valid_pose(pose: Pose) -> bool:
    """Whether the position is finite and the orientation a unit quaternion."""
    return math.isfinite(sum(pose.position)) and abs(math.hypot(*pose.orientation) - 1) < 1e-3
