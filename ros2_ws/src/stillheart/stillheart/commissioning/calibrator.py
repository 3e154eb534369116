"""Records a tracker's poses of the tool's tip while the arm makes the calibration's motion."""

from __future__ import annotations

import math
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import cv2
import numpy as np
from geometry_msgs.msg import PoseStamped

from stillheart.commissioning.exciter import Exciter
from stillheart.node_settings.dvrk_bridge import BridgeNodeSettings
from stillheart.node_settings.stereo_tracker import StereoTrackerSettings
from stillheart.ros import topics
from stillheart.ros.conversions import read_vector
from stillheart.stereo.stream import MessagePair, StereoStream
from stillheart.transport.stereo_topics import StereoSubscriber
from stillheart_core.calibration.excitation import CALIBRATION_EXCITATION
from stillheart_core.calibration.identification import Track
from stillheart_core.calibration.tool_tip import ToolTipTracker
from stillheart_core.errors import StillheartError
from stillheart_core.geometry import Vector, add_vectors, rotate_vector
from stillheart_core.motion.dropouts import is_dropout

POSE_TIMEOUT = 0.5
MAX_REST_SPREAD = 0.0015
"""A tracked point that moves this far while the arm is at rest is not the tool, m."""
REST_POSE_COUNT = 50


class Calibrator(Exciter):
    """The motion starts only once the tracker reports a point that is at rest, as the tool is."""

    def __init__(self, settings: BridgeNodeSettings) -> None:
        super().__init__(settings.arm.strip("/"), CALIBRATION_EXCITATION, settings.limits)
        self.tracker_frame = self.tracker_error = ""
        self.tracked_poses: list[tuple[float, Vector]] = []
        self._tip_offset = settings.tip_offset

    def check_preconditions(self, now: float) -> str:
        if error := super().check_preconditions(now):
            return error
        poses = self.tracked_poses[-REST_POSE_COUNT:]
        if not poses or abs(now - poses[-1][0]) > POSE_TIMEOUT:
            return self.tracker_error or f"the tracker's stamps are over {POSE_TIMEOUT:g} s from this clock"
        # Percentiles ignore a tracker's outliers.
        low, high = np.percentile([position for _, position in poses], (15, 85), axis=0)
        if math.dist(low, high) > MAX_REST_SPREAD:
            return "the tracked point moves while the arm is at rest: the tracker must follow the tool's tip"
        return "" if self.tracker_frame else "the tracker's poses have no frame_id"

    def get_tip_tracks(self) -> tuple[Track, Track]:
        """Return the tip as the tracker saw it, at its stamps, and as the arm measured it."""
        tips = [
            (time, add_vectors(pose.position, rotate_vector(pose.orientation, (0.0, 0.0, self._tip_offset))))
            for time, _, pose in self.measurements
        ]
        return Track.from_rows(self.tracked_poses), Track.from_rows(tips)


class ExternalCalibrator(Calibrator):
    """Takes the tip from a lab's tracker."""

    def __init__(self, settings: BridgeNodeSettings) -> None:
        super().__init__(settings)
        self.tracker_error = f"no recent pose on {topics.TARGET}; to use the endoscope's images, give --pixel"
        self.add_subscription(PoseStamped, topics.TARGET, self._handle_target)

    def _handle_target(self, message: PoseStamped, received: float) -> None:
        if not is_dropout(position := read_vector(message.pose.position)):
            self.tracker_frame = message.header.frame_id
            self.tracked_poses.append((self.get_timing(message.header.stamp, received).steady_time, position))


class StereoCalibrator(Calibrator):
    """Tracks the tip in the endoscope's images, on a thread so that no set-point waits for it."""

    def __init__(
        self, settings: BridgeNodeSettings, stereo: StereoTrackerSettings, pixel: Sequence[float]
    ) -> None:
        super().__init__(settings)
        cv2.setNumThreads(1)
        self.tip_tracker: ToolTipTracker | None = None
        self._pixel, self._subscriber = pixel, StereoSubscriber(self, StereoStream(stereo))
        self._worker = ThreadPoolExecutor(1)
        self._job: Future[None] | None = None

    def tick(self, now: float) -> None:
        super().tick(now)
        stream = self._subscriber.stream
        if not self.is_moving:
            self._subscriber.scan_graph(now)
        if self._job is None:
            self.tracker_error = stream.describe_missing_input()
        elif self._job.done():
            self._job.result()
        else:
            return
        if pair := stream.take_pair():
            self._job = self._worker.submit(
                self._track_tip, pair, self.get_timing(pair.left.header.stamp, now).steady_time
            )

    def close(self) -> None:
        self._worker.shutdown()

    def _track_tip(self, pair: MessagePair, time: float) -> None:
        try:
            left, right = pair.decode_images()
            camera = self._subscriber.stream.get_camera()
            self.tip_tracker = self.tip_tracker or ToolTipTracker(camera, left, right, self._pixel)
            position = self.tip_tracker.track_pair(left, right)
        except StillheartError as error:
            self.tracker_error = str(error)
            return
        self.tracker_frame, self.tracker_error = pair.frame, "the tip is lost" if position is None else ""
        if position is not None:
            self.tracked_poses.append((time, tuple(position.tolist())))
