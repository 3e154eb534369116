"""The console's first picture, latency, CPU and memory, and the deadlines missed while pages are open.

It runs `stillheart demo --tracker stereo` and opens the pages in headless Chromium, without a GPU.
"""

import argparse
import json
import os
import signal
import sys
import tempfile
import time
from pathlib import Path
from threading import Thread

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.browser import LAPTOP, launch_browser
from support.commands import read_until, start_command
from support.processes import find_node_processes

# A frame is on the screen by the animation frame after it was drawn.
PROBE_SCRIPT = """
window.ages = [];
let previousStamp;
addEventListener("frame-rendered", ({ detail }) => {
  const stamp = detail.views.raw?.stamp;
  if (stamp && stamp !== previousStamp) {
    requestAnimationFrame(() => {
      window.firstPicture ??= performance.now();
      ages.push(Date.now() - 1000 * stamp);
    });
  }
  previousStamp = stamp;
});
"""


def read_usage(process_id):
    """Return the wall time and the process's CPU time, s, and its resident memory, MB."""
    fields = Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()
    cpu_time = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return np.array([time.monotonic(), cpu_time, int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 1e6])


def read_heap_size(page):
    session = page.context.new_cdp_session(page)
    session.send("HeapProfiler.collectGarbage")
    return session.send("Runtime.getHeapUsage")["usedSize"] / 1e6


def measure_pages(pages, process_id, duration):
    for page in pages:
        page.evaluate("ages.length = 0")
    start_heap, start = read_heap_size(pages[0]), read_usage(process_id)
    pages[0].wait_for_timeout(1000 * duration)
    end = read_usage(process_id)
    ages = np.concatenate([page.evaluate("ages.splice(0)") for page in pages])
    elapsed, cpu_time, _ = end - start
    print(
        f"{len(pages)} page(s), {elapsed:.0f} s: capture to page {np.median(ages):.0f} ms median, "
        f"{np.percentile(ages, 95):.0f} ms p95; {len(ages) / elapsed / len(pages):.1f} images/s; "
        f"server {100 * cpu_time / elapsed:.1f}% of a core, {start[2]:.1f} -> {end[2]:.1f} MB; "
        f"page heap {start_heap:.1f} -> {read_heap_size(pages[0]):.1f} MB"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--duration", type=float, default=10.0, help="seconds with three pages open")
    parser.add_argument("--no-webgl", action="store_true", help="leave out the 3-D view")
    parser.add_argument("--tracker", default="stereo", help="pose shows the gesture camera, and costs less")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as directory,
        launch_browser(*(["--disable-3d-apis"] if options.no_webgl else [])) as browser,
        start_command(
            os.environ | {"PYTHONUNBUFFERED": "1"},
            *("demo", "--tracker", options.tracker, "--motion", "heart"),
            *["--no-gestures"] * (options.tracker == "stereo"),
            *("--duration", "inf", "--out", directory),
        ) as demo,
    ):
        url = read_until(demo, "Console: ").split()[-1]
        # The demo's status lines would fill the pipe during a long run.
        drain = Thread(target=demo.stdout.read)
        drain.start()
        pages = []
        for page_count, duration in ((1, 10.0), (3, options.duration)):
            while len(pages) < page_count:
                pages.append(page := browser.new_page(viewport=LAPTOP))
                page.add_init_script(PROBE_SCRIPT)
                page.goto(url)
                page.wait_for_function("() => window.firstPicture")
                print(f"First picture of page {len(pages)}: {page.evaluate('firstPicture'):.0f} ms")
                page.wait_for_timeout(2000)
            measure_pages(pages, find_node_processes(demo.pid)["console"], duration)
        for page in pages:
            page.close()
        demo.send_signal(signal.SIGINT)
        drain.join()
        demo.wait()
        metrics = json.loads(Path(directory, "metrics.json").read_text())
        print(f"Missed deadlines: {metrics['missed_deadlines']}; stops: {metrics['stops']}")


if __name__ == "__main__":
    main()
