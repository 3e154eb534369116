"""The logic of compensation_controller: filter the target, follow the bridge's tool, tick at `rate_hz`."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stillheart_core.control.command import Command
from stillheart_core.control.registration import Registration
from stillheart_core.control.target_filter import TargetChecks, TargetFilter
from stillheart_core.control.tracker_check import TrackerCheck
from stillheart_core.control.virtual_tool import VirtualTool
from stillheart_core.controllers import DEFAULT_CONTROLLER, load_controller
from stillheart_core.geometry import ZERO, Vector, rotate_vector, subtract_vectors
from stillheart_core.plant import PERIOD, RATE_HZ, Plant
from stillheart_core.settings import Settings, define_setting
from stillheart_core.timing.liveness import Timing
from stillheart_core.timing.phase_lock import PhaseLock

DEADLINE = 0.02
# Frames are observed on receipt, this long before the tick.
INPUT_LEAD_TIME = 0.001
ARRIVAL_MARGIN = 0.0002
# A command is planned for, and stamped, this long after its tick: about when it reaches the bridge.
TRANSIT_TIME = 0.0006
COMMAND_LIFETIME = PERIOD + 0.01
TOOL_STATE_TIMEOUT = 0.3
STAMP_TOLERANCE = 1e-5
MAX_BEAT_AGE = 1.0
MAX_LOCK_PERIODS = 12


@dataclass(frozen=True)
class ControlSettings(Settings):
    controller: str = define_setting(DEFAULT_CONTROLLER, "a controller's name, or the path of an ONNX policy")
    rate_hz: float = define_setting(
        RATE_HZ,
        "commands a second; the tracker's rate replans on each frame (position mode)",
        (RATE_HZ, 100.0),
    )
    target: TargetChecks = TargetChecks()
    plant: Plant = Plant()
    registration: Registration = Registration()


class ToolState(NamedTuple):
    """The part of the bridge's heartbeat that is the controller's input."""

    epoch: int
    rest_position: Vector
    position: Vector
    velocity: Vector
    force: Vector


class FrameContext(NamedTuple):
    """The part of a TrackerStatus that is the controller's input, in the frame of its pose."""

    stamp: float
    covariance: Sequence[float]
    neighbours: Sequence[float]


class ControlLoop:
    """`now` is on the steady clock throughout, so the controller's history survives a jump of the other."""

    def __init__(self, settings: ControlSettings, source: str) -> None:
        self._plant, self._source = settings.plant, source
        self._controller = load_controller(settings.controller, settings.plant, settings.rate_hz)
        self._period, self._registration = 1 / settings.rate_hz, settings.registration
        axes = [rotate_vector(settings.registration.rotation, (x, y, z)) for x, y, z in np.eye(3).tolist()]
        self._rotation = np.array(axes).T
        self._contexts: deque[FrameContext] = deque(maxlen=16)
        self.tracker_check = TrackerCheck(self._controller)
        self.beat_count = 0
        self.target = TargetFilter(settings.target, settings.registration)
        self._lock = PhaseLock(self._period, ARRIVAL_MARGIN + INPUT_LEAD_TIME, self._period)
        self._tool = VirtualTool(settings.plant, 0.0, ZERO)
        self._epoch, self._arm_frame, self._tool_state_time = 0, "", -math.inf
        self._last_tick = self._pose_time = self._locked_pose_time = -math.inf
        self._recent_forces: deque[tuple[float, Vector]] = deque(maxlen=8)
        self._is_phase_locked, self._bridge_source = False, ""

    def handle_target(self, timing: Timing, frame: str, position: Vector) -> None:
        if self.target.accept_pose(timing, frame, position, self._arm_frame):
            self._update_phase_lock(self.target.timing)
            self.tracker_check.handle_pose(self.target.timing)
            if self._contexts:
                self._observe_context(timing.stamp, is_registered=frame != self._arm_frame)
            self._controller.observe(self.target.timing.steady_time, self.target.position)

    def handle_tracker_status(self, context: FrameContext) -> None:
        """Keep `context` for the pose with the same stamp, which follows it."""
        self._contexts.append(context)

    def handle_beat(self, timing: Timing) -> None:
        if timing.is_recent(MAX_BEAT_AGE):
            self.beat_count += 1
            self._controller.observe_beat(timing.steady_time)

    def handle_tool_state(self, timing: Timing, arm_frame: str, state: ToolState, source: str = "") -> None:
        """A second bridge is ignored while the first is live, so that it cannot take the first's commands."""
        if source != self._bridge_source and timing.received < self._tool_state_time + TOOL_STATE_TIMEOUT:
            return
        self._arm_frame, self._bridge_source = arm_frame, source
        if not state.epoch or not timing.is_recent(TOOL_STATE_TIMEOUT):
            return
        if state.epoch != self._epoch:
            self._epoch, self._last_tick, self._is_phase_locked = state.epoch, -math.inf, False
            self._recent_forces.clear()
            self._controller.reset(state.rest_position)
        rest, offset = state.rest_position, subtract_vectors(state.position, state.rest_position)
        self._tool = VirtualTool(self._plant, timing.steady_time, rest, offset, state.velocity, state.force)
        for time, force in self._recent_forces:
            if time > timing.steady_time - DEADLINE:
                # The bridge may not have had this command yet.
                self._tool.apply_force(time, force)
        self._tool_state_time = timing.received

    def step(self, due: float) -> Command | None:
        """Return the command for `TRANSIT_TIME` after `due`. None while there is no tool to command."""
        now = due + TRANSIT_TIME
        if now - self._tool_state_time > TOOL_STATE_TIMEOUT or self.tracker_check.is_blocking:
            return None
        if not self._is_phase_locked:
            # This tick may fall anywhere between two frames. Skipping it lets the next one lock at once.
            self._is_phase_locked = self.target.start_count > 0
            return None
        position, velocity, _ = self._tool.compute_state(now)
        x, y, z = self._controller.command(now, position, velocity).tolist()
        self._last_tick, force = now, (x, y, z)
        self._recent_forces.append((now, force))
        self._tool.apply_force(now, force)
        points, sigmas = self._controller.forecast()
        if (planned := self._controller.next_force()) is not None:
            x, y, z = planned.tolist()
        return Command(
            self._source,
            self._epoch,
            force,
            (x, y, z),
            COMMAND_LIFETIME,
            PERIOD,
            points.ravel().tolist(),
            sigmas.tolist(),
        )

    def train_model(self) -> None:
        """Call it once a command is sent; otherwise the training delays the next frame's command."""
        self._controller.train_model()

    def get_next_tick_time(self, due: float) -> float:
        """Return the tick after the one at `due`. It may shift freely until commands have begun."""
        return due + self._period + self._lock.compute_shift(due, slew_limited=self._last_tick > due)

    def _update_phase_lock(self, timing: Timing) -> None:
        """Of a tracker that is faster than the ticks, use the poses that are whole periods apart."""
        gap, self._pose_time = timing.steady_time - self._pose_time, timing.steady_time
        periods = (timing.steady_time - self._locked_pose_time) / self._period
        if gap > 0.9 * self._period or periods > MAX_LOCK_PERIODS or abs(periods - round(periods)) < 0.04:
            self._locked_pose_time = timing.steady_time
            self._lock.handle_message(timing)

    def _observe_context(self, stamp: float, is_registered: bool) -> None:
        context = next(
            (item for item in reversed(self._contexts) if abs(item.stamp - stamp) < STAMP_TOLERANCE), None
        )
        if context is None or len(context.neighbours) % 3:
            return
        covariance, neighbours = (
            np.reshape(context.covariance, (3, 3)),
            np.reshape(context.neighbours, (-1, 3)),
        )
        if is_registered:
            covariance = self._rotation @ covariance @ self._rotation.T
            neighbours = neighbours @ self._rotation.T + self._registration.translation
        self._controller.observe_context(self.target.timing.steady_time, covariance, neighbours)
