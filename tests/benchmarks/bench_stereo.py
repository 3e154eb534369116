"""The stereo tracker beside Lucas-Kanade and, with opencv-contrib, CSRT. Needs hamlyn and hamlyn-stereo.

Usage: bench_stereo.py [rendered] [real] [speed] [soak]; the default is the first three. `--csrt` adds CSRT,
which takes several minutes. `soak` tracks an hour of video. Set OPENBLAS_NUM_THREADS=1.
"""

import resource
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

import cv2
import numpy as np
from support import stereo_scenes as scenes
from timing import print_table

from stillheart_core.paths import get_data_directory
from stillheart_core.vision.tracker import StereoTracker

DATA = get_data_directory()
# docs/results/stereo.md lists the scenes and frames that the tracker was tuned on.
TEST_SCENES = [(100 + index, name) for index, name in enumerate(["Invivo", "Phantom"] * 3)]
RENDERED_FRAME_COUNT = 100
TUNED_FRAME_COUNT = 150
WINDOW = 49


class OurTracker:
    name = "stillheart"

    def __init__(self, sequence, _):
        self._tracker = StereoTracker(sequence.camera)
        self.result = self._tracker.select_target(*sequence.pairs[0], sequence.pixel)
        self.position = self.result.point.position

    def track_pair(self, pair):
        self.result = self._tracker.track_pair(*pair)
        return self.result.point.position if self.result.point else np.full(3, np.nan)


class LucasKanade:
    """Frame to frame in each eye. Like CSRT, it is given the first match."""

    name = "Lucas-Kanade"

    def __init__(self, sequence, position):
        self._camera, self.position = sequence.camera, position
        u, v, disparity = sequence.camera.project_points(position)
        self._pixels = np.float32([(u, v), (u - disparity, v)])
        self._states = [self._start_eye(*each) for each in zip(sequence.pairs[0], self._pixels, strict=True)]

    def track_pair(self, pair):
        (u, v), (right_u, _) = (self._track_eye(index, image) for index, image in enumerate(pair))
        return self._camera.triangulate_points((u, v, u - right_u))

    def _start_eye(self, image, _):
        return cv2.extractChannel(image, 1)

    def _track_eye(self, index, image):
        previous, self._states[index] = self._states[index], cv2.extractChannel(image, 1)
        self._pixels[index] = cv2.calcOpticalFlowPyrLK(
            previous, self._states[index], self._pixels[index : index + 1], None, winSize=(WINDOW, WINDOW)
        )[0]
        return self._pixels[index]


class Csrt(LucasKanade):
    name = "CSRT"

    def _start_eye(self, image, pixel):
        tracker, corner = cv2.TrackerCSRT.create(), np.round(pixel) - WINDOW // 2
        tracker.init(image, (*map(int, corner), WINDOW, WINDOW))
        return tracker, pixel - corner - WINDOW / 2

    def _track_eye(self, index, image):
        tracker, offset = self._states[index]
        is_found, (x, y, width, height) = tracker.update(image)
        return offset + np.array([x + width / 2, y + height / 2]) if is_found else (np.nan, np.nan)


TRACKERS = [OurTracker, LucasKanade] + [Csrt] * ("--csrt" in sys.argv)


def run_tracker(tracker_class, sequence, first_position=None):
    """Return the positions, and the CPU time of each pair in ms."""
    tracker = tracker_class(sequence, first_position)
    positions, times = [tracker.position], []
    for pair in sequence.pairs[1:]:
        start = time.process_time()
        positions.append(tracker.track_pair(pair))
        times.append(1e3 * (time.process_time() - start))
    return np.array(positions), times


def summarise_errors(differences):
    """Return the RMSE and the largest error in mm, and the percentage of pairs reported."""
    errors = 1e3 * np.linalg.norm(differences, axis=1)
    return (
        float(np.sqrt(np.nanmean(errors**2))),
        float(np.nanmax(errors)),
        100 * float(np.isfinite(errors).mean()),
    )


def measure_rendered():
    differences = {}
    for index, (seed, name) in enumerate(TEST_SCENES):
        path = scenes.load_hamlyn_trace(DATA, name, 3)[100 * index :][:RENDERED_FRAME_COUNT] * (1, -1, -1)
        clear = scenes.render_sequence(path, seed)
        cases = {mode: scenes.paste_shaft(clear, mode, 0.5 + index) for mode in ("hover", "sweep")}
        cases["needle driver"] = scenes.render_sequence(path, seed, tool_height=0.002)
        for case, sequence in {"clear": clear, **cases}.items():
            for tracker_class in TRACKERS if case in ("clear", "hover") else TRACKERS[:2]:
                positions, _ = run_tracker(tracker_class, sequence, sequence.truth[0])
                differences.setdefault((case, tracker_class.name), []).append(positions - sequence.truth)
    rows = [
        (*key, *summarise_errors(np.concatenate(runs)), max(summarise_errors(run)[0] for run in runs))
        for key, runs in differences.items()
    ]
    print_table(
        "Rendered, mm", ("case", "tracker", "RMSE", "largest", "reported %", "worst scene's RMSE"), rows
    )


def measure_real():
    pairs, rows = scenes.load_hamlyn_sequence(DATA, 0).pairs, []
    for index in range(4):
        sequence = scenes.load_hamlyn_sequence(DATA, index, pairs)
        clear_path, _ = run_tracker(OurTracker, sequence)
        shaft_cases = {
            mode: scenes.paste_shaft(sequence, mode, 1.0 + 1.5 * index, clear_path)
            for mode in ("hover", "sweep")
        }
        for tracker_class in TRACKERS:
            path = (
                clear_path
                if tracker_class is OurTracker
                else run_tracker(tracker_class, sequence, clear_path[0])[0]
            )
            offsets = path - sequence.truth
            differences = {"published trace": offsets - np.nanmean(offsets, axis=0)}
            if tracker_class is not Csrt:
                backwards = sequence._replace(
                    pairs=pairs[::-1], pixel=sequence.camera.project_points(path[-1])[:2]
                )
                differences["backwards"] = run_tracker(tracker_class, backwards, path[-1])[0][::-1] - path
                for mode, case in shaft_cases.items():
                    differences[mode] = run_tracker(tracker_class, case, path[0])[0] - path
            rows += [
                (
                    case,
                    tracker_class.name,
                    index + 1,
                    *summarise_errors(values),
                    summarise_errors(values[TUNED_FRAME_COUNT:])[0],
                )
                for case, values in differences.items()
            ]
    columns = ("case", "tracker", "point", "RMSE", "largest", "reported %", "RMSE, frames 151 to 300")
    print_table("Real video, mm", columns, sorted(rows))


def measure_speed():
    path = scenes.load_hamlyn_trace(DATA, "Invivo", 3)[:25] * (1, -1, -1)
    large = scenes.render_sequence(path, 100, width=1920, height=1080, focal_length=2437.0)
    cases = {
        "360 x 288, real": scenes.load_hamlyn_sequence(DATA, 3, frame_count=100),
        "1080p, rendered": large,
        "1080p, not rectified": scenes.distort_sequence(large),
    }
    rows = []
    for name, sequence in cases.items():
        first_position = OurTracker(sequence, None).position
        for tracker_class in TRACKERS if sequence.camera.left.rectification_map is None else [OurTracker]:
            _, times = run_tracker(tracker_class, sequence, first_position)
            rows.append((name, tracker_class.name, float(np.mean(times)), float(np.percentile(times, 99))))
    print_table("CPU time per pair, ms", ("video", "tracker", "mean", "p99"), rows)


def measure_soak():
    """Play the real video forwards and backwards, and compare each later pass with the first."""
    sequence = scenes.load_hamlyn_sequence(DATA, 3)
    tracker, cycle = OurTracker(sequence, None), sequence.pairs[1:] + sequence.pairs[-2::-1]
    first_path = np.array([tracker.track_pair(pair) for pair in cycle])
    for count in range(2, 152):
        path = np.array([tracker.track_pair(pair) for pair in cycle])
        if count == 2 or count % 25 == 1:
            rmse, _, reported = summarise_errors(path - first_path)
            memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            minutes = count * len(cycle) / scenes.RATE / 60
            print(
                f"{minutes:.0f} min: {memory:.1f} MB, {rmse:.3f} mm from pass 1, {reported:g}% reported",
                flush=True,
            )


if __name__ == "__main__":
    cv2.setNumThreads(1)
    for section in [word for word in sys.argv[1:] if word != "--csrt"] or ["rendered", "real", "speed"]:
        globals()[f"measure_{section}"]()
