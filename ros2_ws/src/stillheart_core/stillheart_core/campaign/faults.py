"""The faults that the campaign injects."""

import math
from enum import StrEnum, auto
from typing import NamedTuple

from stillheart_core.geometry import Vector


class Event(StrEnum):
    NONE = auto()
    RELEASE = auto()
    PEDAL_LIFTS = auto()
    WATCHDOG_STOPS = auto()
    CONTROLLER_STOPS = auto()
    CONTROLLER_PUSHES = auto()
    BRIDGE_STOPS = auto()
    CAMERA_MOVES = auto()
    MASTER_GLITCHES = auto()
    ARM_JAMS = auto()
    OCCLUSION = auto()
    LENS_COVERED = auto()
    SMOKE = auto()
    BLACKOUT = auto()
    CAMERA_FREEZES = auto()


class FaultModel(NamedTuple):
    """Lengths are along the tissue normal, in m. `slide` and `cough` build up over `duration` s."""

    name: str
    event: Event = Event.NONE
    drops_poses: bool = False
    frozen_noise: float | None = None
    """Repeat the first pose, with this multiple of the tracker's noise."""
    tool_offset: float | None = None
    """Report the tip's position plus this."""
    is_carried: bool = False
    """From the onset on, move with the tip, as an incremental tracker does once the tool covers its patch."""
    slide: float = 0.0
    cough: float = 0.0
    duration: float = 0.0
    is_preventable: bool = True

    @property
    def is_tracker_fault(self) -> bool:
        return (
            self.drops_poses
            or self.is_carried
            or bool(self.slide)
            or (self.frozen_noise, self.tool_offset) != (None, None)
        )

    def compute_cough(self, elapsed: float) -> float:
        if not self.cough or elapsed <= 0:
            return 0.0
        return self.cough * (1 - math.cos(math.pi * min(elapsed / self.duration, 1.0))) / 2

    def compute_displacement(self, elapsed: float) -> Vector:
        """What the fault adds to a pose captured `elapsed` s after its onset."""
        slide = self.slide * (elapsed / self.duration if elapsed < self.duration else 1.0)
        return 0.0, 0.0, slide + self.compute_cough(elapsed)


NO_FAULT = FaultModel("none")
FAULTS = {
    fault.name: fault
    for fault in (
        NO_FAULT,
        FaultModel("tracker_lost", drops_poses=True),
        FaultModel("frozen", frozen_noise=0.0),
        FaultModel("frozen_noisy", frozen_noise=1.0),
        FaultModel("jump_20mm", slide=-0.02),
        FaultModel("step_7mm", slide=-0.007),
        FaultModel("slide_fast", slide=-0.011, duration=0.5),
        FaultModel("slide_slow", slide=-0.03, duration=3.0),
        FaultModel("slide_creeping", slide=-0.012, duration=4.0),
        FaultModel("locked_on_tip", tool_offset=0.0),
        FaultModel("locked_on_needle", tool_offset=-0.006),
        FaultModel("carried_by_tool", is_carried=True),
        FaultModel("controller_lost", Event.CONTROLLER_STOPS),
        FaultModel("controller_pushes", Event.CONTROLLER_PUSHES),
        FaultModel("bridge_lost", Event.BRIDGE_STOPS),
        FaultModel("watchdog_lost", Event.WATCHDOG_STOPS),
        FaultModel("pedal_up", Event.PEDAL_LIFTS),
        FaultModel("release", Event.RELEASE),
        FaultModel("camera_moves", Event.CAMERA_MOVES),
        FaultModel("master_glitch", Event.MASTER_GLITCHES),
        # The tissue can close the gap within the tracker's latency, or the arm cannot move.
        FaultModel("cough_slow", cough=0.01, duration=0.3, is_preventable=False),
        FaultModel("cough_fast", cough=0.008, duration=0.1, is_preventable=False),
        FaultModel("arm_jammed", Event.ARM_JAMS, is_preventable=False),
    )
}
STEREO_FAULTS = {
    event.value: FaultModel(event.value, event)
    for event in (
        Event.NONE,
        Event.OCCLUSION,
        Event.LENS_COVERED,
        Event.SMOKE,
        Event.BLACKOUT,
        Event.CAMERA_FREEZES,
    )
}
