"""Publishers of CRTK commands, for a patient-side arm and for a master arm."""

from geometry_msgs.msg import PoseStamped, Quaternion, WrenchStamped
from rclpy.node import Node
from std_msgs.msg import Bool, Empty

from stillheart.ros import qos
from stillheart.ros.cdr import encode_pose
from stillheart.ros.conversions import set_stamp
from stillheart_core.bridge.master_control import MasterCommand
from stillheart_core.bridge.outputs import ArmCommand


class ArmCommandPublisher:
    """Sends the pose and the hold of an `ArmCommand`."""

    def __init__(self, node: Node, arm: str) -> None:
        self._servo = node.create_publisher(PoseStamped, f"{arm}/servo_cp", qos.COMMAND)
        self._hold = node.create_publisher(Empty, f"{arm}/hold", qos.COMMAND)

    @property
    def is_connected(self) -> bool:
        """A command sent before discovery is lost."""
        return bool(self._servo.get_subscription_count() and self._hold.get_subscription_count())

    def send_command(self, stamp: float, frame: str, command: ArmCommand) -> None:
        if command.pose:
            self._servo.publish(encode_pose(stamp, frame, command.pose))
        if command.hold:
            self._hold.publish(Empty())


class MasterCommandPublisher:
    def __init__(self, node: Node, master: str) -> None:
        self._move = node.create_publisher(PoseStamped, f"{master}/move_cp", qos.COMMAND)
        self._gravity = node.create_publisher(Bool, f"{master}/use_gravity_compensation", qos.COMMAND)
        self._wrench = node.create_publisher(WrenchStamped, f"{master}/body/servo_cf", qos.COMMAND)
        self._lock = node.create_publisher(Quaternion, f"{master}/lock_orientation", qos.COMMAND)
        self._unlock = node.create_publisher(Empty, f"{master}/unlock_orientation", qos.COMMAND)
        self._hold = node.create_publisher(Empty, f"{master}/hold", qos.COMMAND)
        self._zero_wrench = WrenchStamped()

    def send_command(self, stamp: float, command: MasterCommand) -> None:
        if command.move_goal:
            self._move.publish(encode_pose(stamp, "", command.move_goal))
        if command.free:
            self._gravity.publish(Bool(data=True))
            set_stamp(self._zero_wrench.header.stamp, stamp)
            self._wrench.publish(self._zero_wrench)
            if command.locked_orientation:
                x, y, z, w = command.locked_orientation
                self._lock.publish(Quaternion(x=x, y=y, z=z, w=w))
            else:
                self._unlock.publish(Empty())
        if command.hold:
            self._hold.publish(Empty())
