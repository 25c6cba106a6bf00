"""The built-in environments. Importing this package registers their ids with Gymnasium."""

from typing import Any

import gymnasium

# A U-maze whose goal ("g") is at one end, and whose start ("r") is at the other.
_END_TO_END = [
    [1, 1, 1, 1, 1],
    [1, "g", 0, 0, 1],
    [1, 1, 1, 0, 1],
    [1, "r", 0, 0, 1],
    [1, 1, 1, 1, 1],
]


def _register(name: str, factory: str, steps: int | None, **args: Any) -> None:
    gymnasium.register(name, f"{__name__}.{factory}", max_episode_steps=steps, kwargs=args)


_register("FourRooms-v0", "four_rooms:FourRooms", 200)
_register("SensorMaze-v0", "sensor_maze:SensorMaze", 1000)
_register("KeyMaze-v0", "key_maze:KeyMaze", 2500)
_register("PlanningRobot-v0", "robot.egocentric:make", 1200)
_register("GoalPendulum-v0", "goal_pendulum:GoalPendulum", 1000)
_register("StochasticChain-v0", "chain:StochasticChain", 200)
_register("BitFlip-v0", "bit_flip:BitFlip", None)  # its limit is its number of bits
_register("PaperAntMaze_Large-v5", "paper_ant:make", 1000, maze="AntMaze_Large-v5")
_register("PaperAntMaze_Medium-v5", "paper_ant:make", 1000, maze="AntMaze_Medium-v5")
_register("PaperAntMaze_UMaze-v5", "paper_ant:make", 700, maze="AntMaze_UMaze-v5")
_register(
    "PaperAntMaze_EndToEnd-v5", "paper_ant:make", 700, maze="AntMaze_UMaze-v5", maze_map=_END_TO_END
)
_register("AntKeyMaze-v0", "ant_key_maze:make", 2000)
