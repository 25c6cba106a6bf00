"""Rainbow against DQN on MinAtar's Breakout, as a table.

    pip install --no-deps minatar==1.0.15    # its dependencies are only for drawing
    python benchmarks/values/breakout.py FOLDER [--agents NAME ...] [--seeds S ...] [--steps N]

The runs are kept in FOLDER.
"""

import argparse

import numpy as np

import rl_coach_lite as coach

STEPS = 120_000
LAST_STEPS = 20_000  # whose episodes give the return in training
SHARED = {
    "images": (),  # a convolution makes each update several times slower
    "hidden": (128,),
    "batch_size": 128,
    "updates": 8,
    "update_every": coach.Steps(128),
    "target_every": 64,
    "learning_rate": 2e-3,
}
MEMORY = coach.Replay(capacity=100_000)
AGENTS = {
    "DQN": coach.DQN(
        **SHARED,
        double=False,
        memory=MEMORY,
        epsilon=coach.Linear(start=1, end=0.1, steps=30_000),
    ),
    "Rainbow": coach.Rainbow(
        **SHARED,
        atoms=21,
        value_range=(0, 20),
        memory=MEMORY.replace(n_step=3, prioritized=coach.Prioritized(alpha=0.5)),
    ),
}
GAME = coach.Env(
    source="minatar.gym:BaseEnv",
    args={"game": "breakout"},
    count=16,
    evaluation_limit=10_000,
    snapshots=False,
)


def measure(name, seed, steps, folder):
    """A run's mean return at the end of training, and that of its greedy policy."""
    preset = coach.Preset(
        env=GAME,
        agent=AGENTS[name],
        steps=steps,
        heatup=coach.Steps(5000),
        periodic_episodes=0,
        eval_episodes=100,
    )
    result = coach.train(preset, seed=seed, experiment_path=folder, experiment_name=f"{name}{seed}")
    episodes = np.genfromtxt(result.run / "episodes.csv", delimiter=",", names=True)
    last = episodes["return_"][episodes["steps"] > steps - LAST_STEPS]
    return last.mean(), result.evaluation.mean_return


def main():
    """Prints a row for each agent."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder")
    parser.add_argument("--agents", nargs="+", choices=AGENTS, default=list(AGENTS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--steps", type=int, default=STEPS)
    args = parser.parse_args()
    print("| agent | steps | in training | greedy |")
    print("|---|--:|---|---|")
    for name in args.agents:
        scores = [measure(name, seed, args.steps, args.folder) for seed in args.seeds]
        cells = [", ".join(f"{score:.1f}" for score in column) for column in np.transpose(scores)]
        print(f"| {name} | {args.steps:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
