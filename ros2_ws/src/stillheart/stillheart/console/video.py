"""A run as an H.264 video, for `stillheart report --video`. It needs no browser."""

import contextlib
import math
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from stillheart.console import video_panels as panels
from stillheart.console.canvas import Box, Canvas
from stillheart.console.frames import PLOT_DURATION, SAMPLE_PERIOD
from stillheart.console.playback import BagSource
from stillheart_core.control.registration import Registration
from stillheart_core.errors import StillheartError
from stillheart_core.outputs import create_output_file

WIDTH, HEIGHT, MARGIN = 1280, 720, 10
MAX_DURATION = 3600.0
ENCODER_OPTIONS = {"crf": "20", "preset": "superfast"}
IMAGE_TITLES = {"raw": "Endoscope", "stabilised": "Stabilised"}


def write_video(
    bag_path: Path,
    output_path: Path,
    target_topic: str = "",
    tool_topic: str = "",
    registration: Registration = Registration(),
) -> None:
    """Write an MP4 that plays in real time. `output_path` must not exist."""
    with (
        create_output_file(output_path) as staging_path,
        contextlib.closing(BagSource(bag_path, target_topic, tool_topic, registration)) as source,
    ):
        if source.duration > MAX_DURATION:
            raise StillheartError(
                f"{bag_path} spans {source.duration:.0f} s; the limit for a video is {MAX_DURATION:.0f} s"
            )
        with av.open(staging_path, "w", format="mp4", options={"movflags": "faststart"}) as container:
            stream = container.add_stream("libx264", round(1 / SAMPLE_PERIOD), ENCODER_OPTIONS)
            codec = stream.codec_context
            codec.width, codec.height, codec.pix_fmt = WIDTH, HEIGHT, "yuv420p"
            # The encoder's own threads then run while the next frame is drawn.
            codec.thread_type = "FRAME"
            for index in range(math.floor(source.duration / SAMPLE_PERIOD) + 1):
                image = render_frame(source, index * SAMPLE_PERIOD)
                pixels = np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2YUV_I420), np.uint8)
                container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="yuv420p")))
            container.mux(stream.encode())


def render_frame(source: BagSource, time: float) -> NDArray[np.uint8]:
    frame, samples = source.build_frame(time), source.get_samples(time - PLOT_DURATION, time)
    content, canvas = frame.content, Canvas(np.empty((HEIGHT, WIDTH, 3), np.uint8))
    canvas.fill_background(panels.BACKGROUND)
    panels.draw_banner(_split_row(canvas, MARGIN, 80, 1)[0], content)

    positions = np.array([sample["tissue"] or (math.nan,) * 3 for sample in samples]).reshape(-1, 3)
    known_positions = positions[np.isfinite(positions[:, 0])]
    centre = known_positions.mean(axis=0) if len(known_positions) else np.zeros(3)
    origins = {"Side view, 10 mm grid": centre}
    if len(source.views) < 2:
        origins["Locked to the tissue"] = np.array(
            content["tissue"]["position"] if content["tissue"] else centre
        )
    areas = iter(_split_row(canvas, 100, 342, len(source.views) + len(origins)))
    for view in source.views:
        description = content["views"].get(view, {"is_stale": True})
        is_endoscope = view == "stabilised" or description.get("is_selectable", True)
        area = panels.start_panel(next(areas), IMAGE_TITLES[view] if is_endoscope else "Gesture camera")
        panels.draw_image(area, frame.images.get(view, b""), description, view == "stabilised")
    for title, origin in origins.items():
        panels.draw_side_view(panels.start_panel(next(areas), title), content, origin)

    def build_arm_series(field: str) -> list[tuple[str, Any, Any]]:
        return [
            (names.arm, panels.ARM_COLOURS[index % 2], [sample[field][index] for sample in samples])
            for index, names in enumerate(source.arms)
        ]

    ages = time - np.array([sample["time"] for sample in samples])
    uncompensated = ("uncompensated", panels.TISSUE, np.linalg.norm(positions - centre, axis=1))
    error_area, clearance_area = _split_row(canvas, 452, 236, 2)
    panels.draw_plot(error_area, "Error", ages, [*build_arm_series("error"), uncompensated], shows_rms=True)
    panels.draw_plot(clearance_area, "Clearance", ages, build_arm_series("clearance"), shows_rms=False)

    run = source.description
    caption = ["Simulated arm" if run["simulated"] else "", run["motion"], run["controller"], run["credit"]]
    footer = canvas.crop_box(Box(MARGIN, 694, WIDTH - 110, 26))
    footer.draw_text(" · ".join(filter(None, caption)), 0, 0, 14, panels.MUTED)
    canvas.draw_text(f"{time:.1f} s", WIDTH - MARGIN, 694, 14, panels.TEXT, align=1)
    return canvas.pixels


def _split_row(canvas: Canvas, top: int, height: int, count: int) -> list[Canvas]:
    step = (WIDTH - MARGIN) // count
    return [canvas.crop_box(Box(MARGIN + index * step, top, step - MARGIN, height)) for index in range(count)]
