"""Corrupted input sequences for an engaged bridge, and a check of every set-point that comes out."""

import math
import random
from itertools import pairwise

from support.scenario import BRIDGE

from stillheart_core.bridge.bridge import Bridge
from stillheart_core.bridge.gate import State
from stillheart_core.bridge.supervision import Supervision
from stillheart_core.control.command import Command
from stillheart_core.control.reasons import Fault, Reason
from stillheart_core.geometry import Pose, add_vectors, is_valid_pose
from stillheart_core.timing.liveness import Timing

DOWN = (math.sqrt(0.5), math.sqrt(0.5), 0.0, 0.0)
FRAME = "PSM1_base"
INVALID_VALUES = (math.nan, math.inf, -math.inf, 1e9, -135.0, 0.3, 0.02, 0.0)
ROUNDING = 1e-9
# Checks that would end a sequence early are as lax as they can be set, and the workspace is a tight one.
SETTINGS = BRIDGE.replace_values(
    {
        "envelope.min_motion": 0.0,
        "envelope.tolerance": 0.02,
        "max_stand_off": 0.008,
        "teleoperation.align": False,
        "following_tolerance": 0.01,
        "lost_error": 0.02,
        "teleoperation.scale": 1.0,
        "limits.lowest": (-0.012, -0.012, -0.135),
        "limits.highest": (0.012, 0.012, -0.09),
    }
)


def run_sequence(seed, step_count=40):
    """The set-points sent, and the tool's path as (time, position)."""
    rng, supervision = random.Random(seed), Supervision()
    bridge = Bridge(SETTINGS, supervision)
    pivot = (rng.uniform(-0.01, 0.01), rng.uniform(-0.01, 0.01), rng.uniform(-0.13, -0.11))
    target, master = add_vectors(pivot, (0.0, 0.0, -0.0152)), (0.0, 0.0, 0.0)
    now, corruption_rate, setpoints, path = 100.0, 0.0, [pivot], []
    sample_time, may_corrupt = 0.0, False

    def corrupt_vector(vector, spread=0.0):
        vector = [part + rng.uniform(-spread, spread) for part in vector]
        if rng.random() < corruption_rate:
            vector[rng.randrange(len(vector))] = rng.choice(INVALID_VALUES)
        return tuple(vector)

    def draw_timing():
        age = rng.choice((-5.0, 5.0, now, 0.05)) if rng.random() < corruption_rate else 0.0
        return Timing(now, now - age, age)

    def feed_arm():
        """Two corrupt samples in a row, or too high a rate, would look like a moving base."""
        nonlocal sample_time, may_corrupt
        if now - sample_time > 0.003:
            sample_time, may_corrupt, true = (
                now,
                not may_corrupt,
                (Timing(now, now, 0.0), FRAME, Pose(pivot, DOWN)),
            )
            bridge.handle_arm_pose(
                *(
                    (draw_timing(), FRAME, Pose(corrupt_vector(pivot), corrupt_vector(DOWN)))
                    if may_corrupt
                    else true
                ),
                local=False,
            )
            bridge.handle_arm_pose(*true, local=True)

    def feed_inputs(force):
        feed_arm()
        supervision.handle_watchdog(now, False)
        bridge.handle_target(draw_timing(), FRAME, corrupt_vector(target, 0.01 * corruption_rate))
        forecast = corrupt_vector(target, 0.2 * corruption_rate) + corrupt_vector(
            target, 0.2 * corruption_rate
        )
        valid_for = rng.choice((0.001, 0.05)) if corruption_rate else 0.05
        plan = corrupt_vector((0.0, 0.0, 0.0), 5.0) if corruption_rate else force
        command = Command("fuzz", 1, force, plan, valid_for, 0.04, forecast, (0.0, 0.0))
        bridge.handle_command(draw_timing(), command)

    bridge.handle_operating_state("ENABLED", True, False)
    supervision.handle_pedal(draw_timing(), True)
    # The master is followed only once the envelope is learned, which one sequence in eight waits for.
    while not (bridge.state is State.ENGAGED if seed % 8 else bridge.teleoperation.active):
        now += 0.035
        feed_inputs((0.0, 0.0, 0.0))
        bridge.engage(now)
        if pose := bridge.step(now).pose:
            setpoints.append(pose.position)
            path.append((now, bridge.build_report(now).pose.position))
        assert now < 107, bridge.find_fault(now)

    corruption_rate, push = rng.choice((0.001, 0.02, 0.1)), (0.0, 0.0, 0.0)
    for _ in range(step_count):
        now += rng.choice((0.004, 0.004, 0.004, 0.0005, 0.012, 0.05))
        if rng.random() < 0.2:
            push = tuple(rng.choice((-5.0, 0.0, 5.0)) for _ in range(3))
        if rng.random() < 0.7:
            feed_inputs(corrupt_vector(push) if rng.random() < 0.2 else push)
        if rng.random() < 0.3:
            master = (
                add_vectors(master, corrupt_vector((0.0, 0.0, 0.0), 0.015))
                if math.hypot(*master) < 1
                else (0.0, 0.0, 0.0)
            )
            bridge.teleoperation.handle_master_pose(draw_timing(), Pose(master, corrupt_vector(DOWN, 0.0003)))
        if rng.random() < 0.01:
            bridge.stop(now, Fault(Reason.RELEASED))
        if pose := bridge.step(now).pose:
            assert is_valid_pose(pose)
            setpoints.append(pose.position)
            pivot = bridge.build_report(now).pose.position
            path.append((now, pivot))
    return setpoints, path


def find_violations(seed):
    """The limits that sequence `seed` broke."""
    setpoints, path = run_sequence(seed)
    limits, violations = SETTINGS.limits, set()
    for point in setpoints + [position for _, position in path]:
        corners = zip(limits.lowest, point, limits.highest, strict=True)
        if not all(low - ROUNDING <= value <= high + ROUNDING for low, value, high in corners):
            violations.add("workspace")
    if any(math.dist(a, b) > limits.step + ROUNDING for a, b in pairwise(setpoints)):
        violations.add("step")
    # After a late tick the tool moves as in one tick of 20 ms, which is slower than the clock would allow.
    moves = [(min(t - s, 0.02), a, b) for (s, a), (t, b) in pairwise(path)]
    rates = [(dt, [(y - x) / dt for x, y in zip(a, b, strict=True)]) for dt, a, b in moves]
    if any(abs(part) > limits.speed + 1e-6 for _, rate in rates for part in rate):
        violations.add("speed")
    for (_, before), (dt, after) in pairwise(rates):
        if any(abs(y - x) > limits.acceleration * dt + 1e-6 for x, y in zip(before, after, strict=True)):
            violations.add("acceleration")
    return violations
