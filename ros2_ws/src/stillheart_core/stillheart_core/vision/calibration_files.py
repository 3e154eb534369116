"""Calibration files in ROS's layout, as `camera_calibration` and the dVRK's tools write them."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from stillheart_core.errors import StillheartError
from stillheart_core.vision.camera import Camera, StereoCamera, require_distortion_model

MAX_FILE_SIZE = 65536
MATRIX_KEYS = ("camera_matrix", "distortion_coefficients", "rectification_matrix", "projection_matrix")


def load_stereo_camera(left_path: str | Path, right_path: str | Path) -> StereoCamera:
    left, right = load_camera(Path(left_path)), load_camera(Path(right_path))
    try:
        return StereoCamera(left, right)
    except StillheartError as error:
        raise StillheartError(f"{left_path} and {right_path}: {error}") from None


def load_camera(path: Path) -> Camera:
    if not path.is_file():
        raise StillheartError(f"calibration file {path} does not exist")
    if path.stat().st_size > MAX_FILE_SIZE:
        raise StillheartError(f"{path} is not a calibration file: it exceeds {MAX_FILE_SIZE} bytes")
    try:
        # OpenCV's FileStorage starts with a directive that is not valid YAML. The base loader ignores tags.
        fields: Any = YAML(typ="base", pure=True).load(path.read_bytes().replace(b"%YAML:", b"#"))
        if not isinstance(fields, dict):
            raise StillheartError("it is empty, or is not a YAML mapping")
        require_distortion_model(fields.get("distortion_model", ""))
        matrices: list[Any] = [[float(value) for value in fields[key]["data"]] for key in MATRIX_KEYS]
        return Camera(int(fields["image_width"]), int(fields["image_height"]), *matrices)
    except KeyError as error:
        raise StillheartError(f"{path} is not a ROS camera calibration: it has no {error}") from None
    except (YAMLError, TypeError, ValueError) as error:
        raise StillheartError(f"{path} is not a ROS camera calibration in YAML: {error}") from None
    except StillheartError as error:
        raise StillheartError(f"{path}: {error}") from None
