"""The simulated joints and their servos.

Gains, effort limits and tolerances are those of jhu-dvrk/sawIntuitiveResearchKit 2.4.0. Friction and the
insertion mass come from one identified arm (Wang et al., arXiv:1902.10875).
"""

from collections.abc import Sequence
from math import copysign, exp
from typing import NamedTuple

from stillheart_core.arm.kinematics import LOWER, UPPER
from stillheart_core.plant import Plant

TICK = 1e-4
"""The simulator counts time in whole ticks of this length, s."""
MAX_STEP_TICKS = 40
FINE_STEP_TICKS = 5


class Drive(NamedTuple):
    kp: float
    kd: float
    max_effort: float
    coulomb: float
    viscous: float


DRIVES = (
    Drive(120.0, 6.0, 3.316, 0.050, 0.091),
    Drive(120.0, 5.0, 3.316, 0.067, 0.218),
    Drive(6000.0, 200.0, 9.878, 0.45, 1.20),
)
TOLERANCES = {"2.3": (0.349066, 0.349066, 0.02), "2.4": (0.5, 0.5, 0.05)}
DISC_TOLERANCE = 0.6
WRIST_LAG = 0.09 / 6.0
WRIST_DECAY = [exp(-ticks * TICK / WRIST_LAG) for ticks in range(MAX_STEP_TICKS + 1)]


def compute_max_disc_error(goal: Sequence[float], wrist: Sequence[float]) -> float:
    """The largest error of the four drive discs, rad, given roll, wrist pitch, wrist yaw and jaw."""
    roll, pitch, yaw, jaw = (a - b for a, b in zip(goal, wrist, strict=True))
    second = pitch / 1.0186
    last_two = (abs(yaw + 0.8306 * second) / 0.6089 + abs(jaw) / 1.2177) / 2
    return max(abs(roll) / 1.5632, abs(second), last_two)


def clip_to_joint_limits(goal: Sequence[float]) -> list[float]:
    return [
        low if q < low else high if q > high else q for q, low, high in zip(goal, LOWER, UPPER, strict=False)
    ]


class Joint:
    """Yaw, pitch or insertion: an inertia with friction, under a PD servo or a given effort."""

    def __init__(self, index: int, inertia: float, position: float) -> None:
        self.position = self.goal = position
        self.velocity = self.goal_velocity = 0.0
        self._kp, self._kd, self._max_effort, self._coulomb, self._viscous = DRIVES[index]
        self._inertia = inertia
        self._position_limits = LOWER[index], UPPER[index]
        servo = Plant(mass=inertia, damping=self._kd + self._viscous, stiffness=self._kp)
        self._transitions = [servo.compute_transition(ticks * TICK) for ticks in range(MAX_STEP_TICKS + 1)]

    def compute_servo_effort(self) -> float:
        return self._kp * (self.goal - self.position) + self._kd * (self.goal_velocity - self.velocity)

    def limit_effort(self, effort: float) -> float:
        return max(-self._max_effort, min(self._max_effort, effort))

    def step_servo(self, ticks: int) -> None:
        """Run the servo. The step is exact unless the joint reverses or the motor saturates within it."""
        offset, velocity, friction = self.position - self.goal, self.velocity, self._coulomb
        feedforward = self._kd * self.goal_velocity
        effort = feedforward - self._kp * offset - self._kd * velocity
        if velocity == 0.0 and -friction <= effort <= friction:
            return
        direction = velocity or effort
        if -self._max_effort <= effort <= self._max_effort:
            xx, xv, xf, vx, vv, vf = self._transitions[ticks]
            feedforward = feedforward - friction if direction > 0.0 else feedforward + friction
            next_velocity = vx * offset + vv * velocity + vf * feedforward
            if next_velocity * direction > 0.0:
                self.position = self.goal + xx * offset + xv * velocity + xf * feedforward
                self.velocity = next_velocity
                return
        if ticks <= FINE_STEP_TICKS:
            self.apply_effort(effort, ticks)
        else:
            self.step_servo(ticks // 2)
            self.step_servo(ticks - ticks // 2)

    def apply_effort(self, effort: float, ticks: int) -> None:
        """Apply a constant effort. Friction can stop the joint but never reverse it."""
        rate = ticks * TICK / self._inertia
        frictionless_velocity = self.velocity + rate * (
            self.limit_effort(effort) - self._viscous * self.velocity
        )
        next_velocity = copysign(
            max(0.0, abs(frictionless_velocity) - rate * self._coulomb), frictionless_velocity
        )
        position = self.position + ticks * TICK * (self.velocity + next_velocity) / 2
        self.position = max(self._position_limits[0], min(self._position_limits[1], position))
        self.velocity = next_velocity if self.position == position else 0.0
