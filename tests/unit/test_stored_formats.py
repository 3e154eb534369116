"""Files that release 0.1.0 wrote open whole."""

import json
from pathlib import Path

import numpy as np
import pytest

from stillheart.bags import Bag
from stillheart.cli import main
from stillheart.graph.routing import build_settings, resolve_parameters
from stillheart_core import load_controller
from stillheart_core.gestures.bundle import load_bundle
from stillheart_core.gestures.camera import suturing_video
from stillheart_core.gestures.extractor import FeatureExtractor
from stillheart_core.gestures.recognizer import Recognizer
from stillheart_core.motion import load_motion
from stillheart_core.plant import Plant

FIXTURES = Path(__file__).parents[1] / "fixtures/version_1"
pytestmark = pytest.mark.slow


def flatten_metrics(metrics, prefix=""):
    for name, value in metrics.items() if isinstance(metrics, dict) else enumerate(metrics):
        if isinstance(value, dict | list):
            yield from flatten_metrics(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def test_bag_opens_whole_and_gives_its_stored_metrics(tmp_path):
    bag = Bag(FIXTURES / "bag")
    assert sum(1 for _ in bag.messages(list(bag.topics))) == 1842
    assert not bag.problems
    assert main(["report", str(FIXTURES / "bag"), "--out", str(tmp_path)]) == 0
    stored, present = (
        dict(flatten_metrics(json.loads((directory / "metrics.json").read_text())))
        for directory in (FIXTURES, tmp_path)
    )
    assert stored.keys() <= present.keys()
    for name, value in stored.items():
        if isinstance(value, float) and ".pd." not in f".{name}":
            assert present[name] == pytest.approx(value, abs=0.002), name


def test_bag_replays(tmp_path):
    assert (
        main(["replay", str(FIXTURES / "bag"), "--deterministic", "--no-gestures", "--out", str(tmp_path)])
        == 0
    )
    assert json.loads((tmp_path / "metrics.json").read_text())["whole"]["window"]["seconds"] > 0


def test_parameter_files_keep_their_values():
    parameters = resolve_parameters(sorted((FIXTURES / "parameters").iterdir()), {})
    bridge, tracker = (build_settings(parameters, name) for name in ("dvrk_bridge", "target_tracker"))
    assert (bridge.amplitude, bridge.dvrk_version, bridge.plant.max_force) == (0.002, "2.4", 4.0)
    assert (bridge.arm_model.lag, bridge.gestures.set_scale) == ((0.04738, 0.04268, 0.02942), True)
    assert (tracker.sensing.delay, tracker.sensing.dropout) == (0.08, 0.02)


def compute_policy_rmse(path):
    heart, plant, controller = load_motion("sinusoids"), Plant(), load_controller(path)
    rest, offset, velocity, errors = heart.at(0.0), np.zeros(3), np.zeros(3), []
    controller.reset(rest)
    for now in np.arange(1, 200) / 25:
        controller.observe(now - 0.04, heart.at(now - 0.04))
        offset, velocity = plant.step(
            offset, velocity, controller.command(now, rest + offset, velocity), 0.04
        )
        errors.append(np.linalg.norm(rest + offset - heart.at(now + 0.04)))
    return np.sqrt(np.mean(np.square(errors)))


def test_policy_tracks_as_it_did_in_the_release():
    assert compute_policy_rmse(FIXTURES / "policy.onnx") == pytest.approx(0.0023094, rel=0.01)


def test_gesture_model_labels_the_exercise():
    bundle = load_bundle(FIXTURES / "gesture_model")
    extractor, recognizer, decisions, expected_labels = FeatureExtractor(bundle), Recognizer(bundle), [], []
    for index, (jpeg, label) in enumerate(suturing_video(operator=100, exercises=1)):
        expected_labels.append(label)
        if (features := extractor.push(index / 10, jpeg)) is not None:
            decisions += recognizer.push(index / 10, features)
    matches = [decision.label == expected_labels[round(10 * decision.stamp)] for decision in decisions]
    assert len(matches) > 20 and np.mean(matches) > 0.8
