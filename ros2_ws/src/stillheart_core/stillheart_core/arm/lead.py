"""The inverse model of the arm's servos: the set-point that cancels their lag.

A joint q follows its set-point r as  inertia q'' + lag q' + q + friction sign(q') = r(t - delay).
Every term is divided by the servo's stiffness, so all can be measured without knowing a gain.
"""

from dataclasses import dataclass
from math import atan2, hypot
from typing import NamedTuple

from stillheart_core.arm.kinematics import MIN_GOAL_DISTANCE, compute_shaft_end
from stillheart_core.geometry import ZERO, Vector
from stillheart_core.settings import Settings, define_setting

FRICTION_HALF_SPEED = 0.0005
"""The friction term reaches half its size at this speed of the pivot, m/s, so it does not chatter."""
SETPOINT_RATE_HZ = 250.0


class AccelerationStep(NamedTuple):
    """A step in a motion's acceleration, `delay` s from now."""

    delay: float
    change: Vector


@dataclass(frozen=True)
class ArmModel(Settings):
    """Each list is yaw, pitch, insertion. The default lags are the published Kd/Kp of a Classic PSM."""

    lag: Vector = define_setting(
        (0.050, 0.042, 0.033), "servo lag of yaw, pitch and insertion, s", (0.0, 0.15)
    )
    inertia: Vector = define_setting(ZERO, "inertia over servo stiffness of each joint, s^2", (0.0, 0.003))
    friction: Vector = define_setting(
        ZERO, "Coulomb friction over servo stiffness: rad, rad, m", (0.0, 0.002)
    )
    delay: float = define_setting(
        0.003, "from sending a set-point to its effect, half a period included, s", (0.0, 0.05)
    )
    lag_error: float = define_setting(0.0, "added to every lag, to study a misjudged arm, s", (-0.03, 0.03))

    def compute_setpoint(
        self, position: Vector, velocity: Vector, acceleration: Vector, step: AccelerationStep | None = None
    ) -> Vector:
        """Return the pivot's set-point that tracks this motion. All vectors are in the RCM's frame."""
        if velocity == ZERO == acceleration and not step:
            return position
        (x, y, z), (vx, vy, vz), (ax, ay, az) = position, velocity, acceleration
        delay = self.delay
        half = 0.5 * delay
        x, y, z = x + delay * (vx + half * ax), y + delay * (vy + half * ay), z + delay * (vz + half * az)
        vx, vy, vz = vx + delay * ax, vy + delay * ay, vz + delay * az
        if step:
            elapsed, (dx, dy, dz) = max(delay - step.delay, 0.0), step.change
            half = 0.5 * elapsed * elapsed
            # The set-point is held, so it takes the step in proportion to the time that it spends after it.
            fraction = min(max((delay - step.delay) * SETPOINT_RATE_HZ + 0.5, 0.0), 1.0)
            x, y, z = x + half * dx, y + half * dy, z + half * dz
            vx, vy, vz = vx + elapsed * dx, vy + elapsed * dy, vz + elapsed * dz
            ax, ay, az = ax + fraction * dx, ay + fraction * dy, az + fraction * dz
        radius = hypot(x, z)
        if radius < MIN_GOAL_DISTANCE:
            return position
        length = hypot(radius, y)

        # Speeds and accelerations of the pivot in the directions that yaw, pitch and insertion move it.
        sin_yaw, cos_yaw, sin_pitch, cos_pitch = x / radius, -z / radius, -y / length, radius / length
        v_out, a_out = vx * sin_yaw - vz * cos_yaw, ax * sin_yaw - az * cos_yaw
        v1, a1 = vx * cos_yaw + vz * sin_yaw, ax * cos_yaw + az * sin_yaw
        v2, a2 = -v_out * sin_pitch - vy * cos_pitch, -a_out * sin_pitch - ay * cos_pitch
        v3, a3 = v_out * cos_pitch - vy * sin_pitch, a_out * cos_pitch - ay * sin_pitch

        (l1, l2, l3), (m1, m2, m3), (f1, f2, f3), error = (
            self.lag,
            self.inertia,
            self.friction,
            self.lag_error,
        )
        return compute_shaft_end(
            atan2(x, -z) + ((l1 + error) * v1 + m1 * a1) / radius + f1 * v1 / (abs(v1) + FRICTION_HALF_SPEED),
            atan2(-y, radius)
            + ((l2 + error) * v2 + m2 * a2) / length
            + f2 * v2 / (abs(v2) + FRICTION_HALF_SPEED),
            length + (l3 + error) * v3 + m3 * a3 + f3 * v3 / (abs(v3) + FRICTION_HALF_SPEED),
        )
