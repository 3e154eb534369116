"""stereo_tracker, simulated_endoscope, video_player and target_tracker as processes."""

import array
import json
import math
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header, String
from stillheart_msgs.msg import TrackerStatus
from stillheart_msgs.srv import SelectTarget

from stillheart.graph.description import resolve_simulation_parameters
from stillheart.graph.routing import build_settings
from stillheart.graph.stereo_scenes import StereoVideo, build_scene
from stillheart.ros import qos, topics
from stillheart.ros.conversions import read_stamp, read_vector, set_stamp
from stillheart_core.simulation.endoscope.model import EndoscopeModel
from stillheart_core.simulation.endoscope.renderer import EndoscopeRenderer
from stillheart_core.simulation.scene import HEART_POSITION


def compute_position(index):
    return np.add(HEART_POSITION, 0.001 * math.sin(index / 4) * np.array([1.0, 0.5, -1.0]))


def write_calibration(directory, camera):
    paths = [str(directory / "left.yaml"), str(directory / "right.yaml")]
    for path, eye in zip(paths, (camera.left, camera.right), strict=True):
        matrices = {
            "camera_matrix": eye.matrix,
            "distortion_coefficients": eye.distortion,
            "rectification_matrix": eye.rectification,
            "projection_matrix": eye.projection,
        }
        fields = {name: {"data": matrix.ravel().tolist()} for name, matrix in matrices.items()}
        with Path(path).open("w") as file:
            json.dump({"image_width": eye.width, "image_height": eye.height, **fields}, file)
    return paths


def build_header(stamp):
    header = Header(frame_id="/rig_left")
    set_stamp(header.stamp, stamp)
    return header


def build_raw_messages(stamp, images):
    """As dvrk_video's: rgb8, and stamped separately."""
    return [
        Image(
            header=build_header(stamp + skew),
            width=640,
            height=480,
            step=1920,
            encoding="rgb8",
            data=array.array("B", image[:, :, ::-1].tobytes()),
        )
        for skew, image in zip((0.0, 0.006), images, strict=True)
    ]


def build_side_by_side_messages(stamp, images):
    data = array.array(
        "B", cv2.imencode(".jpg", np.hstack(images), (cv2.IMWRITE_JPEG_QUALITY, 80))[1].tobytes()
    )
    return [CompressedImage(header=build_header(stamp), format="jpeg", data=data)]


@pytest.mark.parametrize(
    ("message_type", "names", "profile", "build_messages"),
    [
        (Image, ["/rig/left/image_raw", "/rig/right/image_raw"], qos.COMMAND, build_raw_messages),
        (CompressedImage, ["/rig/image/compressed"], qos.LATEST, build_side_by_side_messages),
    ],
)
def test_tracker_follows_a_selected_point_in_every_pair(
    rig, tmp_path, message_type, names, profile, build_messages
):
    renderer = EndoscopeRenderer(EndoscopeModel(width=640, height=480, focal_length=1000.0))
    calibration = write_calibration(tmp_path, renderer.camera)
    right_topic = names[1] if len(names) == 2 else ""
    rig.start_node(
        "stereo_tracker", {"left_topic": names[0], "right_topic": right_topic, "calibration": calibration}
    )
    statuses, targets = (
        rig.watch_topic(TrackerStatus, topics.TRACKER_STATUS),
        rig.watch_topic(PoseStamped, topics.TARGET),
    )
    views = [rig.watch_topic(CompressedImage, topic) for topic in (topics.PREVIEW, topics.STABILISED)]
    u, v = renderer.project_points(HEART_POSITION).tolist()
    request = SelectTarget.Request(u=u, v=v)
    assert "no image on /rig/" in rig.call_service(SelectTarget, topics.SELECT_TARGET, request).message
    publishers = [rig.create_publisher(message_type, name, profile) for name in names]
    (subscription,) = rig.wait_until(lambda: rig.node.get_subscriptions_info_by_topic(names[0]), "its QoS")
    assert subscription.qos_profile.reliability == profile.reliability

    def publish_pair(index, stamp):
        images = renderer.render_pair(index / 25, compute_position(index))
        for publisher, message in zip(publishers, build_messages(stamp, images), strict=True):
            publisher.publish(message)

    def select_pixel(pixel_request):
        publish_pair(0, time.time())
        response = rig.call_service(SelectTarget, topics.SELECT_TARGET, pixel_request)
        return None if "no image" in response.message or "no stereo pair" in response.message else response

    rig.wait_until(
        lambda: publish_pair(0, time.time()) or (statuses and all(views)), "an idle status and views"
    )
    assert not rig.wait_until(lambda: select_pixel(SelectTarget.Request(u=900.0, v=v)), "a refusal").success
    assert (statuses[-1][1].status, targets) == ("idle", [])
    assert rig.wait_until(lambda: select_pixel(request), "a selection").success
    start = time.time()
    for index in range(1, 20):
        stamp = pytest.approx(start + index / 25, abs=1e-5)
        publish_pair(index, stamp.expected)
        rig.wait_until(
            lambda stamp=stamp: targets and read_stamp(targets[-1][1].header.stamp) == stamp, f"pair {index}"
        )
        expected = renderer.transform_to_camera(compute_position(index))
        assert math.dist(read_vector(targets[-1][1].pose.position), expected) < 2e-4
    status = statuses[-1][1]
    assert (status.status, status.selection, status.header.frame_id) == ("tracking", 1, "rig_left")
    assert np.dot(read_vector(status.normal), renderer.camera_rotation[2]) > 0.95
    assert cv2.imdecode(np.frombuffer(views[1][-1][1].data, np.uint8), cv2.IMREAD_COLOR).shape == (
        480,
        640,
        3,
    )


def test_tracked_pixels_match_the_truth_through_reselection_and_faults(rig):
    options = {
        "simulated_endoscope": {"motion": "heart", "delay": 0.06, "stamp_delay": 0.05, "camera.roll": 20.0}
    }
    scene = build_scene(resolve_simulation_parameters([], options))
    parameters = resolve_simulation_parameters([scene], options)
    registration = build_settings(parameters, "stereo_tracker").registration
    for node in ("dvrk_sim", "simulated_endoscope", "stereo_tracker"):
        rig.start_node(node, parameters[node])
    statuses, truths = (
        rig.watch_topic(TrackerStatus, topics.TRACKER_STATUS),
        rig.watch_topic(PoseStamped, topics.TRUTH),
    )
    faults = rig.create_publisher(String, topics.INJECT_FAULT)

    def wait_for_statuses(states, selection):
        first = len(statuses)

        def find_statuses():
            matches = [
                each for _, each in statuses[first:] if each.status in states and each.selection == selection
            ]
            return matches[5:] if len(matches) > 15 else None

        return rig.wait_until(find_statuses, f"{states} of selection {selection}")

    def check_tracking(selection):
        for status in wait_for_statuses(("tracking", "inferred"), selection)[:-3]:
            capture = read_stamp(status.header.stamp) - 0.05
            truth = next(each for _, each in truths if abs(read_stamp(each.header.stamp) - capture) < 0.002)
            position = registration.transform_to_arm(read_vector(status.position))
            assert math.dist(position, read_vector(truth.pose.position)) < 3e-4

    rig.wait_until(lambda: truths, "the truth")
    check_tracking(1)
    assert rig.call_service(
        SelectTarget, topics.SELECT_TARGET, SelectTarget.Request(u=170.0, v=170.0)
    ).success
    check_tracking(2)
    for fault in ("block_view", "freeze"):
        faults.publish(String(data=fault))
        wait_for_statuses(("lost",), 2)
        faults.publish(String(data="none"))
        check_tracking(2)


def test_video_is_tracked_from_its_first_pair_and_placed_under_the_arm(rig, tmp_path):
    renderer = EndoscopeRenderer(EndoscopeModel(azimuth=50.0))
    for index in range(25):
        cv2.imwrite(
            str(tmp_path / f"{index:02}.png"), np.hstack(renderer.render_pair(0, compute_position(index)))
        )
    calibration = write_calibration(tmp_path, renderer.camera)
    video = StereoVideo([tmp_path], calibration, renderer.project_points(HEART_POSITION).tolist(), 25.0)
    parameters = resolve_simulation_parameters(
        [build_scene(resolve_simulation_parameters([], {}), video)], {}
    )
    targets = rig.watch_topic(PoseStamped, topics.TARGET)
    rig.start_node("stereo_tracker", parameters["stereo_tracker"])
    rig.wait_until(lambda: rig.node.count_publishers(topics.TARGET), "the tracker")
    rig.start_node("video_player", parameters["video_player"])
    assert rig.processes.running.pop("video_player").wait(30) == 0
    positions = np.array([read_vector(target.pose.position) for _, target in targets])
    truth = renderer.transform_to_camera([compute_position(index) for index in range(25)])
    assert len(positions) > 10
    assert np.linalg.norm(positions[:, None] - truth, axis=2).min(axis=1).max() < 1e-4
    registration = build_settings(parameters, "dvrk_bridge").registration
    heights = [registration.transform_to_arm(position)[2] - HEART_POSITION[2] for position in truth]
    assert (min(heights), max(heights)) == pytest.approx((-0.002, 0), abs=3e-4)


def test_pose_tracker_obeys_injected_faults_and_publishes_beats(rig):
    rig.start_node("target_tracker", {"motion": "heart", "publish_beats": True})
    targets, truths = (rig.watch_topic(PoseStamped, topic) for topic in (topics.TARGET, topics.TRUTH))
    beats, faults = rig.watch_topic(Header, topics.BEAT), rig.create_publisher(String, topics.INJECT_FAULT)

    def count_recent_positions():
        return len({read_vector(target.pose.position) for _, target in targets[-5:]})

    rig.wait_until(lambda: beats and count_recent_positions() == 5, "poses and a beat")
    assert beats[0][0] > read_stamp(beats[0][1].stamp)
    faults.publish(String(data="unknown"))
    faults.publish(String(data="freeze"))
    rig.wait_until(lambda: count_recent_positions() == 1, "frozen poses")
    faults.publish(String(data="block_view"))
    rig.wait_until(lambda: read_stamp(truths[-1][1].header.stamp) > targets[-1][0] + 0.3, "poses to stop")
    faults.publish(String(data="none"))
    rig.wait_until(lambda: count_recent_positions() == 5, "poses to resume")
