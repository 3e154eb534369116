"""Where the tip should be: the virtual tool, plus the stand-off, plus the surgeon's offset."""

import math

from stillheart_core.arm.lead import SETPOINT_RATE_HZ
from stillheart_core.bridge.arm_monitor import ArmMonitor
from stillheart_core.bridge.grasp import CONTACT_HEIGHT, Grasp
from stillheart_core.bridge.outputs import ArmCommand
from stillheart_core.bridge.setpoints import SetpointGenerator
from stillheart_core.bridge.settings import BridgeSettings
from stillheart_core.bridge.shadow import Shadow
from stillheart_core.bridge.teleoperation import Teleoperation
from stillheart_core.bridge.tissue import Tissue
from stillheart_core.bridge.tissue_monitor import CONTACT_ERROR, Observation
from stillheart_core.control.reasons import Fault, Reason, format_mm
from stillheart_core.control.virtual_tool import PathPoint
from stillheart_core.geometry import ZERO, Pose, Vector, add_vectors, compute_dot_product, subtract_vectors
from stillheart_core.timing.liveness import Timing

MASTER_DELAY = 3.0
"""From engaging until the master is followed, while the tip descends, s."""
MIN_LOWERING = 0.0002
"""Only a tip that the surgeon has lowered by this much is at the tissue, whatever `stand_off` is, m."""


class Follower:
    """The bridge's geometry. It has no say in when the arm moves."""

    def __init__(self, settings: BridgeSettings, first_epoch: int) -> None:
        self.settings = settings
        self.arm = ArmMonitor(settings.following_tolerance)
        self.shadow = Shadow(settings, first_epoch)
        self.tissue = Tissue(settings)
        self.teleoperation = Teleoperation(settings.teleoperation, self.tissue.normal)
        self.grasp = Grasp()
        self.setpoints = SetpointGenerator(settings, self.arm, self.tissue)
        self._master_start_time = 0.0
        self._is_at_tissue = self._has_new_pose = False

    def handle_target(self, timing: Timing, frame: str, position: Vector, *, is_tracking: bool) -> None:
        shadow, tissue, stand_off = self.shadow, self.tissue, self.tissue.stand_off
        start_count = shadow.target.start_count
        widening = max(stand_off.required - stand_off.minimum, stand_off.widening if is_tracking else 0.0)
        predictions = shadow.handle_target(
            timing, frame, position, self.arm.frame, widening, engaged=is_tracking
        )
        if not predictions:
            return
        if not is_tracking and (shadow.target.start_count > start_count or tissue.monitor.fault):
            tissue.reset_envelope()
        contact_error = CONTACT_ERROR if is_tracking and self._is_at_tissue else math.inf
        if self.grasp.is_active:
            # Holding still at the envelope's centre costs half its height, so a smaller error is tolerated.
            contact_error = max(contact_error, (tissue.envelope.ceiling - tissue.envelope.floor) / 2)
        timing = shadow.target.timing
        tip = self.setpoints.locate_tip(self.arm.interpolate_pose(timing.steady_time))
        tool, forecast = predictions
        offset = add_vectors(self.compute_offset(), self.teleoperation.offset.velocity, -timing.age)
        tracked_point = subtract_vectors(tip, offset) if is_tracking else tool
        tissue.add_pose(
            Observation(timing, shadow.target.position, tool, forecast, tip, tracked_point, contact_error)
        )
        self._has_new_pose = True

    def compute_offset(self) -> Vector:
        """The tip's goal relative to the target, while tracking."""
        return add_vectors(
            self.teleoperation.offset.position, self.tissue.normal, self.tissue.stand_off.widening
        )

    def compute_initial_offset(self) -> Vector:
        """The offset on engaging. Moving to the stand-off would tear tissue that the jaw still holds."""
        if self.grasp.is_active:
            return self.compute_offset()
        return self.tissue.stand_off.compute_rest_offset(self.tissue.normal, self.tissue.stand_off.required)

    def start_approach(self, now: float) -> None:
        teleoperation, stand_off, normal = self.teleoperation, self.tissue.stand_off, self.tissue.normal
        offset, teleoperation.normal, master_delay = teleoperation.offset.position, normal, 0.0
        if not self.grasp.is_active:
            offset, master_delay = stand_off.compute_rest_offset(normal, stand_off.minimum), MASTER_DELAY
            stand_off.start_descent(now)
        teleoperation.begin(now, offset, self.arm.pose.orientation, self.arm.jaw)
        self.setpoints.start_approach(
            now, self.shadow.tool.compute_state(now).position, self.compute_offset()
        )
        self._master_start_time = max(self.setpoints.ramp.end, now + master_delay)

    def start_retreat(self, now: float, *, recentres_grasp: bool = False) -> None:
        """A grasping jaw stays in place, or goes to the envelope's centre, where it pulls least."""
        setpoints, orientation, retreat = self.setpoints, self.teleoperation.orientation, ZERO
        if not self.grasp.is_active:
            retreat = setpoints.compute_retreat(setpoints.position)
        elif recentres_grasp:
            centre = PathPoint(self.tissue.envelope.compute_centre(), ZERO, ZERO)
            goal = setpoints.compute_goal(centre, PathPoint(self.compute_offset(), ZERO, ZERO), orientation)
            retreat = subtract_vectors(self.settings.limits.clamp_point(goal.position), setpoints.position)
        setpoints.start_retreat(now, retreat, orientation)
        self.teleoperation.active = False
        self.arm.clear_expected_positions()

    def advance_goal(self, now: float) -> PathPoint:
        """Return the jaw pivot's goal, in the remote centre's frame."""
        teleoperation, grasp, tissue = self.teleoperation, self.grasp, self.tissue
        stand_off, normal = tissue.stand_off, tissue.normal
        teleoperation.advance(now)
        surgeon_height = compute_dot_product(teleoperation.offset.position, normal)
        height = surgeon_height + stand_off.widening
        is_in_contact = height < CONTACT_HEIGHT and surgeon_height < stand_off.minimum - MIN_LOWERING
        grasp.update_engaged(height, teleoperation.jaw, teleoperation.is_jaw_following, is_in_contact)
        self._is_at_tissue = is_at_tissue = grasp.is_active or is_in_contact
        stand_off.advance(now, surgeon_height, is_at_tissue=is_at_tissue)
        teleoperation.widening = stand_off.widening
        tool = self.setpoints.cap_amplitude(self.shadow.tool.compute_state(now))
        tool = stand_off.constrain_path(tool, normal, is_at_tissue=is_at_tissue, is_grasping=grasp.is_active)
        return self.setpoints.compute_goal(tool, teleoperation.offset, teleoperation.orientation)

    def follow_goal(self, now: float, goal: PathPoint, *, allows_master: bool) -> ArmCommand:
        teleoperation, setpoints = self.teleoperation, self.setpoints
        teleoperation.active = (
            allows_master and now >= self._master_start_time and self.tissue.envelope.is_learned
        )
        force_change = self.shadow.find_force_change(
            now, self.settings.arm_model.delay + 0.5 / SETPOINT_RATE_HZ
        )
        position = setpoints.follow_goal(now, goal, force_change)
        self.arm.record_expected_position(now, setpoints.position)
        return ArmCommand(Pose(position, teleoperation.orientation), teleoperation.jaw)

    def find_range_fault(self, goal: Vector) -> Fault | None:
        """Evaluated once for each pose. In between, the limiter keeps the path in the workspace."""
        if not self._has_new_pose:
            return None
        self._has_new_pose = False
        if not self.tissue.stand_off.is_reachable:
            return Fault(Reason.STAND_OFF_UNREACHABLE, self.tissue.stand_off.check_reachable().detail)
        distance, limit = math.dist(self.shadow.target.position, self.setpoints.centre), self.settings.drift
        if distance > limit:
            detail = f"the target moved {format_mm(distance)} since engaging, over drift ({format_mm(limit)})"
            return Fault(Reason.TARGET_DRIFTED, detail)
        return (
            None
            if self.setpoints.is_in_workspace(goal)
            else Fault(Reason.WORKSPACE, describe_workspace(goal))
        )


def describe_workspace(pivot: Vector) -> str:
    position = ", ".join(f"{value:.3f}" for value in pivot)
    return f"the goal ({position}) m and its retreat must be within limits.lowest to limits.highest"
