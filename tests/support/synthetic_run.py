"""A bag of a run whose errors are known exactly."""

import numpy as np

from stillheart.bags import BagWriter
from stillheart.bags.recorded_topics import POSE, get_stored_types
from stillheart.ros import topics

START = 1_800_000_000.0
TOOL, SET_POINTS = "/PSM1/measured_cp", "/PSM1/servo_cp"
ARMS = (topics.ArmNames(), topics.ArmNames("PSM2", "MTML", is_primary=False))
DOWN = (1.0, 0.0, 0.0, 0.0)


def compute_heart_positions(times):
    phases = 2 * np.pi * np.asarray(times)[:, None] * (1.2, 1.2, 0.25) + (0.0, 1.0, 2.0)
    return (0.0, 0.0, -0.1) + np.sin(phases) * (0.002, 0.001, 0.003)


def build_pose_columns(times, positions, delay=0.0):
    stamps = START + times
    fields = {"header.frame_id": "PSM1_base", "pose.position": positions, "pose.orientation": DOWN}
    return {"received": stamps + delay, "header.stamp": stamps, **fields}


def build_synthetic_run(seconds=20.0, start=0.0, error=lambda times: 0.0003, engaged=(2.0, np.inf)):
    """Columns by topic. The tip is `error(times)` off along x, 5 mm above the tissue."""

    def list_times(rate):
        return start + np.arange(round(seconds * rate)) / rate

    frame_times, arm_times, state_times, set_point_times, video_times = (
        list_times(25),
        list_times(100),
        list_times(50),
        list_times(250),
        list_times(10),
    )
    pivots = compute_heart_positions(arm_times) + np.array([0.0, 0.0, 0.005 + 0.01])
    pivots[:, 0] += error(arm_times)
    states = np.select([state_times < engaged[0], state_times < engaged[1]], ["shadow", "engaged"], "stopped")
    gestures = {"header.stamp": START + video_times, "label": [f"G{1 + int(t / 4) % 6}" for t in video_times]}
    return {
        topics.TRUTH: build_pose_columns(frame_times, compute_heart_positions(frame_times)),
        topics.TARGET: build_pose_columns(frame_times, compute_heart_positions(frame_times), delay=0.04),
        TOOL: build_pose_columns(arm_times, pivots),
        SET_POINTS: build_pose_columns(set_point_times, compute_heart_positions(set_point_times)),
        topics.COMMAND: {
            "received": START + frame_times,
            "header.stamp": START + frame_times,
            "previous_latency": np.full(len(frame_times), 0.001),
            "forecast": np.tile(compute_heart_positions(frame_times), 6),
        },
        topics.STATE: {
            "received": START + state_times,
            "header.stamp": START + state_times,
            "state": states,
            "reason": np.where(states == "stopped", "the target is stale", ""),
            "mode": "position",
            "force": 100 * (compute_heart_positions(state_times) - compute_heart_positions([0.0])),
            "offset": (0.0, 0.0, 0.005),
            "tissue_normal": (0.0, 0.0, 1.0),
            "tip_offset": 0.01,
        },
        topics.GESTURE: {"received": START + video_times + 0.5, **gestures},
        topics.GESTURE_TRUTH: {"received": START + video_times, **gestures},
    }


def write_bag(directory, parts, run=None):
    """`parts` is columns by topic, or several such, each then a chunk of its own."""
    with BagWriter(directory, run) as bag:
        for part in [parts] if isinstance(parts, dict) else parts:
            for name in sorted(part.keys() - bag.topics.keys()):
                bag.add_topic(name, get_stored_types(ARMS).get(name, POSE))
            bag.write_columns(part)
            bag.flush()
    return directory
