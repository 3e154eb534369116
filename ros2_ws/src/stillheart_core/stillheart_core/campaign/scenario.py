"""The offline graph over a simulated heart, with a tracker, a surgeon and one injectable fault."""

import copy
import math
from typing import NamedTuple, Self

import numpy as np

from stillheart_core.arm.simulated import ArmSettings
from stillheart_core.arrays import Floats
from stillheart_core.bridge.settings import BridgeSettings
from stillheart_core.campaign.faults import NO_FAULT, Event, FaultModel
from stillheart_core.control.command import Command
from stillheart_core.control.control_loop import ControlSettings
from stillheart_core.geometry import IDENTITY, ZERO, Pose, Vector, add_vectors, rotate_vector
from stillheart_core.motion import Motion
from stillheart_core.simulation.offline_graph import OfflineGraph
from stillheart_core.simulation.scene import position_motion
from stillheart_core.simulation.sensing import TrackerModel
from stillheart_core.timing.liveness import Timing

START = 1000.0
TIME_STEP = 0.01
UP: Vector = (0.0, 0.0, 1.0)
GRIPPER_OPEN, GRIPPER_CLOSED = 0.5, -0.1
DESCENT_SPEED = 0.015
MASTER_GLITCH = (0.04, 0.02)
"""The master's height in consecutive samples, m."""
CAMERA_DELAY, CAMERA_TRAVEL, CAMERA_SPEED = 0.1, 0.02, 0.05


class TrackerFeed(NamedTuple):
    """Arrival time, capture time, position and true position of each pose. Copies of a scenario share it."""

    motion: Motion
    frames: list[tuple[float, float, Vector, Vector]]

    def __deepcopy__(self, _: object) -> Self:
        return self


class Scenario(OfflineGraph):
    """`time` counts from the motion's start. The tissue's normal is +z. Stamps are `target.latency` late."""

    def __init__(
        self,
        motion: Motion,
        tracker: TrackerModel,
        control: ControlSettings,
        bridge: BridgeSettings,
        arm: ArmSettings,
        duration: float,
        seed: int = 0,
    ) -> None:
        super().__init__(control, bridge.replace_values({"teleoperation.align": False}), arm, START)
        motion, rng = position_motion(motion), np.random.default_rng(seed)
        times = np.arange(0.0, duration, 1 / tracker.rate_hz)
        arrivals, captures, positions = tracker.observe(times, motion.at(times), rng)
        columns = map(tuple, positions.tolist()), map(tuple, motion.at(captures).tolist())
        self.feed = TrackerFeed(
            motion, list(zip(arrivals.tolist(), captures.tolist(), *columns, strict=True))
        )
        self.time, self.stamp_delay = 0.0, bridge.target.stamp_delay
        self.fault, self.fault_time = NO_FAULT, math.inf
        self.hand: Vector | None = None
        """The master's position, once it publishes."""
        self.gripper = GRIPPER_OPEN
        self._frame_index, self._base = 0, self.arm.base_frame
        self._frozen_truth: Vector | None = None
        self._carried_offset: Vector | None = None
        self._glitch: list[float] = []

    @property
    def now(self) -> float:
        return START + self.time

    def clone(self) -> Self:
        """An independent copy, with an empty log."""
        self.take_log()
        return copy.deepcopy(self, {id(self.bridge.settings): self.bridge.settings})

    def inject_fault(self, fault: FaultModel) -> Self:
        self.fault, self.fault_time = fault, self.time
        match fault.event:
            case Event.RELEASE:
                self.release(self.now)
            case Event.PEDAL_LIFTS:
                self.frozen.add("operator")
                self.handle_pedal(Timing(self.now, self.now, 0.0), False)
            case Event.WATCHDOG_STOPS:
                self.frozen.add("watchdog")
            case Event.CONTROLLER_STOPS | Event.CONTROLLER_PUSHES:
                self.frozen.add("controller")
            case Event.BRIDGE_STOPS:
                self.frozen.add("bridge")
            case Event.CAMERA_MOVES:
                self.handle_camera_pedal(True)
            case Event.ARM_JAMS:
                self.arm.jam(self.now)
            case Event.MASTER_GLITCHES:
                self.hand, self._glitch = self.hand or ZERO, [0.0, 0.0, *MASTER_GLITCH]
        return self

    def run_for(self, duration: float) -> Self:
        end, frames = self.time + duration, self.feed.frames
        while self.time < end - 1e-9:
            self.time = min(self.time + TIME_STEP, end)
            while self._frame_index < len(frames) and frames[self._frame_index][0] <= self.time:
                self._deliver_pose(*frames[self._frame_index])
                self._frame_index += 1
            self.advance(self.now)
            self._send_inputs()
        return self

    def lower_tip(self, height: float) -> Self:
        """Work the master until the tip's goal is `height` over the target."""
        self.hand = self.hand or ZERO
        report = self.run_for(0.3).log.reports[-1][1]
        distance = height - report.offset[2]
        step_count = math.ceil(abs(distance) / (DESCENT_SPEED * TIME_STEP))
        for _ in range(step_count):
            self.hand = add_vectors(self.hand, UP, distance / step_count / report.teleoperation_scale)
            self.run_for(TIME_STEP)
        return self.run_for(0.3)

    def close_jaw(self) -> Self:
        self.run_for(0.6).gripper = GRIPPER_CLOSED
        return self.run_for(0.4)

    def get_tips(self, since: float = 0.0) -> tuple[Floats, Floats]:
        """The logged times and tip positions, in the arm's original frame."""
        reach = (0.0, 0.0, self.bridge.settings.tip_offset)
        rows = [
            (time - START, *add_vectors(position, rotate_vector(orientation, reach)))
            for time, (position, orientation) in self.log.measured
            if time - START >= since
        ]
        table = np.reshape(rows, (-1, 4))
        if self.fault.event is Event.CAMERA_MOVES:
            table[:, 3] -= [self._compute_base_shift(time - TIME_STEP) for time in table[:, 0]]
        return table[:, 0], table[:, 1:]

    def compute_truth(self, times: Floats) -> Floats:
        coughs = [self.fault.compute_cough(time - self.fault_time) for time in times.tolist()]
        return self.feed.motion.at(times) + np.outer(coughs, UP)

    def compute_offsets(self, since: float = 0.0) -> Floats:
        """The logged tip positions relative to the true target. Column 2 is the clearance."""
        times, tips = self.get_tips(since)
        return tips - self.compute_truth(times)

    def _deliver_pose(self, arrival: float, capture: float, position: Vector, truth: Vector) -> None:
        self.advance(START + arrival)
        fault = self.fault
        if capture >= self.fault_time:
            if fault.drops_poses:
                return
            noise = add_vectors(position, truth, -1.0)
            if fault.frozen_noise is not None:
                self._frozen_truth = self._frozen_truth or truth
                position = add_vectors(self._frozen_truth, noise, fault.frozen_noise)
            elif fault.is_carried:
                tip = self._find_tip(capture)
                self._carried_offset = self._carried_offset or add_vectors(truth, tip, -1.0)
                position = add_vectors(add_vectors(tip, noise), self._carried_offset)
            elif fault.tool_offset is not None:
                position = add_vectors(add_vectors(self._find_tip(capture), noise), UP, fault.tool_offset)
            position = add_vectors(position, fault.compute_displacement(capture - self.fault_time))
        stamp = capture + self.stamp_delay
        self.handle_target(Timing(START + arrival, START + stamp, arrival - stamp), self.arm_frame, position)

    def _find_pose(self, time: float) -> Pose:
        """The logged pose at `time`, with its position interpolated."""
        later_stamp, later = self.arm.time, self.arm.measured_cp()
        for stamp, pose in reversed(self.log.measured):
            if stamp <= START + time:
                fraction = (START + time - stamp) / max(later_stamp - stamp, 1e-9)
                step = add_vectors(later.position, pose.position, -1.0)
                return Pose(add_vectors(pose.position, step, min(fraction, 1.0)), pose.orientation)
            later_stamp, later = stamp, pose
        return later

    def _find_tip(self, time: float) -> Vector:
        position, orientation = self._find_pose(time)
        return add_vectors(position, rotate_vector(orientation, (0.0, 0.0, self.bridge.settings.tip_offset)))

    def _compute_base_shift(self, time: float) -> float:
        return min(max(time - self.fault_time - CAMERA_DELAY, 0.0) * CAMERA_SPEED, CAMERA_TRAVEL)

    def _send_inputs(self) -> None:
        timing = Timing(self.now, self.now, 0.0)
        if self.hand is not None:
            glitch = self._glitch.pop(0) if self._glitch else 0.0
            self.handle_master_pose(timing, Pose(add_vectors(self.hand, UP, glitch), IDENTITY))
            self.handle_gripper(timing, self.gripper)
        if self.fault.event is Event.CAMERA_MOVES:
            position = add_vectors(self._base.position, UP, self._compute_base_shift(self.time))
            self.arm.set_base_frame(Pose(position, self._base.orientation))
        elif self.fault.event is Event.CONTROLLER_PUSHES and self.log.reports:
            report, force = self.log.reports[-1][1], (0.0, 0.0, -self.bridge.settings.plant.max_force)
            command = Command("offline", report.epoch, force, force, 0.05, 0.04, report.tool_position, (0.0,))
            self.bridge.handle_command(timing, command)
