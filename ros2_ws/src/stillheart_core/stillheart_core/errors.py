"""The one exception family. The command line prints its message with no traceback."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


class StillheartError(Exception):
    """Bad input or a refused request. The message names the cause and, where known, the fix."""


def build_unknown_name_error(category: str, name: str, valid_names: Iterable[str]) -> StillheartError:
    """Return the error for a mistyped `name`, with the nearest of `valid_names`."""
    choices = sorted(valid_names)
    nearest = difflib.get_close_matches(name, choices, n=1, cutoff=0.0)
    hint = f"; did you mean {nearest[0]!r}? Valid: {', '.join(choices)}" if nearest else ""
    return StillheartError(f"unknown {category} {name!r}{hint}")
