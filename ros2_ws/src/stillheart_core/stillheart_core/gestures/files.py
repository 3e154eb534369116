"""Readers for videos and for Lea's feature files."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from stillheart_core.errors import StillheartError
from stillheart_core.gestures.language import Features

LEA_RATE_HZ = 10.0
MAX_BYTES = 2**30  # of any file but a video, which is streamed


def read_video_frames(path: Path) -> Iterator[tuple[float, Callable[[], Any]]]:
    """Yield each frame's time, and a function that converts it to pixels until the next frame is read."""
    import cv2

    capture = cv2.VideoCapture(str(require_file(path, limit=None).resolve()))
    if not capture.isOpened():
        raise StillheartError(f"{path} is damaged, or is not a video that OpenCV can read")
    rate, declared_count, count = capture.get(cv2.CAP_PROP_FPS), capture.get(cv2.CAP_PROP_FRAME_COUNT), 0
    while capture.grab():
        # A bare stream has no stamps.
        yield capture.get(cv2.CAP_PROP_POS_MSEC) / 1000 or count / rate, lambda: capture.retrieve()[1]
        count += 1
    if 0 < count < declared_count - rate:
        logging.warning("%s is truncated: only %d of its %d frames can be read", path, count, declared_count)


def require_file(path: Path, limit: int | None = MAX_BYTES) -> Path:
    if not path.is_file():
        raise StillheartError(f"there is no file at {path}")
    if limit and (size := path.stat().st_size) > limit:
        raise StillheartError(f"{path} is {size >> 20} MiB; the limit is {limit >> 20} MiB")
    return path


def require_finite_table(values: Any, name: str) -> Features:
    table = np.asarray(values)
    if table.ndim != 2 or not table.size or table.dtype.kind not in "biuf":
        raise StillheartError(f"{name} must be a table of numbers, with one row per frame")
    if not (is_finite := (np.abs(table) < np.finfo(np.float32).max).all(axis=1)).all():
        raise StillheartError(f"{name} has NaN or infinity in frame {is_finite.argmin() + 1}")
    return table.astype(np.float32)


def read_mat(path: Path, *names: str) -> list[Any]:
    from scipy.io import loadmat

    require_file(path)
    try:
        content = loadmat(path, variable_names=names)
    except Exception as error:  # SciPy's reader raises many exception types.
        raise StillheartError(
            f"{path} is damaged, or is not a MATLAB file of version 7.2 or older"
        ) from error
    if missing := [name for name in names if name not in content]:
        raise StillheartError(f"{path} has no variable {missing[0]}")
    return [content[name] for name in names]


def read_lea(path: Path, inputs: str) -> Features:
    """One of Lea's files: the CNN's features `A` for video, the sensors `S` for kinematics, or both."""
    names = {"video": "A", "kinematics": "S", "both": "AS"}[inputs]
    tables = [
        require_finite_table(table.T if name == "S" else table, f"{name} in {path}")
        for name, table in zip(names, read_mat(path, *names), strict=True)
    ]
    if len(tables[0]) != len(tables[-1]):
        raise StillheartError(f"{path} has {len(tables[0])} frames in A, but {len(tables[-1])} in S")
    return np.hstack(tables)


def get_split_number(path: Path) -> int | None:
    """The k of a directory named `Split_<k>`, or of a file in one."""
    directory = (path if path.is_dir() else path.parent).resolve()
    match = re.fullmatch(r"Split_(\d+)", directory.name, re.IGNORECASE)
    return int(match[1]) if match else None
