"""Trains Stable-Baselines3's PPO on simple_spread through SuperSuit, and prints its score as JSON.

It runs in the peers' environment. `benchmarks/games.py` starts it.
"""

import argparse
import json

import numpy as np
import supersuit
import torch
from mpe2 import simple_spread_v4
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

GAMES = 8
PLAYERS = 3

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("recipe", choices=["default", "matched"])
parser.add_argument("--steps", type=int, required=True, help="of the game, in which all move")
parser.add_argument("--seed", type=int, required=True)
parser.add_argument("--episode-seeds", type=int, nargs="+", required=True)
args = parser.parse_args()
torch.set_num_threads(1)

games = supersuit.pettingzoo_env_to_vec_env_v1(simple_spread_v4.parallel_env())
games = supersuit.concat_vec_envs_v1(games, GAMES, num_cpus=1, base_class="stable_baselines3")
games.venv.reset(seed=args.seed * GAMES)
games.seed = lambda seed: None  # SuperSuit's has none, and the line above has done it
if args.recipe == "default":  # those of PettingZoo's tutorial for Stable-Baselines3
    model = PPO("MlpPolicy", games, learning_rate=1e-3, batch_size=256, seed=args.seed)
else:  # those of Spread_SharedPPO
    games = VecNormalize(games, norm_reward=False)
    model = PPO(
        "MlpPolicy",
        games,
        n_steps=50,
        batch_size=200,
        n_epochs=8,
        gamma=0.9,
        gae_lambda=0.8,
        learning_rate=lambda left: 1.5e-3 * left,
        seed=args.seed,
    )
model.learn(args.steps * PLAYERS)  # it counts each player's move

game = simple_spread_v4.parallel_env()
returns = []
for seed in args.episode_seeds:
    observations, _ = game.reset(seed=seed)
    total = 0.0
    while game.agents:
        seen = np.stack([observations[player] for player in game.agents])
        if args.recipe == "matched":
            seen = games.normalize_obs(seen)
        actions, _ = model.predict(seen, deterministic=True)
        observations, rewards, *_ = game.step(dict(zip(game.agents, actions, strict=True)))
        total += np.mean(list(rewards.values()))
    returns.append(total)
print(json.dumps({"steps": model.num_timesteps // PLAYERS, "mean_return": np.mean(returns)}))
