"""Renders a stereo endoscope's view of a beating heart and of each tool, where its arm really is."""

from __future__ import annotations

from collections import deque

import cv2
import numpy as np
from stillheart_msgs.msg import TrackerStatus

from stillheart.node_settings.simulated_endoscope import SimulatedEndoscopeSettings
from stillheart.ros import qos, topics
from stillheart.ros.conversions import read_stamp
from stillheart.transport.heart_node import HeartNode
from stillheart.transport.stereo_topics import StereoPublisher
from stillheart.transport.tool_topics import subscribe_to_tool
from stillheart_core.arm.tool_history import ToolHistory
from stillheart_core.arrays import Floats
from stillheart_core.images import Pixels
from stillheart_core.simulation.endoscope.renderer import EndoscopeRenderer
from stillheart_core.simulation.heart import InjectedFault

HISTORY_LENGTH = 100


class SimulatedEndoscope(HeartNode[SimulatedEndoscopeSettings]):
    """The truth is the point of tissue that stereo_tracker last selected; at first, the motion's point."""

    priority = 15

    def __init__(self) -> None:
        super().__init__("simulated_endoscope", SimulatedEndoscopeSettings())
        cv2.setNumThreads(1)
        self._renderer = EndoscopeRenderer(self.settings.camera, self.settings.position)
        self._publisher = StereoPublisher(self, self._renderer.camera)
        self._tools = {arm: ToolHistory() for arm in (self.settings.arm, *self.settings.other_arms)}
        for arm, history in self._tools.items():
            subscribe_to_tool(self, arm, history)
        self.add_subscription(TrackerStatus, topics.TRACKER_STATUS, self._handle_tracker_status, qos.PERIODIC)
        self.reset()

    def reset(self) -> None:
        super().reset()
        self._frame_index = self._selection = 0
        self._truth_coordinates = np.zeros((1, 2))
        self._history: deque[tuple[float, Floats]] = deque(maxlen=HISTORY_LENGTH)
        self._images: tuple[Pixels, ...] = ()

    def get_next_frame_time(self) -> float:
        return self._frame_index / self.settings.rate_hz + self.settings.delay

    def publish_due_frames(self, time: float) -> None:
        if time < self.get_next_frame_time():
            return
        settings, renderer = self.settings, self._renderer
        # After a stall, only the newest frame is rendered, as a camera's pipeline drops the rest.
        newest_index = max(self._frame_index, int((time - settings.delay) * settings.rate_hz))
        capture_time, self._frame_index = newest_index / settings.rate_hz, newest_index + 1
        capture_stamp = self.convert_to_stamp(self.start_time + capture_time)
        position = np.array(
            self.heart.add_cough(capture_time, tuple(self.heart.motion.at([capture_time])[0]))
        )
        if not self._images or self.heart.sensor_fault is not InjectedFault.FREEZE:
            self._images = self._render_pair(capture_time, capture_stamp, position)
        self._history.append((capture_stamp + settings.stamp_delay, position))
        self._publisher.publish_pair(capture_stamp + settings.stamp_delay, *self._images)
        truth = renderer.surface.compute_points(self._truth_coordinates, position)[0]
        self.publish_truth(capture_time, tuple(truth.tolist()))

    def _render_pair(self, time: float, stamp: float, position: Floats) -> tuple[Pixels, Pixels]:
        tools = (tool for tool in self._tools.values() if tool.frame == self.settings.frame)
        segments = [segment for tool in tools for segment in tool.compute_segments(stamp)]
        if self.heart.sensor_fault is InjectedFault.BLOCK_VIEW:
            segments.append(self._renderer.build_lens_cover())
        velocity = np.zeros(3)
        if exposure := self.settings.camera.exposure:
            start, end = self.heart.motion.at([time - exposure / 2, time + exposure / 2])
            velocity = (end - start) / exposure
        return self._renderer.render_pair(
            time, position, segments, velocity=velocity, smoke=self.settings.smoke
        )

    def _handle_tracker_status(self, status: TrackerStatus, _: float) -> None:
        if (
            status.selection != self._selection
            and status.status in ("tracking", "inferred")
            and self._history
        ):
            stamp = read_stamp(status.header.stamp)
            position = min(self._history, key=lambda row: abs(row[0] - stamp))[1]
            self._truth_coordinates = self._renderer.find_material_coordinates([status.pixel], position)
            self._selection = status.selection


main = SimulatedEndoscope.main

if __name__ == "__main__":
    main()
