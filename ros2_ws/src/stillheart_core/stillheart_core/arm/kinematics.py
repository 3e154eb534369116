"""Closed-form kinematics of the Classic PSM with a Large Needle Driver, about the remote centre (RCM).

Dimensions and limits are those of jhu-dvrk/sawIntuitiveResearchKit 2.4.0. Poses are of the jaw pivot.
"""

from collections.abc import Sequence
from math import atan2, cos, hypot, remainder, sin, sqrt, tau

from stillheart_core.geometry import (
    Pose,
    Quaternion,
    Vector,
    multiply_quaternions,
    rotate_vector,
    scale_vector,
    subtract_vectors,
)

JOINT_NAMES = ("yaw", "pitch", "insertion", "roll", "wrist_pitch", "wrist_yaw")
# The six joints, then the jaw: rad, and m for insertion.
LOWER = (-1.588, -0.925025, 0.0, -4.53786, -1.39626, -1.39626, -0.698132)
UPPER = (1.588, 0.925025, 0.24, 4.53786, 1.39626, 1.39626, 1.39626)

SHAFT_SETBACK = 0.4318 - 0.4162
"""The shaft ends this far short of the insertion joint's value, m."""
WRIST_LENGTH = 0.0091
MIN_GOAL_DISTANCE = 0.001
"""Nearer to the RCM than this, m, a goal has no solution."""

_POINTING_DOWN: Quaternion = (sqrt(0.5), sqrt(0.5), 0.0, 0.0)
# The axis of each revolute joint when all angles are zero.
_HOME_AXES = {
    0: (0.0, -1.0, 0.0),
    1: (-1.0, 0.0, 0.0),
    3: (0.0, 0.0, -1.0),
    4: (-1.0, 0.0, 0.0),
    5: (0.0, -1.0, 0.0),
}


def compute_cross_product(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def compute_shaft_end(yaw: float, pitch: float, length: float) -> Vector:
    """The end of a straight shaft of this length."""
    radius = length * cos(pitch)
    return radius * sin(yaw), -length * sin(pitch), -radius * cos(yaw)


def compute_pivot_position(joints: Sequence[float]) -> Vector:
    yaw, pitch, insertion, roll, bend = joints[:5]
    axial, lateral = insertion - SHAFT_SETBACK + WRIST_LENGTH * cos(bend), WRIST_LENGTH * sin(bend)
    x, y = -lateral * sin(roll), lateral * cos(roll)
    sin_yaw, cos_yaw, sin_pitch, cos_pitch = sin(yaw), cos(yaw), sin(pitch), cos(pitch)
    radius = axial * cos_pitch - y * sin_pitch
    return radius * sin_yaw + x * cos_yaw, -axial * sin_pitch - y * cos_pitch, x * sin_yaw - radius * cos_yaw


def compute_forward_kinematics(joints: Sequence[float]) -> Pose:
    """The pose of the jaw pivot for the first six joints."""
    s1, c1, s2, c2 = sin(joints[0] / 2), cos(joints[0] / 2), sin(joints[1] / 2), cos(joints[1] / 2)
    s5, c5, s6, c6 = sin(joints[4] / 2), cos(joints[4] / 2), sin(joints[5] / 2), cos(joints[5] / 2)
    shaft = (-c1 * s2, -s1 * c2, -s1 * s2, c1 * c2)
    roll = (0.0, 0.0, -sin(joints[3] / 2), cos(joints[3] / 2))
    wrist = (-s5 * c6, -c5 * s6, s5 * s6, c5 * c6)
    return Pose(
        compute_pivot_position(joints),
        multiply_quaternions(multiply_quaternions(shaft, roll), multiply_quaternions(wrist, _POINTING_DOWN)),
    )


def solve_inverse_kinematics(pose: Pose, near_roll: float = 0.0) -> list[float] | None:
    """Return the six joints for `pose`, ignoring limits, with the roll nearest `near_roll`; or None."""
    (px, py, pz), (x, y, z, w) = pose
    squared_norm = x * x + y * y + z * z + w * w
    if not 0.99 < squared_norm < 1.01:
        return None
    factor = 2.0 / squared_norm
    # The wrist's yaw axis a is the tip's -x, and the jaws point axial t, the tip's z.
    ax, ay, az = factor * (y * y + z * z) - 1.0, -factor * (x * y + z * w), factor * (y * w - x * z)
    tx, ty, tz = factor * (x * z + y * w), factor * (y * z - x * w), 1.0 - factor * (x * x + y * y)
    # The wrist's link n is perpendicular to a, in the plane that a spans with the RCM.
    height = px * ax + py * ay + pz * az
    nx, ny, nz = px - height * ax, py - height * ay, pz - height * az
    reach = hypot(nx, ny, nz)
    if not MIN_GOAL_DISTANCE < reach < 1e6:
        return None
    nx, ny, nz = nx / reach, ny / reach, nz / reach
    px, py, pz = px - WRIST_LENGTH * nx, py - WRIST_LENGTH * ny, pz - WRIST_LENGTH * nz
    length = hypot(px, py, pz)
    bx, by, bz = ny * az - nz * ay, nz * ax - nx * az, nx * ay - ny * ax  # the wrist's pitch axis
    roll = atan2(by * length, bx * pz - bz * px)
    return [
        atan2(px, -pz),
        atan2(-py, hypot(px, pz)),
        length + SHAFT_SETBACK,
        near_roll + remainder(roll - near_roll, tau),
        atan2(-height, reach - WRIST_LENGTH),
        atan2(-(tx * bx + ty * by + tz * bz), tx * nx + ty * ny + tz * nz),
    ]


def compute_jacobian(joints: Sequence[float]) -> list[tuple[Vector, Vector]]:
    """For each joint, the pivot's linear and angular velocity per unit of joint speed, in the RCM's axes."""
    pivot = compute_pivot_position(joints)
    shaft = compute_shaft_end(joints[0], joints[1], 1.0)
    link = subtract_vectors(pivot, scale_vector(shaft, joints[2] - SHAFT_SETBACK))
    zero = (0.0, 0.0, 0.0)
    levers = {0: pivot, 1: pivot, 3: link, 4: link, 5: zero}
    columns = []
    frame: Quaternion = (0.0, 0.0, 0.0, 1.0)
    for index, home_axis in _HOME_AXES.items():
        axis = rotate_vector(frame, home_axis)
        columns.append((compute_cross_product(axis, levers[index]), axis))
        frame = multiply_quaternions(
            frame, (*scale_vector(home_axis, sin(joints[index] / 2)), cos(joints[index] / 2))
        )
    columns.insert(2, (shaft, zero))
    return columns
