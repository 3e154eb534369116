"""The virtual tool following the target. It runs and is scored whether or not the arm is engaged."""

import math
from collections import deque

from stillheart_core.arm.lead import SETPOINT_RATE_HZ, AccelerationStep
from stillheart_core.bridge.command_monitor import CommandMonitor
from stillheart_core.bridge.settings import BridgeSettings
from stillheart_core.control.command import Command
from stillheart_core.control.reasons import Check, Fault, Reason, format_mm
from stillheart_core.control.target_filter import TargetFilter
from stillheart_core.control.virtual_tool import VirtualTool
from stillheart_core.geometry import ZERO, Vector, scale_vector, subtract_vectors
from stillheart_core.plant import PERIOD
from stillheart_core.timing.liveness import Timing
from stillheart_core.timing.phase_lock import PhaseLock

ERROR_TIME_CONSTANT = 1.0
# Consecutive poses that must be far from the tool: one may be an outlier too small for the filter.
LOST_POSE_COUNT = 2
COMMAND_MARGIN = 0.00005
FORECAST_HORIZON = 0.24
"""Poses are compared with the forecast of this long before: as long as the tool may have to coast, s."""


class Shadow:
    def __init__(self, settings: BridgeSettings, first_epoch: int) -> None:
        self._settings = settings
        self.target = TargetFilter(settings.target, settings.registration)
        self._commands = CommandMonitor(settings.plant.max_force)
        self.tool = VirtualTool(settings.plant, 0.0, ZERO)
        self.lock = PhaseLock(1 / SETPOINT_RATE_HZ, COMMAND_MARGIN)
        """Times the set-points, so that each new force is acted on at once."""
        self.epoch, self._next_epoch = 0, first_epoch
        self._recent_commands: deque[tuple[float, Command]] = deque()
        self._healthy_since = math.inf
        self._squared_error_sum = self._weight = self._last_score_time = 0.0
        self._far_pose_count = 0

    @property
    def error(self) -> float:
        """RMS distance from the tool to the measured target, over about a second."""
        return math.sqrt(self._squared_error_sum / self._weight) if self._weight else 0.0

    def handle_target(
        self, timing: Timing, frame: str, position: Vector, arm_frame: str, widening: float, *, engaged: bool
    ) -> list[Vector]:
        """Return where the tool and an earlier forecast put the target; nothing if the pose is dropped."""
        start_count = self.target.start_count
        if not self.target.accept_pose(timing, frame, position, arm_frame):
            return []
        position, timing = self.target.position, self.target.timing
        is_far = (
            self._far_pose_count >= LOST_POSE_COUNT
            or math.dist(position, self.tool.rest) > self._settings.drift
        )
        if (is_far and not engaged) or self.target.start_count > start_count:
            self._start_epoch(timing.received, position)
        tool = self.tool.compute_state(timing.steady_time).position
        distance = math.dist(tool, position)
        self._far_pose_count = (
            self._far_pose_count + 1 if distance > self._settings.lost_error + widening else 0
        )
        decay = math.exp(min(self._last_score_time - timing.received, 0.0) / ERROR_TIME_CONSTANT)
        self._squared_error_sum, self._weight = (
            decay * self._squared_error_sum + distance**2,
            decay * self._weight + 1,
        )
        self._last_score_time = timing.received
        return [tool, self._look_up_forecast(timing.steady_time) or tool]

    def handle_command(self, timing: Timing, command: Command) -> Vector:
        """Return how far this command takes the tool from the earlier forecast within one period."""
        if not self._commands.accept_command(timing, command, self.epoch):
            return ZERO
        self.tool.apply_force(timing.steady_time, command.force)
        self.lock.handle_message(timing)
        self._recent_commands.append((timing.steady_time, command))
        while (
            self._recent_commands[0][0]
            < timing.steady_time - self._settings.target.max_age - 2 * FORECAST_HORIZON
        ):
            self._recent_commands.popleft()
        time = timing.steady_time + PERIOD
        forecast = self._look_up_forecast(time)
        return subtract_vectors(self.tool.compute_state(time).position, forecast) if forecast else ZERO

    def advance(self, now: float) -> Fault | None:
        """Coast on the forecast if the command has expired. Returns the fault, if there is one."""
        command, elapsed = self._commands.latest, now - self._commands.issue_time
        if command and command.epoch == self.epoch and elapsed > command.valid_for:
            self.tool.track_goal(now, *command.interpolate_forecast(elapsed))
        fault = self.target.find_fault(now) or self.find_controller_fault(now)
        self._healthy_since = math.inf if fault else min(self._healthy_since, now)
        return fault

    def find_force_change(self, now: float, within: float) -> AccelerationStep | None:
        """The planned change of force, if it is due `within` so many seconds and the tool is not coasting."""
        command, elapsed = self._commands.latest, now - self._commands.issue_time
        if (
            command is None
            or command.epoch != self.epoch
            or not PERIOD - within < elapsed <= command.valid_for
        ):
            return None
        change = subtract_vectors(command.next_force, command.force)
        return AccelerationStep(PERIOD - elapsed, scale_vector(change, 1 / self._settings.plant.mass))

    def find_controller_fault(self, now: float) -> Fault | None:
        fault = self._commands.find_fault(now)
        if fault or self._far_pose_count < LOST_POSE_COUNT:
            return fault
        limit = f"lost_error ({format_mm(self._settings.lost_error)}) plus the stand-off's widening"
        return Fault(Reason.TRACKING_LOST, f"the error exceeds {limit} for {self._far_pose_count} poses")

    def check_settled(self, now: float) -> Check:
        command, settings = self._commands.latest, self._settings
        duration = max(now - self._healthy_since, 0.0)
        error = max(self.error, *command.forecast_sigma[:2]) if command else math.inf
        return Check(
            Reason.UNSETTLED,
            duration >= settings.watch_time and error <= settings.settled_error,
            f"{duration:.1f} s in shadow, watch_time {settings.watch_time:g} s; "
            f"error {format_mm(error)}, settled_error {format_mm(settings.settled_error)}",
        )

    def _look_up_forecast(self, time: float) -> Vector | None:
        """The target at `time`, as forecast `FORECAST_HORIZON` earlier."""
        for issue_time, command in reversed(self._recent_commands):
            if issue_time <= time - FORECAST_HORIZON:
                return command.interpolate_forecast(time - issue_time)[0]
        return None

    def _start_epoch(self, now: float, rest: Vector) -> None:
        """Rest the spring at the target. A new epoch tells the controller to reset."""
        self.tool = VirtualTool(self._settings.plant, now, rest)
        self._recent_commands.clear()
        self.epoch, self._next_epoch = self._next_epoch, self._next_epoch + 1
        self._healthy_since = math.inf
        self._squared_error_sum = self._weight = 0.0
