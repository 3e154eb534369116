"""Plays the simulated suturing exercise as a camera would, with the true gestures beside it."""

from __future__ import annotations

from sensor_msgs.msg import CompressedImage
from stillheart_msgs.msg import Gesture

from stillheart.ros import qos, topics
from stillheart.ros.conversions import set_stamp
from stillheart.ros.node import OK, PacedNode, Status
from stillheart_core.gestures.camera import suturing_video
from stillheart_core.gestures.exercise import RATE_HZ
from stillheart_core.gestures.settings import CameraSettings


class SuturingCamera(PacedNode[CameraSettings]):
    period = 1 / RATE_HZ
    priority = -10

    def __init__(self) -> None:
        super().__init__("suturing_camera", CameraSettings())
        self._images = self.create_publisher(CompressedImage, topics.COMPRESSED_IMAGE, qos.PERIODIC)
        self._truths = self.create_publisher(Gesture, topics.GESTURE_TRUTH, qos.PERIODIC)
        self._image, self._truth = CompressedImage(format="jpeg"), Gesture(confidence=1.0)
        self._image.header.frame_id = "camera"
        self._truth.header = self._image.header
        self.reset()

    def reset(self) -> None:
        self._video = suturing_video(self.settings.operator)

    def tick(self, now: float) -> None:
        set_stamp(self._image.header.stamp, self.convert_to_stamp(now))
        self._image.data, self._truth.label = next(self._video)
        self._images.publish(self._image)
        self._truths.publish(self._truth)

    def get_status(self) -> Status:
        return Status(OK, "playing simulated video", {"gesture": self._truth.label})


main = SuturingCamera.main

if __name__ == "__main__":
    main()
