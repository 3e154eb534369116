"""The simulated endoscope's optics, pose and image quality."""

from __future__ import annotations

import math
from dataclasses import dataclass

from stillheart_core.geometry import Pose, Vector, add_vectors, multiply_quaternions, rotate_vector
from stillheart_core.settings import InvalidSettingError, Settings, define_setting

MAX_RAY_ANGLE = 75.0
"""Nearer the horizontal, deg, the tissue would hide parts of itself, which is not rendered."""


@dataclass(frozen=True)
class EndoscopeModel(Settings):
    """Two rectified pinhole cameras. The default optics are those of the Hamlyn in-vivo recording."""

    width: int = define_setting(360, "image width, px", (64, 1920))
    height: int = define_setting(288, "image height, px", (64, 1200))
    focal_length: float = define_setting(650.0, "focal length, px", (100.0, 5000.0))
    baseline: float = define_setting(0.0055, "distance between the eyes, m", (0.001, 0.02))
    distance: float = define_setting(0.055, "distance from the eyes to the point in view, m", (0.03, 0.2))
    tilt: float = define_setting(35.0, "angle between the line of sight and the vertical, deg", (0.0, 50.0))
    azimuth: float = define_setting(
        0.0, "rotation about the vertical; 0 looks along +y, deg", (-360.0, 360.0)
    )
    roll: float = define_setting(0.0, "rotation about the line of sight, deg", (-180.0, 180.0))
    seed: int = define_setting(0, "seed of the tissue's texture, shape and deformation", (0, 2**31 - 1))
    strain: float = define_setting(0.015, "RMS strain of the tissue per mm of displacement", (0.0, 0.05))
    highlight_count: int = define_setting(24, "specular highlights on the tissue", (0, 200))
    light_variation: float = define_setting(0.1, "amplitude of slow changes in the light's gain", (0.0, 0.6))
    noise: float = define_setting(2.0, "standard deviation of the pixel noise, grey levels", (0.0, 30.0))
    defocus: float = define_setting(0.0, "standard deviation of the optical blur, px", (0.0, 10.0))
    exposure: float = define_setting(0.0, "exposure time, which blurs moving tissue, s", (0.0, 0.04))

    def __post_init__(self) -> None:
        super().__post_init__()
        half_angle = math.degrees(math.atan(math.hypot(self.width, self.height) / 2 / self.focal_length))
        if self.tilt + half_angle > MAX_RAY_ANGLE:
            raise InvalidSettingError(
                f"tilt is {self.tilt:g} deg and the corners are {half_angle:.0f} deg off its axis, over "
                f"{MAX_RAY_ANGLE:g} deg together: reduce tilt, or raise focal_length"
            )

    @property
    def principal_point(self) -> tuple[float, float]:
        return (self.width - 1) / 2, (self.height - 1) / 2

    @property
    def look_at_pixel(self) -> tuple[float, float]:
        """Where the left image shows the point in view."""
        u, v = self.principal_point
        return u + self.focal_length * self.baseline / 2 / self.distance, v

    def compute_camera_pose(self, look_at: Vector) -> Pose:
        """Return the left eye's optical frame (x right, y down, z forward) in the frame of `look_at`."""
        azimuth, pitch, roll = (
            math.radians(angle) / 2 for angle in (self.azimuth, self.tilt - 180, self.roll)
        )
        orientation = multiply_quaternions(
            multiply_quaternions(
                (0.0, 0.0, math.sin(azimuth), math.cos(azimuth)), (math.sin(pitch), 0.0, 0.0, math.cos(pitch))
            ),
            (0.0, 0.0, math.sin(roll), math.cos(roll)),
        )
        offset = rotate_vector(orientation, (self.baseline / 2, 0.0, self.distance))
        return Pose(add_vectors(look_at, offset, -1.0), orientation)
