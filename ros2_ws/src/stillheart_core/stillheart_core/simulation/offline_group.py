"""The offline graphs of several arms, stepped in time order."""

from collections.abc import Sequence

from stillheart_core.bridge.tracker_status import TrackerStatus
from stillheart_core.control.control_loop import FrameContext
from stillheart_core.geometry import Vector
from stillheart_core.simulation.offline_graph import OfflineGraph
from stillheart_core.timing.liveness import Timing


class OfflineGroup:
    """Several arms that share one target and one console. Master inputs and logs are each graph's own."""

    def __init__(self, graphs: Sequence[OfflineGraph]) -> None:
        self.graphs = list(graphs)
        for graph in graphs:
            graph.partners = [other for other in graphs if other is not graph]

    def advance(self, until: float) -> None:
        if len(self.graphs) == 1:
            self.graphs[0].advance(until)
            return
        times = [graph.get_next_event_time() for graph in self.graphs]
        while (now := min(times)) <= until:
            index = times.index(now)
            self.graphs[index].run_event(now)
            times[index] = self.graphs[index].get_next_event_time()

    def handle_target(self, timing: Timing, frame: str, position: Vector) -> None:
        for graph in self.graphs:
            graph.handle_target(timing, frame, position)

    def handle_tracker_status(
        self, timing: Timing, frame: str, status: TrackerStatus, context: FrameContext | None = None
    ) -> None:
        for graph in self.graphs:
            graph.handle_tracker_status(timing, frame, status, context)

    def handle_beat(self, timing: Timing) -> None:
        for graph in self.graphs:
            graph.handle_beat(timing)

    def handle_gesture(self, label: str) -> None:
        for graph in self.graphs:
            graph.handle_gesture(label)

    def handle_clutch(self, is_pressed: bool) -> None:
        for graph in self.graphs:
            graph.handle_clutch(is_pressed)

    def handle_pedal(self, timing: Timing, is_pressed: bool) -> None:
        for graph in self.graphs:
            graph.handle_pedal(timing, is_pressed)

    def handle_camera_pedal(self, is_pressed: bool) -> None:
        for graph in self.graphs:
            graph.handle_camera_pedal(is_pressed)
