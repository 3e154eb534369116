"""The requests that a page sends over its WebSocket, and the frames that answer them."""

import struct
from typing import Annotated, Any, Literal, NamedTuple, Protocol

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter
from pydantic_core import to_json

from stillheart.console.frames import PLOT_DURATION, Frame


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class FrameRequest(_Request):
    type: Literal["frame"]
    time: float = 0.0
    """The playback position. A live graph ignores it."""


class Release(_Request):
    type: Literal["release"]


class Engage(_Request):
    type: Literal["engage"]
    arm: str
    issued: float
    """The `issued` field of the frame that the operator saw."""


class SelectTarget(_Request):
    type: Literal["select_target"]
    u: float
    v: float
    issued: float


class SimulationChange(_Request):
    type: Literal["fault", "motion", "controller"]
    name: str


Command = Release | Engage | SelectTarget | SimulationChange
REQUEST: TypeAdapter[FrameRequest | Command] = TypeAdapter(
    Annotated[FrameRequest | Command, Field(discriminator="type")]
)


class Reply(NamedTuple):
    success: bool
    message: str


class FrameSource(Protocol):
    """A running graph or a bag. The methods run on the server's event loop."""

    description: dict[str, Any]

    async def get_frame(self, time: float, previous: Frame | None) -> Frame: ...

    def get_samples(self, start: float, end: float) -> list[dict[str, Any]]:
        """Return the plots' samples after `start`, up to and including `end`."""
        ...

    async def execute_command(self, command: Command) -> Reply: ...


def encode_frame(source: FrameSource, frame: Frame, previous: Frame | None) -> bytes:
    """Return the JSON's length as a big-endian uint32, the JSON, then each image that has changed."""
    start = frame.time - PLOT_DURATION
    is_continuous = previous is not None and start <= previous.time <= frame.time
    images = {
        view: data
        for view, data in frame.images.items()
        if previous is None or previous.images.get(view) != data
    }
    additions = {
        "is_continuous": is_continuous,
        "samples": source.get_samples(previous.time if previous and is_continuous else start, frame.time),
        "image_sizes": {view: len(data) for view, data in images.items()},
    }
    header = to_json(frame.content | additions, inf_nan_mode="null", fallback=float)
    return b"".join([struct.pack(">I", len(header)), header, *images.values()])
