"""Opens a motion: generated, from a file, or from a bag."""

from __future__ import annotations

from pathlib import Path

from stillheart_core.motion import GENERATORS, Motion, MotionOptions, load_motion
from stillheart_core.paths import find_hamlyn_files
from stillheart_core.tables import TABLE_SUFFIXES


def open_motion(spec: str | Path, options: MotionOptions | None = None) -> Motion:
    """Like `load_motion`, and also reads the target from a bag."""
    options = options or MotionOptions()
    if spec not in GENERATORS and Path(spec).suffix.lower() not in TABLE_SUFFIXES:
        # Deferred, since the bag libraries would slow the start of every tracker.
        from stillheart.bags import is_bag, read_motion

        if is_bag(spec):
            return read_motion(spec, options.columns, options)
    return load_motion(spec, options)


def find_default_motion() -> str:
    """The in-vivo recording where the data is present, else a generated heart."""
    recordings = find_hamlyn_files()
    return str(recordings[-1].resolve()) if recordings else "heart"
