import json
import re

import numpy as np
import pandas as pd
import pytest
from support.synthetic_run import (
    ARMS,
    SET_POINTS,
    START,
    TOOL,
    build_pose_columns,
    build_synthetic_run,
    compute_heart_positions,
    write_bag,
)

from stillheart.cli import main
from stillheart.report import write_report
from stillheart.report.signals import read_signals
from stillheart.ros import topics
from stillheart_core.errors import StillheartError

pytestmark = pytest.mark.slow


def write_synthetic_report(tmp_path, columns, run=None):
    metrics = write_report([write_bag(tmp_path / "bag", columns, run=run)], tmp_path)
    assert json.loads((tmp_path / "metrics.json").read_text()) == metrics
    return metrics, (tmp_path / "report.html").read_text()


def delete_rows(columns, rows):
    return {
        name: np.delete(c, rows, axis=0) if isinstance(c, np.ndarray) else c for name, c in columns.items()
    }


def test_only_engaged_time_counts_and_the_last_fifth_is_scored(tmp_path):
    def error(times):
        return np.select([(times < 1.9) | (times > 22.1), times < 16], [0.01, 0.001], 0.0002)

    metrics, page = write_synthetic_report(
        tmp_path, build_synthetic_run(25.0, error=error, engaged=(2.0, 22.0))
    )
    assert metrics["rmse_mm"] == metrics["rmse_continuous_mm"] == metrics["peak_mm"] == 0.2
    assert (metrics["window"]["start_s"], metrics["window"]["end_s"]) == pytest.approx((18, 22), abs=0.05)
    assert metrics["whole"]["rmse_mm"] == pytest.approx(np.sqrt(0.7 + 0.3 * 0.04), rel=0.01)
    assert metrics["least_clearance_mm"] == pytest.approx(5.0, abs=0.005)
    assert metrics["stops"] == [{"time_s": 22.0, "reason": "the target is stale"}]
    assert metrics["baselines"]["none"]["rmse_mm"] == pytest.approx(np.sqrt(7), rel=0.02)
    assert 0.5 < metrics["baselines"]["pd"]["rmse_mm"] < 1.5
    assert [metrics["gestures"]["error"][g]["rmse_mm"] for g in ("G2", "G6")] == [1.0, 0.2]
    assert metrics["gestures"]["edit"] == 100
    for words in ("Simulation", "not a medical device", "simulated offline", "simulated video only"):
        assert words in page
    assert not re.search(r'<script|src=|href="(?!#)|url\((?!#)', page)


def test_error_between_frames_affects_continuous_rmse_only(tmp_path):
    metrics, _ = write_synthetic_report(
        tmp_path, build_synthetic_run(error=lambda times: 0.001 * np.sin(25 * np.pi * times))
    )
    assert metrics["rmse_mm"] < 0.001
    assert metrics["rmse_continuous_mm"] == pytest.approx(np.sqrt(0.5), rel=0.01)


def test_touching_the_tissue_during_a_stop_counts(tmp_path):
    columns = build_synthetic_run(engaged=(2.0, 15.0))
    columns[TOOL]["pose.position"][1700:1710, 2] -= 0.006
    assert write_synthetic_report(tmp_path, columns)[0]["least_clearance_mm"] == pytest.approx(-1.0, abs=0.01)


def test_late_commands_skipped_ticks_and_jitter_are_counted(tmp_path):
    columns = build_synthetic_run()
    columns[topics.COMMAND]["previous_latency"][[100, 200]] = 0.021, 0.019
    columns[topics.COMMAND] = delete_rows(columns[topics.COMMAND], [300, 301])
    columns[SET_POINTS]["received"][::20] += 0.003
    metrics, _ = write_synthetic_report(tmp_path, columns)
    assert (metrics["missed_deadlines"], metrics["latency_p99_ms"], metrics["latency_max_ms"]) == (3, 1, 21)
    assert metrics["rate_hz"] == pytest.approx(25 * 447 / 449, abs=0.01)
    assert metrics["set_point_rate_hz"] == pytest.approx(250, abs=0.1)
    assert metrics["set_point_jitter_p99_ms"] == pytest.approx(3, abs=0.01)


def test_silent_bridge_and_invalid_arm_poses_are_not_scored(tmp_path):
    columns = build_synthetic_run(error=lambda times: np.where(times < 15.3, 0.0003, 0.01))
    columns[topics.STATE] = delete_rows(columns[topics.STATE], range(750, 1000))
    columns[TOOL]["header.stamp"][500:600], columns[TOOL]["pose.position"][500:600] = 0.0, 0.0
    metrics, _ = write_synthetic_report(tmp_path, columns)
    assert metrics["whole"]["peak_mm"] < 0.31
    assert metrics["whole"]["window"]["seconds"] == pytest.approx(12.2, abs=0.1)
    assert [stop["reason"] for stop in metrics["stops"]] == ["the bridge fell silent"]


def test_a_run_that_never_engaged_has_no_error_figure(tmp_path):
    metrics, page = write_synthetic_report(tmp_path, build_synthetic_run(3.0, engaged=(9.0, 9.0)))
    assert (metrics["rmse_mm"], metrics["rate_hz"]) == (None, 25)
    assert "no engaged time" in page


def test_a_run_that_stopped_at_once_is_still_reported(tmp_path):
    assert write_synthetic_report(tmp_path, build_synthetic_run(3.0, engaged=(1.0, 1.4)))[0]["rmse_mm"] == 0.3


def test_users_text_stays_text(tmp_path):
    text = "<img/onerror=x>$\\oops{{7*7}}$"
    columns = build_synthetic_run(6.0, engaged=(1.0, 5.0))
    columns[topics.GESTURE]["label"] = columns[topics.STATE]["reason"] = text
    columns[topics.GESTURE_NAMES] = {"received": START, "data": json.dumps({text: "<b>"})}
    _, page = write_synthetic_report(
        tmp_path, columns, dict.fromkeys(["controller", "motion", "credit", "mode"], text)
    )
    assert "<img" not in page
    assert "&lt;img/onerror=x&gt;$\\oops{{7*7}}$: &lt;b&gt;" in page
    assert page.count("&lt;img/onerror=x&gt;$\\oops{{7*7}}$") >= 7


def test_a_labs_bag_needs_its_topics_and_registration_named(tmp_path, capsys):
    frames, tool_times = np.arange(300) / 30, np.arange(1000) / 100
    target = build_pose_columns(
        frames, compute_heart_positions(frames)[:, [1, 0, 2]] * (1, -1, 1), delay=0.05
    ) | {"header.frame_id": "camera"}
    tool = (
        compute_heart_positions(tool_times)
        + 0.02
        + 0.0005
        * np.stack([np.sin(2 * np.pi * tool_times), np.cos(2 * np.pi * tool_times), 0 * tool_times], 1)
    )
    bag = write_bag(
        tmp_path / "lab", {"/heart": target, "/PSM2/measured_cp": build_pose_columns(tool_times, tool)}
    )
    (tmp_path / "r.yaml").write_text(
        "/**: {ros__parameters: {registration: {tracker_frame: camera, arm_frame: PSM1_base, "
        "rotation: [0.0, 0.0, 0.70710678, 0.70710678], spread: 0.01}}}"
    )
    command = ["report", str(bag), "--out", str(tmp_path / "out")]
    for option, value in [
        ("--target", "/heart"),
        ("--tool", "/PSM2/measured_cp"),
        ("--registration", tmp_path / "r.yaml"),
    ]:
        assert main(command) == 1
        assert option in capsys.readouterr().err
        command += [option, str(value)]
    assert main(command) == 0
    metrics = json.loads((tmp_path / "out" / "metrics.json").read_text())
    assert metrics["rmse_mm"] == pytest.approx(0.5, abs=0.005)
    assert (metrics["reference"], metrics["simulated"], metrics["least_clearance_mm"]) == (
        "tracker",
        None,
        None,
    )
    assert "no true target" in (tmp_path / "out" / "report.html").read_text()


def test_comparison_flags_truncated_bag_and_never_overwrites(tmp_path):
    intact = write_bag(tmp_path / "a", build_synthetic_run(6.0))
    truncated = (
        write_bag(tmp_path / "b", (build_synthetic_run(3.0, start, lambda _: 0.001) for start in (0, 3, 6)))
        / "b_0.mcap"
    )
    truncated.write_bytes(truncated.read_bytes()[: truncated.stat().st_size * 7 // 10])
    metrics = write_report([intact, truncated], tmp_path)
    assert [run["rmse_mm"] for run in metrics["runs"]] == [0.3, 1.0]
    assert "truncated" in (tmp_path / "report.html").read_text()
    with pytest.raises(StillheartError, match="never overwritten"):
        write_report([intact], tmp_path)


def test_each_arm_and_run_has_distinct_heading(tmp_path, capsys):
    columns, second = (
        build_synthetic_run(6.0),
        build_synthetic_run(6.0, error=lambda _: 0.001, engaged=(2.0, 5.0)),
    )
    columns |= {"/PSM2/measured_cp": second[TOOL], ARMS[1].get_topic(topics.STATE): second[topics.STATE]}
    run = {"controller": "pd", "other_arms": ["PSM2"], "other_masters": ["MTML"]}
    bags = [str(write_bag(tmp_path / name, columns, run)) for name in "ab"]
    assert main(["report", *bags, "--out", str(tmp_path)]) == 0
    metrics = json.loads((tmp_path / "metrics.json").read_text())["runs"][0]
    arms = [(arm["arm"], arm["rmse_mm"], len(arm["stops"])) for arm in (metrics, *metrics["other_arms"])]
    assert arms == [("PSM1", 0.3, 0), ("PSM2", 1.0, 1)]
    assert re.findall(r"pd PSM\d \w", capsys.readouterr().out)[:4] == [
        "pd PSM1 a",
        "pd PSM2 a",
        "pd PSM1 b",
        "pd PSM2 b",
    ]
    assert read_signals(bags[0], 3, 4, arm="PSM2")["error_mm"].mean() == pytest.approx(1.0, abs=0.001)


def test_amplitude_cap_replaces_comparison_with_pd(tmp_path):
    run = {"parameters": {"dvrk_bridge": {"amplitude": 0.002}}}
    metrics, page = write_synthetic_report(tmp_path, build_synthetic_run(6.0), run)
    assert metrics["amplitude_cap_mm"] == 2.0
    assert "caps the tool's motion at 2.0 mm" in page and "of tuned PD" not in page


def test_recorded_latency_is_subtracted_once_and_zeros_are_dropped(tmp_path):
    columns = build_synthetic_run(8.0)
    del columns[topics.TRUTH]
    columns[topics.TARGET]["header.stamp"] = columns[topics.TARGET]["header.stamp"] + 0.04
    columns[topics.TARGET]["pose.position"][180:182] = 0.0
    metrics, _ = write_synthetic_report(
        tmp_path, columns, {"parameters": {"dvrk_bridge": {"target.latency": 0.04}}}
    )
    assert metrics["rmse_mm"] == pytest.approx(0.3, abs=0.005)
    assert metrics["target"]["dropped"] == 2


def test_signals_are_aligned_over_window_and_exported_as_text(tmp_path):
    columns = build_synthetic_run(8.0, engaged=(2.0, 6.0))
    columns[topics.GESTURE]["label"] = [
        "=1+1" if label == "G2" else label for label in columns[topics.GESTURE]["label"]
    ]
    bag = write_bag(tmp_path / "bag", columns)
    signals = read_signals(bag, start=1.5, end=6.5, rate=1).set_index("time_s")
    expected_target = 1000 * compute_heart_positions(signals.index)
    np.testing.assert_allclose(
        signals[["target_x_mm", "target_y_mm", "target_z_mm"]], expected_target, atol=0.001
    )
    np.testing.assert_allclose(signals["error_x_mm"], [np.nan, *[0.3] * 4, np.nan], atol=0.001)
    np.testing.assert_allclose(signals["clearance_mm"], 5.0, atol=0.001)
    assert signals["state"].tolist() == ["shadow", *["engaged"] * 4, "stopped"]
    assert signals["gesture"].tolist() == ["G1"] * 3 + ["=1+1"] * 3
    command = [
        "export",
        str(bag),
        "--start",
        "1.5",
        "--duration",
        "5",
        "--rate",
        "1",
        "--out",
        str(tmp_path / "s.csv"),
    ]
    assert main([*command, "--arm", "PSM9"]) == 1
    assert main(command) == 0
    exported = pd.read_csv(tmp_path / "s.csv", index_col="time_s")
    np.testing.assert_allclose(exported["tip_z_mm"], signals["tip_z_mm"], atol=1e-6)
    assert exported["gesture"][6.5] == "'=1+1"
