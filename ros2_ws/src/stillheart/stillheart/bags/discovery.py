"""Finds the storage files of a bag, from its directory, its metadata.yaml, one file or a run's directory."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path

from ruamel.yaml import YAML, YAMLError

from stillheart_core.errors import StillheartError

FILE_NAME = re.compile(r"(.*?)(?:_(\d+))?\.(?:mcap|db3|bag)(?:\.zstd|\.active)?", re.IGNORECASE)


def is_bag(path: str | Path) -> bool:
    """Whether the path is meant as a bag, judging by its name."""
    path = Path(path)
    return path.is_dir() or path.name == "metadata.yaml" or bool(FILE_NAME.fullmatch(path.name))


def find_storage_files(path: Path, report_problem: Callable[[str], None]) -> tuple[list[Path], int]:
    """Return the storage files in order, and the number of messages declared for them."""
    if not path.exists():
        raise StillheartError(f"{path} does not exist")
    if path.is_file() and path.name != "metadata.yaml":
        if (name := FILE_NAME.fullmatch(path.name)) and name[2]:
            parts = {
                match[2] for match in _list_storage_files(path.parent) if match[1] == name[1] and match[2]
            }
            if len(parts) > 1:
                report_problem(f"{path} is one of {len(parts)} parts; name its directory to read all")
        return [path], 0
    directory = path if path.is_dir() else path.parent
    if (directory / "bag").is_dir():
        directory = directory / "bag"
    declared_names, declared_count = _read_metadata(directory / "metadata.yaml", report_problem)
    names = _list_storage_files(directory)
    if stems := {match[1] for match in names if match[0] in declared_names}:
        names = [match for match in names if match[1] in stems]
    # Playing a compressed bag leaves its decompressed files beside it.
    names = [match for match in names if not (directory / f"{match[0]}.zstd").exists()]
    if not names:
        raise StillheartError(f"{directory} is not a bag: it holds no .mcap, .db3 or .bag file")
    if len({match[1] for match in names}) > 1 or len({match[2] for match in names}) < len(names):
        listed = ", ".join(sorted(match[0] for match in names))
        raise StillheartError(f"{directory} holds files of several bags ({listed}): name one of them")
    names.sort(key=lambda match: int(match[2] or 0))
    numbers = [int(match[2] or 0) for match in names]
    if numbers[-1] - numbers[0] >= len(numbers):
        report_problem(f"{directory} lacks a file between {names[0][0]} and {names[-1][0]}")
    return [directory / match[0] for match in names], declared_count


def _read_metadata(path: Path, report_problem: Callable[[str], None]) -> tuple[set[str], int]:
    if not path.exists():
        return set(), 0
    try:
        information = YAML(typ="safe").load(path)["rosbag2_bagfile_information"]
        names = {Path(name).name for name in information["relative_file_paths"]}
        return names, int(information["message_count"])
    except (YAMLError, KeyError, TypeError, ValueError):
        report_problem(f"{path} is damaged; the files beside it are read without it")
        return set(), 0


def _list_storage_files(directory: Path) -> list[re.Match[str]]:
    return [
        name
        for path in directory.glob("[!.]*")
        if path.is_file() and (name := FILE_NAME.fullmatch(path.name))
    ]
