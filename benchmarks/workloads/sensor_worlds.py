"""Other layouts, bodies and sensors for `Sensors_Planner`. None shares code with `SensorMaze-v0`.

    coach -p Sensors_Planner -lvl benchmarks/workloads/sensor_worlds.py:Rooms

The last two put that maze's sensors on the point mazes of OGBench and of Gymnasium-Robotics.
"""

import gymnasium
import numpy as np
from gymnasium.spaces import Box

from rl_coach_lite.tasks.sensor_maze import SENSORS, sense


class World(gymnasium.Env):
    """A point among wall tiles ("#"). It starts on an "S" and seeks a "G", or else on any tile."""

    layout = ""
    speed = 0.1  # tiles a step
    inertia = 0.0  # the share of its velocity that it keeps in a step
    radius = 0.45  # of the goal
    limit = 500  # steps
    action_space = Box(-1, 1, (2,))

    def __init__(self):
        self.tiles = np.array([list(row) for row in self.layout.split()])
        self.wiring = np.random.default_rng(7)  # for what is the same in every instance
        self.wire()
        self.observation_space = Box(-np.inf, np.inf, self.reset(seed=0)[0].shape)

    def wire(self):
        """Draws the sensors."""

    def read(self, position, velocity):
        """What the sensors give."""
        raise NotImplementedError

    def spot(self, mark):
        tiles = np.argwhere(self.tiles == mark if mark in self.layout else self.tiles != "#")
        return self.np_random.choice(tiles) + self.np_random.uniform(0.25, 0.75, 2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = self.spot("S")
        self.goal = self.spot("G")
        while np.linalg.norm(self.goal - self.position) < 3 * self.radius:
            self.goal = self.spot("G")
        self.velocity = np.zeros(2)
        self.steps = 0
        goal = np.float32(self.read(self.goal, self.velocity))
        return np.float32(self.read(self.position, self.velocity)), {"goal": goal}

    def push(self, action):
        """The velocity that an action asks for, as a share of the top speed."""
        return np.clip(action, -1, 1)

    def step(self, action):
        wanted = self.speed * self.push(action)
        self.velocity = self.inertia * self.velocity + (1 - self.inertia) * wanted
        for axis in (0, 1):
            moved = self.position.copy()
            moved[axis] += self.velocity[axis]
            if self.tiles[int(moved[0]), int(moved[1])] == "#":
                self.velocity[axis] = 0
            else:
                self.position = moved
        self.steps += 1
        success = bool(np.hypot(*(self.position - self.goal)) < self.radius)
        observation = np.float32(self.read(self.position, self.velocity))
        return observation, float(success), success, self.steps == self.limit, {"success": success}


class Rooms(World):
    """Thin walls, narrow doors and short episodes. 48 beacons in odd units, and 4 dead channels."""

    layout = """
        #########################
        #.......#.......#.......#
        #...............#.......#
        #.......................#
        #.......#...............#
        #.......#.......#.......#
        #.......#.......#.......#
        #.......#.......#.......#
        ##..#################..##
        #.......#.......#.......#
        #.......#.......#.......#
        #.......#.......#.......#
        #.......#.......#.......#
        #...............#.......#
        #...............#.......#
        #.......#.......#.......#
        #########################
    """
    speed = 0.4
    radius = 1.0
    limit = 250

    def wire(self):
        self.beacons = self.wiring.uniform(0, self.tiles.shape, (48, 2))
        self.units = 10 ** self.wiring.uniform(-2, 3, 48)

    def read(self, position, velocity):
        strength = np.exp(-np.square(self.beacons - position).sum(1) / 32)
        readings = (strength + self.np_random.normal(0, 0.02, 48) + 3) * self.units
        return np.append(readings, [0, 0, 1, -50])


class Spiral(World):
    """One start, and a goal 46 tiles along a winding way. 12 sensors from a random network."""

    layout = """
        ###########
        #S........#
        #########.#
        #.......#.#
        #.#####.#.#
        #.#G....#.#
        #.#######.#
        #.........#
        ###########
    """
    limit = 800

    def wire(self):
        self.first = self.wiring.normal(0, 0.4, (2, 40))
        self.bias = self.wiring.normal(0, 1, 40)
        self.second = self.wiring.normal(0, 0.3, (40, 12))

    def read(self, position, velocity):
        hidden = np.tanh((position - (4.5, 5.5)) @ self.first + self.bias)
        return hidden @ self.second + self.np_random.normal(0, 0.02, 12)


class Ice(World):
    """Momentum. 64 sensors mix 48 waves, the velocity, and 14 disturbances that drift."""

    layout = """
        ###########
        #...#.....#
        #.#.#.###.#
        #.#...#...#
        #.#####.###
        #...#...#.#
        ###.#.###.#
        #...#.....#
        ###########
    """
    speed = 0.12
    inertia = 0.85
    limit = 600

    def wire(self):
        self.waves = self.wiring.normal(0, 0.8, (2, 48))
        self.phases = self.wiring.uniform(0, 2 * np.pi, 48)
        self.mixing = self.wiring.normal(size=(64, 64))

    def reset(self, *, seed=None, options=None):
        self.drift = np.zeros(14)
        return super().reset(seed=seed)

    def read(self, position, velocity):
        self.drift = 0.9 * self.drift + self.np_random.normal(0, 0.4, 14)
        waves = np.cos(position @ self.waves + self.phases) + self.np_random.normal(0, 0.05, 48)
        return np.concatenate([waves, velocity / self.speed, self.drift]) @ self.mixing


class Fog(World):
    """Five discrete actions, and 20 waves under noise as large as two steps' change in each."""

    layout = """
        #############
        #.....#.....#
        #.###.#.#.#.#
        #.#.....#.#.#
        #.#.#####.#.#
        #.#.#.....#.#
        #.###.#####.#
        #.....#.....#
        #############
    """
    action_space = gymnasium.spaces.Discrete(5)
    MOVES = np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]])
    limit = 700

    def wire(self):
        self.waves = self.wiring.normal(0, 1.2, (2, 20))
        self.phases = self.wiring.uniform(0, 2 * np.pi, 20)

    def push(self, action):
        return self.MOVES[action]

    def read(self, position, velocity):
        return np.sin(position @ self.waves + self.phases) + self.np_random.normal(0, 0.17, 20)


class OGBenchLarge(gymnasium.Wrapper):
    """OGBench's own `pointmaze-large-v0`, with its five tasks. It needs the `ogbench` extra."""

    def __init__(self):
        import ogbench  # noqa: F401  (registers the maze)

        super().__init__(gymnasium.make("pointmaze-large-v0"))
        self.observation_space = Box(-np.inf, np.inf, (SENSORS,))

    def reset(self, *, seed=None, options=None):
        position, info = self.env.reset(seed=seed, options=options)
        return sense(position, self.np_random), {"goal": sense(info["goal"], self.np_random)}

    def step(self, action):
        position, reward, terminated, truncated, info = self.env.step(action)
        observation = sense(position, self.np_random)
        return observation, reward, terminated, truncated, {"success": bool(info["success"])}


class RoboticsLarge(gymnasium.Wrapper):
    """`PointMaze_Large-v3`, whose ball is pushed by a force. Two more sensors give its velocity."""

    def __init__(self):
        import gymnasium_robotics  # noqa: F401  (registers the maze)

        super().__init__(gymnasium.make("PointMaze_Large-v3", continuing_task=False))
        self.observation_space = Box(-np.inf, np.inf, (SENSORS + 2,))

    def read(self, position, velocity):
        # Its cells are 1 m wide, and those that the sensors were made for 4 m.
        return np.append(sense(4 * position, self.np_random), np.float32(velocity))

    def reset(self, *, seed=None, options=None):
        parts, _ = self.env.reset(seed=seed, options=options)
        goal = self.read(parts["desired_goal"], np.zeros(2))
        return self.read(*np.split(parts["observation"], 2)), {"goal": goal}

    def step(self, action):
        parts, *outcome = self.env.step(action)
        return self.read(*np.split(parts["observation"], 2)), *outcome
