"""Pixels from ROS image messages."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from stillheart_core.errors import StillheartError, build_unknown_name_error

Pixels = NDArray[np.uint8]
"""Height x width x 3, in OpenCV's order: blue, green, red."""

# Bytes per pixel, and the conversion. OpenCV names a Bayer pattern by its second row, ROS by its first.
ENCODINGS = {
    "bgr8": (3, None),
    "rgb8": (3, cv2.COLOR_RGB2BGR),
    "bgra8": (4, cv2.COLOR_BGRA2BGR),
    "rgba8": (4, cv2.COLOR_RGBA2BGR),
    "mono8": (1, cv2.COLOR_GRAY2BGR),
    "yuv422": (2, cv2.COLOR_YUV2BGR_UYVY),
    "uyvy": (2, cv2.COLOR_YUV2BGR_UYVY),
    "yuv422_yuy2": (2, cv2.COLOR_YUV2BGR_YUY2),
    "yuyv": (2, cv2.COLOR_YUV2BGR_YUY2),
    "bayer_rggb8": (1, cv2.COLOR_BayerBG2BGR),
    "bayer_bggr8": (1, cv2.COLOR_BayerRG2BGR),
    "bayer_gbrg8": (1, cv2.COLOR_BayerGR2BGR),
    "bayer_grbg8": (1, cv2.COLOR_BayerGB2BGR),
}


def decode_image(image: Any) -> Pixels:
    """From pixels, the bytes of a JPEG or PNG, or an Image or CompressedImage of ROS or of a bag."""
    if isinstance(image, np.ndarray) and image.ndim == 3:
        return image
    try:
        if hasattr(image, "encoding"):
            return _decode_raw_image(image)
        data = np.frombuffer(getattr(image, "data", image), np.uint8)
        pixels: Any = cv2.imdecode(data, cv2.IMREAD_COLOR)
    except cv2.error as error:
        raise StillheartError(f"an image is empty or damaged ({error.err})") from error
    if pixels is None:
        raise StillheartError("a compressed image is damaged, or is neither JPEG nor PNG")
    return pixels


def split_side_by_side(image: Pixels) -> tuple[Pixels, Pixels]:
    """Return views of the left and right halves."""
    width = image.shape[1] // 2
    return image[:, :width], image[:, -width:]


def _decode_raw_image(image: Any) -> Any:
    if image.encoding not in ENCODINGS:
        raise build_unknown_name_error("image encoding", image.encoding, ENCODINGS)
    pixel_size, conversion = ENCODINGS[image.encoding]
    data, row_size = np.frombuffer(image.data, np.uint8), image.width * pixel_size
    if not 0 < row_size <= image.step or not 0 < image.height * image.step == len(data):
        raise StillheartError(
            f"a {image.width} x {image.height} {image.encoding} image with step {image.step} "
            f"cannot have {len(data)} bytes"
        )
    pixels = data.reshape(image.height, image.step)[:, :row_size].reshape(
        image.height, image.width, pixel_size
    )
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)
