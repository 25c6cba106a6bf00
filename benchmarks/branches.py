"""The variance of the vine's advantage estimates, with and without common random numbers.

python benchmarks/branches.py
"""

import numpy as np
from harness import scratch

import rl_coach_lite as coach
from rl_coach_lite.collection.slot import Slot
from rl_coach_lite.core.jobs import Job, Phase
from rl_coach_lite.runs.trained import Trained

STATES = 20
REPEATS = 30
# Noisy tasks, each with its arguments and the two actions that are compared.
TASKS = {
    "PlanningRobot-v0": ({"pixels": 8, "repeat": 5}, [[0.5, 0.5], [0.5, -0.5]]),
    "FrozenLake-v1": ({"map_name": "4x4", "reward_schedule": (1, -1, 0)}, [[1], [2]]),
}


def variance(slot, job, forks, actions, common):
    """The variance of Q(s, first action) - Q(s, second) over repeats, averaged over states."""
    seeds = np.random.default_rng(0).integers(2**62, size=(len(forks), REPEATS, 2))
    if common:
        seeds[..., 1] = seeds[..., 0]
    both_actions = np.tile(np.array(actions, np.float32), (REPEATS, 1))
    branches = [
        {**fork, "actions": both_actions, "seeds": own.ravel().tolist()}
        for fork, own in zip(forks, seeds, strict=True)
    ]
    values = slot.run(job._replace(question={"forks": branches})).findings["values"]
    return np.diff(values.reshape(seeds.shape))[..., 0].var(1, ddof=1).mean()


def main():
    """Prints both variances for each task, under a briefly trained policy."""
    agent = coach.VineTRPO(update_every=coach.Decisions(1000), states=STATES)
    for name, (args, actions) in TASKS.items():
        env = coach.Env(source=name, args=args, count=10)
        run = coach.train(coach.Preset(env=env, agent=agent, steps=5000, eval_episodes=0)).run
        trained = Trained(run, None)
        slot = Slot(0, env, trained.config.stack, trained.spec)
        job = Job(0, 0, Phase.TRAIN, 100, 0, 0, trained.weights)
        forks = slot.run(job).findings["forks"]
        shared, own = (variance(slot, job, forks, actions, common) for common in (True, False))
        print(f"{name}: {shared:.3g} with, {own:.3g} without: {own / shared:.1f} times less")


if __name__ == "__main__":
    with scratch():
        main()
