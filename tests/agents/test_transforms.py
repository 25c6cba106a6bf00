"""Each transform decides between success and failure, on a task that is made for it."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from toys import Line

import rl_coach_lite as coach

SMALL = {"hidden": (32, 32), "batch_size": 32, "learning_rate": 3e-3, "discount": 0.8}
DDPG = coach.TD3(**SMALL, ddpg=True, target_rate=0.05, saturation_penalty=0.01, epsilon=0.5)
HINDSIGHT_GOALS = coach.Hindsight()
HINDSIGHT_ACTIONS = coach.Hindsight(actions=True)


class BitFlip(gymnasium.Env):
    """Flip one bit a step until all match the goal (Andrychowicz et al. 2017)."""

    BITS = 12
    action_space = spaces.Discrete(BITS)
    observation_space = spaces.Dict(
        achieved_goal=spaces.Box(0, 1, (BITS,)), desired_goal=spaces.Box(0, 1, (BITS,))
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.bits, self.goal = self.np_random.integers(2, size=(2, self.BITS))
        return self.observe(), {}

    def step(self, action):
        self.bits[action] ^= 1
        return self.observe(), 0.0, False, False, {}

    def observe(self):
        return {"achieved_goal": np.float32(self.bits), "desired_goal": np.float32(self.goal)}


def success_at_flipping_bits(*transforms):
    level = coach.Level(
        agent=coach.DQN(**SMALL | {"hidden": (64,)}, epsilon=0.3, target_every=64),
        directive=coach.TaskGoal(tolerance=0.5, shown_as="offset"),
        observes=(),
        transforms=transforms,
    )
    env = coach.Env(source=BitFlip, max_episode_steps=12, count=8, reset_on_success=True)
    preset = coach.Preset(env=env, levels={"flipper": level}, steps=7000, periodic_episodes=0)
    return coach.train(preset, eval_episodes=40).evaluation.success_rate


def test_hindsight_goals_teach_where_the_real_goal_is_never_met():
    assert success_at_flipping_bits(HINDSIGHT_GOALS) >= 0.8
    assert success_at_flipping_bits() <= 0.3


def over_a_driver(drive, transforms, reach, agent=DDPG, **settings):
    """A navigator on a line. `drive` turns a subgoal's offset into the one step that it gets."""
    navigator = coach.Level(
        agent=agent,
        directive=coach.TaskGoal(tolerance=0.3, shown_as="offset"),
        observes=(),
        transforms=transforms,
    )
    driver = coach.Level(
        agent=coach.Scripted(function=lambda seen, goal: drive(goal - seen["achieved_goal"])),
        directive=coach.RelativeGoal(tolerance=0.1, reach=reach / 0.1),
        steps_limit=1,
    )
    return coach.Preset(
        env=coach.Env(source=Line, args={"length": 25}, count=8, reset_on_success=True),
        levels={"navigator": navigator, "driver": driver},
        periodic_episodes=0,
        **settings,
    )


def success_after_the_driver_changes(*transforms):
    """Nine tenths of the navigator's memory are from a driver that went the wrong way."""
    gain = -2

    def drive(offset):
        return np.clip(gain * offset, -1, 1)

    agent = DDPG.replace(update_every=coach.Steps(8))
    preset = over_a_driver(drive, transforms, 0.5, agent, heatup=coach.Steps(1440), steps=1600)
    with coach.build(preset) as graph:
        graph.heatup()
        gain = 2
        graph.improve()
        return graph.evaluate(episodes=40).success_rate


@pytest.mark.parametrize(
    "transforms",
    [[HINDSIGHT_ACTIONS], [HINDSIGHT_GOALS, coach.OffPolicyCorrection(draws=2)]],
    ids=["hindsight_actions", "off_policy_correction"],
)
def test_relabelling_outlasts_a_change_below(transforms):
    assert success_after_the_driver_changes(*transforms) >= 0.8


def test_stored_subgoals_mislead_after_a_change_below():
    assert success_after_the_driver_changes(HINDSIGHT_GOALS) <= 0.3


def success_over_a_driver_that_gives_up(*transforms):
    """The driver can go 0.5. It does not even start for a subgoal that is further than 1."""

    def drive(offset):
        return np.where(abs(offset) > 1, 0, np.clip(2 * offset, -1, 1))

    preset = over_a_driver(drive, transforms, 2, heatup=coach.Steps(800), steps=2400)
    return coach.train(preset, eval_episodes=40).evaluation.success_rate


def test_subgoal_tests_keep_subgoals_within_reach():
    # With hindsight actions alone, the critic never sees a far subgoal, and takes it for the best.
    assert success_over_a_driver_that_gives_up(HINDSIGHT_ACTIONS, coach.SubgoalTest()) >= 0.8
    assert success_over_a_driver_that_gives_up(HINDSIGHT_ACTIONS) <= 0.5
