"""Atomic outputs: a result appears complete or not at all, and never replaces an earlier one."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from stillheart_core.errors import StillheartError


def require_new_output(path: Path) -> None:
    """Raise `StillheartError` if `path` is a file or a directory that is not empty."""
    if any(path.iterdir()) if path.is_dir() else os.path.lexists(path):
        problem = "is not empty" if path.is_dir() else "exists"
        raise StillheartError(f"{path} {problem}, and is never overwritten; choose another --out")


@contextlib.contextmanager
def create_output_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the name of `path`, and move its file to `path` if the block succeeds."""
    if path.is_dir():
        raise StillheartError(f"{path} is a directory; give the path of a new file")
    with _create_staging_directory(path, path.parent) as staging_directory:
        yield staging_directory / path.name
        _move_new_outputs(staging_directory, path.parent)


@contextlib.contextmanager
def create_output_directory(path: Path) -> Iterator[Path]:
    """Yield a temporary directory, and move its entries to `path`, new or empty, if the block succeeds."""
    # An existing directory is kept: it may be a mount point or a shell's working directory.
    with _create_staging_directory(path, path.resolve().parent) as staging_directory:
        yield staging_directory
        path.mkdir(exist_ok=True)
        _move_new_outputs(staging_directory, path)


def escape_spreadsheet_text(text: str) -> str:
    """Return `text` for a CSV cell, with an apostrophe first if a spreadsheet would evaluate it."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


@contextlib.contextmanager
def _create_staging_directory(path: Path, parent: Path) -> Iterator[Path]:
    require_new_output(path)
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".stillheart-partial-", dir=parent) as directory:
        yield Path(directory)


def _move_new_outputs(source_directory: Path, output_directory: Path) -> None:
    sources = list(source_directory.iterdir())
    for source in sources:
        require_new_output(output_directory / source.name)
    for source in sources:
        shutil.move(source, output_directory / source.name)
