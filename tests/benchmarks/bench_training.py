"""Training and policy steps beside Stable-Baselines3. `--full` adds the race to the published error.

Both learners train on the same environment, and are stopped every so often to be scored by the paper
protocol. The clock is CPU time and stands still for the scoring, which changes nothing in the training.
"""

import argparse
import itertools
import tempfile
import time

import gymnasium
import numpy as np
import torch
from stable_baselines3 import TD3
from stable_baselines3.common.noise import NormalActionNoise
from timing import print_table, run_command, time_call

from stillheart_core import load_controller
from stillheart_core.controllers.policy import PAPER_TRACKER, Policy
from stillheart_core.evaluation.metrics import compute_scores
from stillheart_core.evaluation.protocols import run_paper
from stillheart_core.motion import MotionOptions, load_motion
from stillheart_core.paths import get_data_directory
from stillheart_core.plant import PERIOD, RATE_HZ, Plant
from stillheart_training.controller.comparison import PUBLISHED
from stillheart_training.controller.export import export_policy
from stillheart_training.controller.gym_env import CompensationEnv, flatten_observation
from stillheart_training.controller.recipe import Recipe
from stillheart_training.controller.recording import Recordings
from stillheart_training.controller.trainer import Trainer

FRAMES = 12
ACTION_SCALE = 0.8


def scale_observation(observation):
    """The gap to the target, the tool's velocity and the target's motion, with large values compressed."""
    tool, velocity, target, step, swing = observation.reshape(5, 3)
    return np.arcsinh(np.concatenate([target - tool, velocity, step, swing]))


class StackedPolicy(Policy):
    """Stable-Baselines3's actor behind the same resampling and observations as a shipped policy."""

    def __init__(self, model):
        self._model, self._inputs = model, load_controller("td3_lstm_invivo").description["inputs"]
        self._tracker = PAPER_TRACKER
        self._session = self

    def get_inputs(self):
        return [None, np.empty(0)]

    def run(self, outputs, feed):
        newest = scale_observation(flatten_observation(feed["observation"], self._inputs))
        stack = np.vstack([feed["memory"][1:] if len(feed["memory"]) else [newest] * (FRAMES - 1), newest])
        return ACTION_SCALE * Plant().max_force * self._model.predict(stack, deterministic=True)[0], stack


def train_stable_baselines(motion, seed):
    """Yields the controller after each 2000 steps. Its reward is minus the log of 1 + the distance."""
    environment = CompensationEnv(motion, Recipe(augmentation=0.0, episode_steps=40))
    environment = gymnasium.wrappers.TransformObservation(
        environment, scale_observation, gymnasium.spaces.Box(-10, 10, (12,))
    )
    environment = gymnasium.wrappers.TransformAction(environment, lambda action: ACTION_SCALE * action, None)
    environment = gymnasium.wrappers.TransformReward(environment, lambda reward: -np.log1p(np.sqrt(-reward)))
    model = TD3(
        "MlpPolicy",
        gymnasium.wrappers.FrameStackObservation(environment, FRAMES),
        gamma=0.8,
        tau=0.02,
        batch_size=128,
        learning_starts=400,
        target_policy_noise=0.03,
        action_noise=NormalActionNoise(np.zeros(3), np.full(3, 0.1)),
        policy_kwargs={"net_arch": [200, 100]},
        seed=seed,
    )
    while True:
        model.learn(2000, reset_num_timesteps=False)
        yield lambda: StackedPolicy(model)


def train_stillheart(motion, seed):
    """Yields the controller after each 40 updates of a default run."""
    recipe = Recipe(seed=seed)
    trainer = Trainer(Recordings([motion], recipe), recipe)
    while trainer.updates < recipe.updates:
        for _ in range(40 // recipe.updates_per_batch):
            trainer.train_batch()
        yield lambda: Policy(export_policy(trainer), recipe.plant, RATE_HZ)


def time_to_goal(learner, motion, goal, limit, seed):
    """CPU seconds until the error is first under `goal` or they pass `limit`, and the least error."""
    seconds, best, started = 0.0, np.inf, time.process_time()
    for controller in learner(motion, seed):
        seconds += time.process_time() - started
        best = min(best, compute_scores(run_paper(controller(), motion)).rmse_mm)
        if best <= goal or seconds >= limit:
            break
        started = time.process_time()
    return seconds, best


def compare_learners(limit, seed):
    for name, published in PUBLISHED.items():
        motion, goal = load_motion(get_data_directory() / "hamlyn" / f"{name}.mat"), published["td3_lstm"]
        ours, our_error = time_to_goal(train_stillheart, motion, goal, limit, seed)
        theirs, their_error = time_to_goal(train_stable_baselines, motion, goal, limit, seed)
        ratio = f"{'over ' if their_error > goal else ''}{theirs / ours:.1f}"
        yield name, goal, ours, our_error, theirs, their_error, ratio


def time_steps(controller, seconds):
    """Microseconds for a frame and a command: median, p99 and worst."""
    frames = load_motion("heart", MotionOptions(duration=seconds)).positions
    controller.reset(np.zeros(3))
    times, still = [], np.zeros(3)
    for k, frame in enumerate(frames):
        started = time.thread_time()
        controller.observe(k * PERIOD, frame)
        controller.command((k + 1) * PERIOD, frame, still)
        times.append(time.thread_time() - started)
    return (1e6 * np.percentile(times, [50, 99, 100])).tolist()


def time_commands():
    cases = {
        "controller --motion heart --updates 40": "a minute of motion",
        "controller --motion heart --updates 400": "ten times the updates",
        "controller --motion heart --updates 40 --motion-duration 600": "ten times the motion",
        "controller --hearts 10 --updates 40": "general policy",
        "comparison --motion sinusoids --seeds 1 --updates 10": "four learners and PD",
        "controller --help": "",
    }
    for words, note in cases.items():
        with tempfile.TemporaryDirectory() as directory:
            yield f"train {words}", note, *run_command("train", *words.split(), "--out", directory)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="add the race, and steps after an hour")
    parser.add_argument("--race-only", action="store_true")
    parser.add_argument("--limit", type=float, default=240.0, help="CPU seconds for each side of a race")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.set_num_threads(1)
    heart = load_motion("heart")
    # Each side's first call loads much of torch, which is no part of either's learning.
    peer = next(train_stable_baselines(heart, 0))()
    next(train_stillheart(heart, 0))
    if not args.race_only:
        print_table("Commands", ["command", "input", "s", "CPU s", "peak MB"], time_commands())
        lengths = (60.0, 3600.0 if args.full else 600.0)
        rows = [
            (name, seconds, 1000 * time_call(lambda name=name: load_controller(name)))
            for name, seconds in itertools.product(("td3_lstm", "td3_lstm_invivo"), lengths)
        ]
        rows = [(*row, *time_steps(load_controller(row[0]), row[1])) for row in rows]
        rows.append(("Stable-Baselines3 TD3", 60.0, "", *time_steps(peer, 60.0)))
        print_table("A step, CPU µs", ["policy", "motion, s", "load, ms", "median", "p99", "worst"], rows)
    if args.full or args.race_only:
        columns = ["recording", "goal, mm", "ours, s", "reached", "SB3, s", "reached", "times sooner"]
        print_table("CPU time to the published error", columns, compare_learners(args.limit, args.seed))


if __name__ == "__main__":
    main()
