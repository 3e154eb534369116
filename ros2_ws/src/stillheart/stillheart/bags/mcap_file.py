"""MCAP files. `mcap` parses all records but messages: its reader is slower, and raises on a damaged file."""

from __future__ import annotations

import struct
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from io import BytesIO
from pathlib import Path

from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.records import Channel, Chunk, Metadata, Schema
from mcap.stream_reader import get_chunk_data_stream
from zstandard import ZstdError

from stillheart.bags.storage import METADATA_NAME, TRUNCATION_PROBLEM, Record, Storage, Topic

MAGIC = b"\x89MCAP0\r\n"
RECORD = struct.Struct("<BQ")
MESSAGE = struct.Struct("<BQH4xQQ")
MAX_CHUNK_BYTES = 2**31
CORRUPTION_ERRORS = (McapError, ZstdError, RuntimeError, ValueError, OverflowError, MemoryError, struct.error)


class McapFile(Storage):
    def __init__(self, path: Path, report_problem: Callable[[str], None]) -> None:
        super().__init__(path, report_problem)
        self._schemas: dict[int, Schema] = {}
        self._channels: dict[int, Channel] = {}
        counts = self._read_summary() or Counter(channel for channel, *_ in self._scan_messages(None))
        for channel in self._channels.values():
            schema = self._schemas.get(channel.schema_id)
            name, text = (schema.name, schema.data.decode("latin-1")) if schema else ("", "")
            topic = Topic(name, channel.message_encoding, text, counts.get(channel.id, 0))
            self.add_topic(channel.topic, topic)

    def read_records(self, topics: Collection[str]) -> Iterator[Record]:
        names = {key: channel.topic for key, channel in self._channels.items() if channel.topic in topics}
        for channel, received, sent, data in self._scan_messages(names):
            yield names[channel], received, sent, data

    def _read_summary(self) -> dict[int, int]:
        """Return the message count by channel, or an empty mapping if the file has no valid summary."""
        with self.path.open("rb") as file:
            try:
                reader = SeekingReader(file)
                summary = reader.get_summary()
                if not (summary and summary.statistics and summary.channels and summary.schemas):
                    return {}
                for record in reader.iter_metadata():
                    self._store_metadata(record)
            except (*CORRUPTION_ERRORS, OSError):
                return {}
        self._schemas, self._channels = summary.schemas, summary.channels
        return summary.statistics.channel_message_counts

    def _store_metadata(self, record: Metadata) -> None:
        if record.name == METADATA_NAME:
            self.metadata = record.metadata

    def _scan_messages(self, channels: Collection[int] | None) -> Iterator[tuple[int, int, int, bytes]]:
        size = self.path.stat().st_size
        with self.path.open("rb") as file:
            position = file.seek(len(MAGIC))
            while position + RECORD.size <= size:
                header = file.read(RECORD.size)
                opcode, length = RECORD.unpack(header)
                start, position = position, position + RECORD.size + length
                if opcode in (Opcode.DATA_END, Opcode.FOOTER):
                    return
                if opcode == 0 or position > size:
                    break
                if opcode in (Opcode.MESSAGE_INDEX, Opcode.ATTACHMENT):
                    file.seek(position)
                    continue
                body = file.read(length)
                try:
                    block = _decompress_chunk(body) if opcode == Opcode.CHUNK else header + body
                    yield from self._split_records(block, channels)
                except CORRUPTION_ERRORS:
                    self.report_problem(f"is damaged at byte {start}; the {length} bytes there are skipped")
        self.report_problem(TRUNCATION_PROBLEM)

    def _split_records(
        self, block: bytes, channels: Collection[int] | None
    ) -> list[tuple[int, int, int, bytes]]:
        messages = []
        position, last = 0, len(block) - MESSAGE.size
        unpack, message = MESSAGE.unpack_from, int(Opcode.MESSAGE)
        while position < len(block):
            if block[position] == message and position <= last:
                _, length, channel, received, sent = unpack(block, position)
                if channels is None or channel in channels:
                    messages.append((channel, received, sent, block[position + 31 : position + 9 + length]))
            else:
                opcode, length = RECORD.unpack_from(block, position)
                self._register_record(
                    opcode, ReadDataStream(BytesIO(block[position + 9 : position + 9 + length]))
                )
            position += 9 + length
        return messages

    def _register_record(self, opcode: int, stream: ReadDataStream) -> None:
        if opcode == Opcode.SCHEMA:
            schema = Schema.read(stream)
            self._schemas[schema.id] = schema
        elif opcode == Opcode.CHANNEL:
            channel = Channel.read(stream)
            self._channels[channel.id] = channel
        elif opcode == Opcode.METADATA:
            self._store_metadata(Metadata.read(stream))


def _decompress_chunk(body: bytes) -> bytes:
    chunk = Chunk.read(ReadDataStream(BytesIO(body)))
    if chunk.uncompressed_size > MAX_CHUNK_BYTES:
        raise ValueError("chunk too large")
    stream, length = get_chunk_data_stream(chunk, validate_crc=True)
    return stream.read(length)
