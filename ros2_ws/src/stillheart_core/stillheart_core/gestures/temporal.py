"""The temporal convolutional network, over a whole sequence or over a stream."""

from __future__ import annotations

import numpy as np

from stillheart_core.gestures.bundle import Bundle
from stillheart_core.gestures.language import Features

POOLING = 8  # the offline network halves time three times, so its windows start and end on multiples of this
OFFLINE_CHUNK = 256 * POOLING


def pad_for_pooling(inputs: Features) -> Features:
    """Return the frames, with the last one repeated up to a multiple of POOLING."""
    return np.pad(inputs, ((0, -len(inputs) % POOLING), (0, 0)), mode="edge")


class Temporal:
    """A stream gives the outputs of the whole sequence, from overlapping windows in bounded memory."""

    def __init__(self, bundle: Bundle) -> None:
        self._session = bundle.open_part("tcn").session
        self._past, self._future = bundle.description["context"]
        self._chunk = OFFLINE_CHUNK if self._future else 1
        self._inputs = np.zeros((0, self._session.get_inputs()[0].shape[1]), np.float32)
        self._done = 0

    def reset(self) -> None:
        self._inputs, self._done = self._inputs[:0], 0

    def encode_sequence(self, inputs: Features) -> Features:
        """Return frames x lags x log class scores; in version 1, frames x 1 x the last hidden layer."""
        outputs = self._session.run(None, {"inputs": pad_for_pooling(inputs) if self._future else inputs})[0]
        return outputs.reshape(len(outputs), -1, outputs.shape[-1])[: len(inputs)]

    def push(self, inputs: Features) -> Features:
        """Return the outputs of the frames whose context is now complete."""
        self._inputs = np.concatenate([self._inputs, inputs], dtype=np.float32)
        return self._encode_next((len(self._inputs) - self._done - self._future) // self._chunk * self._chunk)

    def finish(self) -> Features:
        return self._encode_next(len(self._inputs) - self._done)

    def _encode_next(self, count: int) -> Features:
        if count <= 0:
            return np.zeros(0, np.float32)
        end = self._done + count
        outputs = self.encode_sequence(self._inputs)[self._done : end]
        self._done = min(end, self._past)
        self._inputs = self._inputs[end - self._done :]
        return outputs
