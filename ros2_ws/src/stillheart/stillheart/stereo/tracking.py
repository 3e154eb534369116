"""Track one point through a recorded stereo video, and write its motion and videos."""

from __future__ import annotations

import contextlib
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2

from stillheart.stereo.video import StereoFrame
from stillheart_core.errors import StillheartError
from stillheart_core.images import Pixels
from stillheart_core.outputs import create_output_file
from stillheart_core.vision.tracker import StereoTracker
from stillheart_core.vision.types import TrackingResult, TrackingStatus

CSV_HEADER = "time (s),x (mm),y (mm),z (mm),status,sigma (mm),u (px),v (px)\n"
CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG"}
STATUS_COLOURS = {
    TrackingStatus.TRACKING: (80, 255, 80),
    TrackingStatus.INFERRED: (0, 220, 255),
    TrackingStatus.LOST: (255, 255, 255),
}


def track_video(
    frames: Iterable[StereoFrame],
    tracker: StereoTracker,
    pixel: Sequence[float],
    *,
    rate: float,
    motion_path: Path,
    overlay_path: Path | None = None,
    stabilised_path: Path | None = None,
) -> Counter[tuple[TrackingStatus, str]]:
    """Select `pixel` in the first pair and track it. Return the frame count for each status and reason."""
    paths = [path.resolve() for path in (motion_path, overlay_path, stabilised_path) if path]
    if len(set(paths)) < len(paths):
        raise StillheartError("--out, --overlay and --stabilised must name different files")
    counts: Counter[tuple[TrackingStatus, str]] = Counter()
    size = (tracker.camera.left.width, tracker.camera.left.height)
    with contextlib.ExitStack() as stack:
        motion_file = stack.enter_context(stack.enter_context(create_output_file(motion_path)).open("w"))
        overlay, stabilised = (
            path and stack.enter_context(_create_video_writer(path, rate, size))
            for path in (overlay_path, stabilised_path)
        )
        motion_file.write(CSV_HEADER)
        for time, left, right in frames:
            result = tracker.track_pair(left, right) if counts else tracker.select_target(left, right, pixel)
            counts[result.status, result.reason] += 1
            motion_file.write(format_row(time, result))
            if overlay:
                overlay.write(draw_overlay(left, tracker, result))
            if stabilised:
                stabilised.write(tracker.stabilise_image(left))
    return counts


def format_row(time: float, result: TrackingResult) -> str:
    if (point := result.point) is None:
        return f"{time:.6f},,,,{result.status},,,\n"
    (x, y, z), (u, v) = 1e3 * point.position, point.pixel
    sigma = 1e3 * point.covariance.trace() ** 0.5
    return f"{time:.6f},{x:.4f},{y:.4f},{z:.4f},{result.status},{sigma:.3f},{u:.2f},{v:.2f}\n"


def draw_overlay(left: Pixels, tracker: StereoTracker, result: TrackingResult) -> Pixels:
    """Return a copy of `left` with the target, its tracked neighbours and the status."""
    image, scale, colour = left.copy(), left.shape[0] / 480, STATUS_COLOURS[result.status]
    thickness, text = max(1, round(scale)), f"lost: {result.reason}"
    if point := result.point:
        text = f"{result.status}, z = {1e3 * point.position[2]:.1f} mm"
        cv2.circle(image, _round_pixel(point.pixel), round(10 * scale), colour, thickness, cv2.LINE_AA)
        neighbours = tracker.camera.project_points(point.neighbours)[:, :2]
        for pixel in tracker.camera.left.unrectify_pixels(neighbours):
            if math.isfinite(pixel[0]):
                cv2.circle(image, _round_pixel(pixel), round(3 * scale), colour, cv2.FILLED, cv2.LINE_AA)
    image[round(450 * scale) :] //= 3
    origin = (round(6 * scale), round(470 * scale))
    cv2.putText(image, text, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.55 * scale, colour, thickness, cv2.LINE_AA)
    return image


def _round_pixel(pixel: Any) -> tuple[int, int]:
    return round(pixel[0]), round(pixel[1])


@contextlib.contextmanager
def _create_video_writer(path: Path, rate: float, size: tuple[int, int]) -> Iterator[cv2.VideoWriter]:
    if (codec := CODECS.get(path.suffix.lower())) is None:
        raise StillheartError(f"the name of the video {path} must end in one of {', '.join(CODECS)}")
    with create_output_file(path) as temporary_path:
        # MPEG-4 refuses a rate whose fraction has a term above 65535.
        writer = cv2.VideoWriter(
            str(temporary_path.resolve()), cv2.VideoWriter.fourcc(*codec), round(rate, 2), size
        )
        if not writer.isOpened():
            raise StillheartError(f"OpenCV cannot write {path} as {codec} at {rate:g} Hz")
        try:
            yield writer
        finally:
            writer.release()
