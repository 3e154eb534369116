"""Message definitions: a bag's own, or else those of ROS 2 Jazzy, this project and sourced workspaces."""

from __future__ import annotations

import os
import re
from functools import cache
from pathlib import Path
from typing import Any

from rosbags.serde import SerdeError
from rosbags.typesys import Stores, TypesysError, get_types_from_idl, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from stillheart.bags.storage import Topic
from stillheart_core.errors import StillheartError

# Links to the message packages in a checkout, and copies of them once installed.
DEFINITIONS = Path(__file__).parent / "definitions"
TYPE_NAME = r"(\w+)/msg/(\w+)"
IDL_SEPARATOR = "=" * 80 + "\nIDL: "


def get_topic_typestore(topic: Topic) -> Typestore:
    """Return a type store that defines `topic.type`."""
    if topic.encoding not in ("cdr", "ros1"):
        raise StillheartError(f"{topic.type} messages are encoded as {topic.encoding!r}, not as ROS does")
    return (
        _parse_definition(topic.type, topic.definition)
        if topic.definition.strip()
        else _get_installed_typestore(topic.type)
    )


def deserialise_message(topic: Topic, raw: bytes) -> Any:
    store = get_topic_typestore(topic)
    try:
        return (store.deserialize_cdr if topic.encoding == "cdr" else store.deserialize_ros1)(raw, topic.type)
    except SerdeError as error:
        raise StillheartError(f"a message is not a valid {topic.type}") from error


def convert_to_cdr(topic: Topic, raw: bytes) -> bytes:
    """A message of a standard type, as ROS 2 serialises it."""
    try:
        return (
            bytes(_get_installed_typestore(topic.type).ros1_to_cdr(raw, topic.type))
            if topic.encoding == "ros1"
            else raw
        )
    except SerdeError as error:
        raise StillheartError(f"a message is not a valid {topic.type}") from error


@cache
def _get_standard_typestore() -> Typestore:
    return get_typestore(Stores.ROS2_JAZZY)


@cache
def _get_installed_typestore(message_type: str) -> Typestore:
    store = _get_standard_typestore()
    if message_type not in store.fielddefs:
        types = get_types_from_msg(_find_definition(message_type).read_text(encoding="utf-8"), message_type)
        for nested_type in re.findall(TYPE_NAME, repr(types[message_type][1])):
            _get_installed_typestore("/msg/".join(nested_type))
        store.register(types)
    return store


def _find_definition(message_type: str) -> Path:
    """Return the .msg file of a type of this project, or of a package in a sourced ROS workspace."""
    if match := re.fullmatch(TYPE_NAME, message_type):
        prefixes = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
        paths = [Path(prefix, "share", f"{message_type}.msg") for prefix in prefixes]
        for path in (DEFINITIONS / match[1] / f"{match[2]}.msg", *paths):
            if path.is_file():
                return path
    raise StillheartError(f"the message type {message_type!r} is unknown, and the bag does not define it")


@cache
def _parse_definition(message_type: str, definition: str) -> Typestore:
    store = get_typestore(Stores.EMPTY)
    try:
        if definition.startswith(IDL_SEPARATOR):
            types = {}
            for part in definition.split(IDL_SEPARATOR)[1:]:
                types.update(get_types_from_idl(part.partition("\n")[2]))
        else:
            types = get_types_from_msg(definition, message_type)
        store.register(types)
        try:
            store.get_msgdef(message_type)
        except KeyError:
            # rosbag2 has written definitions without the standard types that they use.
            store.register(_get_standard_typestore().fielddefs | types)
            store.get_msgdef(message_type)
    except (TypesysError, KeyError, SyntaxError) as error:
        raise StillheartError(f"the bag's definition of {message_type} cannot be parsed") from error
    return store
