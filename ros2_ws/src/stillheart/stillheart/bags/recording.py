"""The recorder's logic, without ROS: receipt times, simulated time, and one bag for each pass of a replay."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from stillheart.bags.storage import Record
from stillheart.bags.writer import BagWriter
from stillheart.ros import topics


def estimate_receipt_time(received: int, sent: int, previous_poll: int, poll: int) -> int:
    """Return `received` if the middleware set it on arrival; Cyclone DDS gives 0 or the time of the take.

    Otherwise return `sent`, limited to the interval between the two polls. All times are in ns.
    """
    return received if 0 < received < poll else min(max(sent or poll, previous_poll), poll)


class Recording:
    """`add_topic` is called with the writer and a topic's name before the topic's first message."""

    def __init__(
        self, directory: str, run: Mapping[str, Any], add_topic: Callable[[BagWriter, str], None]
    ) -> None:
        self._directory, self._run, self._add_topic = directory, run, add_topic
        self.writer = BagWriter(directory, run)
        self.message_count = 0
        self.failure = ""
        """Why recording stopped; empty while it runs."""
        self._pass_count = 1
        self._last_tick: list[tuple[int, int]] = []

    def save_records(self, batches: Sequence[list[Record]], *, is_last: bool) -> None:
        """Write and flush the records. Each batch but the first starts a new pass."""
        try:
            for index, records in enumerate(batches):
                if index:
                    self._start_next_pass()
                for name in sorted({record[0] for record in records} - self.writer.topics.keys()):
                    self._add_topic(self.writer, name)
                self.writer.write_records(records)
                self.message_count += len(records)
            if is_last:
                self.writer.close()
            else:
                self.writer.flush()
        except OSError as error:
            self.writer.abort()
            self.failure = (
                f"recording stopped: {error.strerror}. {self.writer.directory} is readable up to here"
            )

    def convert_to_simulated_time(
        self, records: list[Record], ticks: list[tuple[int, int]]
    ) -> list[list[Record]]:
        """Restamp `records` from `ticks` of (real, simulated) time; split them where that jumps back."""
        ticks = self._last_tick + ticks
        self._last_tick = ticks[-1:]
        if not ticks:
            return []
        real_times, simulated_times = np.array(ticks).T
        pass_indices = np.cumsum(np.diff(simulated_times, prepend=0) < 0)
        batches: list[list[Record]] = [[] for _ in range(pass_indices[-1] + 1)]
        rows = (np.searchsorted(real_times, [record[1] for record in records], side="right") - 1).clip(0)
        for (name, _, _, raw), time, index in zip(
            records, simulated_times[rows].tolist(), pass_indices[rows], strict=True
        ):
            batches[index].append((name, time, time, raw))
        return batches

    def _start_next_pass(self) -> None:
        """A bag's time only increases, so each pass of a looped replay gets a bag of its own."""
        self.writer.close()
        directory = self.writer.directory
        if topics.TARGET in self.writer.topics:
            self._pass_count += 1
            directory = Path(f"{self._directory.rstrip('/')}_pass{self._pass_count}")
        else:
            # No pass yet: the clock of `ros2 bag play` can run briefly and jump back before it plays.
            self.writer.discard()
        self.writer = BagWriter(directory, self._run)
