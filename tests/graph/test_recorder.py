import contextlib
import itertools
import time

import pytest
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped
from rosbags.rosbag2 import Reader
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image, Joy
from std_msgs.msg import Float64
from stillheart_msgs.msg import BridgeState
from tf2_msgs.msg import TFMessage

from stillheart.bags import Bag, read_poses
from stillheart.graph.description import NodeSpec
from stillheart.ros import qos, topics
from stillheart_core.errors import StillheartError


def publish_poses(publisher, count, interval):
    """Numbered poses; returns when each was sent."""
    times = []
    for number in range(count):
        message = PoseStamped()
        message.pose.position.x = float(number)
        times.append(time.time())
        publisher.publish(message)
        time.sleep(interval)
    return times


def wait_for_recorder(rig, namespace=""):
    """Its diagnostics arrive only once it is running and has discovered the test's node."""
    diagnostics = rig.watch_topic(DiagnosticArray, namespace + topics.DIAGNOSTICS)
    rig.wait_until(lambda: diagnostics, "the recorder")
    return diagnostics


def wait_for_bag(rig, directory, expected_counts, publish_more=lambda: None):
    def has_expected_counts():
        publish_more()
        with contextlib.suppress(StillheartError):
            bag = Bag(directory)
            return all(bag.get_topic(name).messages >= count for name, count in expected_counts.items())

    rig.wait_until(has_expected_counts, f"{expected_counts} in {directory}")


def test_a_clean_stop_loses_nothing_and_keeps_times_and_qos(rig, tmp_path):
    pedal = rig.create_publisher(Joy, topics.CLUTCH, qos.EVENT, subscribers=0)
    pedal.publish(Joy(buttons=[1]))
    rig.start_node("recorder", {"out": str(tmp_path / "bag"), "run": '{"motion": "heart"}'})
    tracker = rig.create_publisher(PoseStamped, topics.TARGET, qos.SENSOR)
    wait_for_recorder(rig)
    sent = publish_poses(tracker, 200, 0.003)
    wait_for_bag(rig, tmp_path / "bag", {topics.TARGET: 200})
    rig.processes.stop(["recorder"])
    bag = Bag(tmp_path / "bag")
    columns = bag.columns({topics.TARGET: ["pose.position"], topics.CLUTCH: ["buttons"]})
    assert columns[topics.TARGET]["pose.position"][:, 0].tolist() == list(range(200))
    delays = sorted(columns[topics.TARGET]["received"] - sent)
    assert delays[0] > 0 and delays[100] < 0.05
    assert columns[topics.CLUTCH]["buttons"].tolist() == [[1]]
    assert (bag.run["motion"], bag.problems) == ("heart", [])
    with Reader(tmp_path / "bag") as reader:
        offers = {each.topic: each.ext.offered_qos_profiles[0] for each in reader.connections}
    assert offers[topics.TARGET].reliability.name == "BEST_EFFORT"
    assert offers[topics.CLUTCH].durability.name == "TRANSIENT_LOCAL"


def test_kill_9_loses_at_most_the_last_second(rig, tmp_path):
    rig.start_node("recorder", {"out": str(tmp_path / "bag")})
    tracker = rig.create_publisher(PoseStamped, topics.TARGET)
    wait_for_recorder(rig)
    sent = publish_poses(tracker, 80, 0.02)
    recorder = rig.processes.running.pop("recorder")
    recorder.kill()
    recorder.wait()
    bag = Bag(tmp_path / "bag")
    recorded_count = len(read_poses(bag, topics.TARGET).stamps)
    assert sent[-1] - sent[recorded_count - 1] < 1.0
    assert "truncated" in bag.problems[0]


def test_a_full_disk_stops_the_recording_with_a_message(rig, tmp_path):
    rig.start_node("recorder", {"out": str(tmp_path / "bag")}, prefix=["prlimit", "--fsize=12000"])
    tracker = rig.create_publisher(PoseStamped, topics.TARGET)
    diagnostics = wait_for_recorder(rig)

    def has_reported_error():
        publish_poses(tracker, 20, 0.01)
        return "recording stopped" in diagnostics[-1][1].status[0].message

    rig.wait_until(has_reported_error, "the recorder's error")
    assert "recording stopped: File too large" in (tmp_path / "logs" / "recorder.log").read_text()
    assert read_poses(Bag(tmp_path / "bag"), topics.TARGET).positions[1, 0] == pytest.approx(1)


def test_simulated_time_that_jumps_back_starts_a_new_bag_once_a_target_was_seen(rig, tmp_path):
    rig.start_node("recorder", {"out": str(tmp_path / "bag"), "use_sim_time": True})
    clock, tracker = rig.create_publisher(Clock, "/clock"), rig.create_publisher(PoseStamped, topics.TARGET)
    wait_for_recorder(rig)
    for second, count in [(50, 0), (40, 3), (30, 5)]:
        clock.publish(Clock(clock=Time(sec=second)))
        time.sleep(0.05)
        publish_poses(tracker, count, 0.01)
    ticks = (Clock(clock=Time(sec=second)) for second in itertools.count(31))
    wait_for_bag(rig, tmp_path / "bag_pass2", {topics.TARGET: 5}, lambda: clock.publish(next(ticks)))
    rig.processes.stop(["recorder"])
    received = [
        read_poses(Bag(tmp_path / name), topics.TARGET).received.tolist() for name in ("bag", "bag_pass2")
    ]
    assert received == [[40] * 3, [30] * 5]


def test_namespace_is_removed_and_requested_topics_are_recorded(rig, tmp_path):
    parameters = {
        "out": str(tmp_path / "bag"),
        "other_arms": ["PSM2"],
        "other_masters": ["MTML"],
        "stereo": True,
    }
    parameters |= {"clutch_topic": "io/left_pedal", "extra_topics": ["pressure"]}
    rig.processes.start(NodeSpec("recorder", parameters, {"__ns": "/lab"}))
    wait_for_recorder(rig, "/lab")
    image = Image(height=480, width=640, encoding="rgb8", data=bytes(640 * 480 * 3))
    messages = {
        topics.TARGET: PoseStamped(),
        "/stillheart/PSM2/state": BridgeState(),
        "/PSM2/measured_cp": PoseStamped(),
        "/io/left_pedal": Joy(buttons=[1]),
        "/pressure": Float64(data=80.5),
        topics.LEFT_IMAGE: image,
        "/tf": TFMessage(),
    }
    publishers = {
        name: rig.create_publisher(type(message), name if name == "/tf" else f"/lab{name}", qos.EVENT)
        for name, message in messages.items()
    }

    def publish_small_messages():
        for name in messages.keys() - {topics.LEFT_IMAGE}:
            publishers[name].publish(messages[name])

    for _ in range(10):
        publishers[topics.LEFT_IMAGE].publish(image)
    expected_counts = dict.fromkeys(messages, 1) | {topics.LEFT_IMAGE: 10}
    wait_for_bag(rig, tmp_path / "bag", expected_counts, publish_small_messages)
    rig.processes.stop(["recorder"])
    bag = Bag(tmp_path / "bag")
    assert bag.topics.keys() - {topics.DIAGNOSTICS} == messages.keys()
    assert (bag.run["pedals"]["clutch"], bag.run["other_arms"]) == ("/io/left_pedal", ["PSM2"])
    assert next(bag.messages(["/pressure"])).message.data == 80.5
