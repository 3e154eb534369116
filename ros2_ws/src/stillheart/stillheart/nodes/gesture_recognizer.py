"""Features in, stamped gestures out."""

from __future__ import annotations

import json

from std_msgs.msg import String
from stillheart_msgs.msg import Features, Gesture

from stillheart.gestures.node import GestureNode
from stillheart.ros import qos, topics
from stillheart.ros.conversions import set_stamp
from stillheart.ros.node import Status
from stillheart_core.gestures.recognizer import Recognizer
from stillheart_core.gestures.settings import RecognizerSettings


class GestureRecognizer(GestureNode[RecognizerSettings]):
    def __init__(self) -> None:
        super().__init__("gesture_recognizer", RecognizerSettings())
        self._recognizer = Recognizer(self.bundle, self.settings.search)
        self.bundle.require_live_preset()
        names = String(data=json.dumps(self.bundle.names))
        self.create_publisher(String, topics.GESTURE_NAMES, qos.EVENT).publish(names)
        self._publisher = self.create_publisher(Gesture, topics.GESTURE, qos.PERIODIC)
        self._message = Gesture()
        self.require_input("frames")
        self.add_subscription(Features, topics.FEATURES, self.handle_frame)

    def reset(self) -> None:
        self._recognizer.reset()

    def process_frame(self, stamp: float, message: Features) -> None:
        gesture = self._message
        gesture.header.frame_id = message.header.frame_id
        for decision in self._recognizer.push(stamp, message.values):
            start, gesture.label, gesture.confidence, gesture.searched = decision
            set_stamp(gesture.header.stamp, start)
            self._publisher.publish(gesture)

    def get_status(self) -> Status:
        status = super().get_status()
        status.values.update(gesture=self._message.label, delay_s=self._recognizer.delay)
        return status


main = GestureRecognizer.main

if __name__ == "__main__":
    main()
