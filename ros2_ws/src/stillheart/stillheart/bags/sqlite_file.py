"""rosbag2's SQLite files."""

from __future__ import annotations

import os
import shutil
import sqlite3
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from stillheart.bags.storage import TRUNCATION_PROBLEM, Record, Storage, Topic

MAGIC = b"SQLite format 3"


class SqliteFile(Storage):
    def __init__(self, path: Path, report_problem: Callable[[str], None]) -> None:
        super().__init__(path, report_problem)
        self._uri = f"{path.resolve().as_uri()}?immutable=1"
        journals = [
            journal for suffix in ("-wal", "-journal") if (journal := Path(f"{path}{suffix}")).exists()
        ]
        partial_page_size = sum(
            path.stat().st_size % size for (size,) in self._query_rows("PRAGMA page_size")
        )
        if partial_page_size or any(journal.stat().st_size for journal in journals):
            # SQLite writes to recover a journal, and reads the missing part of a page as zeros.
            self._temporary_directory = TemporaryDirectory(prefix="stillheart-")
            copy = Path(self._temporary_directory.name, path.name)
            for file in (path, *journals):
                shutil.copyfile(file, copy.with_name(file.name))
            os.truncate(copy, path.stat().st_size - partial_page_size)
            self._uri = copy.as_uri()
        if partial_page_size:
            report_problem(TRUNCATION_PROBLEM)
        tables = {name for (name,) in self._query_rows("SELECT name FROM sqlite_master")}
        self._names: dict[int, str] = {}
        if not {"topics", "messages"} <= tables:
            return
        definitions: dict[str, str] = {}
        if "message_definitions" in tables:
            query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
            definitions.update(self._query_rows(query))
        counts = Counter(key for (key,) in self._query_rows("SELECT topic_id FROM messages NOT INDEXED"))
        for key, name, message_type, encoding in self._query_rows(
            "SELECT id, name, type, serialization_format FROM topics"
        ):
            if not all(isinstance(text, str) for text in (name, message_type, encoding)):
                continue
            self._names[key] = name
            self.add_topic(
                name, Topic(message_type, encoding, definitions.get(message_type, ""), counts.pop(key, 0))
            )
        if counts:
            report_problem(f"is damaged: {counts.total()} messages belong to no topic")

    def read_records(self, topics: Collection[str]) -> Iterator[Record]:
        keys = ",".join(str(int(key)) for key, name in self._names.items() if name in topics)
        query = f"SELECT topic_id, timestamp, data FROM messages NOT INDEXED WHERE topic_id IN ({keys})"
        for key, received, data in self._query_rows(query):
            if isinstance(received, int) and isinstance(data, bytes):
                yield self._names[key], received, received, data

    def _query_rows(self, query: str) -> Iterator[Any]:
        try:
            with closing(sqlite3.connect(self._uri, uri=True)) as database:
                # Without this, SQLite refuses all of a file that is shorter than its header says.
                database.execute("PRAGMA writable_schema = ON")
                yield from database.execute(query)
        except (sqlite3.DatabaseError, UnicodeDecodeError):
            self.report_problem("is truncated or damaged; it is read up to the damage")
