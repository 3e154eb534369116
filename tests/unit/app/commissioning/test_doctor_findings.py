from types import SimpleNamespace

import numpy as np
import pytest

from stillheart.commissioning.doctor.checks import run_checks
from stillheart.commissioning.doctor.survey import POSE_TYPE, Endpoint, Sample, Survey
from stillheart.node_settings.dvrk_bridge import BridgeNodeSettings
from stillheart.ros import topics
from stillheart.ros.clock_probe import ClockOffset
from stillheart_core.control.reasons import Fault, Reason
from stillheart_core.geometry import IDENTITY, Pose
from stillheart_core.timing.liveness import Timing
from stillheart_core.vision.camera import StereoCamera

MEASURED, LOCAL, PEDAL = "/PSM1/measured_cp", "/PSM1/local/measured_cp", "/console/operator_present"
IMAGE_TYPE = "sensor_msgs/msg/Image"


def add_stream(
    survey,
    topic,
    rate=100,
    age=0.001,
    frame="PSM1_base",
    z=-0.1,
    drift=0.0,
    type_name=POSE_TYPE,
    duration=3.0,
):
    times = [10 + index / rate for index in range(round(duration * rate))]
    survey.publishers[topic], survey.receipt_times[topic] = [Endpoint("node", type_name)], times
    survey.poses[topic] = [
        Sample(Timing(time, 1000 + time - age, age), frame, Pose((drift * time, 0.0, z), IDENTITY))
        for time in times
    ]


def add_images(survey, rate=25, calibrated_width=64):
    camera = StereoCamera.create_ideal(calibrated_width, 48, 100.0, 0.005)
    header = SimpleNamespace(frame_id="/left")
    image = SimpleNamespace(
        header=header, encoding="mono8", width=64, height=48, step=64, data=np.zeros(64 * 48, np.uint8)
    )
    for index, (topic, eye) in enumerate(
        ((topics.LEFT_IMAGE, camera.left), (topics.RIGHT_IMAGE, camera.right))
    ):
        add_stream(survey, topic, rate, type_name=IMAGE_TYPE)
        survey.stream.handle_image(index, 10.0, image)
        matrices = {"k": eye.matrix, "d": eye.distortion, "r": eye.rectification, "p": eye.projection}
        survey.stream.handle_camera_info(
            index, SimpleNamespace(width=eye.width, height=48, distortion_model="", **matrices)
        )
    add_stream(survey, topics.TRACKER_STATUS)


@pytest.fixture
def survey():
    survey = Survey(BridgeNodeSettings().replace_values({"target.latency": 0.0}), end_time=13.0)
    for topic in (MEASURED, LOCAL, PEDAL, topics.COMMAND, topics.WATCHDOG):
        add_stream(survey, topic)
    add_stream(survey, topics.TARGET, rate=25, age=0.04)
    survey.subscribers["/PSM1/servo_cp"] = [Endpoint("dvrk", POSE_TYPE)]
    survey.clocks = {"tracker": ClockOffset(0.001, 0.0005, 0.0)}
    survey.latest = {
        "/PSM1/operating_state": SimpleNamespace(state="ENABLED", is_homed=True, is_busy=False),
        topics.STATE: SimpleNamespace(state="shadow", reason="", epoch=0, tracking_error=0.0003),
    }
    return survey


def format_faults(survey, **values):
    survey.settings = survey.settings.replace_values(values)
    return "\n".join(" | ".join(finding) for finding in run_checks(survey) if finding.level != "ok")


def test_healthy_system_has_no_finding(survey):
    assert format_faults(survey) == ""
    add_images(survey)
    assert format_faults(survey) == ""


@pytest.mark.parametrize(
    ("topic", "change", "expected"),
    [
        (MEASURED, {"rate": 10}, "-p 0.01"),
        (MEASURED, {"duration": 0}, "silent"),
        (MEASURED, {"type_name": "geometry_msgs/msg/TransformStamped"}, "from 2.2 on"),
        (MEASURED, {"age": -0.008}, "chrony"),
        (MEASURED, {"drift": 0.01}, "set-up joints"),
        (topics.TARGET, {"rate": 4}, "target_"),
        (topics.TARGET, {"duration": 2}, "target_lost"),
        (topics.TARGET, {"age": -0.5}, "target_clock"),
        (topics.TARGET, {"age": 0.001}, "not capture times"),
        (topics.TARGET, {"z": float("nan")}, "target_invalid"),
        (topics.TARGET, {"z": -100.0}, "millimetres"),
        (topics.TARGET, {"frame": ""}, "header.frame_id"),
        (topics.TARGET, {"frame": "camera"}, "stillheart calibrate"),
        (topics.COMMAND, {"rate": 10}, "compensation_controller"),
        (topics.WATCHDOG, {"duration": 0}, "bridge_watchdog"),
    ],
)
def test_each_bad_stream_fails_with_its_fix(survey, topic, change, expected):
    add_stream(survey, topic, **change)
    assert any(line.startswith("FAIL") and expected in line for line in format_faults(survey).splitlines())


def test_registered_frame_is_accepted(survey):
    add_stream(survey, topics.TARGET, age=0.04, frame="camera")
    values = {
        "registration.tracker_frame": "camera",
        "registration.arm_frame": "ECM",
        "registration.spread": 0.01,
    }
    assert format_faults(survey, **values).startswith("FAIL | frames")
    assert format_faults(survey, **{"registration.arm_frame": "PSM1_base"}) == ""


def test_unstated_latency_fails_unless_the_running_bridge_has_it(survey):
    assert format_faults(survey, **{"target.latency": -1.0}).startswith(
        "FAIL | latency | target.latency is not"
    )
    check = SimpleNamespace(name="latency_unstated", passed=True)
    survey.latest[topics.SAFETY] = SimpleNamespace(checks=[check], target_latency=0.06)
    assert format_faults(survey) == ""
    check.passed = False
    assert format_faults(survey, **{"target.latency": 0.06}).startswith("FAIL | latency")


def test_console_with_another_name_is_found(survey):
    survey.publishers["/Console/operator_present"] = survey.publishers.pop(PEDAL)
    assert format_faults(survey).endswith("set the parameter `console` to Console")
    assert format_faults(survey, console="Console") == ""


def test_image_topics_are_listed_when_the_configured_ones_are_silent(survey):
    add_stream(survey, topics.TRACKER_STATUS)
    add_stream(survey, "/rig/left/image_raw", type_name=IMAGE_TYPE)
    assert format_faults(survey).endswith("left_topic and right_topic; found: /rig/left/image_raw")


def test_slow_images_and_a_calibration_for_another_size_fail(survey):
    add_images(survey, rate=4, calibrated_width=128)
    assert [line.split(" | ")[1] for line in format_faults(survey).splitlines()] == ["images", "camera"]


def test_coarse_simulated_clock_is_named(survey):
    add_stream(survey, "/clock", rate=40)
    assert "40 Hz, coarser than the bridge's 250 Hz" in format_faults(survey)
    add_stream(survey, "/clock", rate=250)
    assert "coarser" not in format_faults(survey)


def test_clocks_are_compared_with_each_other(survey):
    survey.clocks = {"a": ClockOffset(0.004, 0.0001, 0.0), "b": ClockOffset(-0.004, 0.0001, 0.0)}
    assert format_faults(survey).startswith("FAIL | clocks")


def test_teleoperation_and_a_second_controller_fail(survey):
    survey.interlock_fault = Fault(Reason.TELEOPERATION_ON, "on")
    survey.publishers[topics.COMMAND] *= 2
    checks = [line.split(" | ")[:2] for line in format_faults(survey).splitlines()]
    assert checks == [["FAIL", "dVRK teleoperation"], ["FAIL", "controller"]]
