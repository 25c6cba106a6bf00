"""Makes a data set by OGBench's recipe (Park et al. 2025), in its .npz layout.

python make_data.py pointmaze-large-stitch data/
python make_data.py antmaze-large-stitch data/ --walker experiments/walker
"""

import argparse
from functools import cache
from pathlib import Path

import gymnasium
import numpy as np
import ogbench  # noqa: F401  (registers the mazes)
from walker import walker_view

import rl_coach_lite as coach

STITCH_CELLS = 4  # from the start to the goal
ACTION_NOISE = {"pointmaze": 0.5, "antmaze": 0.2}


def size_of(maze, kind):
    """The episodes of a data set, and the steps of each."""
    if kind == "stitch":
        return 5000, 201
    if maze == "giant":
        return 500, 2001
    return 1000, 1001


def is_corridor(walls, cell):
    """Whether a free cell lies in a straight corridor."""
    i, j = cell
    around = [walls[i - 1, j], walls[i + 1, j], walls[i, j - 1], walls[i, j + 1]]
    return around in ([0, 0, 1, 1], [1, 1, 0, 0])


def make(name, walker, seed):
    """The arrays of the data set `name`, such as pointmaze-large-stitch."""
    body, layout, kind = name.split("-")
    episodes, steps = size_of(layout, kind)
    maze = gymnasium.make(f"{body}-{layout}-v0", terminate_at_goal=False).unwrapped
    rng = np.random.default_rng(seed)
    np.random.seed(seed)  # the mazes draw their noise from the global generator
    maze.action_space.seed(seed)
    free = [tuple(cell) for cell in np.argwhere(maze.maze_map == 0).tolist()]
    corners = [cell for cell in free if not is_corridor(maze.maze_map, cell)]

    @cache
    def search(start, goal):
        """The centre of the next cell on the way, and every cell's distance from the goal."""
        return maze.get_oracle_subgoal(maze.ij_to_xy(start), maze.ij_to_xy(goal))

    def draw(cells):
        return cells[rng.integers(len(cells))]

    def first_goal(start):
        if kind == "navigate":
            return draw(corners)
        distances = search(start, start)[1]
        return draw([cell for cell in free if distances[cell] == STITCH_CELLS] or [start])

    observations = np.empty((episodes, steps, *maze.observation_space.shape), np.float32)
    actions = np.empty((episodes, steps, *maze.action_space.shape), np.float32)
    for episode in range(episodes):
        start = draw(free)
        goal = first_goal(start)
        task = {"init_ij": start, "goal_ij": goal}
        observation, _ = maze.reset(seed=int(rng.integers(2**30)), options={"task_info": task})
        for step in range(steps):
            position = maze.get_xy()
            way = search(maze.xy_to_ij(position), goal)[0] - position
            action = way / (np.linalg.norm(way) + 1e-6)
            if walker:
                action = walker.act(walker_view(observation, action))
            action = (action + rng.normal(0, ACTION_NOISE[body], action.shape)).clip(-1, 1)
            observations[episode, step] = observation
            actions[episode, step] = action
            observation, _, _, _, info = maze.step(action)
            if kind == "navigate" and info["success"]:
                goal = draw(corners)
                maze.set_goal(goal)
    return {
        "observations": observations.reshape(episodes * steps, -1),
        "actions": actions.reshape(episodes * steps, -1),
        "terminals": np.tile(np.arange(steps) == steps - 1, episodes),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--walker", help="a run of walker.py, for the ant")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    policy = coach.load(args.walker) if args.walker else None
    args.folder.mkdir(parents=True, exist_ok=True)
    np.savez(args.folder / f"{args.name}.npz", **make(args.name, policy, args.seed))
