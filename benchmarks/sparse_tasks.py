"""Trains the presets for keys, sensors and skills beside flat agents, and makes their table.

    python benchmarks/sparse_tasks.py FOLDER [RUN ...] [--seed S]

Each run goes through the installed command, and is kept in FOLDER, where a finished one is not
repeated.
"""

from pathlib import Path

import numpy as np
from hierarchies import Run, measure_missing, parse_arguments, stored_scores

DOOR_KEY = "MiniGrid-DoorKey-8x8-v0"
ROOMS = "MiniGrid-MultiRoom-N4-S5-v0"
FLAT = Path(__file__).with_name("flat")


def flat(label, env, file, steps=150_000, **settings):
    """One seed of a flat baseline in the folder `FLAT`."""
    return Run(f"flat, {label}", env, (steps,), file=FLAT / file, seeds=1, **settings)


SKILLS = Run("Skills_DIAYN", "MountainCar-v0", (12_000,), seeds=5)
FLAT_CAR = SKILLS._replace(preset="flat DQN", file=Path(__file__).with_name("no_skills.py"))
NO_DIAYN = "levels.body.helpers.0.weight=0"
TUNED_DQN = "agent.memory.n_step=20; agent.updates=128; agent.epsilon.steps=2000"
TUNED_PPO = (
    "agent=ClippedPPO(hidden=(32, 32), learning_rate=5e-3, gae_lambda=0.9, epochs=4, "
    "update_every=Decisions(256), entropy_weight=0.01)"
)
RUNS = {
    "keys": Run("KeyMaze_Planner", "KeyMaze-v0", (150_000,)),
    "keys-her-rnd": flat("hindsight and RND", "KeyMaze-v0", "key_maze_her.py"),
    "keys-ppo-rnd": flat("PPO and RND", "KeyMaze-v0", "key_maze_ppo.py"),
    "sensors": Run("Sensors_Planner", "SensorMaze-v0", (150_000,)),
    "sensors-her": flat("hindsight", "SensorMaze-v0", "sensors_her.py"),
    "ant": Run("AntKeyMaze_Planner", "AntKeyMaze-v0", (500_000,)),
    "ant-her-rnd": flat("hindsight and RND", "AntKeyMaze-v0", "ant_her.py", 500_000),
    "door-key": Run("MiniGrid_RND", DOOR_KEY, (150_000,)),
    "door-key-no-rnd": Run("MiniGrid_RND", DOOR_KEY, (150_000,), "no RND", "helpers=()", seeds=1),
    "rooms": Run("MiniGrid_RND", ROOMS, (150_000,), seeds=1),
    "rooms-no-rnd": Run("MiniGrid_RND", ROOMS, (150_000,), "no RND", "helpers=()", seeds=1),
    "skills": SKILLS,
    "skills-unpaid": SKILLS._replace(variant="DIAYN's weight 0", overrides=NO_DIAYN),
    "skills-flat": FLAT_CAR._replace(variant="the same settings"),
    "skills-flat-tuned": FLAT_CAR._replace(variant="tuned", overrides=TUNED_DQN),
    "skills-flat-ppo": FLAT_CAR._replace(preset="flat PPO", overrides=TUNED_PPO),
    "pick-and-place": Run("Fetch_PickAndPlace", "FetchPickAndPlace-v4", (200_000,), seeds=2),
}


def table(folder, runs):
    """Yields the lines of the Markdown table."""
    yield "| task | preset | steps | each seed | mean | CPU seconds |"
    yield "|---|---|--:|---|--:|--:|"
    for name, run in runs.items():
        seconds = 0  # a run is resumed for each further budget
        for steps in run.budgets:
            results = stored_scores(folder, name, run, steps)
            scores = [result["success_rate"] for result in results]
            each = ", ".join(f"{score:.2f}" for score in scores)
            seconds += np.median([result["cpu_seconds"] for result in results])
            yield (
                f"| {run.env} | {run.label} | {steps // 1000}k | {each} | {np.mean(scores):.3f} "
                f"| {seconds:.0f} |"
            )


def main():
    """Trains what has no score yet, and then prints the table."""
    folder, runs, only_seed = parse_arguments(__doc__, RUNS)
    measure_missing(folder, runs, only_seed)
    if only_seed is None:
        print("\n".join(table(folder, runs)))


if __name__ == "__main__":
    main()
