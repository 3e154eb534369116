import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

from stillheart_core.arm import kinematics
from stillheart_core.arm.joints import DRIVES
from stillheart_core.arm.operating import ACCEPTED_COMMANDS
from stillheart_core.arm.simulated import ArmSettings, SimulatedArm
from stillheart_core.geometry import Pose, add_vectors, compose_poses
from stillheart_core.plant import Plant

HOME = [0.0, 0.0, 0.12, 0.0, 0.0, 0.0]
START = kinematics.compute_forward_kinematics(HOME)


def create_homed_arm(**settings):
    return SimulatedArm(ArmSettings(homed=True, **settings), 0.0)


def shift_start_pose(x=0.0, y=0.0, z=0.0):
    return START._replace(position=add_vectors(START.position, (x, y, z)))


def get_position_at(arm, now):
    arm.advance(now)
    return arm.measured_cp().position


def get_events(arm, topic):
    return [event.value for event in arm.operation.events if event.topic == topic]


def test_streamed_set_points_are_followed_48_ms_late():
    arm, times = create_homed_arm(), np.arange(1500) * 0.004
    path = []
    for now in times.tolist():
        arm.servo_cp(now, shift_start_pose(*[0.01 * math.sin(math.tau * now)] * 3))
        path.append(arm.measured_cp().position)
    phasors = np.exp(-1j * math.tau * times[500:]) @ np.array(path[500:]) * 1j
    assert (-np.angle(phasors) / math.tau).mean() == pytest.approx(0.048, abs=0.003)


@pytest.mark.parametrize(("joint", "step"), [(0, 0.02), (1, -0.2), (2, 0.001), (2, 0.02)])
def test_a_step_matches_an_independent_integration(joint, step):
    """The larger steps saturate the motor."""
    arm, drive = create_homed_arm(), DRIVES[joint]

    def compute_derivatives(_, state):
        effort = np.clip(
            drive.kp * (step - state[0]) - drive.kd * state[1], -drive.max_effort, drive.max_effort
        )
        friction = drive.viscous * state[1] + drive.coulomb * np.tanh(state[1] / 1e-6)
        return state[1], (effort - friction) / arm.settings.inertia[joint]

    times = [0.01, 0.03, 0.06, 0.1, 0.3]
    expected = solve_ivp(compute_derivatives, (0, 0.3), (0, 0), "Radau", times, rtol=1e-7, atol=1e-10).y[0]
    arm.servo_jp(0.0, (HOME + step * np.eye(6)[joint]).tolist())
    for now, expected_position in zip(times, expected, strict=True):
        arm.advance(now + arm.settings.transport_delay)
        assert arm.mechanism.get_positions()[joint] - HOME[joint] == pytest.approx(
            expected_position, abs=0.015 * abs(step)
        )


def test_static_friction_blocks_small_step_and_transport_delay_defers_large_step():
    arm = create_homed_arm(transport_delay=0.02)
    arm.servo_cp(0.0, shift_start_pose(z=0.00007))
    assert get_position_at(arm, 1.0) == START.position
    arm.servo_cp(1.0, shift_start_pose(z=0.005))
    assert get_position_at(arm, 1.02) == START.position
    assert get_position_at(arm, 1.025)[2] > START.position[2] + 1e-4


@pytest.mark.parametrize(
    ("version", "joints", "state"),
    [
        ("2.4", [0, 0, 0.16, 0, 0, 0], "ENABLED"),
        ("2.3", [0, 0, 0.16, 0, 0, 0], "FAULT"),
        ("2.4", [0, 0, 0.18, 0, 0, 0], "FAULT"),
        ("2.4", [0.51, 0, 0.12, 0, 0, 0], "FAULT"),
        ("2.4", [0, 0, 0.12, 0.9, 0, 0], "ENABLED"),
        ("2.4", [0, 0, 0.12, 1.0, 0, 0], "FAULT"),
        ("2.4", [0, 0, 0.12, 0, 0.4, 0.45], "FAULT"),
    ],
)
def test_a_jump_past_the_tolerance_faults_and_cuts_power(version, joints, state):
    arm = create_homed_arm(version=version)
    arm.servo_jp(0.0, joints)
    arm.advance(1.0)
    assert arm.operating_state.state == state
    assert arm.valid == (state == "ENABLED") == (not get_events(arm, "error"))
    assert arm.mechanism.get_positions()[:6] == pytest.approx(joints if arm.valid else HOME, abs=1e-3)


def test_start_up_needs_enable_then_home():
    arm = SimulatedArm(ArmSettings(), 0.0)
    for now, command in enumerate(["home", "enable", "home"]):
        arm.servo_cp(now, shift_start_pose(x=0.01))
        assert not arm.valid
        arm.state_command(now + 0.1, command)
    assert get_position_at(arm, 3.0) == START.position
    assert [tuple(state) for state in get_events(arm, "operating_state")] == [
        ("DISABLED", False, False),
        ("DISABLED", False, True),
        ("ENABLED", False, False),
        ("ENABLED", False, True),
        ("ENABLED", True, False),
    ]
    assert len(get_events(arm, "warning")) == 3


def test_force_mode_is_the_plant_and_lasts_until_hold():
    arm, plant, rest = create_homed_arm(), Plant(), np.array(shift_start_pose(y=0.002).position)
    arm.set_rest_position(tuple(rest))
    arm.servo_cf(0.0, (0.5, 0.0, -9.0))
    offset, velocity = plant.step(START.position - rest, np.zeros(3), np.array([0.5, 0.0, -9.0]), 0.1)
    assert get_position_at(arm, 0.1) == pytest.approx(rest + offset, abs=1e-12)
    assert arm.measured_velocity() == pytest.approx(velocity, abs=1e-12)

    arm.servo_cf(0.1, (0.5, 0.0, 0.0))
    arm.state_command(0.1, "pause")
    arm.hold(0.1)
    assert get_position_at(arm, 5.0) == pytest.approx(rest + np.array([0.01, 0, 0]), abs=1e-6)
    arm.state_command(5.0, "resume")
    arm.hold(5.0)
    arm.set_rest_position(START.position)
    arm.advance(5.01)
    assert arm.mechanism.is_servoing
    assert get_position_at(arm, 6.0) == pytest.approx(rest + np.array([0.01, 0, 0]), abs=1e-4)


def test_entering_force_mode_keeps_position_and_velocity():
    arm = create_homed_arm()
    arm.servo_cp(0.0, shift_start_pose(x=0.005))
    before = get_position_at(arm, 0.03), arm.measured_velocity()
    arm.servo_cf(0.03, (0.0, 0.0, 0.0))
    assert (arm.measured_cp().position, arm.measured_velocity()) == before
    assert before[1][0] > 0.01


def test_jaw_command_ends_force_mode():
    arm = create_homed_arm()
    arm.servo_cf(0.0, (1.0, 0.0, 0.0))
    arm.servo_jaw(0.0, 0.5)
    assert get_position_at(arm, 2.0) == pytest.approx(START.position, abs=2e-4)
    assert arm.measured_jaw() == pytest.approx(0.5)


def test_velocity_feedforward_persists_as_position_offset():
    arm = create_homed_arm()
    arm.servo_cs(0.0, START, (0.0, 0.0, 0.06))
    assert get_position_at(arm, 1.0)[2] - START.position[2] == pytest.approx(0.06 * 200 / 6000, abs=1e-4)


def test_the_remote_centre_is_guarded():
    arm = create_homed_arm()
    arm.move_cp(0.0, shift_start_pose(z=0.09))
    arm.advance(3.0)
    assert arm.setpoint_jp()[2] == pytest.approx(0.0606)
    arm.servo_cp(3.0, shift_start_pose(z=0.1134))
    arm.move_jp(3.1, [0, 0, 0.05, 0, 0, 0])
    arm.servo_cp(5.0, shift_start_pose(z=0.05))
    arm.advance(6.0)
    assert (len(get_events(arm, "error")), len(get_events(arm, "warning"))) == (1, 1)
    assert arm.setpoint_jp()[2] == pytest.approx(0.05)
    assert arm.operating_state.state == "ENABLED"


def test_move_is_busy_obeys_speed_limit_and_merges_with_jaw_move():
    arm = create_homed_arm()
    arm.move_jp(0.0, [1.5, 0, 0.2, 0, 0, 0])
    arm.move_jaw(0.0, 1.0)
    speeds = []
    for now in np.arange(0.01, 2.5, 0.01).tolist():
        arm.advance(now)
        speeds.append(arm.mechanism.get_velocities()[0])
        assert arm.operating_state.is_busy == (now < 1.96) or 1.95 < now < 1.97
    assert 1.4 < max(speeds) < math.radians(90)
    assert arm.mechanism.get_positions() == pytest.approx([1.5, 0, 0.2, 0, 0, 0, 1.0], abs=1e-3)
    assert get_events(arm, "goal_reached") == [True]


def test_commands_and_measurements_share_the_base_frame():
    arm, base = create_homed_arm(), Pose((0.1, 0.2, 0.3), (0.6, 0.0, 0.0, 0.8))
    arm.set_base_frame(base)
    arm.servo_cp(0.0, compose_poses(base, shift_start_pose(x=0.01)))
    assert get_position_at(arm, 1.0) == pytest.approx(
        compose_poses(base, shift_start_pose(x=0.01)).position, abs=1e-4
    )
    assert arm.local_measured_cp().position == pytest.approx(shift_start_pose(x=0.01).position, abs=1e-4)


def test_a_jammed_arm_reports_nothing_until_the_error_is_large():
    arm = create_homed_arm()
    arm.jam(0.0)
    arm.servo_cp(0.0, shift_start_pose(z=-0.02))
    assert (get_position_at(arm, 1.0), arm.operating_state.state) == (START.position, "ENABLED")
    arm.servo_cp(1.0, shift_start_pose(z=-0.06))
    arm.advance(1e9)
    assert (arm.operating_state.state, arm.time) == ("FAULT", pytest.approx(1e9))


numbers = st.one_of(st.floats(-0.2, 0.2), st.floats())
vectors = st.tuples(numbers, numbers, numbers)
commands = st.one_of(
    st.tuples(st.sampled_from(["servo_cp", "move_cp"]), st.builds(Pose, vectors, st.just(START.orientation))),
    st.tuples(
        st.sampled_from(["servo_jp", "servo_jr", "servo_jf", "move_jp", "move_jr"]),
        st.lists(numbers, min_size=5, max_size=7),
    ),
    st.tuples(st.sampled_from(["servo_jaw", "move_jaw"]), numbers),
    st.tuples(st.just("servo_cf"), vectors),
    st.tuples(st.just("state_command"), st.sampled_from([*ACCEPTED_COMMANDS["ENABLED"], "resume", "dance"])),
)


@given(st.lists(commands, max_size=12))
def test_state_stays_finite_for_any_command_sequence(sequence):
    arm = create_homed_arm()
    for step, (name, argument) in enumerate(sequence):
        getattr(arm, name)(0.05 * step, argument)
    assert math.isfinite(sum(get_position_at(arm, 1.0)) + sum(arm.measured_velocity()))
    assert all(map(math.isfinite, arm.setpoint_jp()))


def test_goals_are_clipped_to_the_joint_limits():
    arm = create_homed_arm()
    arm.move_jp(0.0, [9.0] * 6)
    arm.advance(5.0)
    assert arm.mechanism.get_positions()[:6] == pytest.approx(kinematics.UPPER[:6], abs=1e-3)
