import itertools
import json
import os
import time

import cv2
import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from sensor_msgs.msg import Image
from std_msgs.msg import String
from stillheart_msgs.msg import Features, Gesture
from support.synthetic_gestures import (
    LABELS,
    RATE,
    generate_trial,
    play_live,
    record_compensation,
    train_arm_model,
)

from stillheart.ros import qos, topics
from stillheart.ros.conversions import read_stamp, set_stamp
from stillheart_core.gestures.bundle import load_bundle
from stillheart_core.gestures.camera import suturing_video
from stillheart_core.gestures.extractor import FeatureExtractor
from stillheart_core.gestures.recognizer import Recognizer
from stillheart_core.gestures.settings import FIRST_TEST_OPERATOR
from stillheart_core.images import decode_image


def test_video_gives_gestures_at_low_priority_and_after_a_restart(rig):
    gestures, truths = (
        rig.watch_topic(Gesture, topics.GESTURE),
        rig.watch_topic(Gesture, topics.GESTURE_TRUTH),
    )
    for node in ("gesture_recognizer", "feature_extractor", "suturing_camera"):
        rig.start_node(node)
    rig.wait_until(lambda: len(gestures) >= 3, "gestures")
    assert all(os.getpriority(os.PRIO_PROCESS, each.pid) >= 10 for each in rig.processes.running.values())

    recognizer = rig.processes.running.pop("gesture_recognizer")
    recognizer.kill()
    recognizer.wait()
    restarted = time.time()
    rig.start_node("gesture_recognizer")

    def is_correct_after_restart():
        true = {round(read_stamp(message.header.stamp), 3): message.label for _, message in list(truths)}
        stamped = [(round(read_stamp(message.header.stamp), 3), message) for _, message in list(gestures)]
        return any(stamp > restarted and true.get(stamp) == message.label for stamp, message in stamped)

    rig.wait_until(is_correct_after_restart, "a correct gesture from the restarted recogniser")


def test_raw_images_of_changing_size_give_the_labels_of_the_offline_run(rig):
    gestures, features = rig.watch_topic(Gesture, topics.GESTURE), rig.watch_topic(Features, topics.FEATURES)
    reports = rig.watch_topic(DiagnosticArray, topics.DIAGNOSTICS)
    rig.start_node("feature_extractor")
    rig.start_node("gesture_recognizer")
    camera = rig.create_publisher(Image, topics.IMAGE)
    bundle, expected = load_bundle(), []
    extractor, recognizer = FeatureExtractor(bundle), Recognizer(bundle)

    def send_image(stamp, pixels, encoding="rgb8"):
        height, width, _ = pixels.shape
        image = Image(height=height, width=width, step=3 * width, encoding=encoding)
        image.data = pixels[..., ::-1].tobytes()
        set_stamp(image.header.stamp, stamp)
        camera.publish(image)

    def get_statuses():
        return [status for _, report_progress in list(reports) for status in report_progress.status]

    # Blank frames until the whole chain is connected; then time jumps back, and both nodes reset.
    stamps = itertools.count(1000, 0.01)
    rig.wait_until(
        lambda: send_image(next(stamps), np.zeros((8, 8, 3), np.uint8)) or (gestures and features),
        "a gesture",
    )
    assert gestures[0][1].label == "unknown"
    send_image(5000, np.zeros((8, 8, 3), np.uint8), encoding="32FC1")
    rig.wait_until(
        lambda: any("32FC1" in status.message for status in get_statuses()), "the bad frame's report"
    )

    for frame, (jpeg, _) in enumerate(itertools.islice(suturing_video(FIRST_TEST_OPERATOR), 60)):
        if frame % 7 == 6:
            continue
        stamp, pixels = (
            10 + frame / 10,
            cv2.resize(decode_image(jpeg), (128, 96) if frame < 30 else (160, 120)),
        )
        expected.extend(recognizer.push(stamp, extractor.push(stamp, pixels)))
        count = len(features)
        send_image(stamp, pixels)
        rig.wait_until(lambda count=count: len(features) > count, "the frame's features")
        rig.wait_until(
            lambda: sum(m.header.stamp.sec < 1000 for _, m in list(gestures)) == len(expected), "gestures"
        )

    received_messages = [
        (round(read_stamp(m.header.stamp), 3), m.label, m.searched) for _, m in gestures[-len(expected) :]
    ]
    assert received_messages == [
        (round(decision.stamp, 3), decision.label, decision.searched) for decision in expected
    ]
    assert len({label for _, label, _ in received_messages}) > 1


def test_two_arms_on_a_beating_heart_give_their_gestures_and_names(rig, tmp_path_factory):
    pytest.importorskip("sb3_contrib")
    model, (rows, classes) = train_arm_model(tmp_path_factory.getbasetemp()), generate_trial(5, 2)
    labels = play_live(rig, model, rows, *record_compensation("heart", len(rows) / RATE + 2))
    assert (labels == np.array(LABELS)[classes]).mean() > 0.85
    names = rig.watch_topic(String, topics.GESTURE_NAMES, qos.EVENT)
    assert json.loads(rig.wait_until(lambda: names, "the names")[0][1].data) == {
        "reach": "reach for the needle"
    }
