"""Deep exploration: bootstrapped against epsilon-greedy DQN on a long chain, as a table.

python benchmarks/values/long_chain.py [--agents NAME ...] [--seeds S ...]
"""

import argparse
import tempfile

import gymnasium
import numpy as np
from gymnasium import spaces

import rl_coach_lite as coach

LENGTH = 20
STEPS = 1500 * LENGTH
SHARED = {
    "hidden": (64,),
    "batch_size": 128,
    "learning_rate": coach.Linear(start=6e-3, end=1e-3, steps=STEPS),
    # News of an untried action travels one state back with each copy to the target network.
    "updates": 3,
    "update_every": coach.Steps(LENGTH),
    "target_every": 3,
}
AGENTS = {
    "epsilon": coach.DQN(**SHARED),
    "heads": coach.BootstrappedDQN(**SHARED),
    "heads+prior": coach.BootstrappedDQN(**SHARED, prior_scale=5),
}


class DeepSea(gymnasium.Env):
    """A chain whose only reward, 1, needs a step to the right on every turn (Osband et al. 2018).

    Each such step costs a little. A state is a turn and a position, and has its own random order of
    the two actions, so that no constant action solves it.
    """

    observation_space = spaces.Discrete((LENGTH + 1) * (LENGTH + 2) // 2)
    action_space = spaces.Discrete(2)
    right = np.random.default_rng(0).integers(2, size=observation_space.n)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.turn = 0
        self.position = 0
        return self.state(), {}

    def step(self, action):
        if action == self.right[self.state()]:
            self.position += 1
            reward = float(self.position == LENGTH) - 0.01 / LENGTH
        else:
            self.position = max(self.position - 1, 0)
            reward = 0.0
        self.turn += 1
        return self.state(), reward, self.turn == LENGTH, False, {}

    def state(self):
        """Numbers the states row by row. The position is never beyond the turn."""
        return self.turn * (self.turn + 1) // 2 + self.position


def measure(agent, seed):
    """The first training episode with the reward, how many had it, and the final greedy return."""
    preset = coach.Preset(
        env=coach.Env(source=DeepSea, snapshots=False),
        agent=agent,
        steps=STEPS,
        heatup=coach.Steps(10 * LENGTH),
        periodic_episodes=0,
        eval_episodes=1,
    )
    with tempfile.TemporaryDirectory() as folder:
        result = coach.train(preset, seed=seed, experiment_path=folder)
        returns = np.genfromtxt(result.run / "episodes.csv", delimiter=",", names=True)["return_"]
    found = np.flatnonzero(returns > 0)
    first = str(found[0] + 1) if len(found) else "never"
    return first, str(len(found)), f"{result.evaluation.mean_return:.2f}"


def main():
    """Prints a row for each agent."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--agents", nargs="+", choices=AGENTS, default=list(AGENTS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    args = parser.parse_args()
    print("| explores by | first reward in episode | rewarded episodes | greedy return |")
    print("|---|---|---|---|")
    for name in args.agents:
        results = [measure(AGENTS[name], seed) for seed in args.seeds]
        cells = [", ".join(column) for column in zip(*results, strict=True)]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
