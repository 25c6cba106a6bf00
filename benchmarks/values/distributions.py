"""The return distributions that C51 and QR-DQN learn, against a known one, as a table.

python benchmarks/values/distributions.py [--seeds S ...]
"""

import argparse
import itertools
import math
import tempfile

import gymnasium
import numpy as np
from gymnasium import spaces
from scipy.special import softmax
from scipy.stats import wasserstein_distance

import rl_coach_lite as coach
from rl_coach_lite.extending import Network, NumpyNetwork

PRIZES = (1, 1, 6)
CHANCES = (0.5, 0.5, 0.3)
DISCOUNT = 0.9
STEPS = 30_000
SHARED = {
    "hidden": (32,),
    "discount": DISCOUNT,
    "learning_rate": coach.Linear(start=1e-2, end=0, steps=STEPS),
    "updates": 16,
    "update_every": coach.Steps(128),
    "target_every": 64,
}
AGENTS = {
    "C51": coach.C51(**SHARED, value_range=(0, 10)),
    "QRDQN, huber_threshold=0": coach.QRDQN(**SHARED, huber_threshold=0),
    "QRDQN": coach.QRDQN(**SHARED),
}


class Lotteries(gymnasium.Env):
    """Three lotteries in a row. Action 1 plays the next one, and action 0 skips it."""

    observation_space = spaces.Discrete(len(PRIZES) + 1)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.turn = 0
        return self.turn, {}

    def step(self, action):
        wins = self.np_random.random() < CHANCES[self.turn]
        reward = float(action * wins * PRIZES[self.turn])
        self.turn += 1
        return self.turn, reward, self.turn == len(PRIZES), False, {}


def true_distribution():
    """The discounted returns of playing every lottery, and their probabilities."""
    wins = np.array(list(itertools.product((0, 1), repeat=len(PRIZES))))
    returns = wins @ (PRIZES * DISCOUNT ** np.arange(len(PRIZES)))
    return returns, np.where(wins, CHANCES, 1 - np.array(CHANCES)).prod(1)


def learned_distribution(agent, seed):
    """The returns and the probabilities that an agent learns for playing the first lottery."""
    env = coach.Env(source=Lotteries, count=32, snapshots=False)
    preset = coach.Preset(env=env, agent=agent, steps=STEPS, periodic_episodes=0)
    with (
        tempfile.TemporaryDirectory() as folder,
        coach.build(preset, seed=seed, eval_episodes=0, experiment_path=folder) as graph,
    ):
        graph.improve()
        weights = graph.level_managers["agent"].weights
    start = np.eye(1, Lotteries.observation_space.n, dtype=np.float32)
    size = 2 * math.prod(agent.output_shape)
    network = Network("q", (start.shape[1:],), agent.hidden, size, agent.activation)
    _, outputs = NumpyNetwork(network, weights)((start,)).reshape(2, -1)
    if isinstance(agent, coach.C51):
        return np.linspace(*agent.value_range, agent.atoms), softmax(outputs)
    return outputs, np.full(len(outputs), 1 / len(outputs))


def describe(distributions):
    """The cells of a row: each distribution's mean, deviation and distance from the true one."""
    true_returns, true_probabilities = true_distribution()
    rows = []
    for returns, probabilities in distributions:
        mean = probabilities @ returns
        deviation = np.sqrt(probabilities @ (returns - mean) ** 2)
        distance = wasserstein_distance(returns, true_returns, probabilities, true_probabilities)
        rows.append([mean, deviation, distance])
    return " | ".join(", ".join(f"{x:.2f}" for x in column) for column in np.transpose(rows))


def main():
    """Prints a row for the truth, and one for each agent."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    args = parser.parse_args()
    print("| | mean | standard deviation | Wasserstein distance |")
    print("|---|---|---|---|")
    print(f"| the truth | {describe([true_distribution()])} |")
    for name, agent in AGENTS.items():
        cells = describe([learned_distribution(agent, seed) for seed in args.seeds])
        print(f"| {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
