"""Quality-of-service profiles. PERIODIC, EVENT and COMMAND are the real dVRK's."""

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

PERIODIC = QoSProfile(depth=100)
EVENT = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
COMMAND = QoSProfile(depth=1)
# A best-effort subscriber matches every publisher, and never waits for a lost message to be sent again.
SENSOR = QoSProfile(depth=20, reliability=ReliabilityPolicy.BEST_EFFORT)
LATEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
