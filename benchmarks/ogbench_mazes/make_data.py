"""Makes data sets by OGBench's recipe (Park et al. 2025), in its .npz layout.

python make_data.py pointmaze-large-stitch pointmaze-giant-navigate data/
python make_data.py antmaze-large-stitch data/ --walker experiments/walker
"""

import argparse
from pathlib import Path

import gymnasium
import numpy as np
import ogbench  # noqa: F401  (registers the mazes)
from walker import walker_view

import rl_coach_lite as coach

STITCH_CELLS = 4  # from the start to the goal
ACTION_NOISE = {"pointmaze": 0.5, "antmaze": 0.2}
SIDE_BY_SIDE = 50  # episodes

# In metres.
CELL = 4.0
POINT_STEP = 0.2
POINT_CLEARANCE = 0.71  # a little more than its radius
TELEPORT_CLEARANCE = 1.6  # a little more than a teleport's range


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


def cells_at(positions):
    """The rows and the columns of the cells in which some positions lie."""
    columns, rows = (positions / CELL + 1.5).astype(int).T
    return rows, columns


def is_in_the_open(maze, positions):
    """Whether a point at each position touches no wall and no teleport."""
    is_open = np.ones(len(positions), bool)
    for corner in ((-1, -1), (-1, 1), (1, -1), (1, 1)):
        is_open &= maze.maze_map[cells_at(positions + POINT_CLEARANCE * np.array(corner))] == 0
    if maze._teleport_info:
        for teleport in maze._teleport_info["teleport_in_xys"]:
            is_open &= np.linalg.norm(positions - teleport, axis=1) > TELEPORT_CLEARANCE
    return is_open


def step_points(mazes, positions, actions):
    """The next observations and positions. They differ in the step before a teleport.

    In the open, MuJoCo would only add the step to the position, so it is not asked.
    """
    observations = positions + POINT_STEP * actions
    moved = observations.copy()
    for row in np.flatnonzero(~is_in_the_open(mazes[0], moved)):
        mazes[row].set_xy(positions[row])
        observations[row] = mazes[row].step(actions[row])[0]
        moved[row] = mazes[row].get_xy()
    return observations, moved


def step_ants(mazes, positions, actions):
    """The next observations and positions."""
    observations = [maze.step(action)[0] for maze, action in zip(mazes, actions, strict=True)]
    return np.array(observations), np.array([maze.get_xy() for maze in mazes])


class Recipe:
    """Draws the starts and goals of a data set, and knows the ways between them."""

    def __init__(self, maze, kind, rng):
        self.kind = kind
        self.rng = rng
        self.free = [tuple(cell) for cell in np.argwhere(maze.maze_map == 0).tolist()]
        self.corners = [cell for cell in self.free if not is_corridor(maze.maze_map, cell)]
        # For each cell and goal cell: the centre of the next cell on the way.
        self.next_centres = np.zeros((*maze.maze_map.shape, *maze.maze_map.shape, 2))
        self.distances = {}  # for each goal cell: every cell's distance from it
        for goal in self.free:
            for start in self.free:
                centre, distances = maze.get_oracle_subgoal(*map(maze.ij_to_xy, (start, goal)))
                self.next_centres[start][goal] = centre
            self.distances[goal] = distances

    def draw(self, cells):
        """One of the cells."""
        return cells[self.rng.integers(len(cells))]

    def task(self):
        """The start and the first goal of an episode."""
        start = self.draw(self.free)
        goals = self.corners
        if self.kind == "stitch":
            goals = [cell for cell in self.free if self.distances[start][cell] == STITCH_CELLS]
        return {"init_ij": start, "goal_ij": self.draw(goals or [start])}


def walk(mazes, recipe, body, steps, walker):
    """An episode in each maze: their observations and actions, as [episodes, steps, entries]."""
    rng = recipe.rng
    step_all = step_points if body == "pointmaze" else step_ants
    starts = []
    for maze in mazes:
        options = {"task_info": recipe.task()}
        starts.append(maze.reset(seed=int(rng.integers(2**30)), options=options)[0])
    goals = np.array([maze.cur_goal_xy for maze in mazes])

    observations = [np.array(starts)]
    positions = observations[0][:, :2]
    actions = []
    for _ in range(steps):
        ways = recipe.next_centres[cells_at(positions) + cells_at(goals)] - positions
        action = ways / (np.linalg.norm(ways, axis=1, keepdims=True) + 1e-6)
        if walker:
            views = list(map(walker_view, observations[-1], action))
            action = walker.act(np.array(views), batched=True)
        actions.append((action + rng.normal(0, ACTION_NOISE[body], action.shape)).clip(-1, 1))
        observation, positions = step_all(mazes, positions, actions[-1])
        observations.append(observation)
        if recipe.kind == "navigate":
            distances = np.linalg.norm(observation[:, :2] - goals, axis=1)
            for row in np.flatnonzero(distances <= mazes[0]._goal_tol):
                mazes[row].set_goal(recipe.draw(recipe.corners))
                goals[row] = mazes[row].cur_goal_xy
    return np.stack(observations[:-1], 1, dtype=np.float32), np.stack(actions, 1, dtype=np.float32)


def make(name, walker, seed):
    """The arrays of the data set `name`, such as pointmaze-large-stitch."""
    body, layout, kind = name.split("-")
    episodes, steps = size_of(layout, kind)
    np.random.seed(seed)  # the mazes draw their noise from the global generator
    mazes = []
    for index in range(SIDE_BY_SIDE):
        mazes.append(gymnasium.make(f"{body}-{layout}-v0", terminate_at_goal=False).unwrapped)
        mazes[-1].action_space.seed(seed + index)
    recipe = Recipe(mazes[0], kind, np.random.default_rng(seed))
    walks = [walk(mazes, recipe, body, steps, walker) for _ in range(episodes // SIDE_BY_SIDE)]
    observations, actions = map(np.concatenate, zip(*walks, strict=True))
    return {
        "observations": observations.reshape(episodes * steps, -1),
        "actions": actions.reshape(episodes * steps, -1),
        "terminals": np.tile(np.arange(steps) == steps - 1, episodes),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--walker", help="a run of walker.py, for the ant")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    policy = coach.load(args.walker) if args.walker else None
    args.folder.mkdir(parents=True, exist_ok=True)
    for name in args.names:
        np.savez(args.folder / f"{name}.npz", **make(name, policy, args.seed))
