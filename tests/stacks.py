"""Stacks of levels with random weights, which between them use every built-in part that acts."""

import numpy as np
from gymnasium import spaces

import rl_coach_lite as coach
from rl_coach_lite import Level
from rl_coach_lite.environments.goal_contract import GoalRegion
from rl_coach_lite.environments.info_goal import InfoGoal
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.filters.statistics import Statistics
from rl_coach_lite.levels.binding import bind_levels
from rl_coach_lite.levels.composite import CompositeController
from rl_coach_lite.levels.task import INPUTS, REACH

POINT, SMALL = spaces.Box(-2, 2, (3,)), {"hidden": (16,)}
BODY = spaces.Dict(
    achieved_goal=POINT,
    desired_goal=POINT,
    joints=spaces.Box(-4, 4, (2, 4), np.float64),
    gear=spaces.MultiDiscrete([2, 3], start=[1, -1]),
    level=spaces.Box(0, 200, (1,), np.uint8),
)
CAMERAS = spaces.Tuple([spaces.Box(0, 255, shape, np.uint8) for shape in [(2, 36, 38), (36, 36)]])
TORQUES = spaces.Box(np.float32([-1, 10]), np.float32([3, 20]))
MIXED = spaces.Dict(
    arm=spaces.Tuple([TORQUES, spaces.Discrete(3, start=5), spaces.Box(0, 90, (), np.int32)]),
    lamps=spaces.MultiDiscrete([2, 3]),
)
TD3, SAC, DQN = (kind(**SMALL) for kind in (coach.TD3, coach.SAC, coach.DQN))
LSTM, GRU = (
    coach.ClippedPPO(**SMALL, recurrence=kind(units=5)) for kind in (coach.LSTM, coach.GRU)
)
NORMALIZED = [coach.NormalizeObservation(clip=1), coach.FourierFeatures(octaves=2)]
FRAME = coach.BodyFrame(quaternion=3, vectors=(0, -3))
EYES = {
    "0": coach.Convolutions(layers=((3, 8, 4), (2, 3, 2)), units=(6,), motion=2),
    "1": coach.Dense(units=(4,)),
}
SENSORS = spaces.Box(-2, 2, (5,))
GOAL_IN_INFO = InfoGoal("goal", spaces.Box(-2, 2, (2,)), entries=(0, 2), is_observation=True)
SMALL_IMAGES = spaces.Dict(
    grid=spaces.Box(0, 1, (3, 9, 9), np.uint8),
    depth=spaces.Box(0, 8, (12, 10, 1)),
    outline=spaces.Box(0, 1, (36, 36), np.uint8),
)
ONE_SIDED = spaces.Box(np.float32([0, -np.inf]), np.float32([np.inf, 2]))


class Squashed(coach.NormalizeObservation):
    def observation(self, vector, seen):
        return np.tanh(super().observation(vector, seen))


def polar(observation):
    x, y, _ = observation["achieved_goal"].T
    return np.stack([np.hypot(x, y), np.arctan2(y, x)], axis=1)


UNTIL = {"a": lambda seen: seen["joints"][:, 0, 1] > 1, "c": lambda seen: seen["gear"][:, 0] == 2}
CORNERS = coach.GoalTable(goals=np.eye(3).tolist(), tolerance=0.5)
STACKS = {
    "functions and a filter of one's own": (
        Spec("", BODY, TORQUES),
        Level(agent=TD3, filters=[Squashed(), coach.RescaleAction(low=0, high=2)]),
        Level(agent=DQN, directive=coach.AbsoluteGoal(achieved=polar, tolerance=1), steps_limit=3),
        Level(agent=SAC, directive=coach.Skill(names=("a", "b", "c"), until=UNTIL), steps_limit=3),
    ),
    "a goal that the environment judges": (
        Spec("", BODY, TORQUES, goal_region=GoalRegion(is_ball=False, half_widths=(1, 2, 1))),
        Level(agent=GRU, directive=coach.TaskGoal(shown_as="both")),
    ),
    "a goal in info": (
        Spec("", SENSORS, TORQUES, info_goal=GOAL_IN_INFO),
        Level(agent=GRU, directive=coach.TaskGoal(tolerance=1)),
    ),
    "small images and one-sided actions": (
        Spec("", SMALL_IMAGES, ONE_SIDED),
        Level(agent=coach.ClippedPPO(**SMALL)),
    ),
    "three levels of goals": (
        Spec("", BODY, TORQUES),
        Level(agent=GRU, directive=coach.TaskGoal(tolerance=1, shown_as="both"), steps_limit=3),
        Level(
            agent=SAC,
            directive=coach.AbsoluteGoal(tolerance=(1, 2, 1.5), angles=(2,), shown_as="offset"),
            steps_limit=2,
            filters=NORMALIZED,
        ),
        Level(
            agent=TD3.replace(noise_correlation=0.5),
            directive=coach.RelativeGoal(tolerance=1, reach=3, heading=9, offset_limit=1.5),
            steps_limit=3,
            observes=["joints", "achieved_goal"],
            filters=[FRAME, coach.RescaleAction(low=(0, 5), high=(9, 15))],
        ),
    ),
    "a table over masked choices": (
        Spec("", BODY, spaces.MultiDiscrete([3, 2], start=[1, 0]), "mask"),
        Level(agent=DQN, directive=coach.TaskGoal(tolerance=1, desired=(1, 0, 1))),
        Level(
            agent=DQN.replace(dueling=True, encoders={"gear": coach.Dense(units=(3,))}),
            directive=coach.GoalTable(goals=np.eye(3).tolist(), tolerance=1.5, angles=(0,)),
            steps_limit=4,
        ),
    ),
    "distributions and a vote over masked choices": (
        Spec("", BODY, spaces.MultiDiscrete([3, 2]), "mask"),
        Level(agent=coach.Rainbow(**SMALL, atoms=5)),
        Level(agent=coach.QRDQN(**SMALL, quantiles=3), directive=CORNERS, steps_limit=2),
        Level(agent=coach.NStepQ(**SMALL, noisy=True), directive=CORNERS, steps_limit=2),
        Level(agent=coach.BootstrappedDQN(**SMALL, heads=4), directive=CORNERS, steps_limit=2),
    ),
    "skills": (
        Spec("", BODY, TORQUES),
        Level(agent=DQN, filters=NORMALIZED),
        Level(agent={"a": LSTM, "b": TD3, "c": GRU}, directive=coach.Skill(), steps_limit=3),
    ),
    "parts under an open range": (
        Spec("", spaces.Box(-np.inf, np.inf, (4,)), MIXED, "mask"),
        Level(agent=TD3),
        Level(
            agent={"lamps": DQN, "arm": LSTM},
            directive=coach.AbsoluteGoal(achieved=(1, 2), tolerance=1, ends_when_reached=False),
            steps_limit=5,
        ),
    ),
    "cameras": (Spec("", CAMERAS, MIXED), Level(agent=LSTM.replace(encoders=EYES))),
    "one agent for all skills": (
        Spec("", spaces.Discrete(9, start=2), TORQUES),
        Level(agent=DQN),
        Level(agent=SAC, directive=coach.Skill(names=("a", "b")), steps_limit=2, observes=()),
    ),
}


def random_weights(controller, rng):
    if isinstance(controller, CompositeController):
        return {
            f"{name}.{key}": value
            for name, member in controller.members.items()
            for key, value in random_weights(member, rng).items()
        }
    weights = {"policy/log_std": np.zeros(controller.actions.continuous, np.float32)}
    for name, value in controller.actor.network.initial(rng).items():
        spread = 1.5 / np.sqrt(value.size / value.shape[-1]) if value.ndim > 1 else 0.1
        weights[name] = rng.normal(0, spread, value.shape).astype(np.float32)
    for name in controller.task.statistics().keys() & {INPUTS, REACH}:
        width = controller.task.seen[name].table.shape[1]
        weights[name] = Statistics.of(np.random.default_rng(1).normal(1, 2, (9, width))).table
    return weights


def with_weights(spec, *stack):
    """The arguments of `Policy` and of `bundle`: levels by name, the spec, and weights."""
    levels = {f"level{index}": level for index, level in enumerate(stack)}
    rng = np.random.default_rng(0)
    weights = [random_weights(controller, rng) for controller in bind_levels(levels, spec)]
    return levels, spec, weights


def sample_step(spec, step, rng):
    """An observation and an info. The task's goal stays for a while, as a real one does."""
    observation = spec.observation_space.sample()
    if spec.observation_space is BODY:
        observation["desired_goal"] = np.full(3, step // 23 % 3 - 1, np.float32)
    info = {"mask": rng.random(sum(spec.actions.shape.choices)) < 0.7}
    if spec.info_goal:
        info["goal"] = np.linspace(-1, step // 23 % 3, 5)
    return observation, info
