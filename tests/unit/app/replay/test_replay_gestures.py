"""A model that takes kinematics, in a deterministic replay."""

from pathlib import Path

import numpy as np
import pytest
from support.synthetic_gestures import train_arm_model

from stillheart.bags import Bag, read_poses
from stillheart.cli import main
from stillheart.ros import topics
from stillheart_core.gestures.recognizer import Recognizer

BAG = Path(__file__).parents[4] / "bags/normal"
pytestmark = pytest.mark.slow


def test_kinematics_model_receives_arms_less_compensation(tmp_path, tmp_path_factory, monkeypatch, capsys):
    pytest.importorskip("sb3_contrib")
    model, rows, push = train_arm_model(tmp_path_factory.getbasetemp()), [], Recognizer.push
    monkeypatch.setattr(Recognizer, "push", lambda *arguments: rows.append(arguments[2]) or push(*arguments))
    (tmp_path / "model.yaml").write_text(f"/**:\n  ros__parameters:\n    model: {model}\n")
    command = ["replay", str(BAG), "--deterministic", "--duration", "11", "--out", str(tmp_path / "out")]
    command += ["--parameters", str(tmp_path / "model.yaml")]
    assert main(command) == 1
    assert "takes the kinematics of PSM1 and PSM2" in capsys.readouterr().err
    assert main([*command, "--arm", "PSM1", "PSM2"]) == 0
    bag = Bag(tmp_path / "out")
    gestures = bag.columns({topics.GESTURE: ["header.stamp"]})[topics.GESTURE]
    assert np.ptp(gestures["header.stamp"]) > 9 and len(rows) == pytest.approx(110, abs=2)
    assert gestures["received"] - gestures["header.stamp"] == pytest.approx(1.05, abs=0.06)
    # Only x and y, because the stand-off moves the tool along z.
    for arm, positions in (("PSM1", np.array(rows)[-20:, :2]), ("PSM2", np.array(rows)[-20:, 8:10])):
        poses = read_poses(bag, f"/{arm}/measured_cp")
        measured = poses.positions[poses.stamps > poses.stamps[-1] - 2, :2]
        assert np.linalg.norm(positions.std(axis=0)) < 0.05 * np.linalg.norm(measured.std(axis=0))
