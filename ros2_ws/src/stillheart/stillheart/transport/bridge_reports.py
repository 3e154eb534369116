"""Publishers of the bridge's state and safety status."""

from rclpy.node import Node
from stillheart_msgs.msg import BridgeState, SafetyCheck, SafetyStatus

from stillheart.node_settings.dvrk_bridge import BridgeNodeSettings
from stillheart.ros import qos, topics
from stillheart.ros.conversions import set_pose, set_stamp, set_vector
from stillheart_core.bridge.outputs import BridgeReport, SafetyReport


class ReportPublisher:
    def __init__(self, node: Node, settings: BridgeNodeSettings) -> None:
        self._state_publisher = node.create_publisher(BridgeState, topics.STATE, qos.PERIODIC)
        self._safety_publisher = node.create_publisher(SafetyStatus, topics.SAFETY, qos.PERIODIC)
        self._state = BridgeState()
        self._safety = SafetyStatus(arm=settings.arm, target_latency=settings.target.stamp_delay)
        set_vector(self._safety.registration.translation, settings.registration.translation)
        rotation = self._safety.registration.rotation
        rotation.x, rotation.y, rotation.z, rotation.w = settings.registration.rotation

    def publish_state(self, stamp: float, frame: str, report: BridgeReport) -> None:
        message, fields = self._state, report._asdict()
        set_stamp(message.header.stamp, stamp)
        message.header.frame_id, message.state = frame, str(fields.pop("state"))
        set_pose(message.pose, fields.pop("pose"))
        for name, value in fields.items():
            if isinstance(value, tuple):
                getattr(message, name)[:] = value
            else:
                setattr(message, name, value)
        self._state_publisher.publish(message)

    def publish_safety(self, stamp: float, frame: str, report: SafetyReport) -> None:
        message, fields = self._safety, report._asdict()
        set_stamp(message.header.stamp, stamp)
        message.header.frame_id = frame
        message.checks = [
            SafetyCheck(
                name=check.reason.label, passed=check.passed, detail=check.detail, fix=check.reason.fix
            )
            for check in fields.pop("checks")
        ]
        for name, value in fields.items():
            if isinstance(value, tuple):
                set_vector(getattr(message, name), value)
            else:
                setattr(message, name, value)
        self._safety_publisher.publish(message)
