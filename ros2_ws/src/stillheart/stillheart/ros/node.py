"""The base of every node: settings, a namespace, a fixed-rate loop, diagnostics and an orderly exit."""

import math
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import rclpy
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.qos import QoSProfile
from rclpy.signals import SignalHandlerOptions
from rclpy.subscription import Subscription
from stillheart_msgs.msg import ClockProbe

from stillheart.ros import qos, topics
from stillheart.ros.cdr import decode_message
from stillheart.ros.clocks import BagClocks, LiveClocks
from stillheart.ros.conversions import read_stamp, set_stamp
from stillheart.ros.namespaces import NamespacedNode
from stillheart.ros.parameters import declare_settings
from stillheart.ros.polling import create_polled_subscription, poll_services, take_messages
from stillheart.ros.realtime import configure_process, drop_realtime_priority
from stillheart_core.errors import StillheartError
from stillheart_core.settings import Settings
from stillheart_core.timing.liveness import Timing

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
EXIT_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
HOUSEKEEPING_PERIOD = 0.05
DIAGNOSTICS_PERIOD = 1.0
CONTROL_PROBE = "control"
"""As the `responder` of a question, it asks only the nodes whose stamps enter the control loop."""
CONTROL_EXECUTABLES = (
    *("compensation_controller", "dvrk_bridge", "bridge_watchdog", "dvrk_sim", "clock_responder"),
    *("target_tracker", "stereo_tracker", "simulated_endoscope", "video_player"),
)

type Handler = Callable[[Any, float], None]
"""Takes a message and the time of its receipt, on the clock of `PacedNode.now`."""


class Status(NamedTuple):
    level: bytes
    message: str
    values: dict[str, object]


class _Input(NamedTuple):
    subscription: Subscription
    handler: Handler
    fills_zero_stamp: bool


class PacedNode[Group: Settings](NamespacedNode):
    """Wakes when `tick` is due, delivers the queued messages, ticks, and sleeps.

    Services are answered 20 times a second. Receipt times come from DDS, so queueing does not change them.
    """

    period = 0.1
    """Seconds between ticks. A node with an uneven schedule overrides `get_next_tick_time`."""
    input_lead_time = 0.0
    """Messages are also delivered this long before each tick, so that slow handlers do not delay it."""
    priority = 0
    """If positive, the real-time priority to take where the system allows it; if negative, minus nice."""

    def __init__(self, name: str, defaults: Group) -> None:
        """ROS's `__node` remapping overrides `name`."""
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self.settings = declare_settings(self, defaults)
        self.simulated_time: bool = self.get_parameter("use_sim_time").value
        self.exit_requested = False
        self.due = 0.0
        """The scheduled time of the present tick."""
        self._is_control_node = name.startswith(CONTROL_EXECUTABLES)
        self._tick_inputs: list[_Input] = []
        self._housekeeping_inputs: list[_Input] = []
        time_sources = [source for source in self.subscriptions if source.topic_name == "/clock"]
        self._timebase = BagClocks(time_sources[0]) if self.simulated_time else LiveClocks()
        self._diagnostics = self.create_publisher(DiagnosticArray, topics.DIAGNOSTICS, 10)
        self._clock_reply = self.create_publisher(ClockProbe, topics.CLOCK_REPLY, qos.SENSOR)
        self.add_subscription(ClockProbe, topics.CLOCK_PROBE, self._answer_probe, prompt=False)

    def tick(self, now: float) -> None:
        """Do the node's periodic work."""

    def get_next_tick_time(self, due: float, now: float) -> float:
        """Return the time of the tick after the one scheduled for `due`. Missed ticks are skipped."""
        return due + self.period * (1 + math.floor(max(now - due, 0.0) / self.period))

    def reset(self) -> None:
        """Discard all state, because simulated time has jumped back."""

    def get_status(self) -> Status:
        return Status(OK, "running", {})

    def can_exit(self) -> bool:
        """Polled once `exit_requested` is set. Ticks and publishing continue until it is true."""
        return True

    def close(self) -> None:
        """Called once when the loop ends, for any reason."""

    def now(self) -> float:
        """Return the time for liveness and schedules: steady when live, /clock in replay."""
        return self._timebase.now()

    def get_ros_time(self) -> float:
        """Return the time for stamps, which can jump."""
        return self._timebase.get_ros_time()

    def convert_to_stamp(self, steady_time: float) -> float:
        return self._timebase.convert_to_stamp(steady_time)

    def get_timing(self, stamp: Time, received: float) -> Timing:
        return self.build_timing(read_stamp(stamp), received)

    def build_timing(self, stamp: float, received: float) -> Timing:
        return Timing(received, stamp, self.convert_to_stamp(received) - stamp)

    def add_subscription(
        self,
        message_type: type,
        topic: str,
        handler: Handler,
        profile: QoSProfile = qos.SENSOR,
        *,
        prompt: bool = True,
        raw: bool = False,
        fills_zero_stamp: bool = False,
    ) -> Subscription:
        """Call `handler` before each tick or, if not `prompt`, 20 times a second.

        With `fills_zero_stamp`, a zero `header.stamp` is replaced by the time of publication.
        """
        subscription = create_polled_subscription(self, message_type, topic, profile, raw)
        inputs = self._tick_inputs if prompt else self._housekeeping_inputs
        inputs.append(_Input(subscription, handler, fills_zero_stamp))
        return subscription

    def add_decoded_subscription(
        self,
        message_type: type,
        topic: str,
        handler: Handler,
        profile: QoSProfile = qos.SENSOR,
        *,
        prompt: bool = True,
    ) -> None:
        """As `add_subscription`, but `handler` takes what `cdr.DECODERS` makes of the message."""

        def handle_payload(payload: bytes, received: float) -> None:
            if message := decode_message(message_type, payload):
                handler(message, received)

        self.add_subscription(message_type, topic, handle_payload, profile, prompt=prompt, raw=True)

    @classmethod
    def main(cls: Callable[[], "PacedNode[Any]"]) -> None:
        """Run the node as this process, until SIGINT or SIGTERM."""
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        try:
            node = cls()
            try:
                node.run()
            finally:
                # A launcher's signal follows the terminal's, and must not interrupt the clean-up.
                for number in EXIT_SIGNALS:
                    signal.signal(number, signal.SIG_IGN)
                node.close()
                # Destroying the entities takes 50 ms, during which it would starve the other arm's nodes.
                drop_realtime_priority()
                node.destroy_node()
        except (StillheartError, OSError) as error:
            sys.exit(f"{Path(sys.argv[0]).stem}: {error}")
        finally:
            rclpy.shutdown()

    def run(self) -> None:
        """Loop until `exit_requested` is set, and either `can_exit` is true or /clock has stalled."""
        for number in EXIT_SIGNALS:
            signal.signal(number, lambda *_: setattr(self, "exit_requested", True))
        configure_process(self.priority)
        self.due = previous = self.now()
        housekeeping_due = diagnostics_due = 0.0
        while not (self.exit_requested and (self.can_exit() or self._timebase.is_stalled)):
            self._timebase.update()
            now, lead_time = self.now(), self.input_lead_time
            if now < previous:
                self.reset()
            if now < previous or previous == 0:
                self.due = now
            previous = now
            if now >= self.due and now > 0:
                self._deliver_messages(self._tick_inputs)
                self.tick(self.now())
                self.due = self.get_next_tick_time(self.due, self.now())
            if 0 < self.due - now <= lead_time:
                self._deliver_messages(self._tick_inputs)
            elif (steady := time.monotonic()) >= housekeeping_due:
                housekeeping_due = steady + HOUSEKEEPING_PERIOD
                self._deliver_messages(self._housekeeping_inputs)
                self._deliver_messages(self._tick_inputs)
                poll_services(self)
                if steady >= diagnostics_due:
                    diagnostics_due = steady + DIAGNOSTICS_PERIOD
                    self._publish_status()
            wake_time = self.due - lead_time if self.due - now > lead_time else self.due
            time.sleep(min(self._timebase.get_sleep_duration(wake_time - self.now()), HOUSEKEEPING_PERIOD))

    def _deliver_messages(self, inputs: list[_Input]) -> None:
        for subscription, handler, fills_zero_stamp in inputs:
            for message, info in take_messages(subscription):
                if fills_zero_stamp and not read_stamp(message.header.stamp):
                    age = time.time() - info["source_timestamp"] * 1e-9
                    set_stamp(message.header.stamp, max(self.get_ros_time() - age, 0.0))
                handler(message, self._timebase.convert_receipt_time(info["received_timestamp"]))

    def _answer_probe(self, probe: ClockProbe, received: float) -> None:
        if self._is_control_node or probe.responder != CONTROL_PROBE:
            probe.responder = self.get_name()
            probe.received, probe.replied = self.convert_to_stamp(received), self.get_ros_time()
            self._clock_reply.publish(probe)

    def _publish_status(self) -> None:
        level, text, values = self.get_status()
        status = DiagnosticStatus(level=level, name=self.get_name(), message=text, hardware_id="stillheart")
        status.values = [KeyValue(key=key, value=str(value)) for key, value in values.items()]
        message = DiagnosticArray(status=[status])
        set_stamp(message.header.stamp, self.get_ros_time())
        self._diagnostics.publish(message)
