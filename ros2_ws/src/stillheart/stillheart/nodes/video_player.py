"""Plays a recorded stereo video as a live endoscope's two eyes, and exits at its end."""

from __future__ import annotations

import cv2
from stillheart_msgs.msg import TrackerStatus

from stillheart.node_settings.video_player import VideoPlayerSettings
from stillheart.ros import topics
from stillheart.ros.node import OK, PacedNode, Status
from stillheart.stereo.playback import open_calibrated_video
from stillheart.transport.stereo_topics import StereoPublisher

REPEAT_PERIOD = 0.2


class VideoPlayer(PacedNode[VideoPlayerSettings]):
    priority = 15

    def __init__(self) -> None:
        super().__init__("video_player", VideoPlayerSettings())
        cv2.setNumThreads(1)
        video, self._camera = open_calibrated_video(self.settings)
        self._publisher = StereoPublisher(self, self._camera)
        self._frames = iter(video)
        self._frame = next(self._frames)
        self._start_time, self._is_waiting = 0.0, self.settings.wait_for_tracker
        self.add_subscription(TrackerStatus, topics.TRACKER_STATUS, self._handle_tracker_status)

    def tick(self, now: float) -> None:
        time, left, right = self._frame
        self._camera.check_images(left, right)
        if self._is_waiting:
            self._publisher.publish_pair(self.convert_to_stamp(now), left, right)
            return
        self._start_time = self._start_time or now
        self._publisher.publish_pair(self.convert_to_stamp(self._start_time + time), left, right)
        if frame := next(self._frames, None):
            self._frame = frame
        else:
            self.exit_requested = True

    def get_next_tick_time(self, due: float, now: float) -> float:
        return now + REPEAT_PERIOD if self._is_waiting else self._start_time + self._frame.time

    def get_status(self) -> Status:
        state = "waiting for stereo_tracker to select a target" if self._is_waiting else "playing"
        return Status(OK, state, {"played_s": round(self._frame.time, 3)})

    def _handle_tracker_status(self, status: TrackerStatus, _: float) -> None:
        self._is_waiting &= not status.selection


main = VideoPlayer.main

if __name__ == "__main__":
    main()
