"""Plays a bag's inputs, and its time on /clock. Recorded commands are never published."""

from __future__ import annotations

import os

from rosgraph_msgs.msg import Clock

from stillheart.bags import Bag
from stillheart.bags.recorded_topics import JOY, get_input_types, get_message_class
from stillheart.bags.storage import Record
from stillheart.graph.isolation import LAUNCH_DIRECTORY
from stillheart.node_settings.bag_player import PlayerSettings
from stillheart.replay.node_waiter import NodeWaiter
from stillheart.ros import qos, topics
from stillheart.ros.node import OK, Status
from stillheart_core.errors import StillheartError

STEP_NS = 2_000_000
# Real seconds for which time is paused at either end, while the nodes reset or finish.
PAUSE_DURATION = 0.5


class BagPlayer(NodeWaiter[PlayerSettings]):
    """Time moves one step a tick, so a busy machine slows the replay and never makes it skip."""

    priority = 5

    def __init__(self) -> None:
        if not os.environ.get("FASTRTPS_DEFAULT_PROFILES_FILE", "").endswith(
            str(LAUNCH_DIRECTORY / "loopback.xml")
        ):
            raise StillheartError(
                "a replay runs only on a domain of its own; start it with `stillheart replay`"
            )
        super().__init__("bag_player", PlayerSettings())
        self.period = STEP_NS / 1e9 / self.settings.rate
        self._bag = Bag(self.settings.bag)
        self._outputs = {}
        for name, message_type in get_input_types(
            [self.settings.master, *self.settings.other_masters]
        ).items():
            if self._bag.has_messages(name):
                if self._bag.get_topic(name)[:2] != (message_type, "cdr"):
                    raise StillheartError(
                        f"{name} is not a ROS 2 {message_type}; `stillheart replay` converts it"
                    )
                profile = qos.EVENT if message_type == JOY else qos.PERIODIC
                self._outputs[name] = self.create_publisher(get_message_class(message_type), name, profile)
        self._bag.get_topic(topics.TARGET)
        self._clock_output = self.create_publisher(Clock, "/clock", qos.LATEST)
        self._clock_message = Clock()
        self._resume_time, self._pass_count, self._time, self._start = 0.0, 0, 0, 0
        self._next_record: Record | None = None
        self._rewind_bag()

    def tick(self, now: float) -> None:
        if self.missing_nodes or now < self._resume_time:
            return
        if self._next_record is None and not self.settings.loop:
            self.exit_requested = True
            return
        if self._next_record is None:
            self._rewind_bag()
        clock = self._clock_message.clock
        clock.sec, clock.nanosec = divmod(self._time, 10**9)
        self._clock_output.publish(self._clock_message)
        is_starting = self._time == self._start
        while not is_starting and self._next_record and self._next_record[1] <= self._time:
            self._outputs[self._next_record[0]].publish(self._next_record[3])
            self._next_record = next(self._records, None)
        self._time += STEP_NS
        if is_starting or self._next_record is None:
            self._resume_time = now + PAUSE_DURATION

    def get_status(self) -> Status:
        if self.missing_nodes:
            return super().get_status()
        return Status(OK, "playing", {"pass": self._pass_count, "played_s": (self._time - self._start) / 1e9})

    def _rewind_bag(self) -> None:
        self._records = self._bag.read_records(self._outputs)
        self._next_record = next(self._records, None)
        self._time = self._start = self._next_record[1] - STEP_NS if self._next_record else 0
        self._pass_count += 1


main = BagPlayer.main

if __name__ == "__main__":
    main()
