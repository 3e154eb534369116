"""What the three storage formats have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import NamedTuple

FORMAT_VERSION = "1"
METADATA_NAME = "stillheart"
TRUNCATION_PROBLEM = "is truncated, as after a crash; it is read up to the truncation"

Record = tuple[str, int, int, bytes]
"""Topic, times of receipt and of sending in ns, serialised message. Only MCAP tells the two times apart."""


class Topic(NamedTuple):
    type: str
    encoding: str = "cdr"
    definition: str = ""
    """The .msg or .idl text. Older ROS 2 bags hold none."""
    messages: int = 0


class Storage(ABC):
    """One file of a bag. `report_problem` is called for anything that cannot be read."""

    def __init__(self, path: Path, report_problem: Callable[[str], None]) -> None:
        self.path, self.report_problem = path, report_problem
        self.topics: dict[str, Topic] = {}
        self.metadata: dict[str, str] = {}

    def add_topic(self, name: str, topic: Topic) -> None:
        """Several publishers of one topic may each have an entry; their counts add up."""
        previous_count = self.topics[name].messages if name in self.topics else 0
        self.topics[name] = topic._replace(messages=topic.messages + previous_count)

    @abstractmethod
    def read_records(self, topics: Collection[str]) -> Iterator[Record]:
        """These topics' messages, in the order in which they were written."""
