import math
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stillheart.bags import BagWriter
from stillheart.cli import main
from stillheart.graph.isolation import LAUNCH_DIRECTORY
from stillheart.graph.parameter_files import read_parameter_file
from stillheart.graph.routing import resolve_parameters
from stillheart.node_settings.dvrk_bridge import BridgeNodeSettings
from stillheart_core.arm.executor import ORIGIN
from stillheart_core.arm.lead import ArmModel
from stillheart_core.arm.simulated import ArmSettings, SimulatedArm
from stillheart_core.calibration.excitation import CALIBRATION_EXCITATION, Excitation
from stillheart_core.calibration.identification import Track, identify_arm
from stillheart_core.errors import StillheartError
from stillheart_core.geometry import ZERO, Pose, add_vectors

# (Kd + viscous friction) / Kp, 4 ms of transport, and half a set-point's period.
TRUE_LAGS = np.array([6.091 / 120, 5.218 / 120, 201.2 / 6000]) + 0.006
# The wrist is quicker than pitch, so it turns its 9.1 mm link back too early and the pivot seems later.
TRUE_LAGS[1] += 9.1 / 104.4 * (5.218 / 120 - 0.015)
CAMERA = Pose((0.05, -0.02, 0.2), (0.6, 0.0, 0.0, 0.8))
EPOCH = 1.7e9
pytestmark = pytest.mark.slow
EXCITATION = Excitation(0.005)


@cache
def record_excitation(base=ORIGIN, jammed=(0, 0), axes=(1, 1, 1), **settings):
    """Return rows of time and values by topic, for the excitation of a simulated arm."""
    arm = SimulatedArm(ArmSettings(homed=True, **settings), EPOCH)
    centre, rows = arm.measured_cp(), {}
    arm.set_base_frame(base)
    for step in range(7500):
        now, samples = EPOCH + 0.002 * step, {}
        arm.jam(now, jammed[0] <= now - EPOCH < jammed[1])
        if step % 2 == 0:
            offset = np.multiply(EXCITATION.compute_offset(now - EPOCH), axes).tolist()
            goal = arm.from_local(centre._replace(position=add_vectors(centre.position, offset)))
            arm.servo_cp(now, goal)
            samples["servo_cp"] = sum(goal, ())
        if step % 5 == 0:
            samples["measured_cp"] = sum(arm.measured_cp(), ())
            samples["local/measured_cp"] = sum(arm.local_measured_cp(), ())
            samples["setpoint_cp"] = sum(arm.from_local(arm.local_setpoint_cp()), ())
            samples["measured_js"], samples["setpoint_js"] = (
                arm.mechanism.get_positions()[:6],
                arm.setpoint_jp()[:6],
            )
        for topic, values in samples.items():
            rows.setdefault(topic, []).append((now, *values))
    return {topic: np.array(table) for topic, table in rows.items()}


def build_tracks(**options):
    rows = record_excitation(**options)
    return [Track(rows[topic][:, 0], rows[topic][:, 1:4]) for topic in ("servo_cp", "measured_cp")]


def write_bag(path, rows, topics, frame="PSM1_base", stamped=True):
    with BagWriter(path, run={}) as writer:
        for topic in topics:
            name, times, values = f"/PSM1/{topic}", rows[topic][:, 0], rows[topic][:, 1:]
            columns = {"received": times, "header.stamp": times * (stamped or topic != "servo_cp")}
            if topic.endswith("js"):
                writer.add_topic(name, "sensor_msgs/msg/JointState")
                columns["position"] = values
            else:
                writer.add_topic(name, "geometry_msgs/msg/PoseStamped")
                columns |= {
                    "pose.position": values[:, :3],
                    "pose.orientation": values[:, 3:],
                    "header.frame_id": frame,
                }
            writer.write_columns({name: columns})
    return str(path)


def load_model(path):
    return BridgeNodeSettings().replace_values(read_parameter_file(path)["dvrk_bridge"]).arm_model


def compute_total_lags(model):
    return np.add(model.lag, model.delay)


def measure_following_error(model, **settings):
    """Return the RMS error on a two-harmonic motion that was not fitted, away from the start position."""
    arm = SimulatedArm(ArmSettings(homed=True, **settings), 0.0)
    arm.move_jp(0.0, [0.4, -0.3, 0.15, 0.0, 0.0, 0.0])
    arm.advance(2.0)
    centre, orientation = arm.measured_cp()
    times, rates = 2 + 0.004 * np.arange(1000), math.tau * np.array([1.1, 2.2])
    waves = np.exp(1j * times[:, None] * rates)
    amplitudes = np.array([[4, 3j, -5], [1j, -1, 1.5]]) / 1000
    path, velocity, acceleration = (((1j * rates) ** order * waves @ amplitudes).real for order in range(3))
    errors = []
    for now, *state in zip(times, path + centre, velocity, acceleration, strict=True):
        arm.servo_cp(
            now, Pose(model.compute_setpoint(*(tuple(vector.tolist()) for vector in state)), orientation)
        )
        errors.append(math.dist(arm.measured_cp().position, state[0]))
    return math.sqrt(np.mean(np.square(errors[250:])))


def test_shipped_model_cancels_the_simulated_lag():
    shipped = load_model(LAUNCH_DIRECTORY / "sim_arm_model.yaml")
    assert measure_following_error(ArmModel(lag=ZERO, delay=0.0)) > 1.5e-3
    assert 0.1e-3 < measure_following_error(ArmModel()) < 0.5e-3
    assert measure_following_error(shipped) < 0.06e-3
    assert measure_following_error(shipped.replace_values({"lag_error": 0.01})) > 0.3e-3


@given(st.tuples(*[st.floats(-0.2, 0.2)] * 3), st.tuples(*[st.floats(-0.1, 0.1)] * 3))
def test_lead_is_zero_at_rest_and_bounded_by_the_lag(position, velocity):
    model = ArmModel()
    assert model.compute_setpoint(position, ZERO, ZERO) == position
    assert (
        math.dist(model.compute_setpoint(position, velocity, ZERO), position)
        <= 0.1 * math.hypot(*velocity) + 1e-12
    )


@given(st.sampled_from([EXCITATION, CALIBRATION_EXCITATION]), st.floats(-1, 22))
def test_excitation_is_bounded_smooth_and_ends_at_its_start(excitation, elapsed):
    before, now, after = (np.array(excitation.compute_offset(elapsed + step)) for step in (-1e-3, 0, 1e-3))
    assert np.linalg.norm(now) <= (excitation.reach if 0 < elapsed < excitation.duration else 0)
    assert np.linalg.norm(before - 2 * now + after) / 1e-6 < 1.0


@pytest.mark.parametrize("settings", [{}, {"transport_delay": 0.02}, {"inertia": (0.03, 0.09, 1.5)}])
def test_an_unknown_arm_is_identified(settings):
    model = identify_arm(*build_tracks(**settings)).model
    assert compute_total_lags(model) == pytest.approx(
        TRUE_LAGS + settings.get("transport_delay", 0.004) - 0.004, abs=0.0015
    )
    assert model.friction == pytest.approx((0.05 / 120, 0.067 / 120, 0.45 / 6000), rel=0.2)
    assert measure_following_error(model, **settings) < 0.1e-3


def test_fit_tolerates_a_jam_a_gap_and_encoder_noise():
    commanded, (times, positions) = build_tracks(jammed=(4.5, 5.5))
    is_kept = np.abs(times - EPOCH - 10) > 0.3
    noisy = positions + np.random.default_rng(0).normal(0, 5e-6, positions.shape)
    result = identify_arm(commanded, Track(times[is_kept], noisy[is_kept]))
    assert compute_total_lags(result.model) == pytest.approx(TRUE_LAGS, abs=0.002)
    assert result.fitted_duration <= 12


def test_held_out_motion_is_checked_and_not_fitted():
    result = identify_arm(*build_tracks(), fit_end=EPOCH + 9)
    assert result.fitted_duration == 10
    assert compute_total_lags(result.model) == pytest.approx(TRUE_LAGS, abs=0.0015)
    with pytest.raises(StillheartError, match="does not follow"):
        identify_arm(*build_tracks(jammed=(11, 12)), fit_end=EPOCH + 9)


def test_data_that_cannot_identify_is_refused():
    commanded, measured = build_tracks()
    with pytest.raises(StillheartError, match="pitch moved too little"):
        identify_arm(*build_tracks(axes=(1, 0, 1)))
    with pytest.raises(StillheartError, match="same clock"):
        identify_arm(commanded._replace(times=commanded.times + 100), measured)
    with pytest.raises(StillheartError, match="does not follow"):
        identify_arm(commanded._replace(positions=commanded.positions[::-1]), measured)


@pytest.mark.parametrize(
    ("base", "topics", "options"),
    [
        (ORIGIN, ["servo_cp", "measured_cp"], {}),
        (ORIGIN, ["servo_cp", "measured_cp"], {"stamped": False}),
        (CAMERA, ["servo_cp", "measured_cp", "local/measured_cp"], {"frame": "ECM"}),
        (ORIGIN, ["setpoint_cp", "measured_cp"], {}),
        (ORIGIN, ["setpoint_js", "measured_js"], {}),
        (CAMERA, ["setpoint_cp", "measured_cp", "setpoint_js", "measured_js"], {"frame": "ECM"}),
    ],
)
def test_identify_reads_each_type_of_bag(tmp_path, base, topics, options):
    bag, out = (
        write_bag(tmp_path / "bag", record_excitation(base=base), topics, **options),
        tmp_path / "model.yaml",
    )
    assert main(["identify", bag, "--out", str(out)]) == 0
    # The arm's own set-point does not show the link, for which 3 ms stands in.
    unobserved = 0.0 if "servo_cp" in topics else 0.003
    assert compute_total_lags(load_model(out)) == pytest.approx(TRUE_LAGS - unobserved, abs=0.003)


def test_second_arm_model_does_not_replace_the_first(tmp_path):
    bag = write_bag(tmp_path / "bag", record_excitation(), ["servo_cp", "measured_cp"])
    lab, out = tmp_path / "lab.yaml", tmp_path / "model.yaml"
    lab.write_text("/**: {ros__parameters: {arm: PSM2, other_arms: [PSM1], other_masters: [MTML]}}")
    assert main(["identify", bag, "--arm", "PSM1", "--parameters", str(lab), "--out", str(out)]) == 0
    parameters = resolve_parameters([lab, out], {})
    assert "arm_model.lag" in parameters["dvrk_bridge_PSM1"]
    assert "arm_model.lag" not in parameters["dvrk_bridge"]


def test_identify_names_missing_topics_and_overwrites_nothing(tmp_path, capsys):
    bag = write_bag(
        tmp_path / "bag", record_excitation(base=CAMERA), ["servo_cp", "measured_cp"], frame="ECM"
    )
    out = tmp_path / "model.yaml"
    for arguments, message in [
        ([], "also needs /PSM1/local/measured_cp"),
        (["--arm", "PSM2"], "--arm: PSM1"),
    ]:
        assert main(["identify", bag, "--out", str(out), *arguments]) == 1
        assert message in capsys.readouterr().err
        assert not out.exists()
    out.write_text("existing")
    assert main(["identify", bag, "--out", str(out)]) == 1
    assert out.read_text() == "existing"
