"""Generated two-arm recordings with three gestures, and their playback through the live nodes."""

import functools
import itertools

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from stillheart.cli import main

RATE = 30
LABELS = ["reach", "pull thread", "hand over"]
FIELDS = [*(f"position_{axis}" for axis in "xyz"), *(f"orientation_{axis}" for axis in "xyzw"), "jaw"]
HEADER = [f"{arm}_{field}" for arm in ("PSM1", "PSM2") for field in FIELDS]
SHORT_TRAINING = [
    "--tcn-updates",
    "60",
    "--ensemble-size",
    "2",
    "--imitation-updates",
    "60",
    "--value-updates",
    "40",
    "--policy-steps",
    "1",
]


def generate_trial(seed, cycle_count=4):
    """Return rows of both arms at RATE, and each row's index into LABELS."""
    rng = np.random.default_rng(seed)
    classes = np.tile([0, 1, 2], cycle_count).repeat(rng.integers(60, 100, 3 * cycle_count))
    arms = np.zeros((len(classes), 2, 8))
    velocities = np.array([[(8, 0, 0), (0, 0, 0)], [(-8, 0, 5), (0, 6, 0)], [(0, 0, -5), (0, -6, 0)]]) / 1000
    arms[..., :3] = (
        gaussian_filter1d(velocities[classes] + rng.normal(0, 0.006, (len(classes), 2, 3)), 3, axis=0).cumsum(
            axis=0
        )
        / RATE
    )
    angles = gaussian_filter1d(rng.normal(0, 0.5, (len(classes), 2, 3)), 15, axis=0)
    arms[..., 3:7] = Rotation.from_rotvec(angles.reshape(-1, 3)).as_quat().reshape(-1, 2, 4)
    arms[..., 7] = gaussian_filter1d(np.array([(1.0, 1.0), (-0.3, 1.0), (1.0, -0.3)])[classes], 2, axis=0)
    return arms.reshape(len(classes), -1), classes


def write_table(path, rows, header=HEADER):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, rows, "%.7f", ",", header=",".join(header), comments="")
    return path


def write_dataset(directory, subject_count=4):
    (directory / "labels").mkdir(parents=True)
    for subject in range(1, subject_count + 1):
        rows, classes = generate_trial(subject)
        write_table(directory / f"kinematics/Task_S0{subject}_T01.csv", rows)
        (directory / f"labels/Task_S0{subject}_T01.txt").write_text(
            "".join(f"{LABELS[c]}\n" for c in classes)
        )
    (directory / "gesture_names.txt").write_text("reach: reach for the needle\n")
    return directory


@functools.cache
def train_arm_model(base_directory):
    """Return a briefly trained model's directory. Subject S05 of the data set beside it is held out."""
    dataset, model = write_dataset(base_directory / "arm_dataset", 5), base_directory / "arm_model"
    assert (
        main(
            [
                "train",
                "gestures",
                "--dataset",
                str(dataset),
                "--hold-out",
                "S05",
                "--out",
                str(model),
                *SHORT_TRAINING,
            ]
        )
        == 0
    )
    return model


def record_compensation(motion, duration, bridge=None):
    """Return the engaged bridge's (time, report) pairs, and the simulated arm's displacement at each."""
    from support.scenario import build_scenario

    log = build_scenario(motion, bridge=bridge, duration=duration + 13).run_for(duration + 12).log
    reports = log.reports[-round(50 * duration) :]
    assert all(report.state == "engaged" for _, report in reports)
    stamps, positions = zip(*((time, pose.position) for time, pose in log.measured), strict=True)
    times = [time for time, _ in reports]
    displacements = np.transpose([np.interp(times, stamps, axis) for axis in np.transpose(positions)])
    return reports, displacements - displacements.mean(axis=0)


def play_live(rig, model, rows, reports, displacements):
    """Publish `rows` at RATE with `displacements` added to both arms, and return each row's live label.

    The stamps run faster than real time: each second follows once the nodes have handled the last.
    """
    from geometry_msgs.msg import PoseStamped
    from sensor_msgs.msg import JointState
    from stillheart_msgs.msg import BridgeState, Features, Gesture

    from stillheart.ros import topics
    from stillheart.ros.cdr import encode_pose
    from stillheart.ros.conversions import read_stamp, set_pose, set_stamp
    from stillheart_core.geometry import Pose

    gestures, features = rig.watch_topic(Gesture, topics.GESTURE), rig.watch_topic(Features, topics.FEATURES)
    for node in ("feature_extractor", "gesture_recognizer"):
        rig.start_node(node, {"model": str(model)})
    publishers = [
        [
            rig.create_publisher(message_type, topic)
            for message_type, topic in (
                (PoseStamped, f"/{names.arm}/measured_cp"),
                (JointState, f"/{names.arm}/jaw/measured_js"),
                (BridgeState, names.get_topic(topics.STATE)),
            )
        ]
        for names in (topics.ArmNames(), topics.ArmNames("PSM2", is_primary=False))
    ]
    jaw, state = JointState(), BridgeState()

    def publish_sample(index, stamp):
        report, position = reports[index][1], min(index * RATE / 50, len(rows) - 1)
        before, after = rows[int(position)], rows[min(int(position) + 1, len(rows) - 1)]
        arms = (before + position % 1 * (after - before)).reshape(2, 8)
        arms[:, 3:7] = rows[round(position)].reshape(2, 8)[:, 3:7]
        arms[:, :3] += displacements[index]
        state.state, state.tip_offset = str(report.state), report.tip_offset
        state.offset, state.rest_position = np.array(report.offset), np.array(report.rest_position)
        set_pose(state.pose, report.pose)
        for message in (state, jaw):
            set_stamp(message.header.stamp, stamp)
        for arm, (poses, jaws, states) in zip(arms.tolist(), publishers, strict=True):
            jaw.position = arm[7:]
            states.publish(state)
            jaws.publish(jaw)
            poses.publish(encode_pose(stamp, "", Pose(arm[:3], arm[3:7])))

    def get_last_stamp(messages):
        return read_stamp(messages[-1][1].header.stamp) if messages else 0.0

    # Repeat one sample until the whole chain is connected. Its stamps follow the features', so that a
    # slow node sees no gap. The later stamps then reset both nodes.
    increments = itertools.count(0.3, 0.001)

    def is_connected():
        publish_sample(0, max(get_last_stamp(features), 1) + min(next(increments), 1.5))
        return gestures and features

    rig.wait_until(is_connected, "a gesture", 60)
    start = 1000.0
    for index in range(round(50 * (len(rows) / RATE + 1.2))):
        publish_sample(index, stamp := start + index / 50)
        if index % 50 == 0:
            rig.wait_until(lambda stamp=stamp: get_last_stamp(features) > stamp - 0.3, "the next features")
        if index % 50 == 0 and index >= 100:
            rig.wait_until(lambda stamp=stamp: get_last_stamp(gestures) > stamp - 1.8, "the next gesture")
    rig.wait_until(lambda: get_last_stamp(gestures) > stamp - 1.8, "the last gesture")
    stamps, labels = zip(
        *((read_stamp(message.header.stamp), message.label) for _, message in list(gestures)), strict=True
    )
    return np.array(labels)[
        np.searchsorted(stamps, np.maximum(start + np.arange(len(rows)) / RATE + 1e-3, start + 0.1)) - 1
    ]
