"""The combinations of heart, tracker and controller that a campaign runs."""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from stillheart_core.arm.lead import ArmModel
from stillheart_core.arm.simulated import ArmSettings
from stillheart_core.bridge.limiter import Limits
from stillheart_core.bridge.settings import BridgeSettings
from stillheart_core.campaign.faults import FAULTS, STEREO_FAULTS
from stillheart_core.campaign.hearts import build_default_hearts
from stillheart_core.campaign.runner import DURATION, Setup
from stillheart_core.campaign.scenario import UP
from stillheart_core.control.control_loop import ControlSettings
from stillheart_core.errors import StillheartError, build_unknown_name_error
from stillheart_core.geometry import ZERO
from stillheart_core.motion import Motion
from stillheart_core.simulation.sensing import TrackerModel

CONTROLLERS = ("predictive", "td3_lstm", "pd")
TRACKERS = (
    TrackerModel(),
    TrackerModel(rate_hz=100.0, delay=0.06, jitter=0.002),
    TrackerModel(rate_hz=30.0, delay=0.12, jitter=0.005, dropout=0.02),
    TrackerModel(rate_hz=15.0, delay=0.2),
)
SHAFT_ANGLES = (0.0, 35.0, 68.0)


def plan_campaign(
    motions: Sequence[Motion],
    trackers: Sequence[TrackerModel],
    controls: Sequence[ControlSettings],
    bridge: BridgeSettings,
    arm_model: ArmModel,
    *,
    fault_names: Sequence[str] = (),
    sample_count: int = 0,
    is_stereo: bool = False,
    seed: int = 0,
) -> list[Setup]:
    """Every combination, at a random shaft angle. With no `motions`, the default hearts.

    `motions` are in the arm's frame. `arm_model` describes the simulated arm.
    """
    known_faults = STEREO_FAULTS if is_stereo else FAULTS
    for name in fault_names:
        if name not in known_faults:
            raise build_unknown_name_error("fault", name, known_faults)
    faults = tuple(known_faults[name] for name in dict.fromkeys(fault_names or known_faults))
    latency, delay = bridge.target.stamp_delay, min(tracker.delay for tracker in trackers)
    if latency > delay:
        raise StillheartError(
            f"target.latency ({latency:g} s) exceeds the tracker's delay ({delay:g} s); set --delay"
        )
    hearts = [_rotate_upright(motion, bridge) for motion in motions] or list(
        build_default_hearts(DURATION, seed)
    )
    # What describes the lab's arm and its placement gives way to the simulated scene.
    limits = dataclasses.replace(bridge.limits, lowest=Limits.lowest, highest=Limits.highest)
    bridge = dataclasses.replace(
        bridge, tissue_normal=UP, lateral_offset=ZERO, arm_model=arm_model, limits=limits
    )
    arm, rng = ArmSettings(homed=True, plant=bridge.plant), np.random.default_rng(seed)
    setups = [
        Setup(
            heart,
            tracker,
            control,
            bridge,
            arm,
            shaft_angle=0.0 if is_stereo else float(rng.choice(SHAFT_ANGLES)),
            seed=int(rng.integers(2**31)),
            faults=faults,
            works_at_tissue=not is_stereo and tracker is trackers[0] and control is controls[0],
            is_stereo=is_stereo,
        )
        for heart, tracker, control in itertools.product(hearts, trackers, controls)
    ]
    return [setups[index] for index in sorted(rng.permutation(len(setups))[: sample_count or None])]


def _rotate_upright(motion: Motion, bridge: BridgeSettings) -> Motion:
    """The first `DURATION` s of `motion`, with `tissue_normal` turned to +z."""
    rotation = Rotation.align_vectors([UP], [bridge.tissue_normal])[0]
    positions = rotation.apply(motion.positions[: round(DURATION * motion.rate_hz) + 1].copy())
    return Motion(motion.name, motion.rate_hz, positions, motion.source)
