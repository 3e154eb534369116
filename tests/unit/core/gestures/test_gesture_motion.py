from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.synthetic_gestures import generate_trial, record_compensation

from stillheart_core.errors import StillheartError
from stillheart_core.gestures.arms import compute_compensation
from stillheart_core.gestures.bundle import load_bundle, require_live_inputs
from stillheart_core.gestures.camera import suturing_video
from stillheart_core.gestures.live_inputs import LiveInputs, select_arms
from stillheart_core.gestures.motion_features import MotionEncoder
from stillheart_core.gestures.settings import ExtractorSettings

ENCODER = MotionEncoder(10.0, 0.0)
ROWS = generate_trial(0, 5)[0][::3]


@settings(max_examples=10)
@given(st.lists(st.floats(-0.2, 0.2), min_size=3, max_size=3))
def test_features_ignore_the_tasks_position_and_the_quaternions_sign(shift):
    moved = (ROWS + np.tile([*shift, 0, 0, 0, 0, 0], 2)) * np.tile([1, 1, 1, -1, -1, -1, -1, 1], 2)
    for compute in (ENCODER.compute_features, ENCODER.compute_descriptors):
        assert np.allclose(compute(moved), compute(ROWS), atol=1e-4)


@pytest.mark.parametrize("index", [0, 7, 310, 370])
def test_a_frames_features_depend_only_on_its_history(index):
    window = ROWS[max(0, index - ENCODER.get_history()) : index + 1]
    for compute in (ENCODER.compute_features, ENCODER.compute_descriptors):
        assert np.allclose(compute(window)[-1], compute(ROWS)[index], atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(("bridge", "max_fraction"), [({}, 0.1), ({"amplitude": 0.002}, 0.6)])
def test_subtracting_the_compensation_removes_the_heartbeat(bridge, max_fraction):
    reports, displacements = record_compensation("heart", 4, bridge)
    compensations = np.array(
        [compute_compensation(r.state, *r.pose, r.tip_offset, r.offset, r.rest_position) for _, r in reports]
    )
    speed, residual_speed = (
        np.linalg.norm(each[5:] - each[:-5], axis=1).mean()
        for each in (displacements, displacements - compensations)
    )
    assert residual_speed < max_fraction * speed


def build_fused_bundle(arms):
    bundle = load_bundle()
    bundle.arms, bundle.description["input_width"] = arms, 64 + (8 * len(arms) or 5)
    return bundle


def test_video_frames_wait_for_the_arms_and_take_their_state_at_capture():
    inputs = LiveInputs(build_fused_bundle(["PSM1"]), ExtractorSettings())
    inputs.handle_image(10.05, next(suturing_video(100))[0])
    for stamp in (10.0, 0.0, 10.2):
        assert inputs.take_rows() == []
        inputs.arms["PSM1"].append("poses", stamp, (stamp, 0, 0, 0, 0, 0, 1))
        inputs.arms["PSM1"].append("jaws", stamp, (0.5,))
        inputs.arms["PSM1"].append("compensations", stamp, (10, stamp - 10, 0))
    [(stamp, row)] = inputs.take_rows()
    assert stamp == 10.05
    assert row[64:] == pytest.approx([0.05, -0.05, 0, 0, 0, 0, 1, 0.5])


def test_a_model_whose_inputs_are_missing_is_refused():
    require_live_inputs("suturing", has_video=True, arm_count=0)
    with pytest.raises(StillheartError, match="the graph has no camera"):
        require_live_inputs("suturing", has_video=False, arm_count=2)
    with pytest.raises(StillheartError, match="PSM1 and PSM2, but the graph has those of 1"):
        build_fused_bundle(["PSM1", "PSM2"]).require_live_inputs(True, 1)
    with pytest.raises(StillheartError, match="5 table columns that no topic carries"):
        LiveInputs(build_fused_bundle([]), ExtractorSettings())


def test_arms_default_to_the_models_or_else_the_graphs():
    one, two = (SimpleNamespace(name="m", arms=arms) for arms in (["PSM1"], ["PSM1", "PSM2"]))
    assert select_arms(one, ExtractorSettings(arm="PSM3")) == ("PSM3",)
    assert select_arms(two, ExtractorSettings(arm="PSM2", other_arms=("PSM1",))) == ("PSM1", "PSM2")
    with pytest.raises(StillheartError, match="has 1 arms"):
        select_arms(two, ExtractorSettings(kinematics_arms=("PSM3",)))
