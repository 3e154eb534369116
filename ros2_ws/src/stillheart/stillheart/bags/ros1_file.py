"""ROS 1 bags, through `rosbags`. One without an index, as after a crash, is scanned record by record."""

from __future__ import annotations

import struct
import weakref
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from rosbags.rosbag1 import reader as rosbag
from rosbags.typesys.msg import normalize_msgtype

from stillheart.bags.storage import TRUNCATION_PROBLEM, Record, Storage, Topic

MAGIC = b"#ROSBAG V2.0\n"
CORRUPTION_ERRORS = (
    *(rosbag.ReaderError, AssertionError, LookupError, EOFError, MemoryError, OSError),
    *(OverflowError, RuntimeError, ValueError, struct.error),
)


class Ros1File(Storage):
    def __init__(self, path: Path, report_problem: Callable[[str], None]) -> None:
        super().__init__(path, report_problem)
        self._reader = rosbag.Reader(path)
        self._connections: dict[int, tuple[str, Topic]] = {}
        try:
            self._reader.open()
            weakref.finalize(self, self._reader.close)
            counts = Counter({connection.id: connection.msgcount for connection in self._reader.connections})
            for connection in self._reader.connections:
                self._add_connection(
                    connection.id, connection.topic, connection.msgtype, connection.msgdef.data
                )
        except CORRUPTION_ERRORS:
            counts = Counter()
        self._is_indexed = bool(counts)
        if not self._is_indexed:
            report_problem(TRUNCATION_PROBLEM)
            counts = Counter(key for key, _, _ in self._read_messages(()))
        elif counts.total() != sum(
            sum(chunk.connection_counts.values()) for chunk in self._reader.chunk_infos
        ):
            report_problem("has a damaged index; some messages cannot be read")
        for key, (name, topic) in self._connections.items():
            self.add_topic(name, topic._replace(messages=counts[key]))

    def read_records(self, topics: Collection[str]) -> Iterator[Record]:
        names = {key: name for key, (name, _) in self._connections.items() if name in topics}
        for key, received, data in self._read_messages(names):
            if key in names:
                yield names[key], received, received, data

    def _add_connection(self, key: int, name: str, message_type: str, definition: str) -> None:
        self._connections[key] = "/" + name.lstrip("/"), Topic(message_type, "ros1", definition)

    def _read_messages(self, keys: Collection[int]) -> Iterator[tuple[int, int, bytes]]:
        try:
            if self._is_indexed:
                connections = [connection for connection in self._reader.connections if connection.id in keys]
                yield from (
                    (source.id, time, data) for source, time, data in self._reader.messages(connections)
                )
            else:
                with self.path.open("rb") as file:
                    file.seek(len(MAGIC))
                    yield from self._scan_records(file, self.path.stat().st_size)
        except CORRUPTION_ERRORS:
            self.report_problem(TRUNCATION_PROBLEM)

    def _scan_records(self, file: BinaryIO, size: int) -> Iterator[tuple[int, int, bytes]]:
        while file.tell() < size:
            header = rosbag.Header.read(file)
            if (opcode := header.get_uint8("op")) == rosbag.RecordType.CONNECTION:
                fields = rosbag.Header.read(file)
                message_type = normalize_msgtype(fields.get_string("type"))
                key, name = header.get_uint32("conn"), header.get_string("topic")
                self._add_connection(key, name, message_type, fields.get_string("message_definition"))
                continue
            data = rosbag.read_bytes(file, rosbag.read_uint32(file))
            if opcode == rosbag.RecordType.MSGDATA:
                yield header.get_uint32("conn"), header.get_time("time"), data
            elif opcode == rosbag.RecordType.CHUNK and data:
                block = rosbag.decompressors[header.get_string("compression")](data)
                yield from self._scan_records(BytesIO(block), len(block))
