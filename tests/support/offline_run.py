"""One or two arms of the offline graph on a motion, with the simulation's parameters."""

import numpy as np

from stillheart.graph.description import build_arm_options, resolve_simulation_parameters
from stillheart.graph.routing import build_settings, get_arms
from stillheart_core.geometry import rotate_vector
from stillheart_core.motion import load_motion
from stillheart_core.simulation.offline_graph import OfflineGraph
from stillheart_core.simulation.offline_group import OfflineGroup
from stillheart_core.simulation.scene import position_motion
from stillheart_core.simulation.sensing import TrackerModel
from stillheart_core.timing.liveness import Timing

START = 1000.0


def create_group(parameters, start=START):
    def create_graph(names):
        control, bridge, arm, operator = (
            build_settings(parameters, names.get_node_name(executable), executable)
            for executable in ("compensation_controller", "dvrk_bridge", "dvrk_sim", "scripted_operator")
        )
        return OfflineGraph(control, bridge, arm, start, operator)

    return OfflineGroup([create_graph(names) for names in get_arms(parameters)])


class OfflineRun:
    def __init__(self, arms=("PSM1",), motion="heart", duration=60.0, seed=0, **options):
        self.group = create_group(resolve_simulation_parameters([], build_arm_options(arms, ()) | options))
        self.graphs, self.now = self.group.graphs, START
        self.motion = position_motion(load_motion(motion) if isinstance(motion, str) else motion)
        captures = np.arange(0.0, duration, 0.04)
        observations = TrackerModel().observe(captures, self.motion.at(captures), np.random.default_rng(seed))
        self._frames = list(zip(*(column.tolist() for column in observations), strict=True))[::-1]

    def advance_by(self, duration):
        self.now += duration
        while self._frames and START + self._frames[-1][0] <= self.now:
            arrival, capture, position = self._frames.pop()
            self.group.advance(START + arrival)
            timing = Timing(START + arrival, START + capture, arrival - capture)
            self.group.handle_target(timing, self.graphs[0].arm_frame, tuple(position))
        self.group.advance(self.now)
        return self

    def get_tips(self, index, since):
        """Return the times and the tip's positions of one arm."""
        samples = [(time, pose) for time, pose in self.graphs[index].log.measured if time >= since]
        offsets = [rotate_vector(pose.orientation, (0.0, 0.0, 0.0102)) for _, pose in samples]
        return np.array([time for time, _ in samples]), np.array([p.position for _, p in samples]) + offsets

    def compute_rmse(self, index, since):
        """Return the RMS distance, m, of the tip from the true target plus the reported offset."""
        times, tips = self.get_tips(index, since)
        report_times, reports = zip(*self.graphs[index].log.reports, strict=True)
        offsets = [np.interp(times, report_times, axis) for axis in np.transpose([r.offset for r in reports])]
        errors = tips - self.motion.at(times - START) - np.transpose(offsets)
        return float(np.sqrt(np.mean(np.sum(errors**2, axis=1))))
