"""Reading tables and bags beside their peers; reports, replay and the recorder. `--full`: longer bags."""

import functools
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from mcap.reader import make_reader
from rosbags import rosbag2
from rosbags.highlevel import AnyReader
from timing import print_table, run_command

sys.path.insert(0, str(Path(__file__).parents[1]))
from support.synthetic_run import TOOL, build_synthetic_run, compute_heart_positions, write_bag

from stillheart.bags import Bag, Topic, read_motion, read_poses
from stillheart.bags.message_types import get_topic_typestore
from stillheart.bags.recorded_topics import get_message_class
from stillheart.graph.description import NodeSpec
from stillheart.graph.isolation import IsolatedDomain
from stillheart.graph.supervisor import NodeProcesses
from stillheart.replay.deterministic import replay_offline
from stillheart.replay.inputs import Selection
from stillheart.replay.plan import plan_replay
from stillheart.report.signals import read_signals
from stillheart.ros import topics
from stillheart_core.motion import load_motion

EXAMPLES = Path(__file__).parents[2] / "bags"
FRAME_BYTES = 3000


def measure_cpu_time(function, repeat_count=2):
    """Return the least CPU time of `function()`, s."""
    times = []
    for _ in range(repeat_count):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times)


def measure_tables(directory, minutes):
    times, path = np.arange(minutes * 1500) / 25, directory / f"{minutes}.csv"
    values = np.c_[times, 1000 * compute_heart_positions(times)]
    np.savetxt(path, values, "%.4f", ",", header="time (s),x (mm),y (mm),z (mm)", comments="")
    calls = [
        lambda: load_motion(path),
        lambda: pd.read_csv(path),
        lambda: pd.read_csv(path, sep=None, engine="python"),
        lambda: np.genfromtxt(path, delimiter=",", names=True),
    ]
    return minutes, *(1000 * measure_cpu_time(call) for call in calls)


def generate_parts(minutes):
    """Yield a run's topics at their real rates."""
    rng = np.random.default_rng(0)
    for start in range(0, 60 * minutes, 10):
        part = build_synthetic_run(10.0, start, lambda times: rng.normal(0.0, 1e-4, len(times)))
        part["/PSM1/local/measured_cp"] = part["/MTMR/measured_cp"] = part[TOOL]
        video_times = part[topics.GESTURE_TRUTH]["received"]
        frames = rng.integers(0, 256, (len(video_times), FRAME_BYTES), np.uint8)
        part[topics.COMPRESSED_IMAGE] = {"received": video_times, "format": "jpeg", "data": frames}
        yield part


def read_with_rosbags(directory, *, decodes):
    with AnyReader([directory]) as reader:
        messages = reader.messages(
            [connection for connection in reader.connections if connection.topic == TOOL]
        )
        if not decodes:
            return sum(1 for _ in messages)
        points = (reader.deserialize(raw, source.msgtype).pose.position for source, _, raw in messages)
        return np.array([(point.x, point.y, point.z) for point in points])


def count_with_mcap(directory):
    for path in directory.glob("*.mcap"):
        with path.open("rb") as file:
            sum(1 for _ in make_reader(file).iter_messages([TOOL], log_time_order=False))


def measure_parsers(bag_directory):
    """Compare our MCAP and SQLite readers with the libraries', on one topic's serialised messages."""
    bag, sqlite_directory = Bag(bag_directory), bag_directory.with_name("sqlite")
    with rosbag2.Writer(sqlite_directory, version=8) as writer:
        connections = {
            name: writer.add_connection(name, topic.type, typestore=get_topic_typestore(Topic(topic.type)))
            for name, topic in bag.topics.items()
        }
        for name, received, _, raw in bag.read_records(connections):
            writer.write(connections[name], received, raw)
    for name, path in (("MCAP", bag_directory), ("SQLite", sqlite_directory)):
        calls = [
            lambda path=path: sum(1 for _ in Bag(path).read_records([TOOL])),
            functools.partial(read_with_rosbags, path, decodes=False),
            *[functools.partial(count_with_mcap, path)] * (name == "MCAP"),
        ]
        yield name, *(1000 * measure_cpu_time(call, 3) for call in calls)


def measure_bag(directory, minutes):
    path = directory / str(minutes) / "bag"
    write_time = measure_cpu_time(lambda: write_bag(path, generate_parts(minutes)), 1)
    report = run_command("report", path, "--out", path.parent)
    calls = [
        lambda: read_poses(Bag(path), TOOL),
        lambda: read_with_rosbags(path, decodes=True),
        lambda: read_motion(path),
        lambda: read_signals(path),
    ]
    return (
        minutes,
        write_time,
        *(measure_cpu_time(call, 1) for call in calls),
        report.cpu_seconds,
        report.peak_mb,
    )


def measure_replay(directory, bag, duration):
    def run_replay():
        plan = plan_replay(Selection(bag, duration=duration), [], {}, has_gestures=bag.parent == EXAMPLES)
        replay_offline(plan, Path(tempfile.mkdtemp(dir=directory)))

    return bag.name, duration, duration / measure_cpu_time(run_replay, 2 if duration <= 20 else 1)


def measure_recorder(directory, duration=6.0):
    """Publish a run's messages at their real rates, and measure the recorder's process."""
    import rclpy

    domain, source = IsolatedDomain(), Bag(directory / "1" / "bag")
    os.environ.update(domain.get_environment(), ROS_LOG_DIR=str(directory))
    rclpy.init()
    node = rclpy.create_node("bench")
    publishers = {
        name: node.create_publisher(get_message_class(t.type), name, 100) for name, t in source.topics.items()
    }
    with NodeProcesses(domain.get_environment(), directory) as processes:
        processes.start(NodeSpec("recorder", {"out": str(directory / "recorded")}))
        while not all(publisher.get_subscription_count() for publisher in publishers.values()):
            processes.check_processes()
            time.sleep(0.01)
        stat = Path(f"/proc/{processes.running['recorder'].pid}/stat")
        time.sleep(1.0)
        before, start, first_time, sent_count = stat.read_text().split(), time.monotonic(), None, 0
        for name, received, _, raw in source.read_records(publishers):
            first_time = first_time or received
            if (due := (received - first_time) / 1e9) >= duration:
                break
            time.sleep(max(start + due - time.monotonic(), 0))
            publishers[name].publish(raw)
            sent_count += 1
        time.sleep(0.1)
        after = stat.read_text().split()
    rclpy.shutdown()
    cpu_time = sum(int(after[field]) - int(before[field]) for field in (13, 14)) / os.sysconf("SC_CLK_TCK")
    recorded = Bag(directory / "recorded").topics
    lost_count = sent_count - sum(recorded[name].messages for name in publishers)
    return (
        sent_count / duration,
        100 * cpu_time / duration,
        int(after[23]) * os.sysconf("SC_PAGE_SIZE") / 2**20,
        lost_count,
    )


def main(directory):
    columns = ["minutes", "load_motion", "pandas", "pandas, detecting the delimiter", "genfromtxt"]
    print_table("CSV at 25 Hz, CPU ms", columns, [measure_tables(directory, minutes) for minutes in (6, 60)])
    lengths = (1, 10, 60, 120) if "--full" in sys.argv else (1, 10)
    columns = [
        "minutes",
        "write",
        "read_poses",
        "by rosbags",
        "read_motion",
        "read_signals",
        "report",
        "report, MB",
    ]
    print_table("Bags, CPU s", columns, [measure_bag(directory, minutes) for minutes in lengths])
    columns = ["storage", "stillheart", "rosbags", "mcap"]
    print_table("One topic of a one-minute bag, CPU ms", columns, measure_parsers(directory / "1" / "bag"))
    cases = [(EXAMPLES / "normal", 20), (EXAMPLES / "suturing", 20), (directory / "10" / "bag", 200)]
    rows = [measure_replay(directory, *case) for case in cases]
    print_table("Deterministic replay", ["bag", "seconds", "x real time, by CPU time"], rows)
    print_table("Recorder", ["messages/s", "% of a core", "MB", "lost"], [measure_recorder(directory)])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory))
