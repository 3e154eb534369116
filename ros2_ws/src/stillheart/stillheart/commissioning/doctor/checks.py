"""Runs every check. Those of the connections, the clocks and the control nodes are here."""

from __future__ import annotations

import os
from collections.abc import Iterator

from stillheart.commissioning.doctor.arm_checks import check_arm_poses, check_arm_state, check_console
from stillheart.commissioning.doctor.survey import POSE_TYPE, Finding, Survey, build_finding
from stillheart.commissioning.doctor.target_checks import check_calibration, check_images, check_target
from stillheart.ros import topics
from stillheart_core.arm.lead import SETPOINT_RATE_HZ
from stillheart_core.bridge.supervision import MAX_CLOCK_OFFSET
from stillheart_core.control.reasons import Reason
from stillheart_core.plant import RATE_HZ

COMMANDERS = ("dvrk_bridge", "bridge_watchdog")
CLOCK_FIX = "synchronise the machines with chrony or PTP"


def run_checks(survey: Survey) -> list[Finding]:
    if not any(survey.publishers.values()):
        domain = os.environ.get("ROS_DOMAIN_ID") or "0"
        fix = "start the dVRK and the tracker with this ROS_DOMAIN_ID; for a rehearsal, give --rehearse"
        return [Finding("FAIL", "graph", f"no other node is on ROS domain {domain}", fix)]
    checks = (check_arm_poses, check_arm_state, check_console, check_images, check_target, check_calibration)
    checks_of_graph = (check_connections, check_simulated_clock, check_clocks, check_control)
    return [finding for check in (*checks, *checks_of_graph) for finding in check(survey)]


def check_connections(survey: Survey) -> Iterator[Finding]:
    for topic, publisher, subscriber, cause in survey.qos_mismatches:
        # Only the topics of this stack and of the dVRK that it drives can fail it.
        is_required = topic.startswith(("/stillheart/", survey.get_arm_topic(""))) or subscriber in COMMANDERS
        observation = f"{topic}: {publisher} to {subscriber}: {cause.removeprefix('ERROR: ').rstrip(';')}"
        yield Finding("FAIL" if is_required else "warn", "QoS", observation, "raise the publisher's QoS")
    if not survey.qos_mismatches:
        yield Finding("ok", "QoS", "every publisher matches its subscribers")
    topic = survey.get_arm_topic("servo_cp")
    if not any(endpoint.type == POSE_TYPE for endpoint in survey.subscribers[topic]):
        yield Finding("FAIL", topic, "no subscriber", "start the dVRK")
    elif others := [each.node for each in survey.publishers[topic] if not each.node.startswith(COMMANDERS)]:
        yield Finding("warn", topic, f"can be commanded by {', '.join(others)}", "end it before engaging")


def check_simulated_clock(survey: Survey) -> Iterator[Finding]:
    if not survey.publishers["/clock"]:
        return
    rate = survey.compute_rate("/clock")
    yield Finding(
        "warn", "/clock", "is published", "these checks use the wall clock; on hardware, end the replay"
    )
    if rate < 0.9 * SETPOINT_RATE_HZ:
        observation = f"{rate:.0f} Hz, coarser than the bridge's {SETPOINT_RATE_HZ:g} Hz"
        fix = f"use_sim_time must extrapolate its steps: play the bag with --clock {SETPOINT_RATE_HZ:g}"
        yield Finding("warn", "/clock", observation, fix)


def check_clocks(survey: Survey) -> Iterator[Finding]:
    samples, clocks = survey.poses[survey.get_arm_topic("measured_cp")], survey.clocks
    if ages := [sample.timing.age for sample in samples if sample.timing.stamp > 0]:
        observation = f"the minimum age of its stamps was {1e3 * min(ages):.1f} ms"
        yield build_finding(abs(min(ages)) <= MAX_CLOCK_OFFSET, "arm's clock", observation, CLOCK_FIX)
    if not clocks:
        fix = "run `ros2 run stillheart clock_responder` on the tracker's machine"
        yield Finding("warn", "clocks", "no node answered the probe", fix)
        return
    # This machine counts too, since every age above was measured on its clock.
    max_offset = max(0.0, *(clock.offset - clock.uncertainty for clock in clocks.values()))
    min_offset = min(0.0, *(clock.offset + clock.uncertainty for clock in clocks.values()))
    node, worst = max(clocks.items(), key=lambda item: item[1].min_magnitude)
    observation = (
        f"{node} is furthest from here: {1e3 * worst.offset:+.1f} ± {1e3 * worst.uncertainty:.1f} ms"
    )
    yield build_finding(max_offset - min_offset <= MAX_CLOCK_OFFSET, "clocks", observation, CLOCK_FIX)


def check_control(survey: Survey) -> Iterator[Finding]:
    if (bridge := survey.latest.get(topics.STATE)) is None:
        yield Finding("warn", "bridge", "not running", f"stillheart run --arm {survey.settings.arm}")
        return
    rate = survey.compute_rate(topics.COMMAND)
    if len(survey.publishers[survey.arm_names.get_topic(topics.COMMAND)]) > 1:
        yield Finding("FAIL", "controller", "more than one", Reason.TWO_CONTROLLERS.fix)
    else:
        yield build_finding(rate > 0.8 * RATE_HZ, "controller", f"{rate:.1f} Hz", Reason.CONTROLLER_LOST.fix)
    rate = survey.compute_rate(topics.WATCHDOG)
    yield build_finding(rate > 0, "watchdog", f"{rate:.0f} Hz", Reason.WATCHDOG_LOST.fix)
    reason = Reason.__members__.get(bridge.reason.upper())
    observation = f"{bridge.state}, tracking error {1e3 * bridge.tracking_error:.2f} mm"
    yield build_finding(not bridge.reason, "bridge", observation, str(reason or bridge.reason), "warn")
