"""The bridge: pass it each input, call `step` at 250 Hz, and send the arm what that returns."""

import math

from stillheart_core.bridge import engagement, reports, watchdog
from stillheart_core.bridge.follower import Follower
from stillheart_core.bridge.gate import SafetyGate, State
from stillheart_core.bridge.outputs import NO_COMMAND, ArmCommand, BridgeReport, SafetyReport
from stillheart_core.bridge.settings import BridgeSettings
from stillheart_core.bridge.supervision import Supervision
from stillheart_core.bridge.tracker_status import TrackerStatus
from stillheart_core.control.command import Command
from stillheart_core.control.reasons import Fault, Reason
from stillheart_core.geometry import Pose, Vector, add_vectors, subtract_vectors
from stillheart_core.timing.liveness import Timing

OPERATOR_REASONS = (Reason.RELEASED, Reason.PEDAL_UP, Reason.SHUTDOWN)
PEDAL_REASONS = (Reason.PEDAL_UP, Reason.PEDAL_STALE)
RETARGET_TIMEOUT = 10.0
"""How long after `watch_time` a newly selected target may take to pass the preconditions, s."""


class Bridge:
    """Times are on the steady clock. The caller passes `supervision` and `teleoperation` their inputs."""

    def __init__(
        self,
        settings: BridgeSettings,
        supervision: Supervision,
        first_epoch: int = 1,
        source: str = "offline",
    ) -> None:
        self.settings, self._supervision, self._source = settings, supervision, source
        self._gate, self._follower = SafetyGate(), Follower(settings, first_epoch)
        self._arm, self._shadow, self._tissue = (
            self._follower.arm,
            self._follower.shadow,
            self._follower.tissue,
        )
        self._setpoints, self._grasp = self._follower.setpoints, self._follower.grasp
        self.teleoperation = self._follower.teleoperation
        self._alarm_error, self._last_step_time, self._is_hold_pending = settings.alarm, math.inf, False
        self._retarget_deadline: float | None = None
        self._pedal_alarm: Fault | None = None

    @property
    def state(self) -> State:
        return self._gate.state

    @property
    def stop_fault(self) -> Fault | None:
        return self._gate.stop_fault

    @property
    def is_moving_arm(self) -> bool:
        return self.state.is_commanding or (self._is_hold_pending and self._arm.ready)

    @property
    def arm_frame(self) -> str:
        return self._arm.frame

    @property
    def arm_clock_offset(self) -> float:
        return self._arm.clock_offset

    def handle_target(self, timing: Timing, frame: str, position: Vector) -> None:
        self._follower.handle_target(timing, frame, position, is_tracking=self._is_tracking)

    def handle_tracker_status(self, timing: Timing, frame: str, status: TrackerStatus) -> None:
        """On a new selection an engaged tool retreats, learns the new target, and approaches it."""
        now = timing.received
        if self._tissue.update_selection(status):
            if self._grasp.is_active or self.settings.mode == "force":
                self.stop(now, Fault(Reason.TARGET_CHANGED, f"selection {status.selection} began"))
            elif self.state.is_following:
                if self._is_tracking:
                    self._follower.start_retreat(now)
                self._gate.restart_ramp()
                self._retarget_deadline = now + self.settings.watch_time + RETARGET_TIMEOUT
            self._shadow.target.restart()
            self._tissue.reset_envelope()
        if not (self._is_tracking or self._grasp.is_active):
            self._tissue.adopt_normal(status.normal, frame, self._arm.frame)

    def handle_command(self, timing: Timing, command: Command) -> None:
        self._tissue.add_command_deviation(timing.received, self._shadow.handle_command(timing, command))

    def handle_operating_state(self, state: str, homed: bool, busy: bool) -> None:
        self._arm.handle_operating_state(state, homed, busy)

    def handle_arm_pose(self, timing: Timing, frame: str, pose: Pose, *, local: bool) -> None:
        self._arm.handle_pose(timing, frame, pose, local=local)

    def handle_arm_velocity(self, timing: Timing, velocity: Vector) -> None:
        """In force mode the arm is the plant, so its state replaces the virtual tool's."""
        time, tool = timing.steady_time, self._shadow.tool
        if self._is_forcing and abs(time - self._arm.sample_time) < 0.001 and math.isfinite(sum(velocity)):
            tip = self._setpoints.locate_tip(self._arm.pose)
            tool.set_state(
                time, subtract_vectors(tip, self.teleoperation.offset.position), velocity, tool.force
            )

    def handle_jaw(self, timing: Timing, angle: float) -> None:
        self._arm.handle_jaw(timing, angle)

    def handle_gesture(self, label: str) -> None:
        """A gesture can only lower the alarm threshold and the teleoperation scale."""
        settings, response = self.settings, self.settings.gestures
        is_delicate = label in response.delicate
        self._alarm_error = min(settings.alarm, response.alarm) if is_delicate else settings.alarm
        factor = response.scale_factor if is_delicate and response.set_scale else 1.0
        self.teleoperation.requested_scale = factor * settings.teleoperation.scale

    def engage(self, now: float) -> Fault | None:
        """Ramp the motion in from the tool's present pose, or return why not."""
        if refusal := self._gate.engage(self._find_failed_check(now)):
            return refusal
        self._follower.start_approach(now)
        self._is_hold_pending = False
        return None

    def stop(self, now: float, fault: Fault) -> None:
        """Retreat and then hold. With tissue in the jaw there is no retreat."""
        if self._is_forcing:
            self._setpoints.restart_from_arm(now)
        was_tracking = self._is_tracking
        if self._gate.stop(fault):
            self._retarget_deadline = self._pedal_alarm = None
            if was_tracking:
                self._follower.start_retreat(now, recentres_grasp=fault.reason.is_tracking_fault)
            if self._grasp.is_active and not fault.reason.is_tracking_fault:
                self._finish_stop()

    def step(self, now: float) -> ArmCommand:
        gate, arm, setpoints = self._gate, self._arm, self._setpoints
        # After a stall the watchdog has moved the arm, and its message may still be in transit.
        interval, self._last_step_time = now - self._last_step_time, now
        if gate.state.is_commanding and (interval > watchdog.TIMEOUT or self._supervision.watchdog_tripped):
            self.stop(now, Fault(Reason.BRIDGE_STALLED))
            gate.yield_to_watchdog(f"no heartbeat within the watchdog's timeout of {watchdog.TIMEOUT} s")
            self._is_hold_pending = False
        shadow_fault, arm_fault = self._shadow.advance(now), arm.find_fault(now)
        input_fault = arm_fault or self._tissue.find_fault(now) or shadow_fault
        if self._retarget_deadline is not None:
            self._advance_retarget(now, self._retarget_deadline, arm_fault)
            if self._retarget_deadline is not None:
                return ArmCommand(setpoints.follow_retreat(now))
        if gate.state.is_following and (command := self._follow_target(now, input_fault)):
            return command
        gate.update_health(input_fault)
        if gate.state is State.STOPPING:
            if arm.ready and not setpoints.has_retreated(now):
                return ArmCommand(setpoints.follow_retreat(now))
            self._finish_stop()
        self._grasp.update_stopped(arm.local.position, setpoints.retreat_position)
        # A paused arm drops `hold`, and would resume under its last command.
        if self._is_hold_pending and arm.ready:
            self._is_hold_pending = False
            return ArmCommand(hold=True)
        return NO_COMMAND

    def get_tick_shift(self, due: float) -> float:
        """The delay to add to the next step, so that steps follow each command closely."""
        return self._shadow.lock.compute_shift(due)

    def get_spring_rest_position(self) -> Vector:
        """Where force mode's spring must rest the jaw pivot, in the arm's frame."""
        tip = add_vectors(self._shadow.tool.rest, self.teleoperation.offset.position)
        return self._setpoints.locate_pivot(tip, self.teleoperation.orientation)

    def find_fault(self, now: float) -> Fault | None:
        """Why the bridge stopped or ignores the master, or else why it would refuse to engage."""
        return self._pedal_alarm if self._is_tracking else self.stop_fault or self._find_failed_check(now)

    def build_report(self, now: float) -> BridgeReport:
        is_tracking, stop_fault = self._is_tracking, self.stop_fault
        if is_tracking:
            alarm = self._pedal_alarm is not None or self._shadow.error > self._alarm_error
        else:
            alarm = self._grasp.is_active or bool(stop_fault and stop_fault.reason not in OPERATOR_REASONS)
        return reports.build_report(
            now,
            self._follower,
            self._source,
            self.state,
            self.find_fault(now),
            is_tracking=is_tracking,
            alarm=alarm,
        )

    def build_safety_report(self, now: float) -> SafetyReport:
        checks = (
            () if self.state.is_commanding else engagement.run_checks(now, self._follower, self._supervision)
        )
        return reports.build_safety_report(
            self._follower, self.find_fault(now), tuple(checks), is_tracking=self._is_tracking
        )

    @property
    def _is_tracking(self) -> bool:
        return self._gate.state.is_following and self._retarget_deadline is None

    @property
    def _is_forcing(self) -> bool:
        return self.settings.mode == "force" and self._gate.state is State.ENGAGED

    def _find_failed_check(self, now: float) -> Fault | None:
        return engagement.find_failed_check(now, self._follower, self._supervision)

    def _advance_retarget(self, now: float, deadline: float, arm_fault: Fault | None) -> None:
        if fault := self._supervision.find_fault(now) or arm_fault:
            self.stop(now, fault)
        elif self._setpoints.has_retreated(now):
            if not (fault := self._find_failed_check(now)):
                self._retarget_deadline = None
                self._follower.start_approach(now)
            elif now > deadline:
                self.stop(now, fault)

    def _follow_target(self, now: float, input_fault: Fault | None) -> ArmCommand | None:
        """The next command, or None after starting a stop."""
        follower, fault = self._follower, self._supervision.find_fault(now)
        goal, self._pedal_alarm = follower.advance_goal(now), None
        # Holding still would tear grasped tissue, so a lifted pedal only disconnects the master.
        if fault and self._grasp.is_active and fault.reason in PEDAL_REASONS:
            self._pedal_alarm, fault = fault, None
        if fault := fault or input_fault or follower.find_range_fault(goal.position):
            self.stop(now, fault)
            return None
        if self._gate.state is State.ENGAGING and now >= self._setpoints.ramp.end:
            self._gate.finish_ramp()
            self._arm.clear_expected_positions()
        if self._is_forcing:
            return ArmCommand(force=self._shadow.tool.force)
        return follower.follow_goal(now, goal, allows_master=self._pedal_alarm is None)

    def _finish_stop(self) -> None:
        self._gate.finish_stop()
        self._is_hold_pending = True
