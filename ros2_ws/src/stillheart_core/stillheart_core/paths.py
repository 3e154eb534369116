"""Where shipped models and real recordings are found."""

from __future__ import annotations

import os
from pathlib import Path

# A link to the repository's models/ in a checkout, and a copy of it in a wheel or a colcon install.
MODEL_DIRECTORY = Path(__file__).parent / "models"


def get_data_directory() -> Path:
    """The folder of real recordings, which may not exist yet."""
    return Path(os.environ.get("STILLHEART_DATA") or "data")


def find_hamlyn_files() -> list[Path]:
    """The phantom's recording and the in-vivo one, or nothing if either is missing."""
    files = [get_data_directory() / "hamlyn" / f"measures{heart}.mat" for heart in ("Phantom", "Invivo")]
    return files if all(file.is_file() for file in files) else []
