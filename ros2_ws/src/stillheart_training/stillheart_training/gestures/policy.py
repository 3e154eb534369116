"""The policy network. It first imitates a full search, and then TRPO improves it on the paper's reward."""

from __future__ import annotations

import onnx
import torch
from sb3_contrib import TRPO
from stable_baselines3.common.logger import Logger
from torch import Tensor, nn

from stillheart_training.gestures.environment import LabellingEnv
from stillheart_training.gestures.export import export_onnx
from stillheart_training.gestures.recipe import Recipe
from stillheart_training.gestures.supervised import minimise_loss
from stillheart_training.gestures.trials import ProgressCallback

EPISODES = 256
ROLL_OUT = 16  # decisions of each episode per TRPO update
HIDDEN = 16


class PolicyNetwork(nn.Module):
    """One small network rates every class, from its mean probabilities and cost, and the present class's."""

    def __init__(self, class_count: int, observation_width: int) -> None:
        super().__init__()
        self.class_count, self.observation_width = class_count, observation_width
        input_count = observation_width // class_count
        self.own, self.present = nn.Linear(input_count, HIDDEN), nn.Linear(input_count, HIDDEN, bias=False)
        self.output, self.direct = nn.Linear(HIDDEN, 2), nn.Linear(input_count, 2, bias=False)

    def forward(self, observations: Tensor) -> Tensor:
        inputs = observations.reshape(
            -1, self.observation_width // self.class_count, self.class_count
        ).transpose(1, 2)
        hidden = torch.tanh(
            self.own(inputs) + self.present(observations[:, None, -self.class_count :] @ inputs)
        )
        return 5 * (self.output(hidden) + self.direct(inputs)).transpose(1, 2).flatten(1)


def train_policy(
    network: PolicyNetwork, env: LabellingEnv, recipe: Recipe, report_progress: ProgressCallback
) -> None:
    observations, step_count = env.reset(), 0

    def compute_imitation_loss() -> Tensor:
        """On the states that the policy itself reaches, so that it learns to leave a wrong label."""
        nonlocal observations, step_count
        logits = network(torch.from_numpy(observations))
        loss = nn.functional.cross_entropy(logits, torch.from_numpy(env.get_planned_actions()))
        step_count += 1
        observations = env.step(logits.argmax(dim=1).numpy())[0] if step_count % ROLL_OUT else env.reset()  # type: ignore[assignment]
        return loss

    minimise_loss(
        network, compute_imitation_loss, recipe.imitation_updates, 4e-2, "Policy: imitation", report_progress
    )
    learner = TRPO(
        "MlpPolicy",
        env,
        learning_rate=3e-3,
        n_steps=ROLL_OUT,
        batch_size=1024,
        gamma=0.9,
        gae_lambda=0.98,
        target_kl=0.01,
        cg_max_steps=10,
        n_critic_updates=2,
        policy_kwargs={"net_arch": {"pi": [], "vf": [32]}},
        seed=recipe.seed,
        device="cpu",
    )
    learner.policy.action_net = network  # with no layers before it, this is the whole actor
    learner.set_logger(Logger(None, []))
    while learner.num_timesteps < recipe.policy_steps:
        learner.learn(EPISODES * ROLL_OUT, reset_num_timesteps=False)
        report_progress("Policy: TRPO", learner.num_timesteps, recipe.policy_steps)


def export_policy(network: PolicyNetwork) -> onnx.ModelProto:
    single = nn.Sequential(nn.Unflatten(0, (1, -1)), network, nn.Softmax(dim=1), nn.Flatten(0))
    return export_onnx(single, {"observation": torch.zeros(network.observation_width)}, ["priors"])
