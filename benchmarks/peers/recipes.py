"""What the peers run, under the name of the workload or preset that it stands beside."""

from typing import NamedTuple


class Recipe(NamedTuple):
    """An algorithm, an environment and settings, in Stable-Baselines3's words."""

    algorithm: str
    env: str
    settings: dict
    envs: int = 1
    vector: bool = False  # through the environment's vector entry point
    hindsight: bool = False
    side: int = 0  # of an Atari game's frames, in pixels
    convolutions: tuple = ()  # the filters, size and stride of each, if not the default ones


def falling(start):
    """A schedule that falls linearly from `start` to 0."""
    return lambda remaining: start * remaining


def layers(*units):
    """The settings for hidden layers of these sizes."""
    return {"policy_kwargs": {"net_arch": list(units)}}


ZOO_PPO = {"n_steps": 32, "batch_size": 256, "n_epochs": 20, "gamma": 0.98, "gae_lambda": 0.8}
ZOO_DQN = {
    **layers(256, 256),
    "learning_rate": 6.3e-4,
    "batch_size": 128,
    "buffer_size": 50_000,
    "learning_starts": 0,
    "target_update_interval": 250,
    "train_freq": 4,
    "gradient_steps": -1,
    "exploration_fraction": 0.12,
    "exploration_final_eps": 0.1,
}
PONG_DQN = {
    "buffer_size": 10_000,
    "learning_starts": 256,
    "train_freq": 32,
    "gradient_steps": 8,
    "exploration_initial_eps": 0.1,
    "exploration_final_eps": 0.1,
}
PONG_PPO = {"n_steps": 128, "batch_size": 256, "n_epochs": 4, "learning_rate": 2.5e-4}
RECIPES = {
    "dqn_cartpole": Recipe(
        "DQN",
        "CartPole-v1",
        {
            **layers(256, 256),
            "learning_rate": 2.3e-3,
            "batch_size": 64,
            "buffer_size": 100_000,
            "learning_starts": 1000,
            "target_update_interval": 256,
            "train_freq": 256,
            "gradient_steps": 128,
            "exploration_final_eps": 0.04,
        },
    ),
    "ppo_cartpole": Recipe(
        "PPO", "CartPole-v1", {**ZOO_PPO, **layers(64, 64), "learning_rate": 1e-3}, envs=8
    ),
    "ppo_hopper": Recipe(
        "PPO", "Hopper-v5", {**layers(64, 64), "n_steps": 2048, "batch_size": 64, "n_epochs": 10}
    ),
    "sac_pendulum": Recipe(
        "SAC",
        "Pendulum-v1",
        {
            **layers(256, 256),
            "learning_rate": 1e-3,
            "batch_size": 256,
            "learning_starts": 256,
            "train_freq": 32,
            "gradient_steps": 32,
        },
    ),
    "dqn_pong": Recipe("DQN", "ALE/Pong-v5", PONG_DQN, side=84),
    # Our policy and critic each have their own convolutions. By default, the peer's share them.
    "ppo_pong": Recipe(
        "PPO",
        "ALE/Pong-v5",
        {**PONG_PPO, "policy_kwargs": {"share_features_extractor": False}},
        envs=8,
        side=84,
    ),
    # It has no dueling head, which is one more output.
    "Pong_DQN": Recipe(
        "DQN",
        "ALE/Pong-v5",
        {
            **layers(256),
            "buffer_size": 100_000,
            "learning_starts": 5000,
            "train_freq": 16,
            "gradient_steps": 16,
            "n_steps": 5,
            "target_update_interval": 1024,
        },
        envs=4,
        side=42,
        convolutions=((32, 6, 3), (32, 3, 2)),
    ),
    "CartPole_BatchedPPO": Recipe(
        "PPO",
        "CartPole-v1",
        {**ZOO_PPO, "batch_size": 512, "n_epochs": 2, "learning_rate": 3e-3},
        envs=128,
        vector=True,
    ),
    "CartPole_ClippedPPO": Recipe(
        "PPO",
        "CartPole-v1",
        {**ZOO_PPO, "learning_rate": falling(1e-3), "clip_range": falling(0.2)},
        envs=8,
    ),
    "Pendulum_SAC": Recipe("SAC", "Pendulum-v1", {"learning_rate": 1e-3}),
    "Acrobot_DQN": Recipe("DQN", "Acrobot-v1", ZOO_DQN),
    "LunarLander_DQN": Recipe("DQN", "LunarLander-v3", ZOO_DQN),
    "Mujoco_SAC": Recipe("SAC", "HalfCheetah-v5", {"learning_starts": 10_000}),
    # The size and the pace of PointMaze_HAC's levels.
    "PointMaze_HAC": Recipe(
        "SAC",
        "PointMaze_Medium-v3",
        {**layers(64, 64, 64), "learning_rate": 1e-3, "learning_starts": 1000, "train_freq": 8},
        hindsight=True,
    ),
}
