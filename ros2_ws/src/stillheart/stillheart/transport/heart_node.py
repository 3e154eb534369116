"""The base of the nodes that sense a simulated heart: its truth, its R peaks and injected faults."""

from __future__ import annotations

from geometry_msgs.msg import PoseStamped
from std_msgs.msg import Header, String

from stillheart.motions import find_default_motion, open_motion
from stillheart.ros import qos, topics
from stillheart.ros.cdr import encode_pose
from stillheart.ros.conversions import set_stamp
from stillheart.ros.node import OK, PacedNode, Status
from stillheart_core.errors import build_unknown_name_error
from stillheart_core.geometry import IDENTITY, Pose, Vector
from stillheart_core.simulation.heart import HeartSettings, InjectedFault, SimulatedHeart


class HeartNode[Group: HeartSettings](PacedNode[Group]):
    """A subclass calls `reset` once it is initialised. Its times are from the start of the motion."""

    def __init__(self, name: str, defaults: Group) -> None:
        super().__init__(name, defaults)
        self._motion = open_motion(
            self.settings.motion or find_default_motion(), self.settings.motion_options
        )
        self._truth_publisher = self.create_publisher(PoseStamped, topics.TRUTH, qos.PERIODIC)
        self._beat_publisher = self.create_publisher(Header, topics.BEAT, qos.PERIODIC)
        self.add_subscription(String, topics.INJECT_FAULT, self._handle_fault, qos.PERIODIC)

    def publish_due_frames(self, time: float) -> None:
        raise NotImplementedError

    def get_next_frame_time(self) -> float:
        raise NotImplementedError

    def reset(self) -> None:
        self.heart = SimulatedHeart(self._motion, self.settings)
        self.start_time = 0.0

    def tick(self, now: float) -> None:
        self.start_time = self.start_time or now
        time = now - self.start_time + 1e-6
        for beat_time in self.heart.take_beats(time):
            beat = Header()
            set_stamp(beat.stamp, self.convert_to_stamp(self.start_time + beat_time))
            self._beat_publisher.publish(beat)
        self.publish_due_frames(time)

    def get_next_tick_time(self, due: float, now: float) -> float:
        return self.start_time + min(self.get_next_frame_time(), self.heart.next_trigger_time)

    def get_status(self) -> Status:
        played = self.now() - (self.start_time or self.now())
        return Status(OK, self._motion.name, {"played_s": round(played, 3), "fault": self.heart.sensor_fault})

    def build_pose_message(self, time: float, position: Vector) -> bytes:
        stamp = self.convert_to_stamp(self.start_time + time)
        return encode_pose(stamp, self.settings.frame, Pose(position, IDENTITY))

    def publish_truth(self, time: float, position: Vector) -> None:
        if time <= self.heart.truth_end:
            self._truth_publisher.publish(self.build_pose_message(time, position))

    def _handle_fault(self, message: String, received: float) -> None:
        if message.data in InjectedFault:
            self.heart.inject_fault(self.now() - (self.start_time or received), InjectedFault(message.data))
        else:
            self.get_logger().error(str(build_unknown_name_error("fault", message.data, InjectedFault)))
