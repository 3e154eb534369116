"""Moves a live arm through an excitation, and records its set-points and measured poses."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from crtk_msgs.msg import OperatingState
from geometry_msgs.msg import PoseStamped
from rich.progress import Progress

from stillheart.commissioning.live import run_node
from stillheart.ros import qos
from stillheart.ros.arm_commands import ArmCommandPublisher
from stillheart.ros.conversions import read_pose
from stillheart.ros.interlock import TeleoperationInterlock
from stillheart.ros.node import PacedNode
from stillheart_core.arm.lead import SETPOINT_RATE_HZ
from stillheart_core.bridge.arm_monitor import ArmMonitor
from stillheart_core.bridge.limiter import MAX_TICK_INTERVAL, Limits
from stillheart_core.bridge.outputs import ArmCommand
from stillheart_core.bridge.supervision import MAX_CLOCK_OFFSET
from stillheart_core.calibration.excitation import Excitation
from stillheart_core.calibration.identification import Track
from stillheart_core.control.reasons import Reason
from stillheart_core.errors import StillheartError
from stillheart_core.geometry import Pose, Vector, add_vectors, compose_poses
from stillheart_core.settings import Settings

REST_DURATION = 1.5
"""The arm must be ready and at rest this long first, s, which also lets discovery find other commanders."""
REST_TOLERANCE = 0.0003
READY_TIMEOUT = 6.0
NOMINAL_LAG = 0.05
GRAPH_SCAN_PERIOD = 0.5
SHUTDOWN_FLUSH_DELAY = 0.1


class Exciter(PacedNode[Settings]):
    """After the run, `error` is empty or says why the arm was not moved or was stopped."""

    period = 1 / SETPOINT_RATE_HZ
    priority = 35

    def __init__(self, arm: str, excitation: Excitation, limits: Limits = Limits()) -> None:
        super().__init__("stillheart_exciter", Settings())
        self.error, self.elapsed, self.is_moving = "interrupted", 0.0, False
        self.excitation, self.arm = excitation, arm
        self.monitor = ArmMonitor(0.3 * excitation.multisine_reach + 0.1 * excitation.sweep_reach + 0.0003)
        self.setpoints: list[tuple[float, Vector]] = []
        self.measurements: list[tuple[float, Pose, Pose]] = []
        """Time, local/measured_cp and measured_cp."""
        self.report_progress: Callable[[float], None] = lambda elapsed: None
        self._limits, self._centre = limits, self.monitor.local
        self._commands, self._interlock = ArmCommandPublisher(self, arm), TeleoperationInterlock(self, arm)
        self._start_time = self._rest_time = self._last_tick = self._stop_time = self._scan_time = self.now()
        self.add_subscription(OperatingState, f"/{arm}/operating_state", self._handle_state, qos.EVENT)
        self.add_subscription(PoseStamped, f"/{arm}/measured_cp", partial(self._handle_pose, local=False))
        self.add_subscription(
            PoseStamped, f"/{arm}/local/measured_cp", partial(self._handle_pose, local=True)
        )

    def tick(self, now: float) -> None:
        interval, self._last_tick = now - self._last_tick, now
        if now >= self._scan_time:
            self._scan_time = now + GRAPH_SCAN_PERIOD
            self._interlock.scan_graph()
        if self.is_moving:
            # After a stall the motion resumes from where it was, so the set-point never jumps.
            self.elapsed += min(interval, MAX_TICK_INTERVAL)
            self._move_arm(now)
        elif not self.exit_requested:
            self._wait_for_rest(now)

    def can_exit(self) -> bool:
        return not self.is_moving and self.now() > self._stop_time + SHUTDOWN_FLUSH_DELAY

    def get_tracks(self) -> tuple[Track, Track]:
        """Return the set-points and the measured positions, in the remote centre's frame."""
        measured = [(time, local.position) for time, local, _ in self.measurements]
        return Track.from_rows(self.setpoints), Track.from_rows(measured)

    def check_preconditions(self, now: float) -> str:
        """Return why the motion cannot start, or an empty string."""
        position, limits = self.monitor.local.position, self._limits
        if error := self._check_guards(now):
            return error
        if self.monitor.clock_offset > MAX_CLOCK_OFFSET:
            return str(Reason.CLOCKS_APART)
        if not all(
            limits.contains(add_vectors(position, (1, 1, 1), s * self.excitation.reach)) for s in (-1, 1)
        ):
            return f"the tool must be well within {limits.lowest} to {limits.highest} m of the remote centre"
        return "the arm is not at rest" if math.dist(position, self._centre.position) > REST_TOLERANCE else ""

    def _check_guards(self, now: float) -> str:
        topic = f"/{self.arm}/servo_cp"
        if fault := self.monitor.find_fault(now):
            is_blocked = fault.reason is Reason.ARM_NOT_FOLLOWING
            return (
                f"the arm is not following: {fault.detail}; look for a collision"
                if is_blocked
                else str(fault)
            )
        if self.count_publishers(topic) > 1:
            return f"another node can command {topic}: end it, or use `stillheart run --no-bridge`"
        if fault := self._interlock.find_fault():
            return str(fault)
        return "" if self._commands.is_connected else f"nothing subscribes to {topic} and hold"

    def _wait_for_rest(self, now: float) -> None:
        if error := self.check_preconditions(now):
            self._centre, self._rest_time = self.monitor.local, now
            if now > self._start_time + READY_TIMEOUT:
                self.error, self.exit_requested = f"nothing was moved: {error}", True
        self.is_moving = now > self._rest_time + REST_DURATION

    def _move_arm(self, now: float) -> None:
        monitor, error = self.monitor, self._check_guards(now) or "interrupted" * self.exit_requested
        if error or self.elapsed > self.excitation.duration:
            # A blocked arm gets its measured pose as the set-point, so that it stops pushing.
            fault = monitor.find_fault(now)
            command = ArmCommand(
                monitor.pose if fault and fault.reason is Reason.ARM_NOT_FOLLOWING else None, hold=True
            )
            self.error = error and f"stopped: {error}"
            self.is_moving, self._stop_time, self.exit_requested = False, now, True
        else:
            position = add_vectors(self._centre.position, self.excitation.compute_offset(self.elapsed))
            command = ArmCommand(compose_poses(monitor.base, self._centre._replace(position=position)))
            monitor.record_expected_position(now + NOMINAL_LAG, position)
            self.setpoints.append((now, position))
        self._commands.send_command(self.convert_to_stamp(now), monitor.frame, command)
        self.report_progress(self.elapsed)

    def _handle_state(self, message: OperatingState, _: float) -> None:
        self.monitor.handle_operating_state(message.state, message.is_homed, message.is_busy)

    def _handle_pose(self, message: PoseStamped, received: float, local: bool) -> None:
        monitor, previous_time = self.monitor, self.monitor.sample_time
        timing = self.get_timing(message.header.stamp, received)
        monitor.handle_pose(timing, message.header.frame_id, read_pose(message.pose), local=local)
        if self.is_moving and monitor.sample_time > previous_time:
            self.measurements.append((monitor.sample_time, monitor.local, monitor.pose))


def run_excitation[Node: Exciter](create_exciter: Callable[[], Node], is_rehearsal: bool) -> Node:
    """Run the motion with a progress bar. Raise `StillheartError` unless it completes."""
    with Progress(refresh_per_second=2, transient=True) as progress:

        def create_node() -> Node:
            node = create_exciter()
            description = f"Moving {node.arm} within {1e3 * node.excitation.reach:g} mm"
            task = progress.add_task(description, total=node.excitation.duration)
            node.report_progress = lambda elapsed: progress.update(task, completed=elapsed)
            return node

        exciter = run_node(create_node, is_rehearsal)
    if exciter.error:
        raise StillheartError(exciter.error)
    return exciter
