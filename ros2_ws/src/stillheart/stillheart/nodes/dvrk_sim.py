"""A simulated PSM under the real arm's topic names."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from crtk_msgs.msg import CartesianState, OperatingState, StringStamped
from geometry_msgs.msg import Point, PoseStamped, Wrench, WrenchStamped
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Empty, Float64, String

from stillheart.node_settings.dvrk_sim import SimSettings
from stillheart.ros import qos, topics
from stillheart.ros.arm_services import create_arm_services
from stillheart.ros.arm_state_topics import StateTopics
from stillheart.ros.conversions import read_pose, read_vector, set_stamp
from stillheart.ros.node import ERROR, OK, WARN, PacedNode, Status
from stillheart_core.arm import operating
from stillheart_core.arm.arm_loop import ArmLoop
from stillheart_core.geometry import ZERO

KEEP_LAST_WINDOW = 1e-4
"""The real arm polls a queue of depth 1 at this period, s: of two closer messages, the first is lost."""
SIMULATED_TIME_PERIOD = 0.001
TOOL_TYPE = "LARGE_NEEDLE_DRIVER:400006"
EXIT_IDLE_TIME, EXIT_TIMEOUT = 0.15, 2.0
"""After a signal the arm runs until commands stop for the first, s, so that a retreat can finish."""

type Action = Callable[[float, Any], object]


class DvrkSim(PacedNode[SimSettings]):
    """Commands queue between ticks, and each takes effect at the time that DDS received it."""

    priority = 40

    def __init__(self) -> None:
        super().__init__("dvrk_sim", SimSettings())
        namespace = self.settings.arm
        # Receipt times are coarse on simulated time, so there the commands are polled more often.
        self.period = SIMULATED_TIME_PERIOD if self.simulated_time else 1 / self.settings.rate
        self._state_topics = StateTopics(self, namespace)
        event_types = {"operating_state": OperatingState, "goal_reached": Bool, "trajectory_j/ratio": Float64}
        event_types |= dict.fromkeys(("error", "warning", "tool_type"), String)
        self._event_publishers = {
            name: self.create_publisher(message_type, f"{namespace}/{name}", qos.EVENT)
            for name, message_type in event_types.items()
        }
        self._state = OperatingState()
        self.reset()
        for name, (message_type, action) in self._list_commands().items():
            handler = partial(self._enqueue_command, action)
            subscribe = (
                self.add_decoded_subscription if message_type is PoseStamped else self.add_subscription
            )
            subscribe(message_type, f"{namespace}/{name}", handler, qos.PERIODIC)
        create_arm_services(self, lambda: self.arm, self._state)
        self._publish_event("tool_type", TOOL_TYPE)

    def reset(self) -> None:
        self.arm = ArmLoop(self.settings, self.now())
        self._queue: list[tuple[float, Action, Any]] = []
        self._state_stamp = self._sample_due = 0.0
        self._command_time, self._exit_deadline = -math.inf, math.inf

    def tick(self, now: float) -> None:
        queue, self._queue = self._queue, []
        for received, action, message in sorted(queue, key=lambda entry: entry[0]):
            action(received, message)
        for event in self.arm.step(now):
            self._publish_event(*event)
        if now >= self._sample_due or not self.simulated_time:
            self._sample_due = (math.floor(now * self.settings.rate + 1e-3) + 1) / self.settings.rate
            self._state_topics.publish(self.arm, self.convert_to_stamp(self.arm.time))

    def can_exit(self) -> bool:
        self._exit_deadline = min(self._exit_deadline, self.now() + EXIT_TIMEOUT)
        return self.now() > min(self._command_time + EXIT_IDLE_TIME, self._exit_deadline)

    def get_status(self) -> Status:
        state, homed, busy = self.arm.operating_state
        level = ERROR if state == "FAULT" else OK if self.arm.operation.ready else WARN
        return Status(level, state, {"homed": homed, "busy": busy, "jammed": self.arm.mechanism.jammed})

    def _enqueue_command(self, action: Action, message: Any, received: float) -> None:
        if self._queue and self._queue[-1][1] is action and received - self._queue[-1][0] < KEEP_LAST_WINDOW:
            self._queue.pop()
        self._queue.append((received, action, message))
        self._command_time = received

    def _list_commands(self) -> dict[str, tuple[type, Action]]:
        def get_first(values: Any) -> float:
            return values[0] if values else math.nan

        commands: dict[str, tuple[type, Action]] = {
            "servo_cp": (PoseStamped, lambda t, m: self.arm.servo_cp(t, m.pose)),
            "move_cp": (PoseStamped, lambda t, m: self.arm.move_cp(t, m.pose)),
            "servo_jp": (JointState, lambda t, m: self.arm.servo_jp(t, m.position, m.velocity)),
            "servo_jr": (JointState, lambda t, m: self.arm.servo_jr(t, m.position)),
            "servo_jf": (JointState, lambda t, m: self.arm.servo_jf(t, m.effort)),
            "move_jp": (JointState, lambda t, m: self.arm.move_jp(t, m.position)),
            "move_jr": (JointState, lambda t, m: self.arm.move_jr(t, m.position)),
            "jaw/servo_jp": (JointState, lambda t, m: self.arm.servo_jaw(t, get_first(m.position))),
            "jaw/move_jp": (JointState, lambda t, m: self.arm.move_jaw(t, get_first(m.position))),
            "jaw/servo_jf": (JointState, lambda t, _: self.arm.servo_jaw_effort(t)),
            "body/servo_cf": (
                WrenchStamped,
                lambda t, m: self.arm.handle_body_force(t, read_vector(m.wrench.force)),
            ),
            "spatial/servo_cf": (WrenchStamped, self._handle_spatial_wrench),
            "body/set_cf_orientation_absolute": (
                Bool,
                lambda _, m: self.arm.handle_absolute_force_flag(m.data),
            ),
            "hold": (Empty, lambda t, _: self.arm.hold(t)),
            "free": (Empty, lambda t, _: self.arm.servo_jf(t, [0.0] * 6)),
            "state_command": (StringStamped, lambda t, m: self.arm.state_command(t, m.string)),
            "set_base_frame": (
                PoseStamped,
                lambda t, m: self.arm.handle_base_frame(t, m.frame, m.pose),
            ),
            "trajectory_j/set_ratio": (Float64, lambda _, m: self.arm.handle_move_ratio(m.data)),
            "use_gravity_compensation": (Bool, lambda _, m: self.arm.handle_gravity_compensation(m.data)),
            "emulate_tool_present": (Bool, lambda *_: None),
            topics.REST_POSITION: (Point, lambda t, m: self.arm.set_rest_position(read_vector(m))),
            topics.JAM: (Bool, lambda t, m: self.arm.jam(t, m.data)),
            topics.FAULT: (Empty, lambda t, _: self.arm.fault(t)),
        }
        if self.settings.version != "2.3":
            commands["servo_cs"] = (CartesianState, self._handle_servo_cs)
        return commands

    def _handle_servo_cs(self, now: float, command: CartesianState) -> None:
        if command.pose_is_valid.data:
            velocity = read_vector(command.twist.linear) if command.twist_is_valid.data else ZERO
            self.arm.servo_cs(now, read_pose(command.pose), velocity)
        else:
            wrench = command.wrench if command.wrench_is_valid.data else Wrench()
            self.arm.handle_body_force(now, read_vector(wrench.force))

    def _handle_spatial_wrench(self, now: float, message: WrenchStamped) -> None:
        self.arm.handle_spatial_wrench(
            now, read_vector(message.wrench.force), read_vector(message.wrench.torque)
        )

    def _publish_event(self, topic: str, value: object) -> None:
        publisher: Any = self._event_publishers[topic]
        if isinstance(value, operating.OperatingState):
            # The official client ignores a state whose stamp is not later than the previous one.
            self._state_stamp = max(self.get_ros_time(), self._state_stamp + 1e-6)
            set_stamp(self._state.header.stamp, self._state_stamp)
            self._state.state, self._state.is_homed, self._state.is_busy = value
            publisher.publish(self._state)
        else:
            publisher.publish(publisher.msg_type(data=value))


main = DvrkSim.main

if __name__ == "__main__":
    main()
