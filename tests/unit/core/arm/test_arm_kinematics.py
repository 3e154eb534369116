from math import pi

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from stillheart_core.arm import kinematics
from stillheart_core.geometry import IDENTITY, Pose

LOWER = [-1.5, -0.92, 0.06, -4.5, -1.39, -1.39]
UPPER = [1.5, 0.92, 0.24, 4.5, 1.39, 1.39]
joints = st.tuples(*(st.floats(low, high) for low, high in zip(LOWER, UPPER, strict=True)))


def build_transform(translation, rotation):
    return np.vstack([np.column_stack([rotation, translation]), [0, 0, 0, 1]])


def convert_to_matrix(pose):
    return build_transform(pose.position, Rotation.from_quat(pose.orientation).as_matrix())


def compute_dh_transform(q):
    """The dVRK's own description: modified DH rows of alpha, a, theta, d, then the tip's rotation."""
    result = np.eye(4)
    for alpha, a, theta, d in [
        (pi / 2, 0, q[0] + pi / 2, 0),
        (-pi / 2, 0, q[1] - pi / 2, 0),
        (pi / 2, 0, 0, q[2] - 0.4318),
        (0, 0, q[3], 0.4162),
        (-pi / 2, 0, q[4] - pi / 2, 0),
        (-pi / 2, 0.0091, q[5] - pi / 2, 0),
    ]:
        result = result @ build_transform([a, 0, 0], Rotation.from_euler("x", alpha).as_matrix())
        result = result @ build_transform([0, 0, d], Rotation.from_euler("z", theta).as_matrix())
    return result @ build_transform([0, 0, 0], np.array([[0, -1, 0], [0, 0, 1], [-1, 0, 0]]))


def test_check_values():
    straight = convert_to_matrix(kinematics.compute_forward_kinematics([0, 0, 0.12, 0, 0, 0]))
    assert straight[:3] == pytest.approx(np.array([[0, 1, 0, 0], [1, 0, 0, 0], [0, 0, -1, -0.1135]]))
    bent = kinematics.compute_forward_kinematics([0.3, -0.2, 0.15, 0.5, 0.4, -0.3])
    assert bent.position == pytest.approx((0.03991, 0.02532, -0.13478), abs=6e-6)


@given(joints)
def test_forward_equals_the_dh_chain(q):
    assert convert_to_matrix(kinematics.compute_forward_kinematics(q)) == pytest.approx(
        compute_dh_transform(q), abs=1e-12
    )


@given(joints)
def test_inverse_kinematics_inverts_forward_kinematics(q):
    assert kinematics.solve_inverse_kinematics(
        kinematics.compute_forward_kinematics(q), near_roll=q[3] + 1
    ) == pytest.approx(q, abs=1e-9)


@given(joints)
def test_jacobian_equals_finite_differences(q):
    transform = compute_dh_transform(q)
    for step, (linear, angular) in zip(np.eye(6) * 1e-6, kinematics.compute_jacobian(q), strict=True):
        rate = (compute_dh_transform(q + step) - transform) / 1e-6
        spin = rate[:3, :3] @ transform[:3, :3].T
        assert linear == pytest.approx(rate[:3, 3], abs=1e-5)
        assert angular == pytest.approx([spin[2, 1], spin[0, 2], spin[1, 0]], abs=1e-5)


@pytest.mark.parametrize(
    "pose",
    [
        Pose((0.0, 0.0, -0.0005), IDENTITY),
        Pose((0.0, float("nan"), -0.1), IDENTITY),
        Pose((0.0, float("inf"), -0.1), IDENTITY),
        Pose((0.0, 0.0, -0.1), (0.0, 0.0, 0.0, 0.0)),
    ],
)
def test_impossible_goals_have_no_solution(pose):
    assert kinematics.solve_inverse_kinematics(pose) is None
