"""Byte offsets of the fields of a serialised message. They depend only on string and sequence lengths."""

from __future__ import annotations

import struct
from typing import Any, NamedTuple

import numpy as np
from rosbags.interfaces import Nodetype

from stillheart.bags.message_types import get_topic_typestore
from stillheart.bags.storage import Topic

TIME = "builtin_interfaces/msg/Time"
VECTORS = {f"geometry_msgs/msg/{name}": n for name, n in [("Point", 3), ("Vector3", 3), ("Quaternion", 4)]}
ALIASES = {"byte": "uint8", "char": "uint8", "octet": "uint8"}


class Slot(NamedTuple):
    dtype: str
    """A NumPy type name, "string" or "time"."""
    offset: int
    size: int
    """In bytes."""
    is_array: bool = False


class Layout:
    """`slots` by dotted name. Messages with equal bytes at `signature_offsets` have the same layout."""

    def __init__(self, topic: Topic, raw: bytes) -> None:
        self._types = get_topic_typestore(topic).fielddefs
        self._raw, self._cdr = raw, topic.encoding == "cdr"
        self.order = ">" if self._cdr and raw[1] == 0 else "<"
        self.slots: dict[str, Slot] = {}
        self.signature_offsets = [0, 1] if self._cdr else []
        self._position = 4 if self._cdr else 0
        self._add_slots("", (Nodetype.NAME, topic.type))
        if not 0 <= len(raw) - self._position < 4:
            raise ValueError("the message's length does not fit its type")

    def _allocate_bytes(self, item_size: int, count: int = 1) -> int:
        if self._cdr and count:
            self._position += (4 - self._position) % item_size
        start = self._position
        self._position += item_size * count
        return start

    def _read_length(self) -> int:
        start = self._allocate_bytes(4)
        self.signature_offsets.extend(range(start, start + 4))
        length: int = struct.unpack_from(f"{self.order}I", self._raw, start)[0]
        if length > len(self._raw):
            raise ValueError("a length runs past the message's end")
        return length

    def _add_numeric_slot(self, name: str, dtype: str, count: int, is_array: bool) -> None:
        dtype = ALIASES.get(dtype, dtype)
        size = np.dtype(dtype).itemsize
        self.slots[name] = Slot(dtype, self._allocate_bytes(size, count), size * count, is_array)

    def _add_slots(self, name: str, description: Any) -> None:
        node, detail = description
        if node == Nodetype.BASE and detail[0] == "string":
            length = self._read_length()
            self.slots[name] = Slot("string", self._allocate_bytes(1, length), length)
        elif node == Nodetype.BASE:
            self._add_numeric_slot(name, detail[0], 1, False)
        elif node == Nodetype.NAME and detail == TIME:
            self.slots[name] = Slot("time", self._allocate_bytes(4, 2), 8)
        elif node == Nodetype.NAME and detail in VECTORS:
            self._add_numeric_slot(name, "float64", VECTORS[detail], True)
        elif node == Nodetype.NAME:
            for field, inner in self._types[detail][1]:
                if self._cdr or field != "structure_needs_at_least_one_member":
                    self._add_slots(f"{name}.{field}" if name else field, inner)
        else:
            item, count = detail[0], detail[1] if node == Nodetype.ARRAY else self._read_length()
            if item[0] == Nodetype.BASE and item[1][0] != "string":
                self._add_numeric_slot(name, item[1][0], count, True)
            else:
                for index in range(count):
                    self._add_slots(f"{name}.{index}", item)
