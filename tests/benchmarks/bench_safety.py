"""Figures of docs/results/safety.md. Each argument names a `measure_*` function, such as `tracking`."""

import itertools
import sys
import time
from collections import Counter
from pathlib import Path
from unittest import mock

sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np
from support.fuzz_bridge import find_violations
from support.scenario import (
    BRIDGE,
    CONTROL,
    build_scenario,
    compute_rmse_mm,
    copy_warm_scenario,
    generate_heart,
    get_stop_delay,
    inject_at_each_phase,
)

from stillheart_core.bridge.shadow import Shadow
from stillheart_core.bridge.stand_off import StandOff
from stillheart_core.bridge.tissue import Tissue
from stillheart_core.bridge.tissue_monitor import Observation
from stillheart_core.campaign.faults import FAULTS, FaultModel
from stillheart_core.campaign.hearts import build_default_hearts, draw_beat_times, generate_sized_heart
from stillheart_core.campaign.plan import TRACKERS
from stillheart_core.campaign.scenario import START, UP
from stillheart_core.control.control_loop import TRANSIT_TIME, ControlLoop, ToolState
from stillheart_core.motion import load_motion
from stillheart_core.simulation.scene import HEART_POSITION
from stillheart_core.simulation.sensing import TrackerModel
from stillheart_core.timing.liveness import Timing

HOUR, FALSE_STOP_SEED = 3600.0, 71
DRIFT_PERIOD = 600.0
"""The tissue drifts 5 mm along its normal and back in this time, s."""


def load_hamlyn_traces():
    return [heart for heart in build_default_hearts(5.0, 0) if " mm" not in heart.name]


def measure_tracking():
    """Stand-off and RMSE, beside the same run with a fixed stand-off and no floor."""
    for motion in (*load_hamlyn_traces(), load_motion("heart"), load_motion("sinusoids")):
        scenario = build_scenario(motion).run_for(29.9)
        with (
            mock.patch.object(StandOff, "update_requirement"),
            mock.patch.object(StandOff, "constrain_path", lambda _, tool, *__, **___: tool),
            mock.patch.object(StandOff, "start_descent"),
        ):
            unprotected_rmse = compute_rmse_mm(build_scenario(motion).run_for(29.9), 24)
        stand_offs = [1000 * report.offset[2] for _, report in scenario.log.reports]
        settled, rmse = stand_offs[1000:], compute_rmse_mm(scenario, 24)
        median, maximum, widened = np.median(settled), max(settled), np.mean(np.array(settled) > 5.5)
        print(f"{motion.name}: {scenario.bridge.state}; stand-off from 20 s: median {median:.1f} mm,")
        print(f"  maximum {maximum:.1f} mm, over 5.5 mm for {widened:.0%} of the time")
        print(f"  RMSE {rmse:.3f} mm, against {unprotected_rmse:.3f} mm")


def measure_engaging():
    """The first 8 s on large hearts, with the simulator's `watch_time` of 0.2 s."""
    for size in (10, 20, 30, 40):
        outcomes, clearances = Counter(), []
        for seed, rhythm, delay in itertools.product(
            (1, 2), ("sinus", "ectopic", "fibrillation"), (0.04, 0.2)
        ):
            heart, tracker = generate_heart(size, rhythm, seed), TrackerModel(delay=delay)
            scenario = build_scenario(heart, tracker=tracker, duration=9.0).run_for(8)
            fault = scenario.bridge.find_fault(scenario.now)
            outcomes[f"{scenario.bridge.state} {fault.reason.label if fault else ''}".strip()] += 1
            clearances.append(1000 * scenario.compute_offsets()[:, 2].min())
        print(f"{size} mm: minimum clearance {min(clearances):.1f} mm; {dict(outcomes)}")


def measure_coughs(onset_count=8):
    """Touches by a cough of 10 mm in 0.3 s on the Hamlyn traces, and what an ideal detector would leave.

    That detector retreats on the first pose that includes 1 mm of the cough, with no false alarm.
    """
    for stand_off, tracker in ((0.005, TRACKERS[0]), (0.005, TRACKERS[1]), (0.007, TRACKERS[0])):
        counts = Counter()
        for motion in load_hamlyn_traces():
            scenario = build_scenario(motion, tracker=tracker, bridge={"stand_off": stand_off}).run_for(20)
            for _ in range(onset_count):
                actual, ideal = (
                    copy.inject_fault(FAULTS["cough_slow"])
                    for copy in (scenario.run_for(0.53).clone(), scenario.clone())
                )
                arrival = next(
                    arrival
                    for arrival, capture, *_ in ideal.feed.frames
                    if ideal.fault.compute_cough(capture - ideal.fault_time) > 0.001
                )
                ideal.run_for(arrival - ideal.time).release(ideal.now)
                for name, run in (("bridge", actual), ("ideal", ideal)):
                    has_touched = run.run_for(0.35).compute_offsets()[:, 2].min() <= 0
                    counts[f"{motion.name.split()[0]}, {name}"] += int(has_touched)
        print(f"stand_off {stand_off}, {tracker.rate_hz:g} Hz: of {4 * onset_count}, {dict(counts)}")


def measure_stops():
    for motion in load_hamlyn_traces()[3::4] or [load_motion("heart")]:
        for fault in ("tracker_lost", "jump_20mm", "controller_lost", "bridge_lost"):
            runs = [
                (get_stop_delay(run), low)
                for run, low in inject_at_each_phase(copy_warm_scenario(motion), fault, 37)
            ]
            delays, clearances = 1000 * np.transpose(runs)
            print(f"{motion.name}, {fault}: {delays.max():.0f} ms, {clearances.min():.1f} mm")


def measure_boundaries():
    """The minimum clearance for slides and coughs of each speed."""
    slides = [
        FaultModel(f"slide {speed} mm/s", slide=-0.025 * speed, duration=25.0) for speed in (0.15, 0.3, 1, 3)
    ]
    coughs = [FaultModel(f"10 mm in {rise} s", cough=0.01, duration=rise) for rise in (0.2, 0.3, 0.5)]
    for motion in (
        *load_hamlyn_traces()[7:],
        load_motion("heart"),
        load_motion("sinusoids"),
        generate_heart(10),
    ):
        for fault in slides + coughs:
            count = 2 if fault.slide else 6
            runs = inject_at_each_phase(
                copy_warm_scenario(motion), fault, count, 4.0, 40.0 if fault.slide else 2.0
            )
            stops, clearances = zip(*((bool(run.bridge.stop_fault), low) for run, low in runs), strict=True)
            result = f"{1000 * min(clearances):.1f} mm, {sum(stops)} of {count} stopped"
            print(f"{motion.name}, {fault.name}: {result}")


def measure_false_stops(duration=HOUR, seed=FALSE_STOP_SEED, size=0.008):
    """The controller and the bridge's checks on target and commands, with an ideal arm."""
    for index, rhythm in enumerate(("sinus", "ectopic", "fibrillation")):
        heart = generate_sized_heart(
            rhythm, size, draw_beat_times(rhythm, duration, seed + index), duration, seed + index
        )
        times = np.arange(0.0, duration, 0.04)
        drift = np.outer(0.0025 * np.cos(2 * np.pi * times / DRIFT_PERIOD), UP)
        tracker = TrackerModel(jitter=0.005, dropout=0.02)
        poses = tracker.observe(times, heart.at(times) + drift + HEART_POSITION, np.random.default_rng(seed))
        stand_offs, depths, faults = watch_poses(zip(*(column.tolist() for column in poses), strict=True))
        median, maximum = 1000 * np.percentile(stand_offs, (50, 100))
        print(f"{rhythm}: {len(faults)} ticks with a fault {faults[:1]}")
        print(f"  deepest pose {1000 * max(depths):.1f} mm under the envelope")
        print(f"  median stand-off {median:.1f} mm, maximum {maximum:.1f} mm", flush=True)


def watch_poses(poses):
    """Return the stand-off and the depth under the envelope at each pose after 20 s, and the faults."""
    control, shadow, tissue = ControlLoop(CONTROL, "bench"), Shadow(BRIDGE, 1), Tissue(BRIDGE)
    due, stand_offs, depths, faults = START, [], [], []
    for arrival, capture, position in poses:
        while due <= START + arrival:
            fault = shadow.advance(due) or tissue.find_fault(due)
            if due > START + 1 and (fault or not tissue.stand_off.is_reachable):
                faults.append(f"{due - START:.0f} s: {fault}")
            tool = ToolState(
                shadow.epoch, shadow.tool.rest, *shadow.tool.compute_state(due)[:2], shadow.tool.force
            )
            control.handle_tool_state(Timing(due, due, 0.0), "arm", tool)
            if command := control.step(due):
                timing = Timing(due, due + TRANSIT_TIME, -TRANSIT_TIME)
                tissue.add_command_deviation(due, shadow.handle_command(timing, command))
            due = control.get_next_tick_time(due)
        timing, position = Timing(START + arrival, START + capture, arrival - capture), tuple(position)
        control.handle_target(timing, "arm", position)
        widening = tissue.stand_off.required - tissue.stand_off.minimum
        if predictions := shadow.handle_target(timing, "arm", position, "arm", widening, engaged=True):
            tissue.add_pose(Observation(timing, position, *predictions, predictions[0], predictions[0]))
        if arrival > 20:
            stand_offs.append(tissue.stand_off.required)
            depths.append(tissue.envelope.excursion[1])
    return stand_offs, depths, faults


def measure_step():
    """The median duration of each periodic call."""
    scenario, totals = copy_warm_scenario(), {}

    def add_timer(name):
        method = getattr(scenario.bridge, name)

        def call_timed(*arguments):
            start = time.perf_counter()
            result = method(*arguments)
            totals.setdefault(name, []).append(time.perf_counter() - start)
            return result

        setattr(scenario.bridge, name, call_timed)

    for name in ("step", "handle_target", "handle_command", "build_report"):
        add_timer(name)
    scenario.run_for(10)
    for name, durations in totals.items():
        print(f"{name}: median {1e6 * np.median(durations):.1f} us, {len(durations) / 10:.0f} calls a second")


def measure_fuzz(count=2000):
    print(f"{sum(bool(find_violations(seed)) for seed in range(count))} of {count} sequences broke a limit")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("tracking", "step"):
        globals()[f"measure_{part}"]()
