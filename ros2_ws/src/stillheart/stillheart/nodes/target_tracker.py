"""Plays a motion as a visual tracker would report it: late and noisy, stamped with the capture time."""

from __future__ import annotations

import heapq

import numpy as np
from geometry_msgs.msg import PoseStamped

from stillheart.node_settings.target_tracker import TargetTrackerSettings
from stillheart.ros import qos, topics
from stillheart.transport.heart_node import HeartNode
from stillheart_core.geometry import Vector
from stillheart_core.simulation.heart import InjectedFault

BATCH_FRAME_COUNT = 25


class TargetTracker(HeartNode[TargetTrackerSettings]):
    priority = 30

    def __init__(self) -> None:
        super().__init__("target_tracker", TargetTrackerSettings())
        self._target_publisher = self.create_publisher(PoseStamped, topics.TARGET, qos.PERIODIC)
        self.reset()

    def reset(self) -> None:
        super().reset()
        self._rng = np.random.default_rng(self.settings.seed)
        self._frame_count = 0
        self._last_position: Vector | None = None
        # Publication time, capture time, whether it is the truth, and the position.
        self._queue: list[tuple[float, float, bool, Vector]] = []
        self._schedule_frames()

    def get_next_frame_time(self) -> float:
        return self._queue[0][0]

    def publish_due_frames(self, time: float) -> None:
        while self._queue[0][0] <= time:
            _, capture_time, is_truth, position = heapq.heappop(self._queue)
            position = self.heart.add_cough(capture_time, position)
            if is_truth:
                self.publish_truth(capture_time, position)
                if capture_time >= (self._frame_count - 2) / self.settings.sensing.rate_hz:
                    self._schedule_frames()
            elif self.heart.sensor_fault is not InjectedFault.BLOCK_VIEW:
                if self._last_position is None or self.heart.sensor_fault is not InjectedFault.FREEZE:
                    self._last_position = position
                self._target_publisher.publish(self.build_pose_message(capture_time, self._last_position))

    def _schedule_frames(self) -> None:
        sensing = self.settings.sensing
        captures = (self._frame_count + np.arange(BATCH_FRAME_COUNT)) / sensing.rate_hz
        self._frame_count += BATCH_FRAME_COUNT
        truth = self.heart.motion.at(captures)
        arrivals, stamps, positions = (part.tolist() for part in sensing.observe(captures, truth, self._rng))
        self._queue += [(a, t, False, tuple(p)) for a, t, p in zip(arrivals, stamps, positions, strict=True)]
        self._queue += [
            (t, t, True, tuple(p)) for t, p in zip(captures.tolist(), truth.tolist(), strict=True)
        ]
        heapq.heapify(self._queue)


main = TargetTracker.main

if __name__ == "__main__":
    main()
