"""Writes a rosbag2 directory of MCAP files that stays readable if the process is killed."""

from __future__ import annotations

import functools
import io
import json
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from mcap.writer import Writer
from ruamel.yaml import YAML

from stillheart.bags.columns import convert_to_nanoseconds, encode_columns
from stillheart.bags.message_types import get_topic_typestore
from stillheart.bags.storage import FORMAT_VERSION, METADATA_NAME, Record, Topic
from stillheart_core.errors import StillheartError

# Humble's parser rejects version 9.
ROSBAG2_VERSION = 8
# A file's index stays in memory until the file is closed, so long recordings are split.
FLUSHES_PER_FILE = 600
INFINITE_DURATION = {"sec": 9223372036, "nsec": 854775807}


@functools.cache
def _format_qos_profile(reliable: bool, latched: bool) -> str:
    """With rmw's numbers for the policies, as version 8 has them."""
    profile = {
        "history": 1,
        "depth": 100,
        "reliability": 1 if reliable else 2,
        "durability": 1 if latched else 2,
    }
    times = {name: dict(INFINITE_DURATION) for name in ("deadline", "lifespan", "liveliness_lease_duration")}
    other_policies = {"liveliness": 1, "avoid_ros_namespace_conventions": False}
    return _format_yaml([profile | times | other_policies])


def _format_yaml(value: Any) -> str:
    yaml, text = YAML(typ="safe"), io.StringIO()
    yaml.default_flow_style = yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.dump(value, text)
    return text.getvalue()


class BagWriter:
    """`run` describes the run, and comes back as `Bag.run`. `directory` must be new or empty."""

    def __init__(self, directory: str | Path, run: Mapping[str, Any] | None = None) -> None:
        self.directory = Path(directory)
        self.directory.mkdir(parents=True, exist_ok=True)
        if any(self.directory.iterdir()):
            raise StillheartError(f"{self.directory} is not empty; a bag is never overwritten")
        self._metadata = {"format": FORMAT_VERSION, "run": json.dumps(dict(run or {}))}
        self.topics: dict[str, dict[str, str]] = {}
        self._files: list[dict[str, Any]] = []
        self._counts: Counter[str] = Counter()
        self._start_file()

    def __enter__(self) -> BagWriter:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def add_topic(
        self, name: str, message_type: str, *, reliable: bool = True, latched: bool = False
    ) -> None:
        """`message_type` is a standard, stillheart or CRTK type, such as "geometry_msgs/msg/PoseStamped"."""
        self.topics[name] = {
            "name": name,
            "type": message_type,
            "serialization_format": "cdr",
            "offered_qos_profiles": _format_qos_profile(reliable, latched),
            "type_description_hash": get_topic_typestore(Topic(message_type)).hash_rihs01(message_type),
        }
        self._register_channel(name)

    def write_records(self, records: list[Record]) -> None:
        """Serialised messages, in order of receipt."""
        if not records:
            return
        add_message, channels = self._mcap.add_message, self._channels
        for name, received, sent, raw in records:
            add_message(channels[name], received, raw, sent)
        names, times, _, _ = zip(*records, strict=True)
        self._counts.update(names)
        file = self._files[-1]
        file["first"], file["last"] = (
            min(file.get("first", times[0]), *times),
            max(file.get("last", 0), *times),
        )
        file["count"] += len(records)

    def write_columns(
        self, topics: Mapping[str, Mapping[str, Any]], records_to_merge: Iterable[Record] = ()
    ) -> None:
        """The inverse of `Bag.columns`: each topic has "received" and any of its type's fields."""
        records = list(records_to_merge)
        for name, columns in topics.items():
            times = convert_to_nanoseconds(np.atleast_1d(columns["received"])).tolist()
            if times:
                fields = {
                    field: column for field, column in columns.items() if field not in ("received", "sent")
                }
                raws = encode_columns(self.topics[name]["type"], len(times), fields)
                records.extend(zip([name] * len(times), times, times, raws, strict=True))
        self.write_records(sorted(records, key=lambda record: record[1]))

    def flush(self) -> None:
        """Pass all buffered messages to the operating system, so that they survive a crash."""
        self._mcap.flush()
        self._flushes += 1
        if self._flushes >= FLUSHES_PER_FILE and self._files[-1]["count"]:
            self._finish_file()
            self._start_file()

    def close(self) -> None:
        if self._file.closed:
            return
        self._finish_file()
        information = {
            "version": ROSBAG2_VERSION,
            "storage_identifier": "mcap",
            **_compute_extent(self._files),
            "topics_with_message_count": [
                {"topic_metadata": topic, "message_count": self._counts[name]}
                for name, topic in self.topics.items()
            ],
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": [file["path"] for file in self._files],
            "files": [{"path": file["path"], **_compute_extent([file])} for file in self._files],
            "custom_data": {f"{METADATA_NAME}_{key}": value for key, value in self._metadata.items()},
            "ros_distro": "jazzy",
        }
        text = _format_yaml({"rosbag2_bagfile_information": information})
        (self.directory / "metadata.yaml").write_text(text, encoding="utf-8")

    def discard(self) -> None:
        """Remove what this writer wrote, once closed."""
        for name in ("metadata.yaml", *(file["path"] for file in self._files)):
            (self.directory / name).unlink()

    def abort(self) -> None:
        """Stop after a failed write. What was flushed stays readable."""
        with suppress(OSError):
            self._file.close()

    def _start_file(self) -> None:
        # `ros2 bag reindex` looks for this name.
        name = f"{self.directory.resolve().name}_{len(self._files)}.mcap"
        self._file = (self.directory / name).open("xb")
        self._files.append({"path": name, "count": 0})
        self._mcap = Writer(self._file)
        self._mcap.start(profile="ros2")
        self._mcap.add_metadata(METADATA_NAME, self._metadata)
        self._schemas: dict[str, int] = {}
        self._channels: dict[str, int] = {}
        self._flushes = 0
        for topic in self.topics:
            self._register_channel(topic)

    def _finish_file(self) -> None:
        with self._file:
            self._mcap.finish()

    def _register_channel(self, name: str) -> None:
        topic = self.topics[name]
        message_type = topic["type"]
        if message_type not in self._schemas:
            definition, _ = get_topic_typestore(Topic(message_type)).generate_msgdef(
                message_type, ros_version=2
            )
            self._schemas[message_type] = self._mcap.register_schema(
                message_type, "ros2msg", definition.encode()
            )
        information = {
            "offered_qos_profiles": topic["offered_qos_profiles"],
            "topic_type_hash": topic["type_description_hash"],
        }
        self._channels[name] = self._mcap.register_channel(
            name, "cdr", self._schemas[message_type], information
        )


def _compute_extent(files: list[dict[str, Any]]) -> dict[str, Any]:
    nonempty_files = [file for file in files if file["count"]]
    first = min((file["first"] for file in nonempty_files), default=0)
    return {
        "starting_time": {"nanoseconds_since_epoch": first},
        "duration": {"nanoseconds": max((file["last"] for file in nonempty_files), default=0) - first},
        "message_count": sum(file["count"] for file in nonempty_files),
    }
