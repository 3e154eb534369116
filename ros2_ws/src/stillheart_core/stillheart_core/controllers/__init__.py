"""Controllers by name."""

from __future__ import annotations

import ast
import functools
import importlib
import inspect
import re
from pathlib import Path
from typing import Any

from stillheart_core.controllers.base import Controller
from stillheart_core.controllers.pd import PD
from stillheart_core.controllers.predictive import Predictive
from stillheart_core.errors import StillheartError, build_unknown_name_error
from stillheart_core.forecasting import BaseForecaster, Forecast
from stillheart_core.paths import MODEL_DIRECTORY
from stillheart_core.plant import RATE_HZ, Plant

__all__ = ["DEFAULT_CONTROLLER", "Controller", "Forecast", "list_controller_names", "load_controller"]

DEFAULT_CONTROLLER = "predictive"
FORECASTERS = {
    "predictive": "stillheart_core.forecasting:Forecaster",
    "rls": "stillheart_core.forecasting.baselines:RlsForecaster",
    "ekf": "stillheart_core.forecasting.baselines:EkfForecaster",
}
CLASS_SPEC = re.compile(rf"({'|'.join(FORECASTERS)}|[A-Za-z_][\w.]*:[A-Za-z_]\w*)\s*(\(.*\))?", re.DOTALL)


def list_controller_names() -> list[str]:
    return [*FORECASTERS, "pd", *sorted(path.stem for path in MODEL_DIRECTORY.glob("td3_*.onnx"))]


def load_controller(
    name: str | Path = DEFAULT_CONTROLLER, plant: Plant | None = None, rate_hz: float = RATE_HZ
) -> Controller:
    """Return a controller for `rate_hz` commands a second.

    `name` is one of `list_controller_names()`, "pd:KP:KD", the path of an ONNX policy, or "module:Class" for
    a subclass of `Controller` or `BaseForecaster`. A class takes arguments as in "rls(order=20)".
    """
    plant, text = plant or Plant(), str(name)
    if not 1 <= rate_hz <= 1000:
        raise StillheartError(f"rate_hz is {rate_hz}, outside 1 to 1000")
    if text == "pd" or text.startswith("pd:"):
        return PD.parse_name(text, plant, 1 / rate_hz)
    if isinstance(name, str) and (match := CLASS_SPEC.fullmatch(name)):
        return _create_from_class(
            FORECASTERS.get(match[1], match[1]), _parse_arguments(match[2] or "()"), plant, rate_hz
        )
    path = MODEL_DIRECTORY / f"{name}.onnx" if name in list_controller_names() else Path(name)
    if re.search(r"\.py(:|$)", text):
        raise _build_source_file_error(text)
    if not path.is_file():
        if path.suffix or len(path.parts) > 1:
            raise StillheartError(f"there is no policy file {path}")
        raise build_unknown_name_error("controller", text, list_controller_names())
    # Deferred, since ONNX Runtime is slow to import.
    from stillheart_core.controllers.policy import Policy

    return Policy(path, plant, rate_hz)


def _build_source_file_error(text: str) -> StillheartError:
    file_name, _, class_name = text.partition(":")
    path = Path(file_name)
    return StillheartError(
        f"{path} is a source file: name its class as {path.stem}:{class_name or 'ClassName'}, "
        f"with PYTHONPATH={path.parent}"
    )


def _parse_arguments(text: str) -> dict[str, Any]:
    try:
        call = ast.parse(f"f{text}", mode="eval").body
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and not call.args:
            return {keyword.arg or "**": ast.literal_eval(keyword.value) for keyword in call.keywords}
    except (SyntaxError, ValueError, TypeError):
        pass
    raise StillheartError(
        f"the arguments {text} must be named Python literals, as in (order=20, mode='fast')"
    )


def _create_from_class(spec: str, arguments: dict[str, Any], plant: Plant, rate_hz: float) -> Controller:
    module_name, class_name = spec.split(":")
    if module_name.endswith(".py"):
        raise _build_source_file_error(spec)
    try:
        cls = getattr(importlib.import_module(module_name), class_name, None)
    except ImportError as error:
        raise StillheartError(
            f"cannot import {module_name}: {error}; is its directory on PYTHONPATH?"
        ) from error
    if not (isinstance(cls, type) and issubclass(cls, Controller | BaseForecaster)):
        raise StillheartError(
            f"{module_name} has no subclass of Controller or BaseForecaster called {class_name}"
        )
    if missing := sorted(cls.__abstractmethods__):
        raise StillheartError(f"{spec} lacks the methods {', '.join(missing)}")
    positional = (plant,) if issubclass(cls, Controller) else ()
    try:
        inspect.signature(cls).bind(*positional, **arguments)
    except TypeError as error:
        raise StillheartError(f"{spec}: {error}") from None
    create_instance: Any = functools.partial(cls, *positional, **arguments)
    return create_instance() if positional else Predictive(plant, 1 / rate_hz, create_instance)
