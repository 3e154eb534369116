import numpy as np
import pandas as pd
import pytest

from stillheart.cli import main
from stillheart_core.bridge.stand_off import StandOff
from stillheart_core.bridge.tissue import Tissue
from stillheart_core.campaign.faults import FAULTS

pytestmark = pytest.mark.slow


def run_campaign(tmp_path, *arguments, jobs=1):
    status = main(
        ["campaign", "--out", str(tmp_path / "out"), "--phases", "1", "--jobs", str(jobs), *arguments]
    )
    return status, pd.read_csv(tmp_path / "out" / "runs.csv")


def test_seeded_sample_engages_and_never_touches(tmp_path):
    status, runs = run_campaign(
        tmp_path, "--sample", "3", "--seed", "1", "--controller", "predictive", jobs=2
    )
    assert status == 0
    assert set(runs["fault"]) == {"engaging", *FAULTS}
    assert runs["engaged"].mean() > 0.9
    assert "Simulated: 0 touches in 63 hands-off runs" in (tmp_path / "out" / "summary.txt").read_text()
    assert (tmp_path / "out" / "clearance.png").stat().st_size > 10_000


def test_touch_gives_exit_status_1(tmp_path, monkeypatch):
    monkeypatch.setattr(StandOff, "update_requirement", lambda *_, **__: None)
    monkeypatch.setattr(Tissue, "find_fault", lambda *_: None)
    status, runs = run_campaign(
        tmp_path, "--motion", "heart", "--controller", "pd", "--delay", "0.04", "--fault", "slide_slow"
    )
    assert status == 1
    assert runs.query("fault == 'slide_slow' and task == 'hands_off'")["clearance_mm"].item() < -10


def test_users_motion_and_parameters_are_used_and_a_refusal_is_reported(tmp_path, capsys):
    """The motion is along x, which the parameters name as the tissue's normal."""
    times = np.arange(0.0, 30.0, 0.04)
    table = pd.DataFrame({"time_s": times, "x_m": 0.01 * np.sin(7 * times), "y_m": 0.01, "z_m": 0.1})
    table.to_csv(tmp_path / "=lab.csv", index=False)
    (tmp_path / "lab.yaml").write_text(
        "dvrk_bridge:\n  ros__parameters:\n"
        "    {tissue_normal: [1.0, 0.0, 0.0], max_stand_off: 0.008, watch_time: 3.0}"
    )
    arguments = ("--motion", str(tmp_path / "=lab.csv"), "--parameters", str(tmp_path / "lab.yaml"))
    status, runs = run_campaign(
        tmp_path, *arguments, "--controller", "pd", "--delay", "0.1", "--fault", "frozen"
    )
    assert status == 1
    assert "Not engaged in 2 runs: stand_off_unreachable" in capsys.readouterr().out
    assert runs["heart"].str.startswith("'=lab").all()


def test_stereo_tracker_in_a_blackout_stops_the_arm(tmp_path):
    status, runs = run_campaign(
        tmp_path, "--stereo", "--motion", "heart", "--tracker-rate", "10", "--fault", "blackout"
    )
    assert (status, runs["reason"].iloc[-1]) == (0, "target_lost")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--fault", "frozn"], "frozen"),
        (["--controller", "none.onnx"], "none.onnx"),
        (["--delay", "9"], "delay"),
    ],
)
def test_invalid_argument_is_refused_before_any_run(tmp_path, capsys, arguments, message):
    assert main(["campaign", "--out", str(tmp_path / "out"), *arguments]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
