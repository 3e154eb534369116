"""A gesture model is a directory of ONNX files, which belong together if they carry the same stamp."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from stillheart_core.errors import StillheartError, build_unknown_name_error
from stillheart_core.gestures.language import LanguageModel
from stillheart_core.gestures.names import SUTURING
from stillheart_core.gestures.settings import DEFAULT_MODEL
from stillheart_core.onnx_model import Model, open_model
from stillheart_core.paths import MODEL_DIRECTORY

VERSION = 2
SIMULATED_SOURCE = "simulated video"
IMAGE_FEATURE_COUNT = 64


def get_part_kind(part: str) -> str:
    return f"gesture {part} network"


class Bundle:
    """A model's parts: `cnn` (if it takes video), `tcn`, `policy`, `value` and, in version 1, `memory`."""

    def __init__(self, name: str, parts: Mapping[str, Path | bytes]) -> None:
        self.name, self._parts = name, parts
        self.policy = open_model(parts["policy"], get_part_kind("policy"), VERSION, oldest_version=1)
        self.description: dict[str, Any] = self.policy.description
        is_simulated = self.description.get("trained_on") == SIMULATED_SOURCE
        self.names: dict[str, str] = self.description.get("names", SUTURING if is_simulated else {})
        self.has_video = bool(self.description.get("frame_size"))
        self.arms: list[str] = self.description.get("arms", [])

    @property
    def kinematics_width(self) -> int:
        """The numbers per frame that follow the CNN's features."""
        return self.description["input_width"] - IMAGE_FEATURE_COUNT * self.has_video

    def get_language_model(self) -> LanguageModel:
        return LanguageModel(
            **{name: np.array(value) for name, value in self.description["language"].items()}
        )

    def open_part(self, part: str) -> Model:
        if part not in self._parts:
            raise StillheartError(f"the gesture model {self.name} lacks {part}.onnx")
        model = open_model(self._parts[part], get_part_kind(part), VERSION, oldest_version=1)
        if model.description["stamp"] != self.description["stamp"]:
            raise StillheartError(
                f"in {self.name}, {part}.onnx and policy.onnx come from different trainings"
            )
        return model

    def require_live_preset(self) -> None:
        if self.description["horizon"] is None:
            raise StillheartError(
                f"the gesture model {self.name} is an offline one, which looks far ahead; "
                "train a live one with `stillheart train gestures --preset live`"
            )

    def require_live_inputs(self, has_video: bool, arm_count: int | None) -> None:
        """Raise `StillheartError` unless the graph has every input. An `arm_count` of None is unlimited."""
        self.require_live_preset()
        problem = ""
        if self.kinematics_width and not self.arms:
            problem = f"{self.kinematics_width} table columns that no topic carries, not named poses and jaws"
        elif self.has_video and not has_video:
            problem = "video, but the graph has no camera"
        elif arm_count is not None and len(self.arms) > arm_count:
            problem = (
                f"the kinematics of {' and '.join(self.arms)}, but the graph has those of {arm_count} arm(s)"
            )
        if problem:
            raise StillheartError(f"the gesture model {self.name} takes {problem}")


def load_bundle(model: str | Path = DEFAULT_MODEL) -> Bundle:
    """Open a shipped model by name, or the directory that `stillheart train gestures` wrote."""
    shipped = {path.parent.name: path.parent for path in MODEL_DIRECTORY.glob("*/policy.onnx")}
    directory = shipped.get(str(model), Path(model))
    if not directory.exists() and str(model) == directory.name:
        raise build_unknown_name_error("gesture model", str(model), shipped)
    if not (directory / "policy.onnx").is_file():
        raise StillheartError(f"{model} is not a gesture model, which is a directory that holds policy.onnx")
    return Bundle(str(model), {path.stem: path for path in directory.glob("*.onnx")})


def require_live_inputs(model: str, has_video: bool, arm_count: int | None) -> None:
    """Check, before any process starts, that a graph provides the inputs of `model`."""
    load_bundle(model).require_live_inputs(has_video, arm_count)
