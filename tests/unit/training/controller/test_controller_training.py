import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env

from stillheart.cli import main
from stillheart_core import load_controller
from stillheart_core.controllers.policy import Policy
from stillheart_core.errors import StillheartError
from stillheart_core.evaluation.metrics import compute_scores
from stillheart_core.evaluation.protocols import get_first_scored_frame, run_paper
from stillheart_core.evaluation.tuning import tune_pd
from stillheart_core.motion import Motion, MotionOptions, load_motion
from stillheart_core.plant import PERIOD, RATE_HZ
from stillheart_training.controller import run
from stillheart_training.controller.export import export_policy
from stillheart_training.controller.gym_env import CompensationEnv
from stillheart_training.controller.hearts import GeneratedHearts
from stillheart_training.controller.recipe import LEARNERS, PRESETS
from stillheart_training.controller.recording import Recordings
from stillheart_training.controller.replay import ReplayBuffer, Sequences
from stillheart_training.controller.rewards import compute_paper_reward
from stillheart_training.controller.trainer import Trainer

pytestmark = pytest.mark.slow
HEART = load_motion("heart", MotionOptions(duration=24.0))
VERSION_1_RUN = Path(__file__).with_name("version_1_run")
SMALL = {"updates": 6, "updates_per_batch": 2, "episodes": 4, "episode_steps": 20, "replay_episodes": 8}


def build_recipe(preset="default", **changes):
    return PRESETS[preset].replace_values({**SMALL, **changes})


@pytest.mark.parametrize(("learner", "delay"), [("td3", 0.04), ("td3_lstm", 0.085)])
@pytest.mark.parametrize("preset", PRESETS)
def test_onnx_policy_matches_pytorch_actor(preset, learner, delay):
    recipe = build_recipe(preset, learner=learner, members=2).replace_values({"tracker.delay": delay})
    trainer = Trainer(Recordings([HEART], recipe), recipe)
    with torch.no_grad():
        for weight in trainer.policy.parameters():
            weight.add_(0.1 * torch.rand_like(weight) - 0.04)
    episodes = trainer.source.build_validation()
    trained, errors = trainer.roll_out(trainer.policy, episodes, 0.0)
    policy = Policy(export_policy(trainer), recipe.plant, RATE_HZ)
    offset, velocity = episodes.truth[0, 0], np.zeros(3)
    for k in range(len(errors)):
        policy.observe(k * PERIOD - delay, episodes.sensed[k, 0, 0])
        force = policy.command(k * PERIOD, offset, velocity)
        assert force == pytest.approx(5 * trained.actions[k, 0].numpy(), abs=1e-3)
        offset, velocity = recipe.plant.step(offset, velocity, 5.0 * trained.actions[k, 0].numpy(), PERIOD)
        assert 1000 * (offset - episodes.truth[2 * k + 2, 0]) == pytest.approx(errors[k, 0], abs=1e-3)


@pytest.mark.parametrize("learner", LEARNERS)
def test_each_learner_learns_to_beat_tuned_pd(learner, tmp_path):
    motion = load_motion("sinusoids", MotionOptions(duration=24.0))
    recipe = PRESETS["default"].replace_values(
        {
            "learner": learner,
            "updates": 200,
            "episode_steps": 24,
            "updates_per_batch": 20,
            "actor_sequences": 8,
        }
    )
    record = run.train_policy([motion], recipe, tmp_path)
    assert record["scores"]["rmse_mm"] < 0.7 * compute_scores(run_paper(tune_pd(motion), motion)).rmse_mm


@pytest.mark.parametrize("preset", PRESETS)
def test_interrupted_run_resumes_to_identical_policy(preset, tmp_path, monkeypatch):
    def interrupt(text, completed, total):
        if completed == 4:
            raise KeyboardInterrupt

    monkeypatch.setattr(run, "SAVE_INTERVAL", 0.0)
    recipe, reported = build_recipe(preset, hold_out=True, members=2), []
    run.train_policy([HEART], recipe, tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        run.train_policy([HEART], recipe, tmp_path / "broken", report_progress=interrupt)
    run.train_policy(
        [HEART],
        recipe,
        tmp_path / "broken",
        report_progress=lambda text, completed, total: reported.append(completed),
    )
    assert reported == [4, 6]
    assert (tmp_path / "whole" / run.POLICY_FILE).read_bytes() == (
        tmp_path / "broken" / run.POLICY_FILE
    ).read_bytes()


@pytest.mark.parametrize(("hold_out", "fraction"), [(False, 1.0), (True, 0.8)])
def test_training_ignores_held_out_frames(hold_out, fraction):
    positions = HEART.positions.copy()
    positions[round(fraction * get_first_scored_frame(HEART)) :] = 1.0
    recipe = build_recipe(hold_out=hold_out)
    one, other = (
        Recordings([motion], recipe).sample_training(200, 64, np.random.default_rng(0))
        for motion in (HEART, Motion("changed", RATE_HZ, positions))
    )
    assert np.array_equal(one.truth, other.truth)


def test_rotated_hearts_match_their_forecasts():
    episodes = GeneratedHearts(build_recipe(hearts=3), lambda *_: None).sample_training(
        32, 40, np.random.default_rng(0)
    )
    now, ahead = episodes.truth[:81:2], episodes.truth[2:83:2]
    error = np.median(np.abs(episodes.sensed[:, 1] - ahead))
    assert error < 0.5 * np.median(np.abs(now - now.mean(axis=0)))
    assert (episodes.sensed[:, -1] >= 0).all()


@pytest.mark.parametrize(
    ("before", "after", "reward", "ends"),
    [
        (0.4, 0.2, 5 + 1, False),
        (1.0, 1.0, 0.5, False),
        (2.0, 4.0, -0.3 - 1, False),
        (10.0, 10.0, -5, True),
        (-5.0, -5.0, -0.45 - 10, True),
    ],
)
def test_paper_reward_matches_manual_calculation(before, after, reward, ends):
    found, ended = compute_paper_reward(np.array([0, 0, before]), np.array([0, 0, after]))
    assert (found, ended) == (pytest.approx(reward - 0.005), ends)


def test_replayed_sequences_are_consecutive_and_start_before_the_end():
    ticks = torch.arange(21.0)[:, None].repeat(1, 2)
    running = (ticks < torch.tensor([3, 99])).float()
    batch = ReplayBuffer(4, Sequences(ticks, ticks, ticks, ticks, running)).sample_sequences(200, 5)
    assert (batch.rewards.diff(dim=0) == 1).all()
    assert batch.running[0].all()
    assert set(batch.rewards[0].tolist()) == set(range(16))


@pytest.mark.parametrize("preset", PRESETS)
def test_gymnasium_accepts_the_environment(preset):
    environment = CompensationEnv(HEART, PRESETS[preset])
    check_env(environment, skip_render_check=True)
    assert environment.observation_space.shape == {"paper": (6,), "default": (15,)}[preset]


def test_command_writes_a_policy_and_overwrites_nothing(tmp_path, capsys):
    words = ["train", "controller", "--motion", "heart", "--updates", "2", "--out", str(tmp_path)]
    assert main(words) == 0
    assert load_controller(tmp_path / run.POLICY_FILE).description["recipe"]["updates"] == 2
    assert (tmp_path / "curves.png").is_file()
    record = (tmp_path / run.RECORD_FILE).read_text()
    assert main(words) == 0
    assert main([*words, "--seed", "1"]) == 1
    assert "seed 0, not 1" in capsys.readouterr().err
    assert (tmp_path / run.RECORD_FILE).read_text() == record


@pytest.mark.parametrize("rate_hz", [25.0, 60.0])
def test_episodes_come_from_each_recording_through_recipe_tracker(rate_hz):
    ramps = [Motion("ramp", 25.0, np.outer(np.arange(750), axis) * 1e-4) for axis in np.eye(3)[:2]]
    tracker = {"tracker.rate_hz": rate_hz, "tracker.delay": 0.085, "tracker.noise": 0.0, "augmentation": 0.0}
    episodes = Recordings(ramps, build_recipe(**tracker)).sample_training(4, 20, np.random.default_rng(0))
    lags = (episodes.truth[:41:2] - episodes.sensed[:, 0])[2:] / (1e-4 / PERIOD)
    assert sorted(lags[0].argmax(axis=1)) == [0, 0, 1, 1]
    assert lags.sum(axis=2) == pytest.approx(0.085, abs=0.005)


def test_policy_stores_its_tracker_and_recordings(tmp_path):
    words = "train controller --motion heart ectopic --delay 0.085 --updates 1 --hold-out --out"
    assert main([*words.split(), str(tmp_path)]) == 0
    policy = load_controller(tmp_path / run.POLICY_FILE)
    assert policy.description["trained_on"] == "heart, ectopic"
    assert policy.find_tracker_mismatch(25, 0.085) is None
    assert "latency of 85 ms, not 120 ms" in policy.find_tracker_mismatch(25, 0.12)


def test_version_1_run_resumes_and_damaged_checkpoint_is_named(tmp_path):
    shutil.copytree(VERSION_1_RUN, tmp_path / "run")
    motion = Motion("triangle", 25.0, (np.abs(np.arange(600)[:, None] % [20, 24, 30] - 10) / 4096))
    recipe, reported = build_recipe(learner="td3", hold_out=True, episode_steps=4), []
    (tmp_path / "run" / "checkpoint.pt").write_bytes(b"damaged")
    with pytest.raises(StillheartError, match=r"checkpoint\.pt is damaged"):
        run.train_policy([motion], recipe, tmp_path / "run")
    (tmp_path / "run" / "checkpoint.pt").unlink()
    record = run.train_policy(
        [motion], recipe, tmp_path / "run", "cpu", lambda text, completed, total: reported.append(completed)
    )
    assert reported == [4, 6]
    assert record["curve"][0]["updates"] == 2 and record["version"] == 2
    assert sorted(path.name for path in (tmp_path / "run").iterdir()) == ["policy.onnx", "run.json"]


def test_invalid_requests_are_refused(tmp_path):
    (tmp_path / run.POLICY_FILE).write_text("mine")
    with pytest.raises(StillheartError, match="not empty"):
        run.train_policy([HEART], build_recipe(), tmp_path)
    with pytest.raises(StillheartError, match="device 'gpu'"):
        run.train_policy([HEART], build_recipe(), tmp_path / "new", "gpu")
    with pytest.raises(StillheartError, match="needs 21 s"):
        run.train_policy(
            [load_motion("heart", MotionOptions(duration=10.0))], build_recipe(), tmp_path / "new"
        )
    with pytest.raises(StillheartError, match=r"less than 0\.01 mm"):
        run.train_policy([Motion("still", RATE_HZ, np.zeros((750, 3)))], build_recipe(), tmp_path / "new")


def test_comparison_pools_its_seeds(tmp_path):
    options = "train comparison --motion sinusoids --seeds 2 --jobs 1 --updates 1 --episodes 2 --out"
    assert main([*options.split(), str(tmp_path)]) == 0
    rows = list(csv.DictReader(next(tmp_path.glob("table-*.csv")).read_text().splitlines()))
    assert [row["controller"] for row in rows] == ["pd", *LEARNERS]
    runs = [json.loads(path.read_text()) for path in tmp_path.glob("sinusoids/td3_lstm-*/run.json")]
    errors = np.array([record["scores"]["rmse_mm"] for record in runs])
    assert errors[0] != errors[1]
    assert float(rows[-1]["rmse_mm"]) == pytest.approx(np.sqrt(np.mean(errors**2)))


def test_without_torch_help_works_and_training_names_the_extra():
    script = "import sys; sys.modules['torch'] = None; from stillheart.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", script, "train", "controller"]
    assert subprocess.run([*command, "--help"], capture_output=True).returncode == 0
    assert "`training` extra" in subprocess.run(command, capture_output=True, text=True).stderr
