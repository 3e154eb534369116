"""The preconditions for engaging, in the order in which a refusal names them."""

import math
from collections.abc import Iterator

from stillheart_core.bridge.follower import Follower, describe_workspace
from stillheart_core.bridge.supervision import Supervision
from stillheart_core.control.reasons import Check, Fault, Reason, format_mm
from stillheart_core.geometry import add_vectors, compute_dot_product, rotate_vector, subtract_vectors

MAX_SHAFT_ANGLE = 72.5  # degrees


def run_checks(now: float, follower: Follower, supervision: Supervision) -> Iterator[Check]:
    shadow, tissue, checks = follower.shadow, follower.tissue, follower.settings.target
    # A second bridge also disturbs the controller, so it is reported first.
    duplicate_check, *supervision_checks = supervision.run_checks(now)
    yield duplicate_check
    yield _build_check(follower.arm.find_fault(now), Reason.ARM_NOT_READY, "enabled, homed and publishing")
    age = f"poses are {shadow.target.timing.age:.3f} s old"
    yield _build_check(shadow.target.find_fault(now), Reason.TARGET_LOST, age)
    yield _build_check(
        shadow.find_controller_fault(now), Reason.CONTROLLER_LOST, f"error {format_mm(shadow.error)}"
    )
    latency = f"{checks.latency:g} s" if checks.is_latency_stated else "not stated"
    yield Check(Reason.LATENCY_UNSTATED, checks.is_latency_stated, f"target.latency is {latency}")
    yield from supervision_checks
    size = f"the envelope is {format_mm(tissue.envelope.diagonal)} across"
    yield _build_check(tissue.find_fault(now), Reason.TARGET_OUTSIDE_ENVELOPE, size)
    yield tissue.monitor.check_motion()
    yield tissue.stand_off.check_reachable()
    yield shadow.check_settled(now)
    yield from _check_tool_pose(follower)


def find_failed_check(now: float, follower: Follower, supervision: Supervision) -> Fault | None:
    checks = run_checks(now, follower, supervision)
    return next((Fault(check.reason, check.detail) for check in checks if not check.passed), None)


def _check_tool_pose(follower: Follower) -> Iterator[Check]:
    arm, setpoints, normal = follower.arm, follower.setpoints, follower.tissue.normal
    pivot, tip, target = arm.local.position, setpoints.locate_tip(arm.pose), follower.shadow.target.position
    shaft = rotate_vector(arm.base.orientation, pivot)
    cosine = -compute_dot_product(shaft, normal) / max(math.hypot(*shaft), 1e-6)
    angle = math.degrees(math.acos(max(min(cosine, 1), -1)))
    detail = f"the shaft is {angle:.1f} degrees from the tissue normal; the maximum is {MAX_SHAFT_ANGLE}"
    yield Check(Reason.NORMAL_FACES_AWAY, angle <= MAX_SHAFT_ANGLE, detail)

    height = compute_dot_product(subtract_vectors(tip, target), normal)
    approach = subtract_vectors(add_vectors(target, follower.compute_initial_offset()), tip)
    distance, limit = math.hypot(*approach), follower.settings.approach
    yield Check(
        Reason.TOO_FAR,
        (height >= 0 or follower.grasp.is_active) and distance <= limit,
        f"the tip is {format_mm(height)} over the tissue and {format_mm(distance)} from its goal; "
        f"approach is {format_mm(limit)}",
    )
    goal = add_vectors(pivot, rotate_vector(arm.base_inverse.orientation, approach))
    is_inside = setpoints.is_in_workspace(pivot) and setpoints.is_in_workspace(goal)
    yield Check(Reason.WORKSPACE, is_inside, describe_workspace(goal))


def _build_check(fault: Fault | None, reason: Reason, detail: str) -> Check:
    return Check(fault.reason, False, fault.detail) if fault else Check(reason, True, detail)
