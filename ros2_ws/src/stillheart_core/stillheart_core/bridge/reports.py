"""The figures of the bridge's two reports."""

from stillheart_core.bridge.follower import Follower
from stillheart_core.bridge.gate import State
from stillheart_core.bridge.outputs import BridgeReport, SafetyReport
from stillheart_core.control.reasons import Check, Fault
from stillheart_core.control.virtual_tool import PathPoint
from stillheart_core.geometry import ZERO, Pose, compute_dot_product, rotate_vector, subtract_vectors


def build_report(
    now: float,
    follower: Follower,
    source: str,
    state: State,
    fault: Fault | None,
    *,
    is_tracking: bool,
    alarm: bool,
) -> BridgeReport:
    settings, shadow, setpoints = follower.settings, follower.shadow, follower.setpoints
    has_path = state.is_commanding and not (settings.mode == "force" and state is State.ENGAGED)
    pivot, retreat = setpoints.position if has_path else follower.arm.local.position, ZERO
    if is_tracking and not follower.grasp.is_active:
        retreat = setpoints.compute_retreat(pivot)
    elif state.is_commanding and not is_tracking:
        retreat = subtract_vectors(setpoints.retreat_position, pivot)
    tool = shadow.tool.compute_state(now) if shadow.epoch else PathPoint(ZERO, ZERO, ZERO)
    return BridgeReport(
        source=source,
        state=state,
        reason=fault.reason.label if fault else "",
        mode=settings.mode,
        epoch=shadow.epoch,
        rest_position=shadow.tool.rest,
        tool_position=tool.position,
        tool_velocity=tool.velocity,
        force=shadow.tool.force,
        offset=follower.compute_offset() if is_tracking else follower.compute_initial_offset(),
        tissue_normal=follower.tissue.normal,
        tip_offset=settings.tip_offset,
        tracking_error=shadow.error,
        alarm=alarm,
        teleoperation_scale=follower.teleoperation.scale,
        pose=Pose(setpoints.transform_to_arm(pivot), follower.teleoperation.orientation),
        retreat=rotate_vector(follower.arm.base.orientation, retreat),
    )


def build_safety_report(
    follower: Follower, fault: Fault | None, checks: tuple[Check, ...], *, is_tracking: bool
) -> SafetyReport:
    target, tissue, tip = (
        follower.shadow.target,
        follower.tissue,
        follower.setpoints.locate_tip(follower.arm.pose),
    )
    envelope, stand_off = tissue.envelope, tissue.stand_off
    half_height = (envelope.ceiling - envelope.floor) / 2
    return SafetyReport(
        detail=fault.detail if fault else "",
        checks=checks,
        target=target.position,
        target_age=target.timing.age,
        stand_off=stand_off.minimum + stand_off.widening if is_tracking else stand_off.required,
        clearance=compute_dot_product(subtract_vectors(tip, target.position), tissue.normal),
        grasping=follower.grasp.is_active,
        envelope_centre=envelope.compute_centre(),
        envelope_height=half_height,
        envelope_depth=half_height,
        envelope_radius=envelope.compute_radius() if envelope.is_learned else 0.0,
    )
