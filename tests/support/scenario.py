"""Offline scenarios with the simulation's parameters, for the bridge's tests and benchmarks."""

import functools

import numpy as np

from stillheart.graph.description import resolve_simulation_parameters
from stillheart.graph.routing import build_settings
from stillheart_core.campaign import runner
from stillheart_core.campaign.faults import FAULTS
from stillheart_core.campaign.hearts import generate_sized_heart
from stillheart_core.campaign.scenario import START
from stillheart_core.motion import Motion, load_motion
from stillheart_core.motion.generator import generate_beat_times
from stillheart_core.simulation.sensing import TrackerModel

_PARAMETERS = resolve_simulation_parameters([], {})
CONTROL, BRIDGE, ARM = (
    build_settings(_PARAMETERS, node) for node in ("compensation_controller", "dvrk_bridge", "dvrk_sim")
)
STILL = Motion("still", 25.0, np.zeros((100, 3)))


def build_scenario(
    motion="heart",
    *,
    controller="predictive",
    bridge=None,
    arm=None,
    tracker=None,
    shaft_angle=0.0,
    duration=45.0,
):
    """`bridge` and `arm` are parameter overrides. `target.*` also goes to the controller."""
    bridge = {"envelope.min_motion": 0.0, **(bridge or {})} if motion is STILL else bridge or {}
    shared = {name: value for name, value in bridge.items() if name.startswith("target.")}
    setup = runner.Setup(
        load_motion(motion) if isinstance(motion, str) else motion,
        tracker or TrackerModel(noise=0.0 if motion is STILL else TrackerModel.noise),
        CONTROL.replace_values({"controller": controller, **shared}),
        BRIDGE.replace_values(bridge),
        ARM.replace_values(arm or {}),
        shaft_angle,
        seed=0,
    )
    return runner.build_scenario(setup, duration)


@functools.cache
def _warm_up(motion, shaft_angle):
    return build_scenario(motion, shaft_angle=shaft_angle, duration=70.0).run_for(
        12 if motion is STILL else 20
    )


def copy_warm_scenario(motion="heart", shaft_angle=0.0):
    """Return an engaged scenario whose stand-off has settled, with an empty log."""
    return _warm_up(motion, shaft_angle).clone()


@functools.cache
def generate_heart(size_mm, rhythm="sinus", seed=0):
    beats = generate_beat_times(np.random.default_rng(seed), 70.0, 0.8, rhythm)
    return generate_sized_heart(f"{rhythm} {size_mm} mm", size_mm / 1000, beats, 70.0, seed)


def compute_rmse_mm(scenario, since):
    """Against the true target plus the offset that the bridge reports."""
    times = scenario.get_tips(since)[0]
    stamps = [time - START for time, _ in scenario.log.reports]
    offsets = np.array([report.offset for _, report in scenario.log.reports])
    errors = scenario.compute_offsets(since) - np.transpose(
        [np.interp(times, stamps, axis) for axis in offsets.T]
    )
    return 1000 * float(np.sqrt(np.mean(np.sum(errors**2, axis=1))))


def inject_at_each_phase(scenario, fault, phase_count=6, span=2.0, max_time=runner.MAX_RUN_TIME):
    """Yield a finished copy of `scenario` and its minimum clearance, for each onset over `span` s."""
    for _ in range(phase_count):
        faulty = scenario.run_for(span / phase_count).clone().inject_fault(FAULTS.get(fault, fault))
        yield faulty, runner.run_until_held(faulty, max_time)[:, 2].min()


def get_stop_delay(scenario):
    """From the fault to the first set-point of the bridge's or the watchdog's retreat."""
    times = [time for time, report in scenario.log.reports if not report.state.is_following]
    if "bridge" in scenario.frozen:
        times = [time for time, _ in scenario.log.sent]
    return times[0] - START - scenario.fault_time
