"""Reads a table from text, a workbook, a MATLAB file or a NumPy file, and writes one as CSV."""

from __future__ import annotations

import contextlib
import csv
import io
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from stillheart_core.errors import StillheartError, build_unknown_name_error
from stillheart_core.outputs import create_output_file, escape_spreadsheet_text
from stillheart_core.tables.headings import LENGTH_UNITS, parse_unit
from stillheart_core.tables.table import FileProperties, Table
from stillheart_core.tables.text import parse_text

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".trc", ".tum", ".dat", ".log", ".xlsx", ".mat", ".npy")
MAX_FILE_BYTES = 200 * 2**20
ENCODINGS = ["utf-8", "windows-1252", "latin-1"]
"""In order of preference, for text with no byte-order mark."""
RATE_VARIABLES = {"fs", "fps", "rate", "samplerate", "samplingrate", "framerate"}


@contextlib.contextmanager
def name_file_in_errors(path: Path) -> Iterator[None]:
    """Start the message of a `StillheartError` with `path`, unless it already does."""
    try:
        yield
    except StillheartError as error:
        raise StillheartError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from None


def read_table(path: Path, min_number_count: int = 3, part: str = "") -> Table:
    """Read the table whose rows have at least `min_number_count` numbers. `part` is a sheet or a variable."""
    with name_file_in_errors(path):
        if path.stat().st_size > MAX_FILE_BYTES:
            raise StillheartError(f"over the limit of {MAX_FILE_BYTES // 2**20} MB")
        match path.suffix.lower():
            case ".xlsx":
                return _read_workbook(path, min_number_count, part)
            case ".mat":
                return _join_arrays(_read_matlab_variables(path), part)
            case ".npy":
                return _join_arrays(_read_numpy_fields(path), part)
        return parse_text(read_text(path), min_number_count)


def read_text(path: Path) -> str:
    from bs4.dammit import UnicodeDammit

    data = path.read_bytes()
    return UnicodeDammit(data, user_encodings=ENCODINGS).unicode_markup or "" if data else ""


def write_csv(path: Path, rows: Iterable[Iterable[object]]) -> None:
    """Write a new file atomically. Text stays text in a spreadsheet; a float is written in full."""
    with (
        create_output_file(path) as staging_path,
        staging_path.open("w", newline="", encoding="utf-8") as file,
    ):
        csv.writer(file).writerows(
            [escape_spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
        )


def _read_workbook(path: Path, min_number_count: int, sheet_name: str) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_FILE_BYTES:
                raise StillheartError(f"over the limit of {MAX_FILE_BYTES // 2**20} MB once decompressed")
        with CalamineWorkbook.from_path(path) as workbook:
            sheets = {
                name: workbook.get_sheet_by_name(name, load_merged_cells=False)
                for name in workbook.sheet_names
            }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise StillheartError(f"not an Excel workbook, or a damaged one: {error}") from error
    if sheet_name and sheet_name not in sheets:
        raise build_unknown_name_error("sheet", sheet_name, sheets)
    max_height = max(sheet.height for sheet in sheets.values())
    names = [sheet_name] if sheet_name else [name for name in sheets if 2 * sheets[name].height > max_height]
    if len(names) > 1:
        raise StillheartError(f"sheets {', '.join(names)} all hold tables; choose one with --columns SHEET:")
    text = io.StringIO()
    for row in sheets[names[0]].to_python() if names else ():
        csv.writer(text, delimiter="\t").writerow(" ".join(str(cell).split()) for cell in row)
    return parse_text(text.getvalue(), min_number_count)


def _read_numpy_fields(path: Path) -> dict[str, Any]:
    try:
        array = np.array(np.lib.format.open_memmap(path, mode="r"))
    except Exception as error:  # A damaged header raises anything from ValueError to TokenError.
        raise StillheartError(f"not a NumPy file of numbers: {error}") from error
    return {name: array[name] for name in array.dtype.names} if array.dtype.names else {"": array}


def _read_matlab_variables(path: Path) -> dict[str, Any]:
    from pymatreader import read_mat

    def flatten_fields(name: str, value: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(value, dict):
            for field, item in value.items():
                yield from flatten_fields(f"{name}.{field}" if name else field, item)
        elif (
            isinstance(value, list)
            and {getattr(item, "shape", ()) for item in value} == {(3,)}
            and len(value) > 3
        ):
            yield name, np.array(value)  # A struct array with one position in each element.
        elif isinstance(value, list) and not all(map(np.isscalar, value)):
            for number, item in enumerate(value, 1):
                yield from flatten_fields(f"{name}.{number}", item)
        elif not name.startswith("__"):
            yield name, value

    try:
        with warnings.catch_warnings(action="ignore"):
            return dict(flatten_fields("", read_mat(path)))
    except Exception as error:  # The parsers raise many exception types for a damaged file.
        raise StillheartError(f"not a MATLAB file, or a damaged one: {error}") from error


def _join_arrays(variables: Mapping[str, Any], selected_name: str) -> Table:
    """Return the longest numeric arrays side by side: those of `selected_name`, if given, and any vectors."""
    matrices, rate_hz, length_unit = {}, 0.0, ""
    for name, value in variables.items():
        array, field = np.asarray(value), name.rpartition(".")[2].lower().replace("_", "")
        if array.dtype.kind in "fiu" and array.size == 1 and field in RATE_VARIABLES:
            rate_hz = float(array.item())
        elif field in ("unit", "units") and parse_unit(str(value)) in LENGTH_UNITS:
            length_unit = parse_unit(str(value))
        elif array.dtype.kind in "biuf" and array.ndim in (1, 2) and array.size:
            matrix = array.reshape(len(array), -1).astype(float)
            is_transposed = matrix.shape[1] > (1 if len(matrix) in (1, 3) else 4) * len(matrix)
            matrices[name] = matrix.T if is_transposed else matrix
    selected = [name for name in matrices if not selected_name or f".{selected_name}." in f".{name}."]
    if not selected and matrices:
        raise build_unknown_name_error("variable", selected_name, matrices)
    if not selected:
        raise StillheartError("it holds no array of real numbers; save a MATLAB table with writetable")
    row_count = max(len(matrices[name]) for name in selected)
    vectors = [name for name in matrices if name not in selected and matrices[name].shape[1] == 1]
    names, columns = [], []
    for name in selected + vectors:
        if len(matrix := matrices[name]) == row_count:
            width, label = matrix.shape[1], name.replace(".", " ")
            numbered = [f"{label} {number + 1}" if label else "" for number in range(width)]
            names += {1: [label], 3: [f"{axis} {label}".strip() for axis in "xyz"]}.get(width, numbered)
            columns += list(matrix.T)
    return Table(names, columns, np.arange(row_count) + 1, FileProperties(length_unit, rate_hz=rate_hz))
