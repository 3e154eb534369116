"""Anti-aliased drawing on an RGB array, for video frames."""

import functools
from typing import Any, NamedTuple

import cv2
import numpy as np
from matplotlib.font_manager import FontProperties, findfont
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw, ImageFont

type Colour = tuple[int, int, int]

SUBPIXEL_BITS = 4
MAX_TEXT_LENGTH = 200


class Box(NamedTuple):
    left: int
    top: int
    width: int
    height: int


class Canvas:
    """Coordinates are pixels from its top left corner, and drawing is clipped to it."""

    def __init__(self, pixels: NDArray[np.uint8]) -> None:
        self.pixels = pixels
        self.height, self.width = pixels.shape[:2]

    def crop_box(self, box: Box) -> "Canvas":
        return Canvas(self.pixels[box.top : box.top + box.height, box.left : box.left + box.width])

    def fill_background(self, colour: Colour) -> None:
        cv2.rectangle(self.pixels, (0, 0), (self.width, self.height), colour, cv2.FILLED)

    def draw_line(self, points: ArrayLike, colour: Colour, width: int = 2) -> None:
        """A point that is not finite leaves a gap."""
        rows = np.asarray(points, float).reshape(-1, 2)
        parts = np.split(rows, np.flatnonzero(~np.isfinite(rows).all(axis=1)))
        lines = [line for part in parts if len(line := _convert_points(part)) > 1]
        cv2.polylines(self.pixels, lines, False, colour, width, cv2.LINE_AA, SUBPIXEL_BITS)

    def fill_polygon(self, points: ArrayLike, colour: Colour) -> None:
        if len(polygon := _convert_points(points)):
            cv2.fillPoly(self.pixels, [polygon], colour, cv2.LINE_AA, SUBPIXEL_BITS)

    def draw_circle(self, centre: ArrayLike, radius: float, colour: Colour, width: int = 2) -> None:
        for point in _convert_points(centre).tolist():
            size = round(radius * 2**SUBPIXEL_BITS)
            cv2.circle(self.pixels, point, size, colour, width, cv2.LINE_AA, SUBPIXEL_BITS)

    def draw_text(self, text: str, x: float, y: float, size: int, colour: Colour, align: float = 0.0) -> int:
        """`align` is 0 for text that starts at `x`, and 1 for text that ends there. Return its width."""
        mask = _render_text(" ".join(text[:MAX_TEXT_LENGTH].split()), size)
        left, top = max(round(x - align * mask.shape[1]), 0), max(round(y), 0)
        area = self.pixels[top : top + mask.shape[0], left : left + mask.shape[1]]
        opacity = mask[: area.shape[0], : area.shape[1], None]
        area[:] = area + opacity * (np.array(colour, np.float32) - area)
        return mask.shape[1]


def _convert_points(points: ArrayLike) -> NDArray[Any]:
    rows = np.asarray(points, float).reshape(-1, 2)
    return np.rint(rows[np.isfinite(rows).all(axis=1)].clip(-2e4, 2e4) * 2**SUBPIXEL_BITS).astype(np.int32)


@functools.cache
def _load_font(size: int) -> ImageFont.FreeTypeFont:
    properties = FontProperties(family="DejaVu Sans", weight="bold" if size > 30 else "normal")
    return ImageFont.truetype(findfont(properties), size)


@functools.lru_cache(maxsize=512)
def _render_text(text: str, size: int) -> NDArray[np.float32]:
    font = _load_font(size)
    image = Image.new("L", (round(font.getlength(text)) + 1, round(1.3 * size)))
    ImageDraw.Draw(image).text((0, 0), text, 255, font)
    return np.asarray(image, np.float32) / 255
