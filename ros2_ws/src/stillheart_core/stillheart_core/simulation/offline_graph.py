"""The nodes' own logic on a simulated clock, with no ROS. Messages take no time, so runs are repeatable."""

from dataclasses import dataclass, field

from stillheart_core import plant
from stillheart_core.arm.arm_loop import ArmLoop
from stillheart_core.arm.simulated import ArmSettings
from stillheart_core.bridge import bridge_loop, watchdog_loop
from stillheart_core.bridge.master_control import MasterCommand
from stillheart_core.bridge.outputs import NO_COMMAND, ArmCommand, BridgeReport, SafetyReport
from stillheart_core.bridge.settings import BridgeSettings
from stillheart_core.bridge.tracker_status import TrackerStatus
from stillheart_core.control.command import Command
from stillheart_core.control.control_loop import (
    TRANSIT_TIME,
    ControlLoop,
    ControlSettings,
    FrameContext,
    ToolState,
)
from stillheart_core.control.reasons import Fault
from stillheart_core.geometry import Pose, Vector
from stillheart_core.simulation.scripted_operator import MasterSample, OperatorLoop, OperatorSettings
from stillheart_core.timing.liveness import Timing

ARM_SAMPLE_PERIOD = 0.01


@dataclass
class Log:
    """What the nodes publish, each entry with its stamp."""

    commands: list[tuple[float, Command]] = field(default_factory=list)
    reports: list[tuple[float, BridgeReport]] = field(default_factory=list)
    safety_reports: list[tuple[float, SafetyReport]] = field(default_factory=list)
    sent: list[tuple[float, ArmCommand]] = field(default_factory=list)
    measured: list[tuple[float, Pose]] = field(default_factory=list)
    master: list[tuple[float, MasterSample]] = field(default_factory=list)
    master_commands: list[tuple[float, MasterCommand]] = field(default_factory=list)
    clutch: list[tuple[float, bool]] = field(default_factory=list)


class OfflineGraph:
    """One arm's controller, bridge, watchdog, simulated arm and operator.

    Call `advance` up to each input's receipt time, then its handler. `start` must be above zero.
    """

    def __init__(
        self,
        control: ControlSettings,
        bridge: BridgeSettings,
        arm: ArmSettings,
        start: float,
        operator: OperatorSettings = OperatorSettings(),
        log_safety: bool = False,
    ) -> None:
        self.control = ControlLoop(control, "offline")
        self.bridge_loop = bridge_loop.BridgeLoop(bridge, reports_safety=log_safety)
        self.watchdog_loop = watchdog_loop.WatchdogLoop()
        self.arm = ArmLoop(arm, start)
        self.operator = OperatorLoop(operator)
        self.bridge, self.supervision = self.bridge_loop.bridge, self.bridge_loop.supervision
        self.watchdog, self.arm_frame = self.watchdog_loop.watchdog, self.arm.frame
        self.log = Log()
        self.frozen: set[str] = set()
        """The nodes that do not step: any of "controller", "bridge", "watchdog" and "operator"."""
        self.partners: list[OfflineGraph] = []
        """The other arms' graphs, which share the target and the console."""
        self.supervision.is_simulator_pending = False
        self._start, self._sample_count = start, 0
        self._sample_time = self._watchdog_time = self._bridge_time = start
        self._control_time = self._operator_time = start
        self._report: tuple[float, BridgeReport] | None = None

    def take_log(self) -> Log:
        """Return the log since the last call, which bounds the memory of a long run."""
        log, self.log = self.log, Log()
        return log

    def handle_target(self, timing: Timing, frame: str, position: Vector) -> None:
        self.control.handle_target(timing, frame, position)
        self.bridge.handle_target(timing, frame, position)

    def handle_tracker_status(
        self, timing: Timing, frame: str, status: TrackerStatus, context: FrameContext | None = None
    ) -> None:
        """`status` is the bridge's part of the message, and `context` the controller's."""
        self.bridge.handle_tracker_status(timing, frame, status)
        if context:
            self.control.handle_tracker_status(context)

    def handle_beat(self, timing: Timing) -> None:
        self.control.handle_beat(timing)

    def handle_gesture(self, label: str) -> None:
        self.bridge.handle_gesture(label)

    def handle_master_pose(self, timing: Timing, pose: Pose) -> None:
        self.bridge_loop.teleoperation.handle_master_pose(timing, pose)

    def handle_gripper(self, timing: Timing, angle: float) -> None:
        self.bridge_loop.teleoperation.handle_gripper(timing, angle)

    def handle_clutch(self, is_pressed: bool) -> None:
        self.bridge_loop.handle_clutch(is_pressed)
        self.operator.handle_clutch(is_pressed)

    def handle_pedal(self, timing: Timing, is_pressed: bool) -> None:
        self.supervision.handle_pedal(timing, is_pressed)

    def handle_camera_pedal(self, is_pressed: bool) -> None:
        self.supervision.handle_camera_pedal(is_pressed)

    def engage(self, now: float) -> Fault | None:
        return self.bridge_loop.handle_engage(now)

    def release(self, now: float) -> None:
        self.bridge_loop.handle_release(now)

    def advance(self, until: float) -> None:
        while (now := self.get_next_event_time()) <= until:
            self.run_event(now)

    def get_next_event_time(self) -> float:
        return min(
            self._bridge_time, self._sample_time, self._watchdog_time, self._control_time, self._operator_time
        )

    def run_event(self, now: float) -> None:
        """Step the first node that is due at `now`."""
        if now == self._sample_time:
            self._step_arm(now)
        elif now == self._watchdog_time:
            self._step_watchdog(now)
        elif now == self._bridge_time:
            self._step_bridge(now)
        elif now == self._control_time:
            self._step_controller(now)
        else:
            self._step_operator(now)

    def _step_arm(self, now: float) -> None:
        self._sample_count += 1
        self._sample_time = self._start + self._sample_count * ARM_SAMPLE_PERIOD
        arm, bridge = self.arm, self.bridge
        if arm.step(now):
            bridge.handle_operating_state(*arm.operating_state)
        if arm.valid:
            timing, local = Timing(now, now, 0.0), arm.local_measured_cp()
            measured = arm.from_local(local)
            self.log.measured.append((now, measured))
            bridge.handle_arm_pose(timing, arm.frame, measured, local=False)
            bridge.handle_arm_pose(timing, arm.local_frame, local, local=True)
            bridge.handle_jaw(timing, arm.measured_jaw())
            if bridge.settings.mode == "force":
                bridge.handle_arm_velocity(timing, arm.measured_velocity())

    def _step_watchdog(self, now: float) -> None:
        self._watchdog_time = self.watchdog_loop.limit_tick_time(now, now + watchdog_loop.PERIOD)
        if "watchdog" not in self.frozen:
            command, heartbeat = self.watchdog_loop.step(now)
            if command is not NO_COMMAND:
                self._send_arm_command(now, command)
            if heartbeat is not None:
                self.supervision.handle_watchdog(now, heartbeat)

    def _step_bridge(self, now: float) -> None:
        self._bridge_time = now + bridge_loop.PERIOD + self.bridge.get_tick_shift(now)
        if "bridge" in self.frozen:
            return
        command, events = self.bridge_loop.step(now)
        if command is not NO_COMMAND:
            self._send_arm_command(now, command)
        if events is None:
            return
        if report := events.report:
            self._report = now, report
            self.log.reports.append(self._report)
            self.watchdog_loop.handle_bridge_state(
                now,
                self.bridge.arm_frame,
                report.source,
                report.state,
                report.reason,
                report.pose,
                report.retreat,
            )
        if events.safety_report:
            self.log.safety_reports.append((now, events.safety_report))
        if events.master_command:
            self._send_master_command(now, events.master_command)
        if events.spring_rest_position:
            self.arm.set_rest_position(events.spring_rest_position)
        if events.target_fault:
            for partner in self.partners:
                partner.bridge_loop.handle_target_fault(now, events.target_fault)

    def _step_controller(self, now: float) -> None:
        if "controller" in self.frozen:
            self._control_time += plant.PERIOD
            return
        if self._report:
            time, report = self._report
            state = ToolState(
                report.epoch, report.rest_position, report.tool_position, report.tool_velocity, report.force
            )
            self.control.handle_tool_state(Timing(time, time, 0.0), self.bridge.arm_frame, state)
        if command := self.control.step(now):
            self.log.commands.append((now + TRANSIT_TIME, command))
            self.bridge.handle_command(Timing(now, now + TRANSIT_TIME, -TRANSIT_TIME), command)
        self._control_time = self.control.get_next_tick_time(now)

    def _step_operator(self, now: float) -> None:
        self._operator_time = now + self.operator.period
        if "operator" in self.frozen or not self._report:
            return
        report, timing = self._report[1], Timing(now, now, 0.0)
        self.operator.handle_bridge_state(
            report.state, report.reason, report.offset, report.teleoperation_scale
        )
        outputs = self.operator.step(now)
        for graph in (self, *self.partners):
            if outputs.press_pedal:
                graph.handle_pedal(timing, True)
            if outputs.clutch is not None:
                graph.log.clutch.append((now, outputs.clutch))
                graph.handle_clutch(outputs.clutch)
        if outputs.call_engage:
            self.engage(now)
        if outputs.master:
            self.log.master.append((now, outputs.master))
            self.handle_master_pose(timing, outputs.master.pose)
            self.handle_gripper(timing, outputs.master.gripper)

    def _send_arm_command(self, now: float, command: ArmCommand) -> None:
        self.log.sent.append((now, command))
        if command.pose:
            self.arm.servo_cp(now, command.pose)
        if command.jaw is not None:
            self.arm.servo_jaw(now, command.jaw)
        if command.force:
            self.arm.servo_cf(now, command.force)
        if command.hold:
            self.arm.hold(now)

    def _send_master_command(self, now: float, command: MasterCommand) -> None:
        self.log.master_commands.append((now, command))
        master = self.operator.master
        if command.move_goal:
            master.move_cp(command.move_goal)
        if command.free:
            master.use_gravity_compensation(True)
            master.servo_cf()
            master.lock_orientation(command.locked_orientation is not None)
        if command.hold:
            master.hold()
