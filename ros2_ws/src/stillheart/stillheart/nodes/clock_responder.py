"""Answers clock probes, for a machine that runs a lab's tracker or the dVRK but no stillheart node."""

import os

from stillheart.ros.node import PacedNode
from stillheart_core.settings import Settings


class ClockResponder(PacedNode[Settings]):
    def __init__(self) -> None:
        super().__init__(f"clock_responder_{os.getpid()}", Settings())


main = ClockResponder.main

if __name__ == "__main__":
    main()
