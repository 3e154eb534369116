"""Checks of the endoscope's images and of the tracker's poses."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterator

from stillheart.commissioning.doctor.survey import Finding, Survey, build_finding
from stillheart.ros import topics
from stillheart_core.control.reasons import Reason
from stillheart_core.control.target_filter import TargetFilter
from stillheart_core.errors import StillheartError

MAX_DROPPED_FRACTION = 0.1
MIN_IMAGE_RATE_HZ = 10.0
MIN_PLAUSIBLE_AGE = 0.005
"""No camera and tracker deliver a pose sooner than this after its capture, s."""
CALIBRATION_FIX = "run `stillheart calibrate`, and give its file to --parameters"


def check_images(survey: Survey) -> Iterator[Finding]:
    """Yield nothing if the target comes from another tracker than stereo_tracker."""
    stream, settings = survey.stream, survey.stream.settings
    if survey.publishers[topics.TARGET] and not survey.publishers[topics.TRACKER_STATUS]:
        return
    image_topics = sorted(
        topic
        for topic, publishers in survey.publishers.items()
        if any(
            endpoint.type.endswith("Image") and endpoint.node != "stereo_tracker" for endpoint in publishers
        )
    )
    if (pair := stream.latest_pair) is None:
        fix = f"set stereo_tracker's left_topic and right_topic; found: {', '.join(image_topics)}"
        yield Finding(
            "FAIL", "images", stream.describe_missing_input(), fix if image_topics else "start the camera"
        )
        return
    rate, publishers = (
        survey.compute_rate(settings.left_topic),
        survey.publishers[f"/{settings.left_topic.lstrip('/')}"],
    )
    is_reliable = all(endpoint.is_reliable for endpoint in publishers)
    fix = (
        "check the link, or use compressed images" if is_reliable else "make the camera's publisher reliable"
    )
    yield build_finding(
        rate >= MIN_IMAGE_RATE_HZ, "images", f"{rate:.1f} pairs a second in {pair.frame!r}", fix
    )
    try:
        camera = stream.get_camera()
        camera.check_images(*pair.decode_images())
    except StillheartError as error:
        yield Finding("FAIL", "camera", str(error), "check stereo_tracker's `calibration`, or the CameraInfo")
    else:
        size = f"{camera.left.width} x {camera.left.height}"
        yield Finding("ok", "camera", f"{size}, with a baseline of {1e3 * camera.baseline:.1f} mm")


def check_target(survey: Survey) -> Iterator[Finding]:
    topic, samples, settings = topics.TARGET, survey.poses[topics.TARGET], survey.settings
    status = survey.latest.get(topics.TRACKER_STATUS)
    silent_fix = "select a target in the console, or give --pixel" if status else "check the tracker"
    if silence := survey.find_silence(topic, "start the tracker, or remap it to this topic", silent_fix):
        yield silence
        return
    if (count := len(survey.publishers[topic])) > 1:
        yield Finding("FAIL", topic, f"{count} publishers", "run one tracker only")
    target_filter, rejections, fault = TargetFilter(settings.target, settings.registration), [], None
    for timing, _, pose in samples:
        if target_filter.start_count:
            fault = fault or target_filter.find_fault(timing.received)
        # The frame has a check of its own.
        if not target_filter.accept_pose(timing, "any", pose.position, "any"):
            rejections.append(target_filter.find_fault(math.inf))
    if len(rejections) > MAX_DROPPED_FRACTION * len(samples):
        fault = rejections[len(rejections) // 2]
    fault = fault or target_filter.find_fault(survey.end_time)
    age = statistics.median(sample.timing.age for sample in samples)
    rate = survey.compute_rate(topic)
    observation = f"{rate:.1f} Hz, {1e3 * age:.0f} ms old, {len(rejections)} of {len(samples)} dropped"
    yield build_finding(not fault, topic, observation, str(fault))
    if settings.target.is_latency_stated and 0 <= age + settings.target.latency < MIN_PLAUSIBLE_AGE:
        observation = f"poses arrive {1e3 * age:.1f} ms after their stamps, so those are not capture times"
        yield Finding("FAIL", "latency", observation, CALIBRATION_FIX)


def check_calibration(survey: Survey) -> Iterator[Finding]:
    """A running bridge's parameters count as well as the files given."""
    settings, bridge, safety = (
        survey.settings,
        survey.latest.get(topics.STATE),
        survey.latest.get(topics.SAFETY),
    )
    if safety is None:
        is_stated, latency = settings.target.is_latency_stated, settings.target.latency
    else:
        failed_checks = {check.name for check in safety.checks if not check.passed}
        is_stated, latency = Reason.LATENCY_UNSTATED.label not in failed_checks, safety.target_latency
    observation = f"target.latency is {f'{1e3 * latency:.1f} ms' if is_stated else 'not stated'}"
    yield build_finding(is_stated, "latency", observation, f"{CALIBRATION_FIX}; or set 0 for capture stamps")
    targets, poses = survey.poses[topics.TARGET], survey.poses[survey.get_arm_topic("measured_cp")]
    if targets and poses:
        frames, registration = (targets[-1].frame, poses[-1].frame), settings.registration
        is_registered = frames in (
            (frames[1], frames[1]),
            (registration.tracker_frame, registration.arm_frame),
        )
        is_registered |= bool(bridge and bridge.epoch and bridge.reason != Reason.TARGET_FRAME.label)
        fix = CALIBRATION_FIX if frames[0] else "set header.frame_id in the tracker"
        observation = f"target in {frames[0]!r}, arm in {frames[1]!r}"
        yield build_finding(bool(frames[0]) and is_registered, "frames", observation, fix)
