"""A model's input rows to the TCN's inputs and novelty descriptors. Training uses the same code."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from stillheart_core.gestures.bundle import IMAGE_FEATURE_COUNT
from stillheart_core.gestures.language import Features
from stillheart_core.gestures.motion_features import MotionEncoder
from stillheart_core.gestures.novelty import Flags


class InputEncoder:
    """A row is the CNN's features, if the model takes video, then the arms' rows or a table's columns."""

    def __init__(self, description: Mapping[str, Any]) -> None:
        self.image_width = IMAGE_FEATURE_COUNT if description["frame_size"] else 0
        has_arms = description.get("arms")
        self._motion = (
            MotionEncoder(description["rate_hz"], description["closed_jaw_angle"]) if has_arms else None
        )
        self.history = self._motion.get_history() if self._motion else 1

    def compute_features(self, rows: Features) -> Features:
        if not self._motion:
            return rows
        return np.hstack(
            [rows[:, : self.image_width], self._motion.compute_features(rows[:, self.image_width :])]
        )

    def compute_descriptors(self, rows: Features) -> Features:
        """Return those of the kinematics. `FeatureExtractor` checks the images."""
        kinematics = rows[:, self.image_width :]
        return self._motion.compute_descriptors(kinematics) if self._motion else kinematics

    def find_repeated_rows(self, rows: Features) -> Flags:
        """Return whether each row's kinematics equal the row's before."""
        kinematics = rows[:, self.image_width :]
        return np.append(False, (kinematics[1:] == kinematics[:-1]).all(axis=1) & bool(kinematics.size))
