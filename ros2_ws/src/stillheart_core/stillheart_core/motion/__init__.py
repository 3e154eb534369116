"""Target motion, recorded or generated."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from stillheart_core.errors import StillheartError
from stillheart_core.motion.files import read_motion_file
from stillheart_core.motion.generator import GENERATORS
from stillheart_core.motion.options import MotionOptions
from stillheart_core.motion.signal import Motion

__all__ = ["GENERATORS", "Motion", "MotionOptions", "load_motion"]


def load_motion(spec: str | Path, options: MotionOptions | None = None) -> Motion:
    """`spec` is the name of a generated motion, such as "heart", or the path of a table."""
    options = options or MotionOptions()
    if isinstance(spec, str) and spec in GENERATORS:
        return GENERATORS[spec](np.random.default_rng(options.seed), options.duration)
    if not Path(spec).is_file():
        raise StillheartError(f"{spec} is neither a file nor a generated motion ({', '.join(GENERATORS)})")
    return read_motion_file(Path(spec), options)
