"""Many messages of one type to and from arrays, one for each field, with no Python object per message."""

from __future__ import annotations

import struct
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rosbags.interfaces import Nodetype

from stillheart.bags.layout import ALIASES, Layout, Slot
from stillheart.bags.message_types import get_topic_typestore
from stillheart.bags.storage import Topic
from stillheart_core.errors import StillheartError, build_unknown_name_error

Columns = dict[str, NDArray[Any]]
"""By dotted field name, one row to a message. Times are seconds; a point or quaternion is one row."""


def decode_columns(topic: Topic, raws: Sequence[bytes], fields: Sequence[str]) -> Columns:
    """Sequences shorter than the longest are padded with NaN, or with zero if they hold integers."""
    lengths = np.fromiter(map(len, raws), int, len(raws))
    groups, parts = [], []
    for length in np.unique(lengths).tolist():
        rows = np.flatnonzero(lengths == length)
        table = np.frombuffer(b"".join([raws[row] for row in rows.tolist()]), np.uint8).reshape(
            len(rows), length
        )
        while len(rows):
            try:
                layout = Layout(topic, table[0].tobytes())
            except (ValueError, IndexError, struct.error) as error:
                raise StillheartError(f"a message is not a valid {topic.type}") from error
            if missing := [name for name in fields if name not in layout.slots]:
                raise build_unknown_name_error(f"field of {topic.type}", missing[0], layout.slots)
            has_layout = (table[:, layout.signature_offsets] == table[0, layout.signature_offsets]).all(
                axis=1
            )
            matching_rows = table[has_layout]
            groups.append(rows[has_layout])
            try:
                parts.append(
                    {name: _read_slot(matching_rows, layout.slots[name], layout.order) for name in fields}
                )
            except UnicodeDecodeError as error:
                raise StillheartError(f"a {topic.type} message has a string that is not UTF-8") from error
            rows, table = rows[~has_layout], table[~has_layout]
    order = np.argsort(np.concatenate(groups))
    return {name: concatenate_column([part[name] for part in parts])[order] for name in fields}


def concatenate_column(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Concatenate the rows of `parts`, padded to the widest."""
    if parts[0].ndim == 1 or len({part.shape[1] for part in parts}) == 1:
        return np.concatenate(parts)
    width, fill = max(part.shape[1] for part in parts), np.nan if parts[0].dtype.kind == "f" else 0
    return np.concatenate([np.pad(p, [(0, 0), (0, width - p.shape[1])], constant_values=fill) for p in parts])


def _read_slot(table: NDArray[np.uint8], slot: Slot, order: str) -> NDArray[Any]:
    cells = np.ascontiguousarray(table[:, slot.offset : slot.offset + slot.size])
    if slot.dtype == "string":
        if not slot.size:
            return np.full(len(table), "", object)
        texts, text_indices = np.unique(cells.view(f"S{slot.size}")[:, 0], return_inverse=True)
        return np.array([text.decode() for text in texts], object)[text_indices]
    if slot.dtype == "time":
        parts = cells.view(f"{order}i4")
        return parts[:, 0] + 1e-9 * parts[:, 1]
    if not slot.size:
        return np.empty((len(table), 0), slot.dtype)
    values = cells.view(order + np.dtype(slot.dtype).str[1:]).astype(slot.dtype, copy=False)
    return values if slot.is_array else values[:, 0]


def encode_columns(message_type: str, count: int, columns: Mapping[str, Any]) -> list[bytes]:
    """`count` messages. An omitted field is zero or empty, and a single value is broadcast."""
    topic = Topic(message_type)
    store = get_topic_typestore(topic)
    # Strings and lists of unequal lengths change the layout, so each combination gets a template of its own.
    variable_columns = {name: column for name, column in columns.items() if _has_variable_length(column)}
    keys = [
        [item if isinstance(item, str) else len(item) for item in column]
        for column in variable_columns.values()
    ]
    groups = defaultdict(list)
    for row, key in enumerate(zip(*keys, strict=True)):
        groups[key].append(row)
    arrays = {name: np.asarray(c) for name, c in columns.items() if name not in variable_columns}
    raws = [b""] * count
    for rows in groups.values() if variable_columns else [list(range(count))]:
        values = arrays | {
            name: np.asarray([column[row] for row in rows]) for name, column in variable_columns.items()
        }
        template = bytes(
            store.serialize_cdr(
                _build_template(store, "", (Nodetype.NAME, message_type), values), message_type
            )
        )
        slots = Layout(topic, template).slots
        table = np.tile(np.frombuffer(template, np.uint8), (len(rows), 1))
        for name, value in values.items():
            if name not in slots:
                raise build_unknown_name_error(f"field of {message_type}", name, slots)
            per_row = name in arrays and value.ndim > slots[name].is_array
            _write_slot(table, slots[name], value[rows] if per_row else value)
        block, size = table.tobytes(), len(template)
        for index, row in enumerate(rows):
            raws[row] = block[index * size : (index + 1) * size]
    return raws


def _has_variable_length(column: Any) -> bool:
    if isinstance(column, np.ndarray):
        return column.ndim == 1 and column.dtype.kind in "OU"
    if not isinstance(column, list | tuple) or not column:
        return False
    return isinstance(column[0], str) or (np.ndim(column[0]) == 1 and len(set(map(len, column))) > 1)


def _build_template(store: Any, name: str, description: Any, values: Columns) -> Any:
    """A message with the strings and list lengths of `values`, and zero for every number."""
    node, detail = description
    if node == Nodetype.BASE:
        return 0 if detail[0] != "string" else str(values[name].flat[0]) if name in values else ""
    if node == Nodetype.NAME:
        prefix = f"{name}." if name else ""
        fields = store.fielddefs[detail][1]
        return store.types[detail](
            *[_build_template(store, prefix + field, inner, values) for field, inner in fields]
        )
    item, count = detail
    if item[0] != Nodetype.BASE or item[1][0] == "string":
        # The items of such a sequence are given as fields `name.0`, `name.1` and so on.
        indices = {
            key.removeprefix(f"{name}.").partition(".")[0] for key in values if key.startswith(f"{name}.")
        }
        return [_build_template(store, f"{name}.{index}", item, values) for index in range(len(indices))]
    if node == Nodetype.SEQUENCE:
        count = values[name].shape[-1] if name in values else 0
    return np.zeros(count, ALIASES.get(item[1][0], item[1][0]))


def _write_slot(table: NDArray[np.uint8], slot: Slot, value: NDArray[Any]) -> None:
    if slot.dtype == "string" or not slot.size:
        return
    if slot.dtype == "time":
        value = np.stack(np.divmod(convert_to_nanoseconds(value), 10**9), axis=-1)
    cells = np.ascontiguousarray(value, "<i4" if slot.dtype == "time" else slot.dtype).view(np.uint8)
    table[:, slot.offset : slot.offset + slot.size] = cells.reshape(-1, slot.size)


def convert_to_nanoseconds(seconds: Any) -> NDArray[np.int64]:
    whole_seconds, fraction = np.divmod(np.asarray(seconds, float), 1.0)
    return whole_seconds.astype(np.int64) * 10**9 + np.rint(fraction * 1e9).astype(np.int64)
