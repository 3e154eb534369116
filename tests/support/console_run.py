"""A synthetic bag with every topic that the console displays."""

import json

import cv2
import numpy as np

from stillheart.bags import BagWriter
from stillheart.console.history import get_input_types
from stillheart.ros import topics
from stillheart.ros.topics import ArmNames

START = 1_800_000_000.0
DURATION, ENGAGE_TIME, STOP_TIME, VIDEO_END = 6.0, 1.0, 4.0, 5.0
ERROR, STAND_OFF, TIP_OFFSET, TARGET_DELAY = 0.0003, 0.005, 0.01, 0.04
MARKUP = "<img src=x onerror=document.title='injected'>"
ARMS = (ArmNames(), ArmNames("PSM2", is_primary=False))
# Each arm's frame is the camera's, rotated about z by this angle and translated.
REGISTRATIONS = {"PSM1": (0.5, (0.01, 0.02, -0.03)), "PSM2": (-1.2, (-0.04, 0.0, -0.02))}


def compute_heart_position(times, arm="PSM1"):
    """Return positions in the frame of `arm`, or in the camera's if it is None."""
    phases = 2 * np.pi * np.asarray(times)[:, None] * (1.2, 1.2, 0.7) + (0.0, 1.0, 2.0)
    positions = (0.0, 0.0, -0.1) + np.sin(phases) * (0.003, 0.002, 0.003)
    angle, translation = REGISTRATIONS.get(arm, (0.0, (0.0, 0.0, 0.0)))
    cosine, sine = np.cos(angle), np.sin(angle)
    return positions @ np.array([[cosine, sine, 0], [-sine, cosine, 0], [0, 0, 1]]) + translation


def _build_columns(rate, build_fields, delay=0.0, stamp_delay=0.0, start=0.0, end=DURATION):
    times = start + np.arange(round(end * rate)) / rate
    stamps = START + times + stamp_delay
    return {"received": stamps + delay, "header.stamp": stamps, **build_fields(times)}


def _build_arm_topics(names, stamp_delay):
    angle, translation = REGISTRATIONS[names.arm]
    frame = {"header.frame_id": names.base_frame}

    def build_poses(times):
        pivots = compute_heart_position(times, names.arm) + np.array([ERROR, 0.0, STAND_OFF + TIP_OFFSET])
        return {**frame, "pose.position": pivots, "pose.orientation": (1.0, 0.0, 0.0, 0.0)}

    def build_states(times):
        return {
            **frame,
            "state": np.select([times < ENGAGE_TIME, times < STOP_TIME], ["shadow", "engaged"], "stopped"),
            "reason": np.where(times < STOP_TIME, "", "target_lost"),
            "offset": (0.0, 0.0, STAND_OFF),
            "tissue_normal": (0.0, 0.0, 1.0),
            "tip_offset": TIP_OFFSET,
        }

    safety = {
        "detail": MARKUP,
        "registration.translation": translation,
        "registration.rotation": (0.0, 0.0, np.sin(angle / 2), np.cos(angle / 2)),
        "target_latency": stamp_delay,
    }
    return {
        f"/{names.arm}/measured_cp": _build_columns(200, build_poses),
        names.get_topic(topics.STATE): _build_columns(50, build_states),
        names.get_topic(topics.SAFETY): _build_columns(10, lambda _: safety),
    }


def build_console_run(arm_count=1, stamp_delay=0.0):
    """Return columns by topic. The target is in the camera's frame, stamped `stamp_delay` after capture."""

    def build_targets(times):
        return {"header.frame_id": "camera", "pose.position": compute_heart_position(times, None)}

    def build_images(times):
        # The grey level encodes the time.
        images = [np.full((48, 64, 3), round(40 * time), np.uint8) for time in times]
        return {"format": "jpeg", "data": [cv2.imencode(".jpg", image)[1].ravel() for image in images]}

    tracker = {"status": "tracking", "confidence": 0.9, "pixel": (10.0, 10.0)}
    columns = {
        topics.TARGET: _build_columns(
            25, build_targets, TARGET_DELAY, stamp_delay, -TARGET_DELAY - stamp_delay
        ),
        topics.PREVIEW: _build_columns(10, build_images, end=VIDEO_END),
        topics.STABILISED: _build_columns(10, build_images, end=VIDEO_END),
        topics.TRACKER_STATUS: _build_columns(10, lambda _: tracker),
        topics.GESTURE: _build_columns(10, lambda times: {"label": np.where(times < 3, "G2", MARKUP)}),
        topics.GESTURE_NAMES: {"received": [START], "data": json.dumps({"G2": "position the needle"})},
    }
    for names in ARMS[:arm_count]:
        columns |= _build_arm_topics(names, stamp_delay)
    return columns


def write_console_bag(directory, columns, run=None):
    with BagWriter(directory, run) as bag:
        for name in columns:
            bag.add_topic(name, get_input_types(ARMS).get(name, "geometry_msgs/msg/PoseStamped"))
        bag.write_columns(columns)
    return directory
