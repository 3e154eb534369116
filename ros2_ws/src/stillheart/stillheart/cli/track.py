"""`stillheart track`: the 3-D motion of a point of tissue, from recorded stereo video."""

from collections import Counter
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from rich.console import Console
from rich.progress import track
from threadpoolctl import threadpool_limits

from stillheart.stereo.files import SideBySideVideo
from stillheart.stereo.sources import open_stereo_video
from stillheart.stereo.tracking import track_video
from stillheart_core.errors import StillheartError
from stillheart_core.vision.tracker import StereoTracker

MAX_PRINTED_REASONS = 3


def run_command(
    left: Path,
    right: Path | None = None,
    /,
    *,
    pixel: Annotated[tuple[float, float], Parameter(consume_multiple=False)],
    out: Path,
    calibration: Annotated[tuple[Path, Path] | None, Parameter(consume_multiple=False)] = None,
    rate: float | None = None,
    rectified: bool = False,
    topics: tuple[str, ...] = (),
    overlay: Path | None = None,
    stabilised: Path | None = None,
) -> None:
    """Track a point of tissue in stereo video, and write its motion.

    Parameters
    ----------
    left
        the left eye's video or image directory; alone, a side-by-side one or a bag
    right
        the right eye's video or image directory
    pixel
        U V: the point's column and row in the first left image, counted from 0
    out
        the CSV file to write
    calibration
        LEFT.yaml RIGHT.yaml, in ROS's layout (default: a bag's CameraInfo)
    rate
        frame rate, Hz; required for image directories, and overrides a video's own
    rectified
        the images were already rectified with this calibration
    topics
        a bag's left and right image topics, or its side-by-side one (default: found by name)
    overlay
        also write the left video with the tracked point marked
    stabilised
        also write the left video, warped so that the tissue at the point stands still
    """
    video = open_stereo_video(left, right, rate, topics)
    camera = video.load_camera(calibration, rectified)
    size = (camera.left.height, camera.left.width // 2)
    if isinstance(video, SideBySideVideo) and next(iter(video)).left.shape[:2] == size:
        raise StillheartError(
            f"{left} is {camera.left.width} x {camera.left.height}, not two images side by side of that "
            "calibrated size: give the right eye's video too"
        )
    console = Console(stderr=True)
    frames = track(
        video,
        "Tracking",
        video.frame_count or None,
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
    # BLAS threads only slow down matrices this small.
    with threadpool_limits(1, "blas"):
        counts = track_video(
            frames,
            StereoTracker(camera),
            pixel,
            rate=video.rate,
            motion_path=out,
            overlay_path=overlay,
            stabilised_path=stabilised,
        )
    statuses = Counter(status.value for status, _ in counts.elements())
    print(
        f"{counts.total()} frames: {statuses['tracking']} tracked, "
        f"{statuses['inferred']} inferred under occlusion, {statuses['lost']} lost"
    )
    loss_counts = Counter({reason: count for (_, reason), count in counts.items() if reason})
    for reason, count in loss_counts.most_common(MAX_PRINTED_REASONS):
        print(f"  {count} lost: {reason}")
    print(f"Wrote {', '.join(str(path) for path in (out, overlay, stabilised) if path)}")
