"""Accuracy and speed of the controllers, and the speed of the offline commands.

With no argument it times a controller's step. Otherwise it runs the named sections:
steps, hamlyn, free-heart, beat-faults, depth-noise, commands. `--peer PATH` adds the `predictive` controller
of another checkout, such as an earlier release, to the first three.
"""

import argparse
import importlib
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from timing import print_table, run_command

from stillheart_core.controllers import Controller, list_controller_names, load_controller
from stillheart_core.evaluation.metrics import compute_scores
from stillheart_core.evaluation.protocols import run_unseen, run_whole
from stillheart_core.evaluation.tuning import tune_pd
from stillheart_core.motion import MotionOptions, load_motion
from stillheart_core.motion.generator import generate_free_heart
from stillheart_core.motion.rhythms import load_beat_times
from stillheart_core.paths import find_hamlyn_files
from stillheart_core.simulation.closed_loop import Conditions
from stillheart_core.simulation.sensing import BeatMonitorModel, TrackerModel

RHYTHMS = ("sinus", "ectopic", "fibrillation")
PEER = "peer"
FREE_HEART_DURATION, FREE_HEART_WARM_UP = 55.0, 30.0


def load_peer(checkout):
    """Return `predictive` from another checkout, whose modules stay separate from ours."""
    ours = {name: sys.modules.pop(name) for name in list(sys.modules) if name.startswith("stillheart_core")}
    sys.path.insert(0, str(checkout / "ros2_ws/src/stillheart_core"))
    peer = importlib.import_module("stillheart_core").load_controller()
    sys.path.pop(0)
    sys.modules.update(ours)
    if not hasattr(peer, "observe_context"):
        peer.observe_context = Controller.observe_context.__get__(peer)
    return peer


def time_steps(peer):
    """CPU time for a frame and a command. The controllers take turns, so that load affects all alike."""
    heart = load_motion("free_ectopic", MotionOptions(duration=100.0, seed=7))
    cases = {name: (load_controller(name), 25, False) for name in list_controller_names()}
    cases |= {PEER: (peer, 25, False)} if peer else {}
    cases["predictive, 100 Hz"] = load_controller(rate_hz=100), 100, False
    cases["the same, beats and 8 neighbours"] = load_controller(rate_hz=100), 100, True
    rng, zero, costs = np.random.default_rng(0), np.zeros(3), {name: [] for name in cases}
    for second in range(int(heart.duration)):
        for name, (controller, rate_hz, has_context) in cases.items():
            times = second + np.arange(rate_hz) / rate_hz
            frames = heart.at(times)[:, None] + rng.normal(0, 0.0001, (rate_hz, 9, 3))
            beat_counts = np.searchsorted(heart.beat_times, [times - 1 / rate_hz, times]).T.tolist()
            for stamp, points, (first, end) in zip(times.tolist(), frames, beat_counts, strict=True):
                start = time.thread_time()
                if has_context:
                    controller.observe_context(stamp, 1e-8 * np.eye(3), points[1:])
                    for beat in heart.beat_times[first:end]:
                        controller.observe_beat(beat)
                controller.observe(stamp, points[0])
                controller.command(stamp + 0.042, zero, zero)
                costs[name].append(time.thread_time() - start)
    rows = []
    for name, (_, rate_hz, _) in cases.items():
        micros = 1e6 * np.array(costs[name])
        steady = micros[40 * rate_hz :]
        rows.append(
            (
                name,
                micros[: 30 * rate_hz].mean(),
                steady.mean(),
                np.percentile(steady, 99),
                steady.mean() * rate_hz / 1e4,
            )
        )
    print_table("One step, CPU µs", ["controller", "first 30 s", "after 40 s", "p99", "% of a core"], rows)


def score_hamlyn(peer, seeds=range(5)):
    cases = {name: (load_controller(name), Conditions()) for name in ("predictive", "rls", "ekf")}
    cases |= {"with neighbours": (load_controller(), Conditions(uses_neighbours=True))}
    cases |= {PEER: (peer, Conditions())} if peer else {}
    motions = [
        load_motion(file, MotionOptions(point=point))
        for file in find_hamlyn_files()
        for point in (1, 2, 3, 4)
    ]
    errors = np.array(
        [
            [
                compute_scores(
                    [run_unseen(controller, motion, seed, conditions)[0] for seed in seeds]
                ).rmse_mm
                for controller, conditions in [*cases.values(), (tune_pd(motion), Conditions())]
            ]
            for motion in motions
        ]
    )
    rows = [(motion.name, *row) for motion, row in zip(motions, errors.tolist(), strict=True)]
    rows += [
        ("mean", *errors.mean(axis=0)),
        ("mean ratio to tuned PD", *(errors / errors[:, -1:]).mean(axis=0)),
    ]
    print_table("Hamlyn, RMSE in mm", ["trace", *cases, "tuned PD"], rows)


def compute_free_heart_errors(seeds, rate_hz=60, control_rate_hz=25, monitor=None, controller=None, **heart):
    """Return the mean RMSE for each rhythm.

    Each seed has its own heart, noise and span of real beat times.
    """
    conditions = Conditions(
        tracker=TrackerModel(rate_hz, delay=0.08),
        control_rate_hz=control_rate_hz,
        beats=monitor or BeatMonitorModel(),
        uses_beats=bool(monitor),
    )
    controller, errors = controller or load_controller(rate_hz=control_rate_hz), np.zeros(len(RHYTHMS))
    for seed in seeds:
        for index, rhythm in enumerate(RHYTHMS):
            onsets = load_beat_times(rhythm, FREE_HEART_DURATION, offset=45.0 * seed)
            motion = generate_free_heart(
                np.random.default_rng(seed), FREE_HEART_DURATION, onsets=onsets, **heart
            )
            trace = run_whole(controller, motion, seed, conditions).slice_from(round(25 * FREE_HEART_WARM_UP))
            errors[index] += compute_scores([trace]).rmse_mm / len(seeds)
    return errors.tolist()


def score_free_heart(peer):
    cases = {f"{PEER}, {rate} Hz": {"rate_hz": rate, "controller": peer} for rate in (25, 60) if peer}
    cases |= {f"{rate} Hz": {"rate_hz": rate} for rate in (25, 50, 60, 100)}
    cases |= {f"60 Hz, control at {rate} Hz": {"control_rate_hz": rate} for rate in (30, 60)}
    cases |= {"60 Hz, beats": {"monitor": BeatMonitorModel()}}
    rows = [(name, *compute_free_heart_errors(range(4), **options)) for name, options in cases.items()]
    print_table("Free heart, tracker 80 ms late, RMSE in mm", ["case", *RHYTHMS], rows)


def score_beat_faults(peer):
    cases = {"no beats": {}, "nominal": {"monitor": BeatMonitorModel()}}
    cases |= {f"delay {ms} ms": cases["nominal"] | {"beat_delay": ms / 1000} for ms in (0, 100)}
    cases |= {f"jitter {ms} ms": cases["nominal"] | {"beat_jitter": ms / 1000} for ms in (10, 20)}
    faults = ("missed", 0.2), ("doubled", 0.3), ("latency", 0.1), ("latency", 0.4)
    cases |= {f"{name} {value}": {"monitor": BeatMonitorModel(**{name: value})} for name, value in faults}
    rows = [(name, *compute_free_heart_errors(range(2), **options)) for name, options in cases.items()]
    print_table("Free heart, 60 Hz, RMSE in mm", ["beats", *RHYTHMS], rows)


def score_depth_noise(peer):
    conditions, blind = Conditions(tracker=TrackerModel(depth_noise=0.0005)), load_controller()
    blind.observe_context = lambda *_: None
    motions = [
        load_motion(file, MotionOptions(point=point))
        for file in find_hamlyn_files()
        for point in (1, 2, 3, 4)
    ]
    rows = [
        (
            name,
            np.mean(
                [compute_scores(run_unseen(controller, motion, 0, conditions)).rmse_mm for motion in motions]
            ),
        )
        for name, controller in (("with covariance", load_controller()), ("without", blind))
    ]
    print_table("Hamlyn with 0.5 mm of depth noise", ["predictive", "mean RMSE, mm"], rows)


def time_commands(peer):
    runs = [
        f"{command} --motion heart --motion-duration {seconds}"
        for command in ("evaluate", "tune")
        for seconds in (30, 300)
    ]
    runs.append(
        "evaluate --motion heart --motion-duration 30 --delay 0.04 0.08 0.12 0.16 0.2 --noise 0.0001 "
        "0.0003 --seeds 20"
    )
    with tempfile.TemporaryDirectory() as directory:
        runs.append(f"study --motion heart --motion-duration 30 --out {directory}")
        rows = [(words.partition(" --out")[0], *run_command(*words.split())) for words in runs]
    print_table("Commands", ["stillheart ...", "s", "CPU s", "MB"], rows)


SECTIONS = {
    "steps": time_steps,
    "hamlyn": score_hamlyn,
    "free-heart": score_free_heart,
    "beat-faults": score_beat_faults,
    "depth-noise": score_depth_noise,
    "commands": time_commands,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", choices=list(SECTIONS))
    parser.add_argument("--peer", type=Path)
    arguments = parser.parse_args()
    peer_controller = load_peer(arguments.peer) if arguments.peer else None
    for section in arguments.sections or ["steps"]:
        SECTIONS[section](peer_controller)
