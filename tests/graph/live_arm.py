"""The simulated graph as real processes, with measurements of what one arm did."""

import copy
import signal
import threading
import time

import numpy as np
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import Joy
from std_msgs.msg import Empty
from std_srvs.srv import Trigger
from stillheart_msgs.msg import BridgeState

from stillheart.graph import description, routing
from stillheart.ros import qos, topics
from stillheart.ros.conversions import read_pose, read_stamp, read_vector, set_stamp
from stillheart_core.geometry import rotate_vector
from stillheart_core.motion import load_motion
from stillheart_core.simulation.scene import position_motion

MOTION = "sinusoids"
RAW_TARGET = "/raw_target"
# The offline tests hold the deadline of 0.2 s exactly; this one allows for a loaded machine.
STOP_DEADLINE = 0.4


def publish_pedal(publisher, button=1, age=0.0):
    """An `age` of None gives the zero stamp of the dVRK's GUI."""
    message = Joy(buttons=[button])
    set_stamp(message.header.stamp, 0.0 if age is None else time.time() - age)
    publisher.publish(message)


class LiveArm:
    """`nodes` has every arm's nodes; the measurements are those of arm `index`. Times are `time.time()`."""

    def __init__(self, rig, arms=("PSM1",), index=0, namespace="", **options):
        self.rig, self.namespace = rig, namespace
        options.setdefault("target_tracker", {}).setdefault("motion", MOTION)
        options |= description.build_arm_options(arms, ())
        self.parameters = description.resolve_simulation_parameters([], options)
        executables = ("target_tracker", *description.CONTROL, *description.SIMULATED_ARM)
        self.nodes = {node.name: node for node in description.describe_nodes(executables, self.parameters)}
        for node in self.nodes.values() if namespace else ():
            node.remappings["__ns"] = namespace
        self.names = routing.get_arms(self.parameters)[index]
        arm = self.names.arm if self.names.arm.startswith("/") else f"{namespace}/{self.names.arm}"
        self.states = rig.watch_topic(BridgeState, self.get_topic(topics.STATE))
        self.truth = rig.watch_topic(PoseStamped, self.get_topic(topics.TRUTH))
        self.measured = rig.watch_topic(PoseStamped, f"{arm}/local/measured_cp")
        self.setpoints = rig.watch_topic(PoseStamped, f"{arm}/servo_cp")
        self.holds = rig.watch_topic(Empty, f"{arm}/hold")

    def get_topic(self, topic):
        return self.namespace + self.names.get_topic(topic)

    def start_nodes(self, *names, exclude=(), **options):
        for name in names or self.nodes:
            if name not in exclude:
                self.rig.processes.start(self.nodes[name], **options)
        return self

    def create_relay(self, profile=qos.PERIODIC):
        """Route the tracker's poses through the test."""
        self.nodes["target_tracker"].remappings[topics.TARGET] = RAW_TARGET
        return Relay(self.rig, profile)

    def send_signal(self, name, number):
        """Return the time. A node that the signal ends is removed from those expected to run."""
        running = self.rig.processes.running
        process = running[name] if number in (signal.SIGSTOP, signal.SIGCONT) else running.pop(name)
        process.send_signal(number)
        threading.Thread(target=process.wait, daemon=True).start()
        return time.time()

    def call_engage(self):
        return self.rig.call_service(Trigger, self.get_topic(topics.ENGAGE))

    @property
    def state(self):
        return self.states[-1][1] if self.states else BridgeState()

    def wait_for_state(self, state=None, reason=None):
        """Wait for a state that is published after this call, and return the time."""
        start = time.time()

        def is_reached():
            is_fresh = self.states and self.states[-1][0] > start
            return is_fresh and state in (None, self.state.state) and reason in (None, self.state.reason)

        try:
            self.rig.wait_until(is_reached, f"state {state}, reason {reason}", timeout=25)
        except AssertionError as error:
            raise AssertionError(f"{error}; got {self.state.state}, {self.state.reason}") from None
        return time.time()

    def wait_for_samples(self, duration):
        """Wait until the arm's samples cover the next `duration`, and return the time."""
        end = time.time() + duration
        self.rig.wait_until(lambda: self.measured and self.measured[-1][0] > end, "the arm's samples")
        return time.time()

    def wait_for_tracking(self):
        self.wait_for_state("engaged")
        return self.wait_for_samples(0.3)

    def wait_for_minimum_stand_off(self):
        self.rig.wait_until(lambda: self.state.state == "engaged" and self.state.offset[2] < 0.0055, "5 mm")
        return time.time()

    def get_poses(self, since=0.0):
        """Return the receipt times, jaw pivots and tips, in the remote centre's frame."""
        samples = [
            (received, read_pose(message.pose))
            for received, message in list(self.measured)
            if received >= since and read_stamp(message.header.stamp)
        ]
        pivots = np.array([pose.position for _, pose in samples])
        tips = pivots + [rotate_vector(pose.orientation, (0.0, 0.0, 0.0102)) for _, pose in samples]
        return np.array([received for received, _ in samples]), pivots, tips

    def compute_truth(self, times):
        """Return the heart's position, which the last truth messages fix even after the tracker exits."""
        motion = position_motion(load_motion(MOTION))
        messages = [message for _, message in self.truth[-5:]]
        elapsed = np.array([read_stamp(message.header.stamp) for message in messages])
        first_stamp, elapsed = elapsed[0], elapsed - elapsed[0]
        captures = np.arange(0.0, 300.0, 0.04)
        errors = sum(
            np.linalg.norm(motion.at(captures + delay) - read_vector(message.pose.position), axis=1)
            for delay, message in zip(elapsed, messages, strict=True)
        )
        assert errors.min() < 1e-4
        return motion.at(captures[errors.argmin()] + times - first_stamp)

    def compute_tip_offsets(self, since):
        """Return the tip's position relative to the true target."""
        times, _, tips = self.get_poses(since)
        return tips - self.compute_truth(times)

    def compute_errors(self, since):
        """Return the tip's position relative to the true target plus the bridge's offset."""
        tip_offsets, states = self.compute_tip_offsets(since), list(self.states)
        times = self.get_poses(since)[0][: len(tip_offsets)]
        latest = np.searchsorted([received for received, _ in states], times) - 1
        offsets = np.array([state.offset for _, state in states])[latest]
        assert offsets[:, 2].min() > 0.00499
        return tip_offsets - offsets

    def assert_tracks(self, duration=0.8, since=None):
        """The RMSE limit suits a controller with one second of history; a stationary tool has 6 mm."""
        since = since or time.time()
        self.wait_for_samples(duration)
        assert {state.state for time, state in self.states if time >= since} == {"engaged"}, self.state.reason
        assert np.sqrt(np.mean(np.sum(self.compute_errors(since) ** 2, axis=1))) < 0.0025
        assert np.ptp(self.get_poses(since)[1], axis=0).max() > 0.001, "the arm never moved"

    def assert_stationary(self, since):
        self.wait_for_samples(0.2 + max(since - time.time(), 0.0))
        assert np.ptp(self.get_poses(since)[1], axis=0).max() < 0.0002
        assert not [received for received, _ in self.setpoints if received > since]

    def wait_for_hold(self, since):
        self.rig.wait_until(lambda: self.holds and self.holds[-1][0] > since, "hold", timeout=5)
        return self.holds[-1][0]

    def assert_retreats(self, fault_time, reason=None, deadline=STOP_DEADLINE):
        """The arm retracts at least 11 mm with no contact, receives `hold`, and stays there."""
        self.assert_stationary(self.wait_for_hold(fault_time) + 0.1)
        times, pivots, _ = self.get_poses(fault_time)
        depths = np.linalg.norm(pivots, axis=1)
        # The heart can carry the tool 4 mm between the fault and the stop.
        assert 0.011 < depths[0] - depths[-1] < 0.03
        assert np.linalg.norm(np.diff(pivots, axis=0), axis=1).max() < 0.005
        assert depths.max() < depths[0] + 0.008
        assert times[np.argmax(depths < depths[0] - 0.005)] < fault_time + deadline
        if self.truth and self.names.is_primary:
            assert self.compute_tip_offsets(fault_time - 0.2)[:, 2].min() > 0
        if reason:
            self.wait_for_state("stopped", reason)

    def assert_refuses(self, reason):
        self.wait_for_state(reason=reason)
        response = self.call_engage()
        assert not response.success
        assert response.message.startswith(reason)
        self.assert_stationary(0.0)


class Relay:
    """Republishes the tracker's poses through `transform`, which maps one pose to a list of them."""

    def __init__(self, rig, profile):
        self.transform = lambda pose: [pose]
        self.previous_poses = []
        self._publisher = rig.node.create_publisher(PoseStamped, topics.TARGET, profile)
        rig.node.create_subscription(PoseStamped, RAW_TARGET, self._handle_pose, qos.PERIODIC)

    def _handle_pose(self, pose):
        for transformed in self.transform(copy.deepcopy(pose)):
            self._publisher.publish(transformed)
        self.previous_poses.append(pose)
