"""A scenario whose poses come from the stereo tracker, on rendered video of the heart and the tool."""

from functools import cached_property

from stillheart_core.arm.tool_shape import Segment, build_tool_segments
from stillheart_core.bridge.tracker_status import TrackerStatus
from stillheart_core.campaign.faults import Event
from stillheart_core.campaign.scenario import START, Scenario
from stillheart_core.control.control_loop import FrameContext
from stillheart_core.geometry import ZERO, Vector, add_vectors
from stillheart_core.simulation.endoscope.source import RenderedTracker
from stillheart_core.timing.liveness import Timing

SMOKE_RISE_TIME = 1.0
# An instrument that the tracker does not know sweeps across the target: m and m/s.
OCCLUDER_RADIUS, OCCLUDER_START, OCCLUDER_SPEED = 0.004, 0.02, 0.02


class StereoScenario(Scenario):
    @cached_property
    def _tracker(self) -> RenderedTracker:
        return RenderedTracker()

    def _deliver_pose(self, arrival: float, capture: float, position: Vector, truth: Vector) -> None:
        self.advance(START + arrival)
        elapsed = capture - self.fault_time
        event = self.fault.event if elapsed >= 0 else Event.NONE
        occluders = [self._tracker.renderer.build_lens_cover()] if event is Event.LENS_COVERED else []
        if event is Event.OCCLUSION:
            centre = add_vectors(truth, (OCCLUDER_SPEED * elapsed - OCCLUDER_START, 0.0, 2 * OCCLUDER_RADIUS))
            start, end = (add_vectors(centre, (0.0, 0.04, 0.0), sign) for sign in (-1, 1))
            occluders = [Segment(start, end, OCCLUDER_RADIUS, OCCLUDER_RADIUS)]
        result = self._tracker.track_frame(
            capture,
            truth,
            build_tool_segments(
                self._find_pose(capture), self.arm.measured_jaw(), self.arm.base_frame.position
            ),
            occluders=occluders,
            smoke=min(elapsed / SMOKE_RISE_TIME, 1.0) if event is Event.SMOKE else 0.0,
            brightness=float(event is not Event.BLACKOUT),
            is_frozen=event is Event.CAMERA_FREEZES,
        )
        stamp, point = capture + self.stamp_delay, result.point
        timing = Timing(START + arrival, START + stamp, arrival - stamp)
        normal, context = ZERO, None
        if point:
            normal = tuple(point.normal.tolist())
            context = FrameContext(
                timing.stamp, point.covariance.ravel().tolist(), point.neighbours.ravel().tolist()
            )
        status = TrackerStatus(result.status, 1, result.confidence, normal)
        self.handle_tracker_status(timing, self.arm_frame, status, context)
        if point:
            self.handle_target(timing, self.arm_frame, tuple(point.position.tolist()))
