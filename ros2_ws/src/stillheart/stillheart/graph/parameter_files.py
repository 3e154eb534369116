"""ROS parameter files, read strictly so that no value is silently ignored."""

from __future__ import annotations

import json
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from stillheart.ros.parameter_format import EMPTY_LIST, FORMAT_VERSION, VERSION_KEY, check_version
from stillheart_core.errors import StillheartError

EVERY_NODE = "/**"
MAX_BYTES = 1_000_000
MAX_VALUE_COUNT = 10_000

type Parameters = dict[str, dict[str, Any]]
"""Values by node name or `/**`, then by dotted parameter name."""


def read_parameter_file(path: Path) -> Parameters:
    """Sections that name the same node are merged. A parameter that is given twice is refused."""
    sections = _load_yaml(path)
    if not isinstance(sections, dict):
        raise StillheartError(f"{path} must map node names to `ros__parameters`")
    parameters: Parameters = {}
    for key, section in sections.items():
        values = section.get("ros__parameters") if isinstance(section, dict) and len(section) == 1 else None
        if not isinstance(values, dict):
            raise StillheartError(
                f"{path}: {key} must hold `ros__parameters:` alone, with the values under it"
            )
        node_name = str(key).removeprefix(f"{EVERY_NODE}/").lstrip("/").replace("**", EVERY_NODE)
        node_values = parameters.setdefault(node_name, {})
        try:
            for name, value in _flatten_values(values):
                if name == VERSION_KEY:
                    check_version(value, path)
                elif name in node_values:
                    raise StillheartError(f"{path}: {name} is given twice for {node_name}")
                elif len(node_values) >= MAX_VALUE_COUNT:
                    raise StillheartError(f"{path}: {node_name} has over {MAX_VALUE_COUNT:,} parameters")
                else:
                    node_values[name] = value
        except RecursionError:
            raise StillheartError(f"{path}: a mapping under {key} contains itself") from None
    return parameters


def write_node_parameters(values: Mapping[str, Any], path: Path) -> Path:
    """Write one node's parameter file. JSON is YAML in which every string is quoted, so "2.4" stays text."""
    values = {name: EMPTY_LIST if value in ((), []) else value for name, value in values.items()}
    content = {EVERY_NODE: {"ros__parameters": {VERSION_KEY: FORMAT_VERSION, **values}}}
    path.write_text(json.dumps(content, ensure_ascii=False, indent=1), encoding="utf-8")
    return path


def _load_yaml(path: Path) -> object:
    from ruamel.yaml import YAML, YAMLError

    if path.stat().st_size > MAX_BYTES:
        raise StillheartError(f"{path} is over {MAX_BYTES:,} bytes, too large for a parameter file")
    parser = YAML(typ="safe", pure=True)
    # As in ROS, `yes` and `on` are booleans. Version 1.1 warns about `1e-4`, and reads it as a number.
    parser.version = (1, 1)
    try:
        with warnings.catch_warnings(action="ignore"):
            return parser.load(path)
    except (YAMLError, ValueError, RecursionError) as error:
        cause = str(error).partition("To suppress this check")[0].strip()
        raise StillheartError(f"{path} is not valid YAML: {cause}") from None


def _flatten_values(values: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, dict) and value:
            yield from _flatten_values(value, f"{prefix}{name}.")
        elif value != {}:
            yield f"{prefix}{name}", value
