"""Generates the four example bags anew: `python bags/make_examples.py NEW_DIRECTORY`.

The stored bags are test inputs and are never replaced. Their targets and video equal this script's, but the
master arm and clutch of the stored `suturing` come from the scripted operator of release 0.1.0.
"""

from __future__ import annotations

import dataclasses
import itertools
import sys
from pathlib import Path
from typing import Any

import numpy as np

from stillheart.bags import BagWriter
from stillheart.bags.recorded_topics import JOY, get_input_types
from stillheart.graph.description import resolve_simulation_parameters
from stillheart.graph.routing import build_settings
from stillheart.ros import topics
from stillheart_core.arrays import Floats
from stillheart_core.geometry import IDENTITY
from stillheart_core.gestures import exercise
from stillheart_core.gestures.camera import suturing_video
from stillheart_core.gestures.settings import FIRST_TEST_OPERATOR
from stillheart_core.motion import Motion, MotionOptions, load_motion
from stillheart_core.plant import PERIOD
from stillheart_core.simulation.offline_graph import OfflineGraph
from stillheart_core.simulation.scene import position_motion
from stillheart_core.simulation.scripted_operator import OperatorSettings
from stillheart_core.simulation.sensing import TrackerModel
from stillheart_core.timing.liveness import Timing

START = 1_800_000_000.0
# The tracker loses these seconds: two frames that the graph coasts over, then enough to stop it.
LOSSES = ((8.0, 8.07), (14.0, 15.0))

Topics = dict[str, dict[str, Any]]


def build_stamped_columns(times: Floats, **fields: Any) -> dict[str, Any]:
    return {"received": START + times, "header.stamp": START + times, **fields}


def build_pose_columns(
    times: Floats, positions: Any, orientations: Any = IDENTITY, frame: str = "PSM1_base"
) -> dict[str, Any]:
    return build_stamped_columns(times) | {
        "header.frame_id": frame,
        "pose.position": positions,
        "pose.orientation": orientations,
    }


def generate_motion(name: str, seconds: float) -> Motion:
    return position_motion(load_motion(name, MotionOptions(duration=seconds, seed=7)))


def write_example(
    directory: Path, name: str, seconds: float, losses: Any = (), other_columns: Topics | None = None
) -> None:
    motion, tracker = generate_motion(name, seconds), TrackerModel()
    times = np.arange(0.0, seconds, 1 / tracker.rate_hz)
    visible_times = times[[not any(start <= time < end for start, end in losses) for time in times]]
    arrivals, captures, positions = tracker.observe(
        visible_times, motion.at(visible_times), np.random.default_rng(7)
    )
    columns = {
        topics.TRUTH: build_pose_columns(times, motion.at(times)),
        topics.TARGET: build_pose_columns(captures, positions) | {"received": START + arrivals},
        **(other_columns or {}),
    }
    run = {
        "motion": motion.name,
        "credit": motion.source,
        "simulated": True,
        "tracker": dataclasses.asdict(tracker),
    }
    with BagWriter(directory, run) as bag:
        for topic in columns:
            message_type = get_input_types()[topic]
            bag.add_topic(topic, message_type, latched=message_type == JOY)
        bag.write_columns(columns)


def build_video_columns(seconds: float) -> Topics:
    """By an operator whom the gesture model was not trained on."""
    times = np.arange(0.0, seconds, 1 / exercise.RATE_HZ)
    frames, labels = zip(*itertools.islice(suturing_video(FIRST_TEST_OPERATOR), len(times)), strict=True)
    return {
        topics.COMPRESSED_IMAGE: build_stamped_columns(
            times, format="jpeg", data=[np.frombuffer(f, np.uint8) for f in frames]
        ),
        topics.GESTURE_TRUTH: build_stamped_columns(times, label=labels, confidence=1.0),
    }


def build_surgeon_columns(seconds: float) -> Topics:
    """Record the scripted operator at the master arm, in closed loop with the bridge."""
    parameters = resolve_simulation_parameters([], {"dvrk_bridge": {"teleoperation.align": False}})
    settings = [
        build_settings(parameters, name) for name in ("compensation_controller", "dvrk_bridge", "dvrk_sim")
    ]
    graph = OfflineGraph(*settings, START, OperatorSettings(teleoperate=True))
    times = np.arange(0.0, seconds, PERIOD)
    for time, position in zip(
        (START + times).tolist(), generate_motion("heart", seconds).at(times).tolist(), strict=True
    ):
        graph.advance(time + PERIOD)
        graph.handle_target(Timing(time + PERIOD, time, PERIOD), graph.arm_frame, tuple(position))
    times = np.array([time for time, _ in graph.log.master]) - START
    poses, grippers = zip(*(sample for _, sample in graph.log.master), strict=True)
    clutch = np.reshape(graph.log.clutch, (-1, 2))
    return {
        f"/{topics.MASTER}/measured_cp": build_pose_columns(
            times, *zip(*poses, strict=True), frame="MTMR_base"
        ),
        f"/{topics.MASTER}/gripper/measured_js": build_stamped_columns(
            times, position=np.array(grippers)[:, None]
        ),
        topics.CLUTCH: build_stamped_columns(clutch[:, 0] - START, buttons=clutch[:, 1:].astype(int)),
    }


def main(directory: Path) -> None:
    write_example(directory / "normal", "heart", 20.0)
    write_example(directory / "arrhythmia", "fibrillation", 20.0)
    write_example(directory / "tracker_loss", "heart", 18.0, LOSSES)
    write_example(
        directory / "suturing",
        "heart",
        20.0,
        other_columns=build_video_columns(20.0) | build_surgeon_columns(20.0),
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
