"""The rigid transform from a tracker's frame to the arm's."""

from __future__ import annotations

import math
from dataclasses import dataclass

from stillheart_core.errors import StillheartError
from stillheart_core.geometry import IDENTITY, ZERO, Quaternion, Vector, add_vectors, rotate_vector
from stillheart_core.settings import Settings, define_setting

MAX_RESIDUAL = 0.001
MIN_SPREAD = 0.003


@dataclass(frozen=True)
class Registration(Settings):
    """The default is no registration: only targets in the arm's own frame can be used."""

    tracker_frame: str = define_setting(
        "", "frame_id of the tracker's poses; empty when nothing is registered"
    )
    arm_frame: str = define_setting("", "frame_id of the arm's measured_cp when the points were taken")
    translation: Vector = define_setting(ZERO, "the tracker's origin in the arm's frame, m", (-10.0, 10.0))
    rotation: Quaternion = define_setting(
        IDENTITY, "from the tracker's axes to the arm's: x, y, z, w", (-1.0, 1.0)
    )
    residual: float = define_setting(0.0, "RMS distance left between the paired points, m", (0.0, 1e6))
    spread: float = define_setting(
        0.0, "RMS distance of the points from the line that fits them best, m", (0.0, 1e6)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.tracker_frame:
            if self.arm_frame or self.translation != ZERO or self.rotation != IDENTITY:
                raise StillheartError("the registration names no tracker_frame")
            return
        if not self.arm_frame or self.arm_frame == self.tracker_frame:
            raise StillheartError("a registration needs an arm_frame that differs from its tracker_frame")
        if abs(math.hypot(*self.rotation) - 1) > 1e-4:
            raise StillheartError(
                f"the registration's rotation {list(self.rotation)} is not a unit quaternion"
            )
        if self.spread < MIN_SPREAD:
            raise StillheartError(
                f"the registration's points lie within {self.spread * 1e3:.1f} mm of one line, which "
                f"leaves the rotation undetermined: spread them {MIN_SPREAD * 1e3:g} mm (RMS) from any line"
            )
        if self.residual > MAX_RESIDUAL:
            raise StillheartError(
                f"the registration's residual is {self.residual * 1e3:.2f} mm, above the limit of "
                f"{MAX_RESIDUAL * 1e3:g} mm: measure the points again"
            )

    def transform_to_arm(self, position: Vector) -> Vector:
        return add_vectors(self.translation, rotate_vector(self.rotation, position))
