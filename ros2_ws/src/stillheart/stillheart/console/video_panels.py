"""The panels of a video frame, in the colours of the page."""

from typing import Any

import cv2
import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from stillheart.console.canvas import Box, Canvas, Colour
from stillheart.console.frames import PLOT_DURATION

BACKGROUND, PANEL, GRID = (11, 16, 22), (20, 28, 38), (40, 53, 68)
TEXT, MUTED, STEEL = (234, 240, 246), (155, 171, 189), (174, 184, 196)
GOOD, READY, WARNING, ALARM = (69, 220, 192), (124, 188, 255), (255, 200, 87), (255, 107, 107)
TISSUE, MUSCLE = (255, 143, 125), (150, 56, 58)
ARM_COLOURS = (GOOD, (201, 168, 255))
STATE_COLOURS = {"engaged": GOOD, "engaging": GOOD, "shadow": READY, "stopping": ALARM, "stopped": ALARM}
TITLE_HEIGHT = 32
SIDE_VIEW_HEIGHT = 0.05
"""The extent of a side view, m."""


def start_panel(canvas: Canvas, title: str) -> Canvas:
    """Draw the background and the title, and return the area under them."""
    canvas.fill_background(PANEL)
    canvas.draw_text(title, 12, 6, 17, TEXT)
    return canvas.crop_box(Box(0, TITLE_HEIGHT, canvas.width, canvas.height - TITLE_HEIGHT))


def draw_banner(canvas: Canvas, content: dict[str, Any]) -> None:
    canvas.fill_background(PANEL)
    left = 18
    for arm in content["arms"]:
        prefix = f"{arm['name']} " if len(content["arms"]) > 1 else ""
        colour = ALARM if arm["alarm"] else STATE_COLOURS.get(arm["state"], WARNING)
        title = "no bridge" if arm["state"] == "silent" else arm["state"]
        left += 30 + canvas.draw_text(prefix + title.upper(), left, 6, 36, colour)
    reasons = (": ".join(filter(None, (arm["reason"], arm["detail"]))) for arm in content["arms"])
    text = "; ".join(filter(None, reasons)).replace("_", " ")
    if all(arm["state"] == "engaged" for arm in content["arms"]):
        text = text or "The tool is following the tissue."
    canvas.draw_text(text, 20, 52, 17, TEXT)
    if gesture := content["gesture"]:
        canvas.draw_text(f"{gesture['label']} {gesture['name']}", canvas.width - 18, 16, 20, TEXT, align=1)


def draw_image(area: Canvas, data: bytes, view: dict[str, Any], is_stabilised: bool) -> None:
    image = None if view["is_stale"] or not data else cv2.imdecode(np.frombuffer(data, np.uint8), 1)
    if image is None:
        area.draw_text("No video", area.width / 2, area.height / 2 - 12, 20, WARNING, align=0.5)
        return
    image_size = np.array(image.shape[1::-1])
    width, height = np.maximum(image_size * min((area.width, area.height) / image_size), 1).astype(int)
    area = area.crop_box(Box((area.width - width) // 2, (area.height - height) // 2, width, height))
    area.pixels[:] = cv2.cvtColor(cv2.resize(image, (width, height)), cv2.COLOR_BGR2RGB)
    tracker = view["tracker"] or {"status": ""}
    if tracker["status"] in ("tracking", "inferred"):
        point = 0.5 if is_stabilised else np.divide(tracker["pixel"], view["source_size"] or image_size)
        colour = GOOD if tracker["status"] == "tracking" else WARNING
        area.draw_circle(np.multiply(point, (width, height)), 14, colour)
    if tracker["status"] in ("inferred", "lost"):
        area.draw_text(f"Target {tracker['status']}", width / 2, 8, 20, WARNING, align=0.5)


def draw_side_view(area: Canvas, content: dict[str, Any], origin: NDArray[Any]) -> None:
    """Project the scene along the tissue, with `origin` fixed in the panel."""
    up = np.divide(content["normal"], np.linalg.norm(content["normal"]))
    right = np.cross(np.eye(3)[1 if abs(up[1]) < 0.9 else 2], up)
    scale = area.height / SIDE_VIEW_HEIGHT
    axes = np.stack([right / np.linalg.norm(right), -up], axis=1) * scale

    def project_points(points: Any) -> NDArray[Any]:
        return (np.asarray(points) - origin) @ axes + (area.width / 2, 0.68 * area.height)

    for height in np.arange(-0.04, 0.05, 0.01) + round(float(origin @ up), 2):
        y = project_points(height * up)[1]
        area.draw_line([(0, y), (area.width, y)], GRID, 1)
    if tissue := content["tissue"]:
        centre, distances = project_points(tissue["position"]), np.linspace(-0.06, 0.06, 41)
        surface = centre + scale * np.stack([distances, 7 * distances**2], axis=1)
        area.fill_polygon([*surface, (surface[-1, 0], 1e4), (surface[0, 0], 1e4)], MUSCLE)
        area.draw_line(surface, TISSUE)
        if envelope := tissue["envelope"]:
            x, top, bottom = envelope["radius"], -envelope["height"], envelope["depth"]
            corners = np.array([(-x, top), (x, top), (x, bottom), (-x, bottom), (-x, top)])
            area.draw_line(project_points(envelope["centre"]) + scale * corners, READY, 1)
        if tissue["forecast"]:
            area.draw_line(project_points(tissue["forecast"]), WARNING)
        area.draw_circle(centre, 5, TEXT)
    else:
        area.draw_text("No target", area.width / 2, area.height - 40, 20, WARNING, align=0.5)
    for index, arm in enumerate(content["arms"]):
        if tool := arm["tool"]:
            remote_centre, pivot, tip = project_points([tool["remote_centre"], tool["pivot"], tool["tip"]])
            area.draw_line([remote_centre, pivot], STEEL, round(0.005 * scale))
            jaw_width = np.array([0.002 * scale, 0.0])
            area.fill_polygon([pivot - jaw_width, pivot + jaw_width, tip], STEEL)
            area.draw_circle(tip, 3.5, ARM_COLOURS[index % 2], cv2.FILLED)


def draw_plot(
    canvas: Canvas, title: str, ages: NDArray[Any], series: list[tuple[str, Colour, Any]], shows_rms: bool
) -> None:
    """Each series has a name, a colour and values in metres."""
    area, right = start_panel(canvas, f"{title}, mm"), canvas.width - 12
    columns = [1000 * np.array(values, float) for _, _, values in series]
    finite = np.concatenate([[0.0, 1.0], *(column[np.isfinite(column)] for column in columns)])
    ticks = np.asarray(MaxNLocator(3, steps=[1, 2, 5, 10]).tick_values(finite.min(), finite.max()))
    x_range, y_range = (area.width - 16, 48), (area.height - 26, 10)
    for tick, y in zip(ticks, np.linspace(*y_range, len(ticks)), strict=True):
        area.draw_line([(x, y) for x in x_range], GRID, 1)
        area.draw_text(f"{tick:g}", 42, y - 8, 13, MUTED, align=1)
    for age in range(0, round(PLOT_DURATION) + 1, 4):
        x = float(np.interp(age, (0, PLOT_DURATION), x_range))
        area.draw_text(f"-{age} s" if age else "now", x, area.height - 21, 13, MUTED, align=0.5)
    xs = np.interp(ages, (0, PLOT_DURATION), x_range)
    for (name, colour, _), column in reversed(list(zip(series, columns, strict=True))):
        area.draw_line(np.stack([xs, np.interp(column, ticks[[0, -1]], y_range)], axis=1), colour, 1)
        values = column[np.isfinite(column)]
        summary = f" {np.sqrt(np.mean(values**2)):.2f} RMS" if shows_rms and len(values) else ""
        right -= 20 + canvas.draw_text(f"— {name}{summary}", right, 8, 15, colour, align=1)
