import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from stillheart_core.bridge.ramp import Ramp
from stillheart_core.control.virtual_tool import PathPoint, VirtualTool
from stillheart_core.geometry import Pose, compose_poses, compute_rotation_angle, invert_pose
from stillheart_core.plant import Plant

vectors = st.tuples(*[st.floats(-2, 2)] * 3)
poses = st.builds(Pose, vectors, vectors.map(lambda v: tuple(Rotation.from_rotvec(v).as_quat())))


def matrix(pose):
    top = np.column_stack([Rotation.from_quat(pose.orientation).as_matrix(), pose.position])
    return np.vstack([top, (0, 0, 0, 1)])


@given(poses, poses)
def test_poses_compose_as_matrices_do(a, b):
    assert matrix(compose_poses(invert_pose(a), b)) == pytest.approx(
        np.linalg.solve(matrix(a), matrix(b)), abs=1e-9
    )
    turn = Rotation.from_quat(a.orientation).inv() * Rotation.from_quat(b.orientation)
    assert compute_rotation_angle(a.orientation, b.orientation) == pytest.approx(turn.magnitude(), abs=1e-7)


@given(st.lists(vectors, min_size=1, max_size=10))
def test_the_virtual_tool_is_the_plant_at_any_past_time(forces):
    plant, offset, velocity, offsets = Plant(), np.zeros(3), np.zeros(3), []
    tool = VirtualTool(plant, 0.0, (1.0, 2.0, 3.0))
    for k, force in enumerate(forces):
        tool.apply_force(0.04 * k, force)
        offsets.append(plant.step(offset, velocity, np.array(force), 0.01)[0])
        offset, velocity = plant.step(offset, velocity, np.array(force), 0.04)
    path = [tool.compute_state(0.04 * k + 0.01).position for k in range(len(forces))]
    assert np.subtract(path, (1, 2, 3)) == pytest.approx(np.array(offsets), abs=1e-12)


@given(vectors, vectors, st.floats(0.01, 0.99))
def test_a_ramps_velocity_and_acceleration_are_its_derivatives(origin, force, time):
    tool, ramp, step = VirtualTool(Plant(), 0.0, (0.0, 0.0, 0.0)), Ramp(0.0, 1.0, origin), 1e-5
    tool.apply_force(0.0, force)
    before, here, after = (
        np.array(ramp.blend_goal(t, tool.compute_state(t))) for t in (time - step, time, time + step)
    )
    assert (after - before)[:2] / (2 * step) == pytest.approx(here[1:], abs=1e-5)
    assert ramp.blend_goal(0.0, tool.compute_state(0.0)) == PathPoint(origin, (0, 0, 0), (0, 0, 0))
