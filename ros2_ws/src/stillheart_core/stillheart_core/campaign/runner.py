"""Warms one scenario up for each heart, tracker and controller, then copies it for each fault and phase."""

import math
from collections.abc import Iterator
from enum import StrEnum, auto
from typing import NamedTuple

import numpy as np

from stillheart_core.arm.simulated import ArmSettings
from stillheart_core.arrays import Floats
from stillheart_core.bridge.gate import State
from stillheart_core.bridge.settings import BridgeSettings
from stillheart_core.campaign.faults import NO_FAULT, Event, FaultModel
from stillheart_core.campaign.scenario import START, Scenario
from stillheart_core.control.control_loop import ControlSettings
from stillheart_core.motion import Motion
from stillheart_core.simulation.sensing import TrackerModel

WARM_UP_TIME, ONSET_WINDOW = 20.0, 4.0
"""Faults start at random times within one breath after the warm-up, s."""
MAX_RUN_TIME, HELD_TIME, SHORT_RUN_TIME = 4.0, 4.0, 1.0
"""A run ends once the arm is held. Its clearance is then computed, without simulation, for `HELD_TIME` s."""
DURATION = 45.0
TIP_DEPTH, GRASP_DEPTH = 0.1237, 0.0005


class Task(StrEnum):
    HANDS_OFF = auto()
    AT_TISSUE = auto()
    GRASPING = auto()


class Setup(NamedTuple):
    motion: Motion
    tracker: TrackerModel
    control: ControlSettings
    bridge: BridgeSettings
    arm: ArmSettings
    shaft_angle: float
    """From the tissue normal, degrees."""
    seed: int
    faults: tuple[FaultModel, ...] = ()
    works_at_tissue: bool = False
    """Whether the tracker faults are also injected with the surgeon at the tissue."""
    is_stereo: bool = False
    """Whether poses come from the stereo tracker on rendered video."""


class Result(NamedTuple):
    """One run. Figures are NaN if the bridge was not engaged at the onset; `reason` then says why."""

    heart: str
    tracker: str
    controller: str
    shaft_angle: float
    task: Task
    fault: str
    onset_s: float
    engaged: bool
    reason: str
    stand_off_mm: float = math.nan
    clearance_mm: float = math.nan
    added_mm: float = math.nan
    """At the tissue: how much deeper, or in a grasp further either way, the tip gets than with no fault."""
    stop_delay_s: float = math.nan


def build_scenario(setup: Setup, duration: float = DURATION) -> Scenario:
    """The arm's base is tilted about the tip's home position."""
    angle = math.radians(setup.shaft_angle)
    base = {
        "base_frame": "world",
        "base_position": (TIP_DEPTH * math.sin(angle), 0.0, TIP_DEPTH * (math.cos(angle) - 1)),
        "base_orientation": (0.0, math.sin(angle / 2), 0.0, math.cos(angle / 2)),
    }
    arm = setup.arm.replace_values(base) if angle else setup.arm
    scenario_type = Scenario
    if setup.is_stereo:
        # Deferred, since only these runs need OpenCV.
        from stillheart_core.campaign.stereo import StereoScenario as scenario_type
    return scenario_type(setup.motion, setup.tracker, setup.control, setup.bridge, arm, duration, setup.seed)


def run_setup(setup: Setup, phase_count: int) -> list[Result]:
    """Inject each fault at `phase_count` onsets."""
    faults = setup.faults
    rng, scenario = np.random.default_rng(setup.seed), build_scenario(setup).run_for(WARM_UP_TIME)
    results = [_describe_warm_up(setup, scenario)]
    surgeon = scenario.clone() if setup.works_at_tissue else None
    onsets = (np.arange(phase_count) + rng.random((len(faults), phase_count))) * ONSET_WINDOW / phase_count
    runs = []
    for onset, (index, _) in sorted((float(onset), index) for index, onset in np.ndenumerate(onsets)):
        scenario.run_for(max(WARM_UP_TIME + onset - scenario.time, 0.02))
        runs.append((index, _run_fault(setup, scenario, Task.HANDS_OFF, faults[index])))
    results += [result for _, result in sorted(runs, key=lambda run: run[0])]
    if surgeon:
        results += _run_at_tissue(setup, surgeon, [fault for fault in faults if fault.is_tracker_fault], rng)
    return results


def run_until_held(scenario: Scenario, max_time: float = MAX_RUN_TIME) -> Floats:
    """Return the tip's offsets from the true target from now on, including the time after the arm is held."""
    start, log = scenario.time, scenario.log
    while scenario.time < start + max_time:
        if scenario.run_for(0.05).log.sent and log.sent[-1][1].hold:
            times = scenario.time + np.arange(0.0, HELD_TIME, 0.01)
            held = scenario.get_tips(scenario.time - 0.015)[1][-1] - scenario.compute_truth(times)
            return np.concatenate([scenario.compute_offsets(start), held])
    return scenario.compute_offsets(start)


def _run_at_tissue(
    setup: Setup, scenario: Scenario, faults: list[FaultModel], rng: np.random.Generator
) -> Iterator[Result]:
    scenario.lower_tip(-GRASP_DEPTH)
    for task in (Task.AT_TISSUE, Task.GRASPING):
        if task is Task.GRASPING:
            scenario.close_jaw()
        healthy = _measure_load(run_until_held(scenario.clone(), 2.0), task)
        for fault in faults:
            yield _run_fault(setup, scenario.run_for(rng.uniform(0.02, 0.2)), task, fault, healthy)


def _measure_load(offsets: Floats, task: Task) -> float:
    errors = offsets[:, 2] + GRASP_DEPTH
    return float(np.max(np.abs(errors) if task is Task.GRASPING else -errors))


def _describe_warm_up(setup: Setup, scenario: Scenario) -> Result:
    """The fault-free time since the first command counts as one run."""
    result = _describe_onset(setup, scenario, Task.HANDS_OFF, "engaging")
    if not scenario.log.sent:
        return result
    clearance = scenario.compute_offsets(scenario.log.sent[0][0] - START)[:, 2].min()
    return result._replace(clearance_mm=round(1000 * float(clearance), 2))


def _describe_onset(setup: Setup, origin: Scenario, task: Task, fault_name: str) -> Result:
    tracker, report = setup.tracker, origin.bridge.build_report(origin.now)
    return Result(
        setup.motion.name,
        f"{'stereo, ' * setup.is_stereo}{tracker.rate_hz:g} Hz, {1000 * tracker.delay:g} ms",
        setup.control.controller,
        setup.shaft_angle,
        task,
        fault_name,
        round(origin.time, 3),
        report.state is State.ENGAGED,
        report.reason,
    )


def _run_fault(setup: Setup, origin: Scenario, task: Task, fault: FaultModel, healthy: float = 0.0) -> Result:
    result = _describe_onset(setup, origin, task, fault.name)
    if not result.engaged:
        return result
    scenario = origin.clone().inject_fault(fault)
    offsets = run_until_held(
        scenario,
        SHORT_RUN_TIME if fault.event is Event.MASTER_GLITCHES or fault == NO_FAULT else MAX_RUN_TIME,
    )
    stop_times = (time for time, later in scenario.log.reports if not later.state.is_following)
    stop_fault = scenario.bridge.stop_fault
    return result._replace(
        reason=stop_fault.reason.label if stop_fault else "watchdog" if scenario.watchdog.tripped else "",
        stand_off_mm=round(1000 * origin.bridge.build_safety_report(origin.now).stand_off, 2),
        clearance_mm=round(1000 * float(offsets[:, 2].min()), 2),
        added_mm=math.nan
        if task is Task.HANDS_OFF
        else round(1000 * (_measure_load(offsets, task) - healthy), 2),
        stop_delay_s=round(next(stop_times, math.nan) - START - origin.time, 3),
    )
