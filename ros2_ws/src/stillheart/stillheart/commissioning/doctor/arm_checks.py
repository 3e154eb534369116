"""Checks of the arm and its console."""

from __future__ import annotations

import math
from collections.abc import Iterator

from stillheart.commissioning.doctor.survey import Finding, Survey, build_finding
from stillheart_core.bridge.arm_monitor import MIN_RATE_HZ, ArmMonitor
from stillheart_core.control.reasons import Reason

HOMING_FIX = "power and home the arm, and fit an instrument"
STATE_FIXES = {
    "DISABLED": "power and home the arm from the dVRK console",
    "FAULT": "find the cause in the console's log, then power and home the arm",
    "PAUSED": "send `resume` to state_command",
    "ENABLED": "home the arm, and let it finish moving",
}


def check_arm_poses(survey: Survey) -> Iterator[Finding]:
    arms = survey.find_prefixes("/local/measured_cp")
    unpublished_fix = f"name the arm with --arm; found: {', '.join(arms)}" if arms else "start the dVRK"
    all_samples = []
    for is_local in (False, True):
        topic = survey.get_arm_topic("local/measured_cp" if is_local else "measured_cp")
        samples, rate = survey.poses[topic], survey.compute_rate(topic)
        all_samples += [(*sample, is_local) for sample in samples]
        if silence := survey.find_silence(topic, unpublished_fix, HOMING_FIX):
            yield silence
        elif (count := len(survey.publishers[topic])) > 1:
            yield Finding("FAIL", topic, f"{count} publishers", "end the simulator or the second dVRK")
        elif samples[-1].timing.stamp <= 0:
            yield Finding("FAIL", topic, "stamped zero, which means invalid", HOMING_FIX)
        else:
            fix = "run the dVRK at its default 100 Hz (-p 0.01), and check the link"
            yield build_finding(rate >= MIN_RATE_HZ, topic, f"{rate:.0f} Hz", fix)
    monitor = ArmMonitor(survey.settings.following_tolerance)
    monitor.handle_operating_state("ENABLED", homed=True, busy=False)
    reasons = set()
    for timing, frame, pose, is_local in sorted(all_samples, key=lambda sample: sample[0].received):
        monitor.handle_pose(timing, frame, pose, local=is_local)
        reasons.add((fault := monitor.find_fault(timing.received)) and fault.reason)
    if Reason.BASE_MOVED in reasons:
        yield Finding("FAIL", "base frame", "moving", "keep the camera and the set-up joints still")
    if monitor.sample_time > -math.inf:
        position = monitor.local.position
        observation = f"the jaw pivot is at {', '.join(f'{1e3 * value:.0f}' for value in position)} mm"
        fix = "insert the tool further, or change `limits`"
        yield build_finding(survey.settings.limits.contains(position), "workspace", observation, fix)


def check_arm_state(survey: Survey) -> Iterator[Finding]:
    if state := survey.latest.get(survey.get_arm_topic("operating_state")):
        observation = (
            state.state + (", homed" if state.is_homed else ", not homed") + ", busy" * state.is_busy
        )
        is_ready = state.state == "ENABLED" and state.is_homed and not state.is_busy
        yield build_finding(
            is_ready, "arm state", observation, STATE_FIXES.get(state.state, "restart the dVRK")
        )
    else:
        yield Finding("FAIL", "arm state", "none was published", "start the dVRK (2.3 or 2.4)")


def check_console(survey: Survey) -> Iterator[Finding]:
    if fault := survey.interlock_fault:
        yield Finding("FAIL", "dVRK teleoperation", fault.detail, fault.reason.fix)
    topic = "/" + survey.settings.get_pedal_topics().operator_present.lstrip("/")
    consoles = survey.find_prefixes("/operator_present") or survey.find_prefixes("/teleop/enabled")
    if other_names := [name for name in consoles if name != survey.settings.console.strip("/")]:
        fix = f"set the parameter `console` to {' or '.join(other_names)}"
    else:
        fix = "start the dVRK with a console, or set `dvrk_version` or `pedal_topic`"
    is_published = bool(survey.publishers[topic])
    yield build_finding(is_published, "pedal", f"{topic} has {'a' if is_published else 'no'} publisher", fix)
