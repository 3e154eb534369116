"""One long run of the whole graph, on an ectopic rhythm: stereo tracking, the console, gestures and a bag."""

import argparse
import subprocess
import sys
from pathlib import Path
from threading import Thread

from bench_console import read_heap_size
from live_run import run_demo
from support.browser import LAPTOP, launch_browser
from timing import print_table

WARM_UP_SAMPLE_COUNT = 180


def watch_page(url, seconds):
    with launch_browser() as browser:
        page = browser.new_page(viewport=LAPTOP)
        page.goto(url, timeout=0)
        for _ in range(6):
            page.wait_for_timeout(1000 * seconds / 6)
            print(
                f"Page: {page.locator('#state').text_content()}; heap {read_heap_size(page):.1f} MB",
                flush=True,
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30.0)
    parser.add_argument("--busy", type=int, default=0, help="processes that spin meanwhile")
    parser.add_argument("--out", type=Path, help="keep the bag and the report here")
    parser.add_argument("--page", action="store_true", help="keep the console open in headless Chromium")
    args = parser.parse_args()
    seconds = 60 * args.minutes
    words = [
        "--tracker",
        "stereo",
        "--motion",
        "ectopic",
        "--motion-duration",
        seconds + 30,
        "--duration",
        seconds,
    ]

    def open_page(url):
        if args.page:
            Thread(target=watch_page, args=(url, seconds - 60)).start()

    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(args.busy)]
    try:
        run = run_demo(*words, seconds=seconds - 2, out=args.out, handle_console=open_page)
    finally:
        for spinner in spinners:
            spinner.kill()

    keys = (
        "missed_deadlines",
        "latency_p99_ms",
        "latency_max_ms",
        "rate_hz",
        "set_point_jitter_p99_ms",
        "stops",
    )
    rows = [(key, run.metrics[key]) for key in keys] + [("rmse_mm", run.metrics["whole"]["rmse_mm"])]
    print_table(f"{args.minutes:g} minutes, {args.busy} busy processes", ["figure", "value"], rows)
    early, late = (
        run.samples[min(WARM_UP_SAMPLE_COUNT, len(run.samples) // 2)].private_megabytes,
        run.samples[-1].private_megabytes,
    )
    rows = [
        (name, cpu, late[name], 100 * (late[name] / early[name] - 1))
        for name, cpu in run.compute_cpu_percent().items()
    ]
    print_table("Each process", ["process", "% of a core", "private MB", "% growth after the warm-up"], rows)


if __name__ == "__main__":
    main()
