"""Tracks a point of tissue in a stereo endoscope's images, and publishes it as the target."""

from __future__ import annotations

import array
import math
import time

import cv2
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import CompressedImage
from std_msgs.msg import Header
from stillheart_msgs.msg import TrackerStatus
from stillheart_msgs.srv import SelectTarget

from stillheart.node_settings.stereo_tracker import StereoTrackerSettings
from stillheart.ros import qos, topics
from stillheart.ros.conversions import set_stamp, set_vector
from stillheart.ros.node import ERROR, OK, WARN, PacedNode, Status
from stillheart.stereo.tracker_loop import TrackedPair, TrackerLoop
from stillheart.transport.stereo_topics import StereoSubscriber
from stillheart.transport.tool_topics import subscribe_to_tool
from stillheart_core.errors import StillheartError
from stillheart_core.images import Pixels

POLL_PERIOD, IDLE_POLL_PERIOD = 0.002, 0.02
IMAGE_TIMEOUT = 0.5
STARTUP_DURATION = 5.0
"""Missing input is an error only after this time, s."""
MAX_VIEW_WIDTH = 960
JPEG_QUALITY = 85


class StereoTrackerNode(PacedNode[StereoTrackerSettings]):
    priority = 20

    def __init__(self) -> None:
        super().__init__("stereo_tracker", StereoTrackerSettings())
        cv2.setNumThreads(1)
        self._loop = TrackerLoop(self.settings)
        self._subscriber = StereoSubscriber(self, self._loop.stream)
        for arm, history in self._loop.tools.items():
            subscribe_to_tool(self, arm, history)
        self._target_publisher = self.create_publisher(PoseStamped, topics.TARGET, qos.PERIODIC)
        self._status_publisher = self.create_publisher(TrackerStatus, topics.TRACKER_STATUS, qos.PERIODIC)
        self._preview_publisher = self.create_publisher(CompressedImage, topics.PREVIEW, 1)
        self._stabilised_publisher = self.create_publisher(CompressedImage, topics.STABILISED, 1)
        self.create_service(SelectTarget, topics.SELECT_TARGET, self._select_target)
        self._latest: TrackedPair | None = None
        self._pair_time, self._pair_interval, self._compute_time = -math.inf, 0.0, 0.0
        self._tracked_count, self._logged_reason, self._start_time = 0, "", time.monotonic()

    def tick(self, now: float) -> None:
        self._subscriber.scan_graph(now)
        start = time.perf_counter()
        if (pair := self._loop.step()) is None:
            return
        self._compute_time = time.perf_counter() - start
        # The estimate follows a shorter interval at once, so a late pair does not delay the next.
        self._pair_interval = min(now - self._pair_time, self._pair_interval + POLL_PERIOD)
        self._latest, self._pair_time, self._tracked_count = pair, now, self._tracked_count + 1
        header = Header(frame_id=pair.frame)
        set_stamp(header.stamp, pair.stamp)
        self._publish_result(header, pair)
        if pair.left_image is not None:
            self._publish_views(header, pair.left_image)

    def get_next_tick_time(self, due: float, now: float) -> float:
        """Poll quickly only while a pair is due."""
        if not 0 <= now - self._pair_time < IMAGE_TIMEOUT:
            return now + IDLE_POLL_PERIOD
        return max(now + POLL_PERIOD, self._pair_time + 0.8 * self._pair_interval)

    def get_status(self) -> Status:
        values: dict[str, object] = {
            "pairs": self._tracked_count,
            "skipped_pairs": self._loop.stream.pair_count - self._tracked_count,
            "compute_ms": round(1e3 * self._compute_time, 2),
        }
        error_level = WARN if time.monotonic() < self._start_time + STARTUP_DURATION else ERROR
        if self._latest is None or self.now() > self._pair_time + IMAGE_TIMEOUT:
            level, state, reason = error_level, "waiting", self._loop.stream.describe_missing_input()
        else:
            result = self._latest.result
            level, state, reason = OK if result.point else WARN, result.status.value, result.reason
            if reason and not self._latest.selection:
                level = error_level
        if reason and reason != self._logged_reason:
            self.get_logger().warning(f"{state}: {reason}")
        self._logged_reason = reason
        return Status(level, f"{state}: {reason}" if reason else state, values)

    def _publish_result(self, header: Header, pair: TrackedPair) -> None:
        result, point = pair.result, pair.result.point
        status = TrackerStatus(header=header, status=result.status.value, selection=pair.selection)
        if point:
            set_vector(status.position, point.position.tolist())
            set_vector(status.normal, point.normal.tolist())
            status.confidence, status.covariance = float(result.confidence), point.covariance.ravel().tolist()
            status.neighbours, status.pixel = point.neighbours.ravel().tolist(), list(map(float, point.pixel))
        # Subscribers of both topics expect the status first.
        self._status_publisher.publish(status)
        if point:
            target = PoseStamped(header=header)
            target.pose.position = status.position
            self._target_publisher.publish(target)

    def _publish_views(self, header: Header, image: Pixels) -> None:
        height, width = image.shape[:2]
        factor = math.ceil(width / MAX_VIEW_WIDTH)
        image_format = "jpeg" if factor == 1 else f"jpeg; source_size={width}x{height}"

        def build_message(view: cv2.typing.MatLike) -> CompressedImage:
            data = cv2.imencode(".jpg", view, (cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY))[1]
            return CompressedImage(header=header, format=image_format, data=array.array("B", data.tobytes()))

        if self._preview_publisher.get_subscription_count():
            preview = cv2.resize(image, (width // factor, height // factor), interpolation=cv2.INTER_AREA)
            self._preview_publisher.publish(build_message(preview))
        if self._stabilised_publisher.get_subscription_count():
            self._stabilised_publisher.publish(build_message(self._loop.stabilise_image(image, factor)))

    def _select_target(
        self, request: SelectTarget.Request, _: SelectTarget.Response
    ) -> SelectTarget.Response:
        try:
            if self.now() > self._pair_time + IMAGE_TIMEOUT:
                raise StillheartError(self._loop.stream.describe_missing_input())
            self._loop.select_target((request.u, request.v))
        except StillheartError as error:
            return SelectTarget.Response(success=False, message=str(error))
        return SelectTarget.Response(success=True, message=f"tracking pixel ({request.u:g}, {request.v:g})")


main = StereoTrackerNode.main

if __name__ == "__main__":
    main()
