"""The simulated arm, its lead, and one arm against two. `--live` uses real processes, for a quiet machine."""

import math
import os
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

import numpy as np
from support.offline_run import START, OfflineRun
from timing import print_table

from stillheart.graph.description import resolve_simulation_parameters
from stillheart.graph.routing import build_settings
from stillheart_core import load_controller
from stillheart_core.arm.lead import ArmModel
from stillheart_core.arm.simulated import ArmSettings, SimulatedArm
from stillheart_core.control.virtual_tool import VirtualTool
from stillheart_core.evaluation.protocols import run_whole
from stillheart_core.geometry import ZERO
from stillheart_core.motion import load_motion
from stillheart_core.paths import get_data_directory
from stillheart_core.plant import Plant

PERIOD = 0.004
CASES = {
    "one arm": (("PSM1",), False),
    "one arm, teleoperated": (("PSM1",), True),
    "two arms, teleoperated": (("PSM1", "PSM2"), True),
}


def load_motions():
    paths = [get_data_directory() / "hamlyn" / f"measures{name}.mat" for name in ("Phantom", "Invivo")]
    return [load_motion(source) for source in [path for path in paths if path.exists()] or ["heart"]]


def compute_following_error(model, forces):
    """Return the RMS distance, mm, of the simulated arm from a virtual tool that `forces` drive."""
    arm = SimulatedArm(ArmSettings(homed=True), 0.0)
    start, errors = arm.measured_cp(), []
    tool = VirtualTool(Plant(), 0.0, start.position)
    for index, force in enumerate(np.repeat(forces, 10, axis=0).tolist()):
        tool.apply_force(index * PERIOD, force)
        state = tool.compute_state(index * PERIOD)
        arm.servo_cp(index * PERIOD, start._replace(position=model.compute_setpoint(*state)))
        errors.append(math.dist(arm.measured_cp().position, state.position))
    return 1e3 * math.sqrt(np.mean(np.square(errors[len(errors) // 2 :])))


def measure_lead(motions):
    identified = build_settings(resolve_simulation_parameters([], {}), "dvrk_bridge").arm_model
    models = {"none": ArmModel(lag=ZERO, delay=0.0), "published lags": ArmModel(), "identified": identified}
    forces = [run_whole(load_controller(), motion).forces for motion in motions]
    rows = [
        (name, *(compute_following_error(model, each) for each in forces)) for name, model in models.items()
    ]
    print_table("The arm's distance from the virtual tool, mm", ("lead", *(m.name for m in motions)), rows)


def measure_offline_graph(motions):
    rows = []
    for motion in motions:
        for name, (arms, teleoperate) in CASES.items():
            run = OfflineRun(arms, motion, motion.duration, scripted_operator={"teleoperate": teleoperate})
            start = time.process_time()
            run.advance_by(motion.duration)
            speed = motion.duration / (time.process_time() - start)
            errors = [
                1e3 * run.compute_rmse(index, START + motion.duration / 2) for index in range(len(arms))
            ]
            states = " ".join(graph.bridge.state for graph in run.graphs)
            rows.append((motion.name, name, " ".join(f"{error:.3f}" for error in errors), states, speed))
    print_table("Offline graph", ("motion", "case", "RMSE, mm", "final state", "x real time, CPU"), rows)


def measure_live_graph(duration=20.0):
    from graph.harness import Rig
    from graph.live_arm import LiveArm
    from stillheart_msgs.msg import Command

    from stillheart.ros import topics

    rows = []
    for name, (arms, teleoperate) in CASES.items():
        with tempfile.TemporaryDirectory() as directory:
            rig = Rig(Path(directory))
            try:
                options = {"scripted_operator": {"teleoperate": teleoperate}}
                live_arms = [LiveArm(rig, arms, index, **options) for index in range(len(arms))]
                commands = [rig.watch_topic(Command, arm.get_topic(topics.COMMAND)) for arm in live_arms]
                live_arms[0].start_nodes().wait_for_minimum_stand_off()
                start, cpu_start = time.time(), read_cpu_time(rig)
                end = live_arms[0].wait_for_samples(duration)
                load = 100 * (read_cpu_time(rig) - cpu_start) / (end - start)
            finally:
                rig.close()
        latencies = 1e3 * np.array(
            [m.previous_latency for each in commands for t, m in each if start < t < end]
        )
        rows.append((name, load, np.percentile(latencies, 99), int(np.sum(latencies > 20))))
    print_table("Live graph", ("case", "% of a core", "tick to command p99, ms", "missed deadlines"), rows)


def read_cpu_time(rig):
    paths = [Path(f"/proc/{process.pid}/stat") for process in rig.processes.running.values()]
    return sum(int(field) for path in paths for field in path.read_text().split()[13:15]) / os.sysconf(
        "SC_CLK_TCK"
    )


if __name__ == "__main__":
    if "--live" in sys.argv:
        measure_live_graph()
    else:
        measure_lead(load_motions())
        measure_offline_graph(load_motions())
