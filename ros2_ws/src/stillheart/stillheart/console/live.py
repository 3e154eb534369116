"""A running graph as a source of frames, and the rules for the commands that a page sends to it."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any

from stillheart.console.frames import COMMANDED_STATES, PLOT_DURATION, SAMPLE_PERIOD, Frame
from stillheart.console.protocol import Command, Engage, Reply, SelectTarget, SimulationChange

MAX_COMMAND_AGE = 2.0
"""Engage and target selection are refused if the frame that the operator saw is older than this, s."""


class LiveSource:
    """`send_command` passes an accepted command to the graph. All methods run on the server's event loop."""

    def __init__(self, simulated: bool, send_command: Callable[[Command], Awaitable[Reply]]) -> None:
        self.description: dict[str, Any] = {"mode": "live", "simulated": simulated}
        self._send_command = send_command
        self._samples: deque[dict[str, Any]] = deque(maxlen=round(PLOT_DURATION / SAMPLE_PERIOD))
        self._frame: Frame | None = None
        self._frame_available = asyncio.Event()

    def add_data(self, frame: Frame | None, samples: list[dict[str, Any]]) -> None:
        for sample in samples:
            if self._samples and sample["time"] < self._samples[-1]["time"]:
                self._samples.clear()
            self._samples.append(sample)
        if frame:
            self._frame = frame
            self._frame_available.set()

    async def get_frame(self, time: float, previous: Frame | None) -> Frame:
        # Frames are built only while a page is open, so a new page waits for a new frame.
        previous = previous or self._frame
        while self._frame is None or self._frame is previous:
            self._frame_available.clear()
            await self._frame_available.wait()
        return self._frame

    def get_samples(self, start: float, end: float) -> list[dict[str, Any]]:
        return [sample for sample in self._samples if start < sample["time"] <= end]

    async def execute_command(self, command: Command) -> Reply:
        refusal = self._find_refusal(command)
        return Reply(False, refusal) if refusal else await self._send_command(command)

    def _find_refusal(self, command: Command) -> str | None:
        content = self._frame.content if self._frame else {"arms": [], "choices": {}}
        # A request can wait in the socket while this process is stalled, and must not move the arm later.
        if isinstance(command, Engage | SelectTarget) and not (
            0 <= time.monotonic() - command.issued <= MAX_COMMAND_AGE
        ):
            return f"the page's data was older than {MAX_COMMAND_AGE:g} s; try again"
        match command:
            case Engage(arm=name) if name not in (arm["name"] for arm in content["arms"]):
                return f"unknown arm {name!r}"
            case SelectTarget() if any(arm["state"] in COMMANDED_STATES for arm in content["arms"]):
                return "release the arm before selecting another target"
            case SimulationChange() if command.name not in content["choices"].get(command.type, ()):
                return f"this graph offers no {command.type} {command.name!r}"
        return None
