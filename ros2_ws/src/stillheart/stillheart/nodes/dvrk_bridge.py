"""Commands the arm through the one safety gate. The simulator and a real dVRK take the same path."""

import random
import uuid

from geometry_msgs.msg import Point, WrenchStamped
from rclpy.task import Future
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, String
from std_srvs.srv import Trigger

from stillheart.node_settings.dvrk_bridge import BridgeNodeSettings
from stillheart.ros import qos, topics
from stillheart.ros.arm_commands import ArmCommandPublisher, MasterCommandPublisher
from stillheart.ros.clock_probe import ClockProber
from stillheart.ros.conversions import set_stamp, set_vector
from stillheart.ros.interlock import TeleoperationInterlock
from stillheart.ros.node import ERROR, OK, WARN, PacedNode, Status
from stillheart.transport.bridge_inputs import BridgeInputs
from stillheart.transport.bridge_reports import ReportPublisher
from stillheart_core.bridge.bridge_loop import PERIOD, BridgeEvents, BridgeLoop
from stillheart_core.control.reasons import Fault, Reason

PROBE_PERIOD = 0.5


class DvrkBridge(PacedNode[BridgeNodeSettings]):
    period = PERIOD
    priority = 35

    def __init__(self) -> None:
        super().__init__("dvrk_bridge", BridgeNodeSettings())
        settings, arm = self.settings, self.settings.arm
        self._source = uuid.uuid4().hex[:8]
        self._loop = self._create_loop()
        self._logged_state, self._probe_due = "", 0.0
        self._jaw_message, self._wrench_message = JointState(), WrenchStamped()
        self._arm = ArmCommandPublisher(self, arm)
        self._jaw = self.create_publisher(JointState, f"{arm}/jaw/servo_jp", qos.COMMAND)
        self._master = MasterCommandPublisher(self, settings.master)
        self._reports = ReportPublisher(self, settings)
        self._target_fault = self.create_publisher(String, topics.TARGET_FAULT, qos.PERIODIC)
        if settings.mode == "force":
            self._force = self.create_publisher(WrenchStamped, f"{arm}/body/servo_cf", qos.COMMAND)
            self._absolute_flag = self.create_publisher(
                Bool, f"{arm}/body/set_cf_orientation_absolute", qos.COMMAND
            )
            self._rest_position = self.create_publisher(Point, f"{arm}/{topics.REST_POSITION}", qos.COMMAND)
            self._handshake = self.create_client(Trigger, f"{arm}/{topics.HANDSHAKE}")
        self._clock_prober = ClockProber(self, control_only=True)
        self._interlock = TeleoperationInterlock(self, arm)
        self._inputs = BridgeInputs(self, self._loop)
        self.create_service(Trigger, topics.ENGAGE, self._handle_engage)
        self.create_service(Trigger, topics.RELEASE, self._handle_release)

    def reset(self) -> None:
        self._loop = self._inputs.loop = self._create_loop()
        self._probe_due = 0.0

    def tick(self, now: float) -> None:
        loop, stamp = self._loop, self.convert_to_stamp(now)
        if self.exit_requested:
            loop.handle_exit_request(now)
        loop.supervision.interlock_fault = self._interlock.find_fault()
        command, events = loop.step(now)
        self._arm.send_command(stamp, loop.bridge.arm_frame, command)
        if command.jaw is not None:
            set_stamp(self._jaw_message.header.stamp, stamp)
            self._jaw_message.position = [command.jaw]
            self._jaw.publish(self._jaw_message)
        if command.force:
            set_stamp(self._wrench_message.header.stamp, stamp)
            set_vector(self._wrench_message.wrench.force, command.force)
            self._force.publish(self._wrench_message)
        if events:
            self._publish_events(stamp, events)
        elif now >= self._probe_due:
            self._probe_due = now + PROBE_PERIOD
            self._probe_graph()

    def get_next_tick_time(self, due: float, now: float) -> float:
        return super().get_next_tick_time(due, now) + self._loop.bridge.get_tick_shift(due)

    def can_exit(self) -> bool:
        return self._loop.can_exit(self.now())

    def get_status(self) -> Status:
        bridge, now = self._loop.bridge, self.now()
        report, fault = bridge.build_report(now), bridge.find_fault(now)
        level = ERROR if report.alarm else WARN if fault else OK
        values = {"tracking_error_mm": round(1000 * report.tracking_error, 3), "mode": report.mode}
        return Status(level, report.state + (f": {fault}" if fault else ""), values)

    def _create_loop(self) -> BridgeLoop:
        # The first epoch is random, so that the controller detects a restarted bridge.
        return BridgeLoop(self.settings, random.randrange(1, 2**31), self._source)

    def _publish_events(self, stamp: float, events: BridgeEvents) -> None:
        bridge = self._loop.bridge
        if events.report:
            self._reports.publish_state(stamp, bridge.arm_frame, events.report)
        if events.target_fault:
            self._target_fault.publish(String(data=events.target_fault))
        if events.master_command:
            self._master.send_command(stamp, events.master_command)
        if events.safety_report:
            self._reports.publish_safety(stamp, bridge.arm_frame, events.safety_report)
        if events.spring_rest_position:
            x, y, z = events.spring_rest_position
            self._rest_position.publish(Point(x=x, y=y, z=z))
            self._absolute_flag.publish(Bool(data=True))
        if bridge.state != self._logged_state:
            self._logged_state, fault = bridge.state, bridge.stop_fault
            self.get_logger().info(bridge.state + (f": {fault}" if fault else ""))

    def _probe_graph(self) -> None:
        supervision = self._loop.supervision
        self._interlock.scan_graph()
        if not self.simulated_time:
            offsets = [
                (offset.min_magnitude, name) for name, offset in self._clock_prober.get_offsets().items()
            ]
            offsets.append((self._loop.bridge.arm_clock_offset, self.settings.arm))
            supervision.clock_offset, supervision.clock_source = max(offsets)
            self._clock_prober.send_probe()
        if supervision.is_simulator_pending and self._handshake.service_is_ready():
            self._handshake.call_async(Trigger.Request()).add_done_callback(self._handle_handshake)

    def _handle_handshake(self, future: Future) -> None:
        self._loop.supervision.is_simulator_pending = not future.result().success

    def _handle_engage(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        if self._arm.is_connected:
            self._interlock.scan_graph()
            self._loop.supervision.interlock_fault = self._interlock.find_fault()
            refusal = self._loop.handle_engage(self.now())
        else:
            refusal = Fault(Reason.ARM_LOST, f"{self.settings.arm}/servo_cp or hold has no subscriber")
        response.success, response.message = not refusal, str(refusal or "engaging")
        return response

    def _handle_release(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._loop.handle_release(self.now())
        response.success, response.message = True, str(self._loop.bridge.state)
        return response


main = DvrkBridge.main

if __name__ == "__main__":
    main()
