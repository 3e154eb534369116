"""Serves the operator's console. It is optional: no other node depends on it."""

import time

from diagnostic_msgs.msg import DiagnosticArray

from stillheart.bags import Topic
from stillheart.bags.recorded_topics import get_message_class
from stillheart.console.frames import SAMPLE_PERIOD, FrameBuilder
from stillheart.console.graph_commands import GraphCommands
from stillheart.console.history import IMAGE_TOPICS, History, TopicHistory, get_input_types
from stillheart.console.live import LiveSource
from stillheart.console.server import ConsoleServer
from stillheart.graph.console_address import Address
from stillheart.node_settings.console import ConsoleSettings
from stillheart.ros import qos, topics
from stillheart.ros.node import ERROR, OK, PacedNode, Status

HISTORY_DURATION = 1.5
MAX_FRAME_INTERVAL = 0.1
CLEAN_UP_PERIOD = 0.5
ERROR_DURATION = 3.0
FRAME_TRIGGER_TOPICS = (topics.TARGET, topics.TRUTH, *IMAGE_TOPICS)


class Console(PacedNode[ConsoleSettings]):
    period = SAMPLE_PERIOD / 2

    def __init__(self) -> None:
        super().__init__("console", ConsoleSettings())
        settings = self.settings
        arms = settings.get_arms()
        self._history = History()
        for topic, message_type in get_input_types(arms).items():
            self._history[topic] = TopicHistory(Topic(message_type))
            # Best effort, so that a stalled console never blocks a publisher.
            profile = (
                qos.LATEST if topic in IMAGE_TOPICS or "/local/" in topic or "/jaw/" in topic else qos.SENSOR
            )
            self.add_subscription(
                get_message_class(message_type),
                topic if topic.startswith("/stillheart/") else topic.removeprefix("/"),
                self._history[topic].append_payload,
                qos.EVENT if topic == topics.GESTURE_NAMES else profile,
                raw=True,
            )
        self.add_subscription(DiagnosticArray, topics.DIAGNOSTICS, self._handle_diagnostics, prompt=False)
        self._builder = FrameBuilder(self._history, arms)
        self._run = {"motion": "", "controller": ""}
        self._errors: dict[str, tuple[float, str]] = {}
        self._next_sample_time = self._frame_time = self._clean_up_time = 0.0
        self._commands = GraphCommands(self, arms, settings.simulated)
        self._source = LiveSource(settings.simulated, self._commands.send_command)
        self._server = ConsoleServer(self._source, Address.create(settings.port))
        self._server.address.announce_url()

    def reset(self) -> None:
        for topic, history in self._history.items():
            if topic == topics.GESTURE_NAMES:
                history.times[:] = [0.0] * len(history.times)
            else:
                del history.times[:], history.payloads[:]
        self._next_sample_time = self._frame_time = self._clean_up_time = 0.0

    def tick(self, now: float) -> None:
        self._builder.stamp_offset = self.convert_to_stamp(now) - now
        frame, samples = None, []
        # After a late tick, the history supplies the samples that were missed.
        self._next_sample_time = max(self._next_sample_time, now - HISTORY_DURATION / 2)
        while self._next_sample_time <= now:
            samples.append(self._builder.build_sample(self._next_sample_time))
            self._next_sample_time += SAMPLE_PERIOD
        if self._server.page_count and self._is_frame_due(now):
            self._frame_time, frame = now, self._builder.build_frame(now)
            frame.content.update(self._run, issued=time.monotonic(), choices=self._commands.get_choices())
            frame.content["node_errors"] = {name: text for name, (_, text) in self._errors.items()}
        if frame or samples:
            self._server.loop.call_soon_threadsafe(self._source.add_data, frame, samples)
        if now >= self._clean_up_time:
            self._clean_up_time = now + CLEAN_UP_PERIOD
            self._errors = {
                n: error for n, error in self._errors.items() if 0 <= now - error[0] < ERROR_DURATION
            }
            for history in self._history.values():
                history.discard_before(now - HISTORY_DURATION)

    def get_status(self) -> Status:
        return Status(OK, "serving", {"open_pages": self._server.page_count})

    def close(self) -> None:
        self._server.close()

    def _is_frame_due(self, now: float) -> bool:
        return now >= self._frame_time + MAX_FRAME_INTERVAL or any(
            self._history[topic].get_receipt_time(now) > self._frame_time - self.period / 10
            for topic in FRAME_TRIGGER_TOPICS
        )

    def _handle_diagnostics(self, message: DiagnosticArray, received: float) -> None:
        for status in message.status:
            values = {pair.key: pair.value for pair in status.values}
            # The banner shows a bridge's alarm.
            if status.level == ERROR and not status.name.startswith("dvrk_bridge"):
                self._errors[status.name] = (received, status.message)
            if "controller" in values:
                self._run["controller"] = values["controller"]
            if "played_s" in values:
                self._run["motion"] = status.message


main = Console.main

if __name__ == "__main__":
    main()
