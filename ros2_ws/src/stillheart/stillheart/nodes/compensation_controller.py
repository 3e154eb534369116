"""Turns target poses into a force and a forecast, `rate_hz` times a second."""

import array
import uuid

from geometry_msgs.msg import PoseStamped
from std_msgs.msg import Header
from stillheart_msgs.msg import BridgeState, Command, TrackerStatus

from stillheart.ros import qos, topics
from stillheart.ros.cdr import Heartbeat, StampedPose
from stillheart.ros.conversions import read_stamp, set_stamp, set_vector
from stillheart.ros.node import ERROR, OK, WARN, PacedNode, Status
from stillheart_core.control.control_loop import (
    DEADLINE,
    INPUT_LEAD_TIME,
    TRANSIT_TIME,
    ControlLoop,
    ControlSettings,
    FrameContext,
    ToolState,
)


class CompensationController(PacedNode[ControlSettings]):
    input_lead_time = INPUT_LEAD_TIME
    priority = 30

    def __init__(self) -> None:
        super().__init__("compensation_controller", ControlSettings())
        self.period = 1 / self.settings.rate_hz
        self._reported_mismatch = False
        self._message = Command(source=uuid.uuid4().hex[:8])
        self._latency, self._missed_deadline_count = 0.0, 0
        self.reset()
        self._publisher = self.create_publisher(Command, topics.COMMAND, qos.PERIODIC)
        self.add_decoded_subscription(BridgeState, topics.STATE, self._handle_state)
        # Subscriptions are delivered in this order, and a status must precede its pose.
        self.add_subscription(TrackerStatus, topics.TRACKER_STATUS, self._handle_tracker_status)
        self.add_decoded_subscription(PoseStamped, topics.TARGET, self._handle_target)
        self.add_subscription(Header, topics.BEAT, self._handle_beat)

    def reset(self) -> None:
        self._loop = ControlLoop(self.settings, self._message.source)

    def tick(self, now: float) -> None:
        command, message = self._loop.step(self.due), self._message
        if command is None:
            return
        set_stamp(message.header.stamp, self.convert_to_stamp(self.due + TRANSIT_TIME))
        set_vector(message.force, command.force)
        set_vector(message.next_force, command.next_force)
        message.epoch, message.valid_for = command.epoch, command.valid_for
        message.forecast_step, message.previous_latency = command.forecast_step, self._latency
        message.forecast = array.array("d", command.forecast)
        message.forecast_sigma = array.array("d", command.forecast_sigma)
        self._publisher.publish(message)
        self._latency = self.now() - self.due
        self._missed_deadline_count += self._latency > DEADLINE
        self._loop.train_model()

    def get_next_tick_time(self, due: float, now: float) -> float:
        tick_time = self._loop.get_next_tick_time(due)
        return tick_time if tick_time > now - DEADLINE else super().get_next_tick_time(due, now)

    def get_status(self) -> Status:
        fault = self._loop.target.find_fault(self.now())
        values = {
            "controller": self.settings.controller,
            "latency_ms": round(1000 * self._latency, 3),
            "missed_deadlines": self._missed_deadline_count,
            "dropped_poses": self._loop.target.dropped_count,
            "beats": self._loop.beat_count,
        }
        check = self._loop.tracker_check
        if check.mismatch and not self._reported_mismatch:
            self.get_logger().error(check.mismatch)
        self._reported_mismatch = bool(check.mismatch)
        if check.mismatch:
            return Status(ERROR if check.is_blocking else WARN, check.mismatch, values)
        return Status(WARN, str(fault), values) if fault else Status(OK, "tracking", values)

    def _handle_target(self, message: StampedPose, received: float) -> None:
        self._loop.handle_target(
            self.build_timing(message.stamp, received), message.frame, message.pose.position
        )

    def _handle_tracker_status(self, message: TrackerStatus, received: float) -> None:
        stamp = read_stamp(message.header.stamp)
        self._loop.handle_tracker_status(FrameContext(stamp, message.covariance, message.neighbours))

    def _handle_beat(self, message: Header, received: float) -> None:
        self._loop.handle_beat(self.get_timing(message.stamp, received))

    def _handle_state(self, message: Heartbeat, received: float) -> None:
        vectors = message.rest_position, message.tool_position, message.tool_velocity, message.force
        self._message.header.frame_id, timing = message.frame, self.build_timing(message.stamp, received)
        self._loop.handle_tool_state(
            timing, message.frame, ToolState(message.epoch, *vectors), message.source
        )


main = CompensationController.main

if __name__ == "__main__":
    main()
