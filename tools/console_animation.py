"""Record a simulated run that ends in a stop, and write the README's animation and a screenshot of it."""

import asyncio
import contextlib
import io
import os
import sys
import tempfile
from pathlib import Path

import aiohttp
from PIL import Image

REPOSITORY = Path(__file__).parents[1]
sys.path.insert(0, str(REPOSITORY / "tests"))

from support.browser import launch_browser  # noqa: E402
from support.commands import read_until, start_command  # noqa: E402

from stillheart.console.playback import BagSource  # noqa: E402
from stillheart.console.server import ConsoleServer  # noqa: E402
from stillheart.graph.console_address import Address  # noqa: E402

TRACKING_DURATION = 18.0
FRAME_PERIOD = 0.08
UNLOCKED_DURATION, LOCKED_DURATION, STOPPED_DURATION = 2.8, 2.6, 0.7
PAGE_SIZE, ANIMATION_SIZE = {"width": 1200, "height": 700}, (1008, 588)


async def block_view(url: str) -> None:
    origin, token = url.split("/?token=")
    await asyncio.sleep(TRACKING_DURATION)
    async with (
        aiohttp.ClientSession() as session,
        session.ws_connect(f"{origin}/{token}/socket", origin=origin) as connection,
    ):
        await connection.receive()
        for request in ({"type": "frame"}, {"type": "fault", "name": "block_view"}):
            await connection.send_json(request)
            await connection.receive()
    await asyncio.sleep(2.0)


def record_run(directory: Path) -> None:
    arguments = ("demo", "--tracker", "stereo", "--motion", "heart", "--duration", "inf", "--out", directory)
    with start_command(os.environ | {"PYTHONUNBUFFERED": "1"}, *arguments) as demo:
        asyncio.run(block_view(read_until(demo, "Console: ").split()[-1]))


def capture_frames(bag_path: Path) -> list[Image.Image]:
    source, frames = BagSource(bag_path), []
    source.description["title"] = ""
    lock_time = source.description["stops"][-1]["time"] - LOCKED_DURATION
    indices = range(
        round((lock_time - UNLOCKED_DURATION) / FRAME_PERIOD),
        round((lock_time + LOCKED_DURATION + STOPPED_DURATION) / FRAME_PERIOD),
    )
    with contextlib.closing(ConsoleServer(source, Address.create(0))) as server, launch_browser() as browser:
        page = browser.new_page(viewport=PAGE_SIZE)
        page.goto(f"{server.address.url}#high-quality")
        for index in indices:
            time = f"{index * FRAME_PERIOD:g}"
            if index == round(lock_time / FRAME_PERIOD):
                page.keyboard.press("l")
            page.get_by_role("slider").fill(time)
            page.get_by_role("slider").blur()
            page.locator(f"#viewport[data-time='{time}']").wait_for(timeout=120_000)
            frames.append(Image.open(io.BytesIO(page.screenshot())))
    return frames


def write_images(frames: list[Image.Image], output_directory: Path) -> None:
    frames[-1].save(output_directory / "console-stopped.webp", quality=85)
    first, *others = (frame.resize(ANIMATION_SIZE, Image.Resampling.LANCZOS) for frame in frames)
    durations = [round(1000 * FRAME_PERIOD)] * len(others) + [1500]
    first.save(
        output_directory / "console.webp", append_images=others, duration=durations, quality=42, method=4
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as run_directory:
        record_run(Path(run_directory))
        write_images(capture_frames(Path(run_directory)), REPOSITORY / "docs/images")
