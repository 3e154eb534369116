"""Reads a bag: MCAP, SQLite or ROS 1; a directory or one file; split, compressed or truncated."""

from __future__ import annotations

import json
import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import zstandard

from stillheart.bags import mcap_file, ros1_file, sqlite_file
from stillheart.bags.columns import Columns, concatenate_column, decode_columns
from stillheart.bags.discovery import find_storage_files
from stillheart.bags.message_types import deserialise_message
from stillheart.bags.storage import FORMAT_VERSION, Record, Storage, Topic
from stillheart_core.errors import StillheartError, build_unknown_name_error

FORMATS: dict[bytes, Callable[[Path, Callable[[str], None]], Storage]] = {
    mcap_file.MAGIC: mcap_file.McapFile,
    sqlite_file.MAGIC: sqlite_file.SqliteFile,
    ros1_file.MAGIC: ros1_file.Ros1File,
}
BATCH_SIZE = 2000


class Message(NamedTuple):
    topic: str
    received: float
    """When the recorder received it, s."""
    message: Any
    """Has the ROS message's fields; lists of numbers are NumPy arrays."""


class Bag:
    """Whatever cannot be read is logged as a warning and listed in `problems`."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.problems: list[str] = []
        self._temporary_directories: list[TemporaryDirectory[str]] = []
        paths, declared_count = find_storage_files(self.path, self._report_problem)
        self._files = [
            file for path in paths if (file := self._open_storage(path, is_only_file=len(paths) == 1))
        ]
        self.topics: dict[str, Topic] = {}
        for file in self._files:
            for name, topic in file.topics.items():
                count = sum(other.topics[name].messages for other in self._files if name in other.topics)
                self.topics[name] = topic._replace(messages=count)
        message_count = sum(topic.messages for topic in self.topics.values())
        if not self.topics:
            raise StillheartError(f"{self.path} holds no topics")
        if message_count < declared_count:
            self._report_problem(
                f"{self.path} holds {message_count} of the {declared_count} messages in metadata.yaml"
            )
        self.run = self._parse_run_description(self._files[0].metadata)
        """The run description that stillheart's recorder stored; empty for other bags."""

    def get_topic(self, name: str) -> Topic:
        if name not in self.topics:
            raise build_unknown_name_error(f"topic in {self.path}:", name, self.topics)
        return self.topics[name]

    def has_messages(self, name: str) -> bool:
        """Whether the topic has any message."""
        return name in self.topics and self.topics[name].messages > 0

    def read_records(self, topics: Collection[str]) -> Iterator[Record]:
        """Serialised messages in the order in which they were written."""
        expected = {name: self.get_topic(name).messages for name in topics}
        counts = dict.fromkeys(expected, 0)
        for file in self._files:
            for record in file.read_records(expected):
                counts[record[0]] += 1
                # rosbag2 can compress each message. No CDR message starts as a Zstandard frame does.
                if record[3].startswith(zstandard.FRAME_HEADER):
                    with suppress(zstandard.ZstdError):
                        record = (
                            *record[:3],
                            zstandard.ZstdDecompressor().decompressobj().decompress(record[3]),
                        )
                yield record
        for name, missing in (Counter(expected) - Counter(counts)).items():
            self._report_problem(
                f"{self.path}: {missing} of {expected[name]} messages on {name} cannot be read"
            )

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        """Decoded messages, one at a time."""
        for name, received, _, raw in self.read_records(topics):
            try:
                message = deserialise_message(self.topics[name], raw)
            except StillheartError as error:
                raise StillheartError(f"{self.path}, {name}: {error}") from error
            yield Message(name, received / 1e9, message)

    def columns(self, fields_by_topic: Mapping[str, Sequence[str]]) -> dict[str, Columns]:
        """These fields of these topics in order of receipt, with the times "received" and "sent"."""
        pending: dict[str, list[Record]] = {name: [] for name in fields_by_topic}
        parts: dict[str, list[Columns]] = {name: [] for name in fields_by_topic}

        def decode_batch(name: str) -> None:
            _, received, sent, raws = zip(*pending[name], strict=True)
            try:
                fields = (
                    decode_columns(self.topics[name], raws, fields_by_topic[name])
                    if fields_by_topic[name]
                    else {}
                )
            except StillheartError as error:
                raise StillheartError(f"{self.path}, {name}: {error}") from error
            parts[name].append({"received": np.array(received) / 1e9, "sent": np.array(sent) / 1e9, **fields})
            pending[name].clear()

        for record in self.read_records(fields_by_topic):
            batch = pending[record[0]]
            batch.append(record)
            if len(batch) == BATCH_SIZE:
                decode_batch(record[0])
        result = {}
        for name in fields_by_topic:
            if pending[name]:
                decode_batch(name)
            if not (batches := parts.pop(name)):
                raise StillheartError(f"{self.path} has no messages on {name}")
            order = np.argsort(concatenate_column([batch["received"] for batch in batches]), kind="stable")
            result[name] = {
                key: concatenate_column([batch.pop(key) for batch in batches])[order]
                for key in list(batches[0])
            }
        return result

    def _report_problem(self, problem: str) -> None:
        if problem not in self.problems:
            self.problems.append(problem)
            logging.getLogger(__name__).warning("warning: %s", problem)

    def _open_storage(self, path: Path, is_only_file: bool) -> Storage | None:
        source = path
        if _read_magic(path).startswith(zstandard.FRAME_HEADER):
            self._temporary_directories.append(TemporaryDirectory(prefix="stillheart-"))
            source = Path(self._temporary_directories[-1].name, path.stem)
            with path.open("rb") as compressed, source.open("wb") as decompressed:
                try:
                    zstandard.ZstdDecompressor().copy_stream(compressed, decompressed)
                except zstandard.ZstdError:
                    self._report_problem(f"{path} is damaged; it is read up to the damage")
        start = _read_magic(source)
        for magic, storage_class in FORMATS.items():
            if start.startswith(magic):
                return storage_class(source, lambda problem: self._report_problem(f"{path} {problem}"))
        problem = f"{path} is not an MCAP, SQLite or ROS 1 bag" if start else f"{path} is empty"
        if is_only_file:
            raise StillheartError(problem)
        self._report_problem(problem)
        return None

    def _parse_run_description(self, metadata: Mapping[str, str]) -> dict[str, Any]:
        if (version := metadata.get("format", FORMAT_VERSION)) != FORMAT_VERSION:
            raise StillheartError(
                f"{self.path} has format {version!r}; this version reads {FORMAT_VERSION!r}"
            )
        try:
            return dict(json.loads(metadata.get("run", "{}")))
        except (TypeError, ValueError):
            self._report_problem(f"{self.path}: the description of the run is damaged")
            return {}


def _read_magic(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(16)
