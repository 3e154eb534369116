"""A simulated surgeon and console: presses the pedal, engages once, and can work the master arm."""

import math
from collections.abc import Callable
from typing import Any

from geometry_msgs.msg import PoseStamped, Quaternion, WrenchStamped
from rclpy.publisher import Publisher
from rclpy.task import Future
from sensor_msgs.msg import JointState, Joy
from std_msgs.msg import Bool, Empty
from std_srvs.srv import Trigger
from stillheart_msgs.msg import BridgeState

from stillheart.node_settings.scripted_operator import OperatorNodeSettings
from stillheart.ros import qos, topics
from stillheart.ros.cdr import Heartbeat, encode_pose
from stillheart.ros.conversions import is_pedal_pressed, read_pose, set_stamp
from stillheart.ros.node import OK, WARN, PacedNode, Status
from stillheart_core.simulation.scripted_operator import REQUEST_INTERVAL, OperatorLoop


class OperatorNode(PacedNode[OperatorNodeSettings]):
    """Publishes nothing until dvrk_sim has answered its handshake, so it is inert beside a real arm."""

    priority = 10

    def __init__(self) -> None:
        super().__init__("scripted_operator", OperatorNodeSettings())
        settings, pedals = self.settings, self.settings.get_pedal_topics()
        self.reset()
        self.period = self._loop.period
        self._is_simulator_confirmed = False
        self._handshake = self.create_client(Trigger, f"{settings.arm}/{topics.HANDSHAKE}")
        self._engage = self.create_client(Trigger, topics.ENGAGE)
        self._pedal = self.create_publisher(Joy, pedals.operator_present, qos.EVENT)
        self.add_decoded_subscription(BridgeState, topics.STATE, self._handle_state, qos.LATEST)
        if not settings.teleoperate:
            return
        self._clutch = self.create_publisher(Joy, pedals.clutch, qos.EVENT)
        self._master = self.create_publisher(PoseStamped, f"{settings.master}/measured_cp", qos.PERIODIC)
        self._gripper = self.create_publisher(
            JointState, f"{settings.master}/gripper/measured_js", qos.PERIODIC
        )
        self._gripper_message = JointState(name=["gripper"])
        commands: dict[str, tuple[type, Callable[..., Any]]] = {
            "move_cp": (PoseStamped, lambda m, _: self._loop.master.move_cp(read_pose(m.pose))),
            "body/servo_cf": (WrenchStamped, lambda *_: self._loop.master.servo_cf()),
            "use_gravity_compensation": (
                Bool,
                lambda m, _: self._loop.master.use_gravity_compensation(m.data),
            ),
            "lock_orientation": (Quaternion, lambda *_: self._loop.master.lock_orientation(True)),
            "unlock_orientation": (Empty, lambda *_: self._loop.master.lock_orientation(False)),
            "hold": (Empty, lambda *_: self._loop.master.hold()),
        }
        for name, (message_type, handler) in commands.items():
            self.add_subscription(message_type, f"{settings.master}/{name}", handler, qos.COMMAND)
        # Last, so that the dVRK's reaction to the clutch overrides a command in the same tick.
        self.add_subscription(
            Joy, pedals.clutch, lambda m, _: self._loop.handle_clutch(is_pedal_pressed(m)), qos.EVENT
        )

    def reset(self) -> None:
        self._loop, self._handshake_time = OperatorLoop(self.settings), -math.inf

    def tick(self, now: float) -> None:
        if not self._is_simulator_confirmed:
            if now > self._handshake_time + REQUEST_INTERVAL and self._handshake.service_is_ready():
                self._handshake_time = now
                self._handshake.call_async(Trigger.Request()).add_done_callback(self._handle_handshake)
            return
        outputs, stamp = self._loop.step(now), self.convert_to_stamp(now)
        if outputs.press_pedal:
            self._publish_pedal(self._pedal, stamp, True)
        if outputs.call_engage and self._engage.service_is_ready():
            self._engage.call_async(Trigger.Request())
        if outputs.clutch is not None:
            self._publish_pedal(self._clutch, stamp, outputs.clutch)
        if outputs.master:
            self._master.publish(encode_pose(stamp, "", outputs.master.pose))
            set_stamp(self._gripper_message.header.stamp, stamp)
            self._gripper_message.position = [outputs.master.gripper]
            self._gripper.publish(self._gripper_message)

    def get_status(self) -> Status:
        if self._is_simulator_confirmed:
            return Status(OK, "present", {})
        return Status(WARN, "dvrk_sim has not answered the handshake, so nothing will be engaged", {})

    def _handle_handshake(self, future: Future) -> None:
        self._is_simulator_confirmed = future.result().success

    def _handle_state(self, message: Heartbeat, _: float) -> None:
        self._loop.handle_bridge_state(
            message.state, message.reason, message.offset, message.teleoperation_scale
        )

    def _publish_pedal(self, publisher: Publisher, stamp: float, is_pressed: bool) -> None:
        message = Joy(buttons=[int(is_pressed)])
        set_stamp(message.header.stamp, 0.0 if self.settings.zero_stamps else stamp)
        publisher.publish(message)


main = OperatorNode.main

if __name__ == "__main__":
    main()
