"""Motion compensation and gesture decoding, free of ROS and torch. SI units throughout."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stillheart_core.controllers import load_controller

__all__ = ["load_controller"]


def __getattr__(name: str) -> object:
    # Deferred so that the command line and the small nodes start without NumPy's import time.
    if name == "load_controller":
        from stillheart_core.controllers import load_controller

        return load_controller
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
