"""Evenly spaced input rows to labelled steps: features, TCN, decoder and novelty detection."""

from __future__ import annotations

import numpy as np

from stillheart_core.errors import StillheartError
from stillheart_core.gestures.bundle import Bundle
from stillheart_core.gestures.decoder import UNKNOWN_CLASS, Decoder, Step, load_agent
from stillheart_core.gestures.inputs import InputEncoder
from stillheart_core.gestures.language import Features
from stillheart_core.gestures.novelty import NoveltyDetector
from stillheart_core.gestures.settings import SearchSettings
from stillheart_core.gestures.temporal import Temporal

MAX_FEATURE_MAGNITUDE = 1e12  # keeps the networks' float32 sums finite
CHUNK_LENGTH = 4096


class Labeller:
    """The result does not depend on how a sequence is cut into pushes."""

    def __init__(self, bundle: Bundle, settings: SearchSettings) -> None:
        description = bundle.description
        self._name, self._width, self._settings = bundle.name, description["input_width"], settings
        self._agent, self._temporal, self._encoder = (
            load_agent(bundle),
            Temporal(bundle),
            InputEncoder(description),
        )
        self._novelty = NoveltyDetector(
            description.get("novelty", {"rejects_frozen": False}), description["rate_hz"]
        )
        # An offline model may read further, but a novel frame far ahead says nothing of the present one.
        self._novelty_delay = description["horizon"] or round(description["rate_hz"])
        self.reset()

    def reset(self) -> None:
        self._temporal.reset()
        self._novelty.reset()
        self._decoder = Decoder(self._agent, self._settings)
        self._rows = np.zeros((0, self._width), np.float32)
        self._flags: list[
            tuple[bool, bool]
        ] = []  # of each undecided frame: a rejected image, novel kinematics

    def validate_rows(self, rows: Features) -> None:
        if rows.shape[1:] != (self._width,):
            raise StillheartError(
                f"the gesture model {self._name} takes {self._width} features a frame, not {rows[0].size}"
            )
        if not np.abs(rows).max() < MAX_FEATURE_MAGNITUDE:
            raise StillheartError(f"a frame has features that are NaN, or beyond {MAX_FEATURE_MAGNITUDE:g}")

    def push(self, rows: Features) -> list[Step]:
        """Append valid rows, and return the decisions that they allow."""
        encoder, count = self._encoder, len(rows)
        window = np.concatenate([self._rows, rows], dtype=np.float32)
        self._rows = window[-encoder.history :]
        is_novel = self._novelty.push(
            encoder.compute_descriptors(window)[-count:], encoder.find_repeated_rows(window)[-count:]
        )
        is_rejected = ~rows[:, : encoder.image_width].any(axis=1) & bool(encoder.image_width)
        self._flags += zip(is_rejected.tolist(), is_novel.tolist(), strict=True)
        return self._mark_unknown(
            self._decoder.push(self._temporal.push(encoder.compute_features(window)[-count:]))
        )

    def finish(self) -> list[Step]:
        """Decide the remaining frames, and reset."""
        steps = self._mark_unknown(self._decoder.push(self._temporal.finish()) + self._decoder.finish())
        self.reset()
        return steps

    def label_sequence(self, rows: Features) -> list[Step]:
        self.validate_rows(rows)
        chunks = np.split(rows, range(CHUNK_LENGTH, len(rows), CHUNK_LENGTH))
        return [step for chunk in chunks for step in self.push(chunk)] + self.finish()

    def _mark_unknown(self, steps: list[Step]) -> list[Step]:
        """Novelty is a trailing average, so a step takes the flags of the newest frame that it may read."""
        flags, index = self._flags, 0
        for number, step in enumerate(steps):
            if flags[index][0] or any(flags[min(index + self._novelty_delay, len(flags) - 1)]):
                steps[number] = step._replace(label=UNKNOWN_CLASS, confidence=0.0)
            index += step.end - step.start
        del flags[:index]
        return steps
