"""The paper's tool: a mass, a damper and a spring on each axis (equations 4 to 6), stepped exactly."""

from __future__ import annotations

import cmath
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from stillheart_core.settings import Settings, define_setting

if TYPE_CHECKING:
    from stillheart_core.arrays import Floats

RATE_HZ = 25.0
PERIOD = 1 / RATE_HZ


@dataclass(frozen=True)
class Plant(Settings):
    """The defaults are the reference plant. Offsets are measured from the spring's rest position."""

    mass: float = define_setting(1.0, "mass of the tool, kg", (0.01, 100.0))
    damping: float = define_setting(10.0, "damping, N s/m", (0.0, 1000.0))
    stiffness: float = define_setting(50.0, "stiffness about the rest position, N/m", (0.1, 10000.0))
    max_force: float = define_setting(5.0, "largest force on each axis, N", (0.1, 50.0))

    def compute_transition(self, dt: float) -> tuple[float, float, float, float, float, float]:
        """(xx, xv, xf, vx, vv, vf): after `dt` s under force f, the offset is xx x + xv v + xf f; v alike."""
        decay = self.damping / (2 * self.mass)
        spring = self.stiffness / self.mass
        # A complex root covers the under- and the overdamped case with one formula.
        root = cmath.sqrt(decay * decay - spring)
        slow, fast = cmath.exp((root - decay) * dt), cmath.exp((-root - decay) * dt)
        even = (slow + fast).real / 2
        odd = ((slow - fast) / (2 * root)).real if abs(root * dt) > 1e-6 else dt * math.exp(-decay * dt)
        xx = even + decay * odd
        return xx, odd, (1 - xx) / self.stiffness, -spring * odd, even - decay * odd, odd / self.mass

    def step(self, offset: Floats, velocity: Floats, force: Floats, dt: float) -> tuple[Floats, Floats]:
        """Offset and velocity after `force`, saturated, is held for `dt` s. Any array shape works."""
        xx, xv, xf, vx, vv, vf = self.compute_transition(dt)
        force = force.clip(-self.max_force, self.max_force)
        return xx * offset + xv * velocity + xf * force, vx * offset + vv * velocity + vf * force
