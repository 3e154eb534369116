"""Each command that reads a file, at a usual size and at ten times that; then the live graph's clients.

bench_control.py times `evaluate`, `tune` and `study`; bench_training.py and bench_calibration.py the rest.
"""

import argparse
import contextlib
import itertools
import os
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import numpy as np
from timing import print_table, run_command

sys.path.insert(0, str(Path(__file__).parents[1]))
from support import stereo_files, stereo_scenes, synthetic_gestures
from support.commands import finish_command, read_until, start_command
from support.synthetic_run import build_pose_columns, compute_heart_positions, write_bag

from stillheart_core.gestures.camera import suturing_video
from stillheart_core.images import decode_image

USUAL_SECONDS = 20
FILE_COMMANDS = (
    "track left.avi right.avi --calibration left.yaml right.yaml --pixel {pixel} --out motion.csv",
    "evaluate --motion motion.csv",
    "campaign --motion motion.csv --controller predictive --sample {size} --out campaign",
    "replay source --deterministic --out run",
    "report run/bag --out report",
    "report run/bag --out video --video",
    "export run --out signals.csv",
    "identify run/bag --out arm_model.yaml",
    "register points.csv --units mm --tracker-frame camera --arm-frame base",
    "gestures label suturing.avi --out video_labels",
    "gestures score labels.txt labels.txt",
    "gestures skill arms.csv --labels labels.txt",
)


def write_inputs(size):
    """Write `size` times the usual inputs in the working directory. Return the pixel to track."""
    times = np.arange(25 * USUAL_SECONDS * size) / 25
    sequence = stereo_scenes.render_sequence(stereo_scenes.generate_heart_path(1, 100), seed=1)
    # Forwards and then backwards, so that the motion has no jump.
    pairs = (sequence.pairs + sequence.pairs[-2:0:-1]) * (len(times) // 198 + 1)
    for name, images in zip(("left", "right"), zip(*pairs[: len(times)], strict=True), strict=True):
        stereo_files.write_video(f"{name}.avi", images)
        Path(f"{name}.yaml").write_text(stereo_files.format_calibration(getattr(sequence.camera, name)))
    target = build_pose_columns(times, compute_heart_positions(times), 0.04)
    write_bag(Path("source"), [{"/stillheart/target": target}])
    frames = [decode_image(jpeg) for jpeg, _ in itertools.islice(suturing_video(200), 10 * USUAL_SECONDS)]
    stereo_files.write_video("suturing.avi", frames * size, 10.0)
    rows, classes = synthetic_gestures.generate_trial(0, 3 * size)
    synthetic_gestures.write_table(Path("arms.csv"), rows)
    Path("labels.txt").write_text("".join(f"{synthetic_gestures.LABELS[index]}\n" for index in classes))
    points = np.random.default_rng(0).uniform(-20, 20, (10 * size, 3))
    header = [f"{frame}_{axis}" for frame in ("tracker", "arm") for axis in "xyz"]
    synthetic_gestures.write_table(Path("points.csv"), np.c_[points, points + 50], header)
    return " ".join(map(str, sequence.pixel))


def time_console():
    """Return the seconds until a recording's page is served."""
    start = time.perf_counter()
    with start_command(os.environ | {"PYTHONUNBUFFERED": "1"}, "console", "run") as process:
        urllib.request.urlopen(read_until(process, "http://").split()[-1]).close()
        return time.perf_counter() - start


def time_file_commands(size):
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        pixel = write_inputs(size)
        costs = [run_command(*command.format(pixel=pixel, size=size).split()) for command in FILE_COMMANDS]
        return [(cost.seconds, cost.peak_mb) for cost in costs] + [(time_console(), "")]


def time_clients():
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        Path("lab.yaml").write_text("/**: {ros__parameters: {target.latency: 0.0}}")
        words = "run --rehearse --tracker external --no-console --parameters lab.yaml"
        start = time.perf_counter()
        with start_command(os.environ | {"PYTHONUNBUFFERED": "1"}, *words.split()) as process:
            read_until(process, "ready to engage")
            yield "run, until ready to engage", time.perf_counter() - start
            for command in ("doctor --parameters lab.yaml", "engage", "release"):
                start = time.perf_counter()
                status, output = finish_command(os.environ, *command.split(), "--rehearse")
                assert status == 0, output
                yield command.split()[0], time.perf_counter() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--sizes", type=int, nargs="+", default=[1, 10], help=f"multiples of {USUAL_SECONDS} s"
    )
    sizes = parser.parse_args().sizes
    rows = zip((*FILE_COMMANDS, "console run"), *map(time_file_commands, sizes), strict=True)
    columns = [f"{USUAL_SECONDS * size} s: {unit}" for size in sizes for unit in ("s", "MB")]
    print_table("Commands", ["stillheart ...", *columns], [(name, *sum(costs, ())) for name, *costs in rows])
    print_table("In rehearsal", ["stillheart ...", "s"], list(time_clients()))
