"""The positions of the simulated heart and arms."""

import math
from typing import Any

from stillheart_core.geometry import Vector
from stillheart_core.motion.signal import Motion

HEART_POSITION: Vector = (0.0, 0.0, -0.1297)
"""6 mm under the tip of the first arm at home, m."""
PLACEMENT_WINDOW = 10.0
"""The tool waits at home for less than this, s."""

_TIP_DEPTH, _TIP_SPACING, _TILT = 0.1237, 0.015, math.radians(25)
SECOND_ARM_PARAMETERS: dict[str, dict[str, Any]] = {
    "dvrk_sim": {
        "base_frame": "PSM1_base",
        "base_position": (
            -_TIP_SPACING - _TIP_DEPTH * math.sin(_TILT),
            0.0,
            _TIP_DEPTH * (math.cos(_TILT) - 1),
        ),
        "base_orientation": (0.0, -math.sin(_TILT / 2), 0.0, math.cos(_TILT / 2)),
    },
    "dvrk_bridge": {"lateral_offset": (-_TIP_SPACING, 0.0, 0.0)},
    "scripted_operator": {"works_clutch": False},
}
"""By executable. The second tip is 15 mm beside the first, and its shaft leans 25 degrees away from it."""


def position_motion(motion: Motion, position: Vector = HEART_POSITION) -> Motion:
    """Return `motion` translated so that its highest point within `PLACEMENT_WINDOW` is at `position`."""
    initial = motion.positions[: round(PLACEMENT_WINDOW * motion.rate_hz)]
    translated = motion.positions - initial[initial[:, 2].argmax()] + position
    return Motion(motion.name, motion.rate_hz, translated, motion.source)
