"""The bridge's subscriptions: each decodes one message type for `BridgeLoop`."""

from collections.abc import Callable
from typing import Any

from crtk_msgs.msg import OperatingState
from geometry_msgs.msg import PoseStamped, TwistStamped
from rclpy.qos import QoSProfile
from sensor_msgs.msg import JointState, Joy
from std_msgs.msg import Bool, String
from stillheart_msgs import msg

from stillheart.node_settings.dvrk_bridge import BridgeNodeSettings
from stillheart.ros import qos, topics
from stillheart.ros.cdr import JointPosition, StampedPose
from stillheart.ros.conversions import is_pedal_pressed, read_vector
from stillheart.ros.node import PacedNode
from stillheart_core.bridge.bridge_loop import BridgeLoop
from stillheart_core.bridge.tracker_status import TrackerStatus
from stillheart_core.control.command import Command
from stillheart_core.timing.liveness import Timing


class BridgeInputs:
    """The node replaces `loop` when it resets."""

    def __init__(self, node: PacedNode[BridgeNodeSettings], loop: BridgeLoop) -> None:
        self._node, self.loop = node, loop
        settings, subscribe, subscribe_stamped = node.settings, node.add_subscription, self._subscribe_stamped
        subscribe_decoded = self._subscribe_decoded
        arm, master, pedals = settings.arm, settings.master, settings.get_pedal_topics()
        subscribe(Bool, topics.WATCHDOG, lambda m, t: self.loop.supervision.handle_watchdog(t, m.data))
        node.add_decoded_subscription(
            msg.BridgeState, topics.STATE, lambda m, t: self.loop.handle_heartbeat(t, m.source), prompt=False
        )
        subscribe(
            String, topics.TARGET_FAULT, lambda m, t: self.loop.handle_target_fault(t, m.data), qos.PERIODIC
        )
        subscribe(
            msg.Gesture, topics.GESTURE, lambda m, _: self.loop.bridge.handle_gesture(m.label), prompt=False
        )
        subscribe(OperatingState, f"{arm}/operating_state", self._handle_operating_state, qos.EVENT)
        subscribe_decoded(PoseStamped, f"{arm}/measured_cp", self._handle_arm_pose)
        subscribe_decoded(
            PoseStamped, f"{arm}/local/measured_cp", lambda t, m: self._handle_arm_pose(t, m, True)
        )
        if settings.mode == "force":
            subscribe_stamped(TwistStamped, f"{arm}/measured_cv", self._handle_arm_velocity)
        subscribe_decoded(JointState, f"{arm}/jaw/measured_js", self._handle_jaw, qos.LATEST, prompt=False)
        subscribe_stamped(msg.TrackerStatus, topics.TRACKER_STATUS, self._handle_tracker_status)
        subscribe_decoded(PoseStamped, topics.TARGET, self._handle_target)
        subscribe_stamped(msg.Command, topics.COMMAND, self._handle_command)
        # The operator-present box of the dVRK's GUI is stamped zero.
        subscribe_stamped(Joy, pedals.operator_present, self._handle_pedal, qos.EVENT, fills_zero_stamp=True)
        subscribe(Joy, pedals.clutch, lambda m, _: self.loop.handle_clutch(is_pedal_pressed(m)), qos.EVENT)
        subscribe(Joy, pedals.camera, self._handle_camera_pedal, qos.EVENT)
        subscribe_decoded(PoseStamped, f"{master}/measured_cp", self._handle_master_pose)
        subscribe_decoded(JointState, f"{master}/gripper/measured_js", self._handle_gripper, qos.LATEST)

    def _subscribe_stamped(
        self,
        message_type: type,
        topic: str,
        handler: Callable[[Timing, Any], None],
        profile: QoSProfile = qos.SENSOR,
        **options: bool,
    ) -> None:
        def handle_message(message: Any, received: float) -> None:
            handler(self._node.get_timing(message.header.stamp, received), message)

        self._node.add_subscription(message_type, topic, handle_message, profile, **options)

    def _subscribe_decoded(
        self,
        message_type: type,
        topic: str,
        handler: Callable[[Timing, Any], None],
        profile: QoSProfile = qos.SENSOR,
        prompt: bool = True,
    ) -> None:
        def handle_message(message: Any, received: float) -> None:
            handler(self._node.build_timing(message.stamp, received), message)

        self._node.add_decoded_subscription(message_type, topic, handle_message, profile, prompt=prompt)

    def _handle_operating_state(self, message: OperatingState, _: float) -> None:
        self.loop.bridge.handle_operating_state(message.state, message.is_homed, message.is_busy)

    def _handle_arm_pose(self, timing: Timing, message: StampedPose, local: bool = False) -> None:
        self.loop.bridge.handle_arm_pose(timing, message.frame, message.pose, local=local)

    def _handle_arm_velocity(self, timing: Timing, message: TwistStamped) -> None:
        self.loop.bridge.handle_arm_velocity(timing, read_vector(message.twist.linear))

    def _handle_jaw(self, timing: Timing, message: JointPosition) -> None:
        if message.position is not None:
            self.loop.bridge.handle_jaw(timing, message.position)

    def _handle_tracker_status(self, timing: Timing, message: msg.TrackerStatus) -> None:
        status = TrackerStatus(
            message.status, message.selection, message.confidence, read_vector(message.normal)
        )
        self.loop.bridge.handle_tracker_status(timing, message.header.frame_id, status)

    def _handle_target(self, timing: Timing, message: StampedPose) -> None:
        self.loop.bridge.handle_target(timing, message.frame, message.pose.position)

    def _handle_command(self, timing: Timing, message: msg.Command) -> None:
        command = Command(
            message.source,
            message.epoch,
            read_vector(message.force),
            read_vector(message.next_force),
            message.valid_for,
            message.forecast_step,
            message.forecast,
            message.forecast_sigma,
        )
        self.loop.bridge.handle_command(timing, command)

    def _handle_pedal(self, timing: Timing, message: Joy) -> None:
        self.loop.supervision.handle_pedal(timing, is_pedal_pressed(message))

    def _handle_camera_pedal(self, message: Joy, _: float) -> None:
        self.loop.supervision.handle_camera_pedal(is_pedal_pressed(message))

    def _handle_master_pose(self, timing: Timing, message: StampedPose) -> None:
        self.loop.teleoperation.handle_master_pose(timing, message.pose)

    def _handle_gripper(self, timing: Timing, message: JointPosition) -> None:
        if message.position is not None:
            self.loop.teleoperation.handle_gripper(timing, message.position)
