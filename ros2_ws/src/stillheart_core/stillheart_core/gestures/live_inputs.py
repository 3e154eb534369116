"""What feature_extractor does, with no ROS: live video and arms to the rows that a model takes."""

from __future__ import annotations

import math
from collections import deque
from typing import Any

import numpy as np

from stillheart_core.errors import StillheartError
from stillheart_core.gestures.arms import ArmBuffer
from stillheart_core.gestures.bundle import Bundle
from stillheart_core.gestures.clock import MAX_GAP, MAX_REORDERING
from stillheart_core.gestures.extractor import FeatureExtractor
from stillheart_core.gestures.language import Features
from stillheart_core.gestures.settings import ExtractorSettings

STATE_WAIT = 0.04  # s: two periods of the bridge's state, so that one lies on each side of a sample


def select_arms(bundle: Bundle, settings: ExtractorSettings) -> tuple[str, ...]:
    """Return the namespaces of the arms that feed `bundle`, in its order."""
    graph_arms = (settings.arm, *settings.other_arms)
    uses_graph_arms = len(graph_arms) == len(bundle.arms) and set(graph_arms) != set(bundle.arms)
    arms = settings.kinematics_arms or (graph_arms if uses_graph_arms else tuple(bundle.arms))
    if len(arms) != len(bundle.arms):
        raise StillheartError(
            f"kinematics_arms has {len(arms)} arms, but the gesture model {bundle.name} takes "
            f"{len(bundle.arms)}"
        )
    return arms


class LiveInputs:
    """With video, the arms are sampled at each frame's stamp; alone, at the model's rate."""

    def __init__(self, bundle: Bundle, settings: ExtractorSettings) -> None:
        bundle.require_live_inputs(has_video=True, arm_count=None)
        self._arm_names, self._rate = select_arms(bundle, settings), bundle.description["rate_hz"]
        self._extractor = FeatureExtractor(bundle) if bundle.has_video else None
        self.arms = {name: ArmBuffer() for name in self._arm_names}
        self._frames: deque[tuple[float, Features]] = deque(maxlen=round(MAX_GAP * self._rate))
        self._next_time = -math.inf

    def reset(self) -> None:
        if self._extractor:
            self._extractor.reset()
        self.arms |= {name: ArmBuffer() for name in self._arm_names}
        self._frames.clear()

    def handle_image(self, stamp: float, image: Any) -> None:
        if self._extractor and (features := self._extractor.push(stamp, image)) is not None:
            self._frames.append((stamp, features))

    def take_rows(self) -> list[tuple[float, Features]]:
        """Return the stamped rows whose inputs have all arrived."""
        known_time = min((arm.get_latest_time() for arm in self.arms.values()), default=math.inf) - STATE_WAIT
        if not self._extractor and known_time > 0:
            if not -MAX_REORDERING - 1 / self._rate < known_time - self._next_time < MAX_GAP:
                self._next_time = known_time
            while self._next_time <= known_time:
                self._frames.append((self._next_time, np.zeros(0, np.float32)))
                self._next_time += 1 / self._rate
        rows = []
        while self._frames and self._frames[0][0] <= known_time:
            stamp, features = self._frames.popleft()
            if self.arms and known_time - stamp > MAX_GAP:
                raise StillheartError(
                    f"the video's stamps are {known_time - stamp:.1f} s behind the arms', above {MAX_GAP:g} s"
                )
            rows.append(
                (
                    stamp,
                    np.concatenate(
                        [features, *(arm.sample(stamp) for arm in self.arms.values())], dtype=np.float32
                    ),
                )
            )
        return rows
