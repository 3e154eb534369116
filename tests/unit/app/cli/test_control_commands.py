import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest

from stillheart.cli import main
from stillheart.evaluation import study_plots
from stillheart_core.evaluation import study
from stillheart_core.motion import MotionOptions, load_motion

pytestmark = pytest.mark.slow
SHORT = ["--motion", "heart", "--motion-duration", "8"]
DOCS = Path(__file__).parents[4] / "docs"


def evaluate_to_json(path, *words):
    assert main(["evaluate", *SHORT, *words, "--out", str(path)]) == 0
    return {row["controller"]: row for row in json.loads(path.read_text())["results"]}


def write_motion(path, rate_hz=100):
    times = np.arange(8 * rate_hz) / rate_hz
    table = np.c_[times, 1000 * load_motion("heart", MotionOptions(duration=8)).at(times)]
    path.parent.mkdir(exist_ok=True)
    np.savetxt(path, table, "%.4f", ",", header="time_s,x_mm,y_mm,z_mm", comments="")
    return str(path)


def test_evaluate_ranks_controllers_and_never_overwrites(tmp_path, capsys):
    rows = evaluate_to_json(tmp_path / "scores.json")
    assert rows["predictive"]["rmse_mm"] < rows["tuned PD"]["rmse_mm"] < rows["none"]["rmse_mm"]
    assert rows["none"]["settling_s"] is None and rows["predictive"]["settling_s"] > 0
    assert f"{rows['predictive']['rmse_mm']:.3f}" in capsys.readouterr().out
    for name, message in (("scores.json", "never overwritten"), ("scores.xlsx", "must end in one of")):
        assert main(["evaluate", *SHORT, "--out", str(tmp_path / name)]) == 1
        assert message in capsys.readouterr().err


def test_sweep_writes_same_figures_in_each_format(tmp_path):
    paths = [tmp_path / f"sweep.{suffix}" for suffix in ("json", "csv", "tex", "pdf", "png")]
    words = [
        "--motion",
        write_motion(tmp_path / "=a_b&$c$.csv"),
        "--delay",
        "0.04",
        "0.08",
        "--mass",
        "1",
        "2",
        "--seeds",
        "3",
    ]
    assert main(["evaluate", *words, "--out", *map(str, paths)]) == 0
    document, rows = json.loads(paths[0].read_text()), list(csv.DictReader(paths[1].read_text().splitlines()))
    assert document["tracker"]["delay"] == [0.04, 0.08] and document["tracker"]["rate_hz"] == 25
    assert (len(document["results"]), len(rows)) == (4 * 3, 4 * 3 * (3 + 1))
    first = document["results"][0]
    errors = [run["rmse_mm"] for run in first["runs"]]
    assert len(set(errors)) == 3 and first["rmse_mm"] == pytest.approx(np.sqrt(np.mean(np.square(errors))))
    assert first["rmse_interval_mm"][0] < first["rmse_mm"] < first["rmse_interval_mm"][1]
    assert [float(row["rmse_mm"]) for row in rows[:4]] == [*errors, first["rmse_mm"]]
    assert rows[0]["motion"] == "'=a_b&$c$"
    assert rf"=a\_b\&\$c\$ & 1 & 0.04 & predictive & {first['rmse_mm']:.3f}" in paths[2].read_text()
    assert paths[3].read_bytes()[:4] == b"%PDF" and paths[4].read_bytes()[1:4] == b"PNG"


def test_table_states_motion_tracker_and_baseline(tmp_path, capsys):
    paths = [write_motion(tmp_path / name / "my.csv") for name in ("a", "b")]
    assert main(["evaluate", "--motion", *paths, "--horizons"]) == 0
    text = capsys.readouterr().out
    for expected in (
        f"my ({paths[1]})",
        "at 100 Hz",
        "25 Hz, 40 ms late, 0.1 mm of noise",
        "Baseline: tuned PD, pd:",
        "280 ms",
    ):
        assert expected in text
    assert "samples this 100 Hz recording at 25 Hz" in text and "adds noise" in text


def test_zero_gain_baseline_is_stated(get_dataset, capsys):
    assert (
        main(["evaluate", "--motion", str(get_dataset("hamlyn") / "measuresPhantom.mat"), "--delay", "0.08"])
        == 0
    )
    assert "Baseline: no compensation, since no PD gains improve on it" in capsys.readouterr().out


def test_policy_mismatch_is_reported(capsys):
    assert main(["evaluate", *SHORT, "--controller", "td3_lstm_invivo", "--delay", "0.085"]) == 0
    assert "trained for a latency of 40 ms, not 85 ms" in capsys.readouterr().err


def test_tune_prints_gains_of_tuned_pd(tmp_path, capsys):
    assert main(["tune", *SHORT, "--delay", "0.08"]) == 0
    name = capsys.readouterr().out.split()[-1]
    assert (
        evaluate_to_json(tmp_path / "scores.json", "--controller", name, "--delay", "0.08")[name][
            "ratio_to_tuned_pd"
        ]
        == 1
    )


def test_manual_forecaster_and_sweep_examples_run(tmp_path, monkeypatch):
    def find_example(page, text):
        blocks = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
        return next(block for block in blocks if text in block)

    (tmp_path / "my_forecaster.py").write_text(find_example("controllers.md", "(BaseForecaster)"))
    monkeypatch.syspath_prepend(tmp_path)
    name = "my_forecaster:Linear(damping=0.5)"
    rows = evaluate_to_json(tmp_path / "scores.json", "--controller", name)
    assert rows[name]["rmse_mm"] < 0.8 * rows["none"]["rmse_mm"]
    exec(find_example("evaluation.md", "run_sweep"), {})


def test_study_writes_all_outputs_or_none(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(study, "CONDITIONS", dict(list(study.CONDITIONS.items())[:3]))
    monkeypatch.setattr(study, "OBSERVATION_SECONDS", (0, 2))
    output_directory = tmp_path / "study"
    command = ["study", *SHORT, "--jobs", "1", "--out", str(output_directory)]
    with monkeypatch.context() as patch:
        patch.setattr(study_plots, "plot_ratios", interrupt)
        assert main(command) == 130
    assert not list(tmp_path.iterdir())
    assert main(command) == 0
    results = json.loads((output_directory / "study.json").read_text())
    assert [case["condition"] for case in results["cases"]] == ["reference", "delay 0 ms", "delay 80 ms"]
    curve = results["rmse_mm_by_seconds_watched"]["predictive"]["heart"]
    assert curve["2"] < curve["0"] / 2
    assert all(
        (output_directory / name).read_bytes()[1:4] == b"PNG" for name in ("robustness.png", "learning.png")
    )
    assert main(command) == 1
