"""Measures other nodes' clock offsets by round trips. One-way stamps cannot separate offset from delay."""

from typing import Any, NamedTuple

from stillheart_msgs.msg import ClockProbe

from stillheart.ros import qos, topics
from stillheart.ros.node import CONTROL_PROBE, PacedNode

REPLY_LIFETIME = 3.0


class ClockOffset(NamedTuple):
    """The other clock is ahead by `offset`, plus or minus `uncertainty`; seconds."""

    offset: float
    uncertainty: float
    measured_at: float

    @property
    def min_magnitude(self) -> float:
        return max(abs(self.offset) - self.uncertainty, 0.0)

    def narrow_with(self, earlier: "ClockOffset") -> "ClockOffset":
        """Intersect, so that one slow round trip hides no offset. Disjoint ranges mean a moved clock."""
        low = max(self.offset - self.uncertainty, earlier.offset - earlier.uncertainty)
        high = min(self.offset + self.uncertainty, earlier.offset + earlier.uncertainty)
        return ClockOffset((low + high) / 2, (high - low) / 2, self.measured_at) if low <= high else self


class ClockProber:
    """Call `send_probe` periodically. With `control_only`, only the control loop's nodes reply."""

    def __init__(self, node: PacedNode[Any], control_only: bool = False) -> None:
        self._node = node
        self._probe = ClockProbe(asker=node.get_name(), responder=CONTROL_PROBE if control_only else "")
        self._offsets: dict[str, ClockOffset] = {}
        self._publisher = node.create_publisher(ClockProbe, topics.CLOCK_PROBE, qos.SENSOR)
        node.add_subscription(ClockProbe, topics.CLOCK_REPLY, self._handle_reply, prompt=False)

    def send_probe(self) -> None:
        self._probe.sent = self._node.get_ros_time()
        self._publisher.publish(self._probe)

    def get_offsets(self) -> dict[str, ClockOffset]:
        """Return the offsets by node name, for the replies of the last `REPLY_LIFETIME`."""
        oldest = self._node.now() - REPLY_LIFETIME
        return {name: offset for name, offset in self._offsets.items() if offset.measured_at > oldest}

    def _handle_reply(self, reply: ClockProbe, received: float) -> None:
        if reply.asker == self._probe.asker:
            outbound, inbound = (
                reply.received - reply.sent,
                self._node.convert_to_stamp(received) - reply.replied,
            )
            offset = ClockOffset((outbound - inbound) / 2, abs(outbound + inbound) / 2, received)
            self._offsets[reply.responder] = offset.narrow_with(self._offsets.get(reply.responder, offset))
