"""The papers' ant must fetch a key, which opens the door on the only way to its goal."""

from typing import Any

import gymnasium
import numpy as np

from rl_coach_lite.tasks import paper_ant

# Cells of 4 m: S is the start, G the goal, "a" the key and "A" its door.
LAYOUT = (
    "########",
    "#a..#.G#",
    "###.#.##",
    "#...#A##",
    "#.#....#",
    "#S..#..#",
    "########",
)
KEY_RADIUS = 1.5  # metres from the torso, about as far as a leg reaches
KEY_HALF_SIZE = 0.5  # metres, as it is drawn
BLUE = (0.1, 0.2, 0.8)  # of the key and its door

# Gymnasium-Robotics' names for the cells. It builds the key and the door as blocks of wall.
_CELLS = {"#": 1, "a": 1, "A": 1, ".": 0, "S": "r", "G": "g"}

Observation = dict[str, np.ndarray]


class AntKeyMaze(gymnasium.Wrapper[Observation, np.ndarray, Observation, np.ndarray]):
    """An ant maze whose door is a block of wall until the ant has touched the key.

    The observation's `situation` is 1 once it has. Reaching the goal pays 1 and ends the episode.
    """

    def __init__(self, maze: gymnasium.Env[Any, Any]) -> None:
        super().__init__(maze)
        self._has_key = False
        spaces: Any = maze.observation_space
        with_situation: Any = gymnasium.spaces.Dict(
            {**spaces, "situation": gymnasium.spaces.MultiBinary(1)}
        )
        self.observation_space = with_situation
        key = self._block("a")
        key.size = KEY_HALF_SIZE
        key.contype = 0
        key.conaffinity = 0
        key.rgba[:3] = BLUE
        self._block("A").rgba[:3] = BLUE
        self._key_position = key.pos[:2].copy()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Puts the key back, and shuts the door."""
        self._set_has_key(False)
        observation, info = super().reset(seed=seed, options=options)
        return self._with_situation(observation), info

    def step(self, action: np.ndarray) -> tuple[Observation, Any, bool, bool, dict[str, Any]]:
        """Moves the ant, which takes the key if it is near enough."""
        observation, reward, terminated, truncated, info = super().step(action)
        if not self._has_key:
            distance = np.linalg.norm(observation["achieved_goal"] - self._key_position)
            if distance <= KEY_RADIUS:
                self._set_has_key(True)
        return self._with_situation(observation), reward, terminated, truncated, info

    def _set_has_key(self, has_key: bool) -> None:
        self._has_key = has_key
        is_shut = not has_key
        door = self._block("A")
        door.contype = is_shut
        door.conaffinity = is_shut
        door.rgba[3] = is_shut
        self._block("a").rgba[3] = is_shut

    def _with_situation(self, observation: Observation) -> Observation:
        return {**observation, "situation": np.array([self._has_key], np.int8)}

    def _block(self, letter: str) -> Any:
        """The MuJoCo geom in the cell with this letter."""
        row, column = divmod("".join(LAYOUT).index(letter), len(LAYOUT[0]))
        maze: Any = self.unwrapped
        return maze.model.geom(f"block_{row}_{column}")


def make(**args: Any) -> AntKeyMaze:
    """Builds the task. `args` go to Gymnasium-Robotics' ant maze."""
    cells = [[_CELLS[letter] for letter in row] for row in LAYOUT]
    maze = paper_ant.make("AntMaze_UMaze-v5", maze_map=cells, continuing_task=False, **args)
    return AntKeyMaze(maze)
