"""The stereo camera model, in the conventions of ROS's CameraInfo. Lengths are in m."""

from __future__ import annotations

import dataclasses
import functools
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from stillheart_core.arrays import Floats
from stillheart_core.errors import StillheartError

type Image = NDArray[Any]
"""uint8 pixels, BGR or grey."""

MAX_IMAGE_SIDE = 8192
BASELINE_LIMITS = (0.0005, 0.3)
DISTORTION_LENGTHS = (4, 5, 8, 12, 14)


@dataclasses.dataclass(frozen=True, eq=False)
class Camera:
    """One eye: CameraInfo's `K`, `D`, `R` and `P`."""

    width: int
    height: int
    matrix: Floats
    distortion: Floats
    rectification: Floats
    projection: Floats

    def __post_init__(self) -> None:
        if not np.size(self.distortion):
            object.__setattr__(self, "distortion", np.zeros(5))
        shapes = {"matrix": (3, 3), "distortion": (-1,), "rectification": (3, 3), "projection": (3, 4)}
        for name, shape in shapes.items():
            values = np.array(getattr(self, name), dtype=np.float64)
            sizes = DISTORTION_LENGTHS if name == "distortion" else (np.prod(shape),)
            if values.size not in sizes or not np.isfinite(values).all():
                expected = " or ".join(map(str, sizes))
                raise StillheartError(f"the camera's {name} must be {expected} finite numbers")
            object.__setattr__(self, name, values.reshape(shape))
        if min(self.matrix[0, 0], self.matrix[1, 1], self.projection[0, 0], self.projection[1, 1]) <= 0:
            raise StillheartError("the camera is not calibrated: its focal length is not positive")
        if not np.allclose(self.rectification @ self.rectification.T, np.eye(3), atol=1e-3):
            raise StillheartError("the camera's rectification matrix is not a rotation")
        if not 0 < min(self.width, self.height) <= max(self.width, self.height) <= MAX_IMAGE_SIDE:
            raise StillheartError(f"image size {self.width} x {self.height} is outside 1 to {MAX_IMAGE_SIDE}")

    @classmethod
    def from_camera_info(cls, info: Any) -> Self:
        """Return the camera of a `sensor_msgs/CameraInfo`, or of an object with its fields."""
        require_distortion_model(info.distortion_model)
        matrices = (getattr(info, name) for name in ("kdrp" if hasattr(info, "k") else "KDRP"))  # ROS 2 or 1
        return cls(info.width, info.height, *matrices)

    def remove_distortion(self) -> Self:
        """Return the camera that describes this one's images after rectification."""
        matrix = self.projection[:, :3] @ self.rectification
        return dataclasses.replace(self, matrix=matrix, distortion=np.zeros(5))

    @functools.cached_property
    def rectification_map(self) -> NDArray[np.float32] | None:
        """The input pixel (u, v) of each rectified pixel; None if they are equal."""
        if not self.distortion.any() and np.allclose(
            self.matrix, self.projection[:, :3] @ self.rectification
        ):
            return None
        size = (self.width, self.height)
        pixel_map, _ = cv2.initUndistortRectifyMap(
            self.matrix, self.distortion, self.rectification, self.projection, size, cv2.CV_32FC2
        )
        return np.asarray(pixel_map, dtype=np.float32)

    def rectify_pixel(self, pixel: ArrayLike) -> Floats:
        """Return the rectified coordinates of an input pixel."""
        target = np.array(pixel, dtype=np.float64)
        rectified = target.copy()
        # Newton's method: undistortPoints stops after five iterations, too few for a wide-angle lens.
        for _ in range(8):
            points = self.unrectify_pixels(rectified + np.array([[0, 0], [1, 0], [0, 1]]))
            rectified += np.linalg.solve((points[1:] - points[0]).T, target - points[0])
        return rectified

    def unrectify_pixels(self, pixels: Floats) -> Floats:
        """Return the input pixels, (n, 2), of rectified ones."""
        if self.rectification_map is None:
            return pixels
        rays = np.c_[pixels, np.ones(len(pixels))] @ np.linalg.inv(self.projection[:, :3]).T
        zero = np.zeros(3)
        projected, _ = cv2.projectPoints(rays @ self.rectification, zero, zero, self.matrix, self.distortion)
        return np.asarray(projected, dtype=np.float64).reshape(-1, 2)


@dataclasses.dataclass(frozen=True, eq=False)
class StereoCamera:
    """Two eyes side by side. Points are in the left eye's optical frame: x right, y down, z forward."""

    left: Camera
    right: Camera

    def __post_init__(self) -> None:
        if self.baseline < 0:
            raise StillheartError(
                "the calibrations are swapped: the right projection matrix must have the negative Tx"
            )
        if self.baseline == 0:
            raise StillheartError(
                "the calibration has no baseline: both projection matrices have the same Tx"
            )
        if not BASELINE_LIMITS[0] <= self.baseline <= BASELINE_LIMITS[1]:
            raise StillheartError(
                f"the baseline is {self.baseline:g} m, outside {BASELINE_LIMITS[0]:g} to "
                f"{BASELINE_LIMITS[1]:g} m; give the calibration's lengths in metres"
            )
        shared = ([0, 1, 1], [0, 1, 2])
        if not np.allclose(self.left.projection[shared], self.right.projection[shared], atol=0.01):
            raise StillheartError(
                "the calibrations are not one stereo pair: fx, fy or cy differs between the projections"
            )

    @classmethod
    def create_ideal(cls, width: int, height: int, focal_length: float, baseline: float) -> Self:
        """Return a rectified pair with a central principal point. `focal_length` is in pixels."""
        matrix = np.array(
            [[focal_length, 0, (width - 1) / 2], [0, focal_length, (height - 1) / 2], [0, 0, 1]]
        )
        left, right = (
            Camera(width, height, matrix, np.zeros(5), np.eye(3), np.c_[matrix, [-focal_length * x, 0, 0]])
            for x in (0.0, baseline)
        )
        return cls(left, right)

    @property
    def focal_length(self) -> float:
        """Of the rectified images, in pixels."""
        return float(self.left.projection[0, 0])

    @property
    def baseline(self) -> float:
        return float(self.left.projection[0, 3] - self.right.projection[0, 3]) / self.focal_length

    @property
    def disparity_offset(self) -> float:
        """The disparity of a point at infinity, in pixels."""
        return float(self.left.projection[0, 2] - self.right.projection[0, 2])

    def remove_distortion(self) -> Self:
        """Return the camera for images that were already rectified with this calibration."""
        return type(self)(self.left.remove_distortion(), self.right.remove_distortion())

    def project_points(self, points: ArrayLike) -> Floats:
        """Return the rectified left pixel and the disparity, (..., 3), of points (..., 3)."""
        scaled = np.asarray(points) @ (self.left.projection[:, :3] @ self.left.rectification).T
        depths = scaled[..., 2:]
        disparities = self.focal_length * self.baseline / depths + self.disparity_offset
        return np.concatenate([scaled[..., :2] / depths, disparities], axis=-1)

    def triangulate_points(self, coordinates: ArrayLike) -> Floats:
        """The inverse of `project_points`."""
        scaled = np.array(coordinates, dtype=np.float64)
        depths = self.focal_length * self.baseline / (scaled[..., 2:] - self.disparity_offset)
        scaled[..., 2] = 1
        return (scaled * depths) @ self._back_projection

    def check_images(self, left_image: Image, right_image: Image) -> None:
        """Raise `StillheartError` unless both images are 8-bit and have the calibrated size."""
        for name, eye, image in (("left", self.left, left_image), ("right", self.right, right_image)):
            if image.dtype != np.uint8 or image.ndim < 2 or image.shape[2:] not in ((), (3,), (4,)):
                raise StillheartError(
                    f"the {name} image must be 8-bit grey or BGR, not {image.dtype} of shape {image.shape}"
                )
            if image.shape[:2] != (eye.height, eye.width):
                raise StillheartError(
                    f"the {name} image is {image.shape[1]} x {image.shape[0]}, but its calibration is for "
                    f"{eye.width} x {eye.height}"
                )

    @functools.cached_property
    def _back_projection(self) -> Floats:
        return np.linalg.inv(self.left.projection[:, :3] @ self.left.rectification).T


def require_distortion_model(name: str) -> None:
    if name not in ("", "plumb_bob", "rational_polynomial"):
        raise StillheartError(f"distortion model {name!r} is not plumb_bob or rational_polynomial")
