"""`CostmapCrop`: a wrapper that shows an agent the part of a map that lies around it.

The modules that need OpenCV are imported on first use, to keep it out of every worker's start.
"""

import cmath
import math
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils import RecordConstructorArgs
from numpy.typing import ArrayLike

from rl_coach_lite.core.errors import InputError, unknown
from rl_coach_lite.environments.making import adapt

if TYPE_CHECKING:
    from rl_coach_lite.environments.costmap import Costmap

MOST_PIXELS = 1024
_MOST_CELLS = 4096  # on a side, after a coarse grid's cells are split


class CostmapCrop(gymnasium.ObservationWrapper[Any, Any, Any], RecordConstructorArgs):
    """Adds a picture of the obstacles around the agent to an environment's observation.

    The picture is a square of the map that moves and turns with the agent, who faces up in it. It
    is a `uint8` box of shape (pixels, pixels, 1), in which 0 is free and 255 is an obstacle or off
    the map. A Dict observation gains an entry; any other becomes the entry `observation` of one.

    Args:
        env: Any environment whose observation tells where the agent is.
        map: The YAML of ROS's map server, a PNG or PGM in which white is free, or a 2-D array in
            which 0 is free, with columns along x and rows along y. For a map that changes, a
            function from the unwrapped environment to such an array.
        pose: The observation's key that holds x, y and the heading in radians, or a function from
            the observation to them. Without a heading, the picture's top is towards +y.
        pixels: The picture's side.
        side: The picture's side in the map's units, which are metres for a ROS map.
        ahead: How far ahead of the agent the picture's top edge is. By default, half of `side`.
        resolution: A cell's side, for an array or a bare image.
        origin: The x and y of the outer corner of an array's first cell.
        key: The picture's key in the observation.

    Raises:
        InputError: The map cannot be read, or an argument does not fit the environment.

    Example:
        ```python
        def make():
            return coach.CostmapCrop(MyRobot(), "floor.yaml", pose="odometry", pixels=48, side=6)
        ```
    """

    def __init__(
        self,
        env: Any,
        map: str | os.PathLike[str] | ArrayLike | Callable[[Any], Any],
        pose: str | Callable[[Any], ArrayLike] = "pose",
        *,
        pixels: int = 64,
        side: float = 4.0,
        ahead: float | None = None,
        resolution: float | None = None,
        origin: Sequence[float] | None = None,
        key: str = "costmap",
    ) -> None:
        RecordConstructorArgs.__init__(
            self,
            map=map,
            pose=pose,
            pixels=pixels,
            side=side,
            ahead=ahead,
            resolution=resolution,
            origin=origin,
            key=key,
            _disable_deepcopy=True,
        )
        super().__init__(adapt(env))
        if not (isinstance(pixels, int) and 2 <= pixels <= MOST_PIXELS):
            raise InputError(
                f"pixels must be a whole number from 2 to {MOST_PIXELS}, not {pixels!r}."
            )
        if not 0 < side < math.inf:
            raise InputError(f"side must be a positive length, not {side!r}.")
        self._pose = pose
        self._pixels = pixels
        self._side = side
        self._pixel_size = side / pixels
        self._ahead = side / 2 if ahead is None else ahead
        self._resolution = resolution
        self._origin = origin
        self._key = key
        self._is_dict = isinstance(self.env.observation_space, spaces.Dict)
        self.observation_space = self._space_with_picture()

        self._map_function = map if callable(map) else None
        self._source: Any = None  # the map that `_blurred` was made from
        if isinstance(map, str | os.PathLike):
            self._use(self._read_file(os.fspath(map)))
        elif not callable(map):
            self._use(map)

    def observation(self, observation: Any) -> dict[str, Any]:
        """The wrapped environment's observation, with the picture in it."""
        picture = self.crop(*self._read_pose(observation))
        if self._is_dict:
            return {**observation, self._key: picture}
        return {"observation": observation, self._key: picture}

    def crop(self, x: float, y: float, heading: float = math.pi / 2) -> np.ndarray:
        """The picture of an agent at any pose, such as a real robot's in your own control loop.

        Args:
            x: The agent's place on the map.
            y: Likewise.
            heading: The direction that it faces, in radians from +x towards +y.
        """
        if self._map_function is not None:
            self._use(self._map_function(self.unwrapped))
        size = self._pixel_size
        facing = cmath.rect(1, heading)
        top_left = complex(x, y) + facing * complex(self._ahead - size / 2, (self._side - size) / 2)
        return self._blurred.view(top_left, -1j * facing * size, self._pixels)[..., None]

    def get_state(self) -> None:
        """Nothing: a snapshot need not hold the blurred map, which is only a cache."""

    def set_state(self, state: None) -> None:
        """Does nothing, since there is no state.

        Args:
            state: What `get_state` gave.
        """

    def _space_with_picture(self) -> spaces.Dict:
        space = self.env.observation_space
        entries = dict(space.spaces) if isinstance(space, spaces.Dict) else {"observation": space}
        if isinstance(self._pose, str) and self._pose not in entries:
            raise unknown("observation key for the pose", self._pose, entries)
        if self._key in entries:
            raise InputError(f"The observation has a key {self._key!r}. Give another as key=.")
        entries[self._key] = spaces.Box(0, 255, (self._pixels, self._pixels, 1), np.uint8)
        return spaces.Dict(entries)

    def _read_pose(self, observation: Any) -> list[float]:
        if callable(self._pose):
            pose = self._pose(observation)
        elif self._is_dict:
            pose = observation[self._pose]
        else:
            pose = observation
        numbers = np.ravel(pose).tolist()
        if len(numbers) not in (2, 3):
            raise InputError(
                f"A pose is x, y and perhaps a heading, but this has {len(numbers)} entries. "
                "Give pose= a function that picks them from the observation."
            )
        return numbers

    def _read_file(self, path: str) -> "Costmap":
        from rl_coach_lite.environments.map_files import load_map

        if self._origin is not None:
            raise InputError("origin is for a map that is an array. A file's is in its YAML.")
        return load_map(path, self._resolution)

    def _use(self, source: Any) -> None:
        """Makes `source`, a `Costmap` or an array, the map that is cropped."""
        if source is self._source:
            return
        from rl_coach_lite.environments.costmap import Costmap

        if isinstance(source, Costmap):
            self._blurred = source.blurred(self._pixel_size)
            self._source = source
        elif not np.array_equal(source, self._source):
            self._blurred = self._from_array(np.asarray(source)).blurred(self._pixel_size)
            self._source = np.array(source)  # a copy, since the environment may change its own

    def _from_array(self, grid: np.ndarray) -> "Costmap":
        from rl_coach_lite.environments.costmap import BLOCKED, Costmap

        if grid.ndim != 2 or not grid.size or grid.dtype.kind not in "biuf":
            raise InputError(f"A map is a file or a 2-D array of numbers, not {grid!r:.80}.")
        if self._resolution is None or not self._resolution > 0:
            raise InputError("A map that is an array needs resolution=, a cell's positive side.")
        # Cells that are larger than a pixel are split, or interpolation would smear the walls.
        splits = min(int(self._resolution / self._pixel_size), _MOST_CELLS // max(grid.shape))
        splits = max(splits, 1)
        cells = ((grid != 0) * np.uint8(BLOCKED)).repeat(splits, 0).repeat(splits, 1)
        origin = 0j if self._origin is None else complex(*self._origin)
        return Costmap(cells, origin, self._resolution / splits)
