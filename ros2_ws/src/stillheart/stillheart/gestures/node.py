"""The base of the feature extractor and the gesture recogniser."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from typing import Any

from stillheart.ros.conversions import read_stamp
from stillheart.ros.node import OK, WARN, PacedNode, Status
from stillheart_core.errors import StillheartError
from stillheart_core.gestures.bundle import load_bundle
from stillheart_core.gestures.clock import MAX_GAP
from stillheart_core.gestures.settings import EXTRACTOR_PERIOD, ModelSettings


class GestureNode[Group: ModelSettings](PacedNode[Group]):
    """Runs at low priority. A bad frame is dropped; that and a silent input are shown in the diagnostics."""

    period = EXTRACTOR_PERIOD
    priority = -10

    def __init__(self, name: str, defaults: Group) -> None:
        super().__init__(name, defaults)
        self.bundle = load_bundle(self.settings.model)
        self.receipt_times: dict[str, float] = {}
        """Of the last message of each required input."""
        self._counts = {"frames": 0, "refused": 0}
        self._problem = ""

    def require_input(self, name: str) -> None:
        self.receipt_times[name] = -math.inf

    def process_frame(self, stamp: float, message: Any) -> None:
        raise NotImplementedError

    def handle_frame(self, message: Any, received: float) -> None:
        self.receipt_times["frames"] = received
        self._counts["frames"] += 1
        with self.report_errors():
            if not (stamp := read_stamp(message.header.stamp)):
                raise StillheartError("frames have a zero stamp; stamp them with their capture time")
            self.process_frame(stamp, message)

    @contextlib.contextmanager
    def report_errors(self) -> Iterator[None]:
        try:
            yield
        except StillheartError as error:
            self._counts["refused"] += 1
            self._problem = str(error)
            self.get_logger().warning(self._problem, throttle_duration_sec=10.0)

    def get_status(self) -> Status:
        problem, self._problem = self._problem, ""
        if silent_inputs := [
            name for name, time in self.receipt_times.items() if abs(self.now() - time) > MAX_GAP
        ]:
            problem += f"{'; ' if problem else ''}no {' or '.join(silent_inputs)} are arriving"
        return Status(
            WARN if problem else OK, problem or "running", {"model": self.bundle.name, **self._counts}
        )
