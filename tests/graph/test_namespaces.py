"""Runs that need a network, made of namespaces that the tests create."""

import ctypes
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from graph.harness import Rig
from graph.live_arm import LiveArm

from stillheart.graph.isolation import LAUNCH_DIRECTORY

CLONE_NEWNET = 0x40000000
LOCAL_ADDRESS, REMOTE_ADDRESS = "10.213.0.1", "10.213.0.2"

# A lab's arm, on the default domain with DDS's default transports. It prints what it detects.
MOCK_ARM = """
import rclpy
from geometry_msgs.msg import PoseStamped
rclpy.init()
node = rclpy.create_node("real_arm")
node.create_subscription(PoseStamped, "/PSM1/servo_cp", lambda _: print("servo_cp", flush=True), 1)
others = lambda: [name for name in node.get_node_names() if name != "real_arm"]
node.create_timer(0.1, lambda: others() and print(others(), flush=True))
print("ready", flush=True)
rclpy.spin(node)
"""
ORDINARY_NODE = "import rclpy, time; rclpy.init(); node = rclpy.create_node('ordinary_node'); time.sleep(30)"


def run_ip(arguments, prefix=()):
    subprocess.run([*prefix, "ip", *arguments.split()], check=True)


@pytest.fixture
def remote_host():
    """Moves this thread to a new namespace, linked to a second. Yields a command prefix that enters that."""
    libc = ctypes.CDLL(None)
    with Path("/proc/thread-self/ns/net").open() as original_namespace:
        if libc.unshare(CLONE_NEWNET):
            pytest.skip("making network namespaces needs root")
        holder = subprocess.Popen(["unshare", "--net", "sh", "-c", "echo; exec cat"], stdin=-1, stdout=-1)
        try:
            holder.stdout.readline()
            prefix = ["nsenter", "--net", f"--target={holder.pid}"]
            run_ip(f"link add here type veth peer name there netns {holder.pid}")
            for name, address, command_prefix in (
                ("here", LOCAL_ADDRESS, ()),
                ("there", REMOTE_ADDRESS, prefix),
            ):
                run_ip("link set lo up", command_prefix)
                run_ip(f"address add {address}/30 dev {name}", command_prefix)
                run_ip(f"link set {name} up", command_prefix)
                run_ip(f"route add default dev {name}", command_prefix)
            yield prefix
        finally:
            holder.communicate()
            assert libc.setns(original_namespace.fileno(), CLONE_NEWNET) == 0


def test_a_real_arm_on_the_default_domain_detects_nothing_of_the_demo(remote_host, tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("ROS_", "FAST"))}
    environment["ROS_LOG_DIR"] = str(tmp_path)
    mock_arm = subprocess.Popen(
        [sys.executable, "-c", MOCK_ARM], stdout=subprocess.PIPE, text=True, env=environment
    )
    processes = [mock_arm]
    try:
        assert mock_arm.stdout.readline() == "ready\n"
        demo = [sys.executable, "-m", "stillheart", "demo", "--duration", "1", "--no-gestures"]
        subprocess.run(
            [*demo, "--out", tmp_path / "run"], check=True, env={**environment, "ROS_DOMAIN_ID": "0"}
        )
        # The positive control is the first thing that the mock arm detects.
        processes.append(subprocess.Popen([sys.executable, "-c", ORDINARY_NODE], env=environment))
        assert mock_arm.stdout.readline() == "['ordinary_node']\n"
    finally:
        for process in processes:
            process.kill()
            process.communicate()


def test_the_tracker_works_from_another_host_and_a_cut_link_stops_the_arm(remote_host, tmp_path):
    def write_profile(address, peer):
        loopback, path = "<address>127.0.0.1</address>", tmp_path / f"{address}.xml"
        text = (LAUNCH_DIRECTORY / "loopback.xml").read_text()
        text = text.replace("<interfaceWhiteList>", f"<interfaceWhiteList><address>{address}</address>")
        locator = f"<locator><udpv4>{loopback.replace('127.0.0.1', peer)}</udpv4></locator>"
        path.write_text(text.replace("<initialPeersList>", f"<initialPeersList>{locator}"))
        return dict.fromkeys(("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"), str(path))

    rig = Rig(tmp_path / "logs")
    try:
        arm = LiveArm(rig).start_nodes(
            exclude=["target_tracker"], environment=write_profile(LOCAL_ADDRESS, REMOTE_ADDRESS)
        )
        arm.start_nodes(
            "target_tracker", environment=write_profile(REMOTE_ADDRESS, LOCAL_ADDRESS), prefix=remote_host
        )
        start_time = arm.wait_for_tracking()
        arm.wait_for_samples(1.0)
        assert {state.state for received, state in arm.states if received > start_time} == {"engaged"}
        assert arm.state.tracking_error < 0.0025
        run_ip("link set there down", remote_host)
        arm.assert_retreats(time.time(), "target_lost")
    finally:
        rig.close()
