"""The environment's own `compute_reward` decides success and hindsight rewards, in every form."""

from contextlib import closing
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from pytest import approx
from support import FEW, TINY, outcome

import rl_coach_lite as coach
from rl_coach_lite.api.export import export_policy
from rl_coach_lite.collection.requests import check_environment
from rl_coach_lite.collection.slot import Slot
from rl_coach_lite.core.config_data import from_data, to_data
from rl_coach_lite.core.jobs import Job, Phase
from rl_coach_lite.core.kept_info import InfoLayout, values_to_keep
from rl_coach_lite.core.transitions import End
from rl_coach_lite.environments.goal_access import BorrowingJudge
from rl_coach_lite.environments.instances import OPEN
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.export.onnx_policy import OnnxPolicy
from rl_coach_lite.extending import check_conformance
from rl_coach_lite.levels.binding import bind_levels
from rl_coach_lite.runs.feasibility import check_goals

PLANE = spaces.Box(-1, 1, (2,))
DISCOUNT = 0.9
AGENT = coach.TD3(ddpg=True, discount=DISCOUNT, **TINY, **FEW)


class Jumps(gymnasium.Env):
    """Jumps to a random point at each step, whatever the action. `reward` is its compute_reward."""

    action_space = spaces.Box(-1, 1, (2,))

    def __init__(self, reward, space=PLANE, terminated=None, report=None):
        self.observation_space = spaces.Dict(
            achieved_goal=space, desired_goal=space, observation=spaces.Box(-9, 9, (3,))
        )
        self.compute_reward = reward
        if terminated:
            self.compute_terminated = terminated
        self.terminated = terminated
        self.report = report

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        self.goal = self.draw()
        return self.observe(self.draw(), 0, False), {}

    def step(self, action):
        self.t += 1
        point = self.draw()
        effort = self.np_random.integers(4) / 4
        bumped = self.t % 3 == 0
        info = self.info(effort, bumped)
        if self.report:
            info.update(self.report(self.t))
        ends = bool(self.terminated and self.terminated(point, self.goal, info))
        return self.observe(point, effort, bumped), 0.0, ends, self.t == 6, info

    @staticmethod
    def info(effort, bumped):
        info = {"effort": effort, "mode": "hard" if effort > 0.3 else "easy", "tool": object()}
        if bumped:
            info["bumped"] = True
        return info

    def draw(self):
        space = self.observation_space["desired_goal"]
        if isinstance(space, spaces.Discrete):
            return int(self.np_random.integers(space.n))
        if isinstance(space, spaces.MultiBinary):
            return self.np_random.integers(2, size=space.shape).astype(space.dtype)
        return self.np_random.uniform(-1, 1, space.shape).astype(space.dtype)

    def observe(self, point, effort, bumped):
        observation = np.float32([effort, bumped, self.t])
        return {"achieved_goal": point, "desired_goal": self.goal, "observation": observation}


def ball(achieved, desired, info):
    return -1.0 * (np.linalg.norm(achieved - desired, axis=-1) > 0.5)


def box(achieved, desired, info):
    return (np.abs(achieved - desired) <= [0.9, 0.3]).all(-1) - 1.0


def strict_single(achieved, desired, info):
    assert achieved.shape == desired.shape == (2,) and achieved.dtype == np.float32
    assert isinstance(info, dict)
    return box(achieved, desired, info)


def batch_only(achieved, desired, info):
    efforts = np.array([each["effort"] for each in info])
    return -np.linalg.norm(achieved - desired, axis=1) - efforts


def columns_only(achieved, desired, info):
    return -np.linalg.norm(achieved - desired, axis=1) - info["effort"][:]


def weighted(achieved, desired, info):
    return -np.sqrt(np.abs(achieved - desired) @ [1, 0.3])


SPARSE = {
    "box": (box, PLANE),
    "0 and 1": (lambda a, d, i: 1 + box(a, d, i), PLANE),
    "single only": (strict_single, PLANE),
    "wrong on a batch": (lambda a, d, i: box(a, d, i).min() + 0 * a[..., 0], PLANE),
    "diamond": (lambda a, d, i: -1.0 * (np.abs(a - d).sum(-1) > 0.7), PLANE),
    "one axis": (lambda a, d, i: -1.0 * (np.abs(a - d)[..., 0] > 0.3), PLANE),
    "one-sided": (lambda a, d, i: (a > d).all(-1) - 1.0, PLANE),
    "mirrored": (lambda a, d, i: np.maximum(ball(a, d, i), ball(a, -d, i)), PLANE),
    "by goal": (lambda a, d, i: ball(a * (1 + (d[0] > 0)), d * (1 + (d[0] > 0)), i), PLANE),
    "bits": (lambda a, d, i: (a == d).all(-1) - 1.0, spaces.MultiBinary(3)),
    "choice": (lambda a, d, i: float(range(5)[a] == d), spaces.Discrete(5)),
    "matrix": (lambda a, d, i: -float(np.abs(a[0] - d[0]).max() > 0.8), spaces.Box(-1, 1, (2, 2))),
}
AS_GIVEN = {
    "weighted": weighted,
    "effort": lambda a, d, i: ball(a, d, i) - i["effort"],
    "at some steps": lambda a, d, i: ball(a, d, i) - 5 * i.get("bumped", False),
    "text": lambda a, d, i: ball(a, d, i) * (2 if i["mode"] == "hard" else 1),
    "array of dicts": batch_only,
    "dict of arrays": columns_only,
}


def levels_for(goal=None, agent=AGENT):
    transforms = [coach.Hindsight()] if agent.off_policy else []
    level = coach.Level(agent=agent, directive=goal or coach.TaskGoal(), transforms=transforms)
    return {"top": level}


class Played:
    """Random episodes of an environment, and the top level's task."""

    def __init__(self, reward, goal=None, own_process=False, **settings):
        env = coach.Env(
            source=partial(Jumps, reward, **settings), own_process=own_process, snapshots=False
        )
        levels = levels_for(goal)
        self.spec = Spec.from_data(check_environment(env, levels, 0).to_data())
        self.slot = Slot(0, env, levels, self.spec)
        self.task = self.slot.stack.top.controller.task
        weights = AGENT.network("policy", self.task, 2).initial(np.random.default_rng(0))
        result = self.slot.run(Job(0, 0, Phase.HEATUP, 120, 0, 0, [weights]))
        self.block = result.transitions[0]
        self.successes = [episode.success for episode in result.episodes]
        goals = np.roll(self.task.rule.achieved(self.block.next_observation), 1, 0)
        self.relabelled = self.block._replace(directive=goals)

    def expected(self, function, block):
        """What the function gives for each transition, with the `info` of that step."""
        results = []
        for row, goal in zip(block.next_observation, block.directive, strict=True):
            seen = self.spec.observations.decode(row)
            achieved = seen["achieved_goal"]
            desired = goal.reshape(achieved.shape).astype(achieved.dtype)[()]
            info = Jumps.info(float(seen["observation"][0]), bool(seen["observation"][1]))
            results.append(function(achieved, desired, info))
        return np.array(results)

    def close(self):
        self.slot.close()


@pytest.mark.parametrize("name", SPARSE)
def test_a_sparse_reward_says_where_a_goal_is_reached(name):
    reward, space = SPARSE[name]
    with closing(Played(reward, space=space)) as played:
        rewards = played.expected(reward, played.relabelled)
        reached = rewards == rewards.max()
        assert 0 < reached.mean() < 1
        earned, discounts = played.task.pay(played.relabelled, DISCOUNT)
        assert earned == approx(reached - 1.0)
        assert discounts == approx(np.where(reached, 0, DISCOUNT))

        really = played.expected(reward, played.block) == rewards.max()
        assert played.successes == really.reshape(-1, 6).any(1).tolist()
        ends = played.block.end[5::6]
        assert (ends & End.REACHED != 0).tolist() == played.successes


@pytest.mark.parametrize("name", AS_GIVEN)
def test_any_other_reward_is_used_as_it_is_with_the_info_of_its_step(name):
    def one_step(achieved, desired, info):
        if name.startswith(("array", "dict")):
            return batch_only(achieved[None], desired[None], [info])[0]
        return AS_GIVEN[name](achieved, desired, info)

    with closing(Played(AS_GIVEN[name])) as played:
        earned, discounts = played.task.pay(played.relabelled, DISCOUNT)
        assert earned == approx(played.expected(one_step, played.relabelled), rel=1e-5)
        assert played.task.value_range(DISCOUNT) is None
        if name in ("effort", "at some steps", "text"):
            assert ((discounts == 0) == (played.expected(ball, played.relabelled) == 0)).all()
            really = played.expected(ball, played.block) == 0
            assert played.successes == really.reshape(-1, 6).any(1).tolist()
        else:
            assert set(played.successes) == {None}


def test_compute_terminated_gives_the_terminals_and_the_success_of_a_dense_task():
    def arrived(achieved, desired, info):
        return box(achieved, desired, info) == 0

    with closing(Played(weighted, terminated=arrived)) as played:
        earned, discounts = played.task.pay(played.relabelled, DISCOUNT)
        assert earned == approx(played.expected(weighted, played.relabelled), rel=1e-5)
        assert ((discounts == 0) == played.expected(arrived, played.relabelled)).all()
        ends = played.block.end[played.block.end != 0]
        assert played.successes == (ends & End.TERMINATED != 0).tolist()
        assert set(played.successes) == {True, False}


def test_a_crash_is_terminal_for_every_goal_and_earns_its_reward_for_ever():
    def ends(achieved, desired, info):
        return box(achieved, desired, info) == 0 or info["effort"] > 0.7

    with closing(Played(weighted, terminated=ends, report=lambda t: {"success": False})) as played:
        block = played.relabelled
        earned, discounts = played.task.pay(block, DISCOUNT)
        crashed = played.expected(lambda a, d, info: info["effort"] > 0.7, block)
        assert crashed.any() and not discounts[crashed].any()
        assert earned[crashed] == approx(10 * played.expected(weighted, block)[crashed], rel=1e-5)


def test_a_true_ball_needs_no_calls_to_learn_and_its_own_reward_can_be_asked_for():
    with closing(Played(ball)) as played:
        assert played.spec.goal_region.is_ball and played.spec.goal_radius == 0.5
        (level,) = bind_levels(levels_for(), played.spec)  # without a judge
        earned = level.task.pay(played.relabelled, DISCOUNT)[0]
        assert earned == approx(played.expected(ball, played.relabelled))

    def arrival(achieved, desired, info):
        return 3 + 3 * ball(achieved, desired, info)

    with closing(Played(arrival, coach.TaskGoal(pay="environment"))) as played:
        earned = played.task.pay(played.relabelled, DISCOUNT)[0]
        assert earned == approx(played.expected(arrival, played.relabelled))


def test_a_tolerance_sets_the_rewards_but_not_the_success():
    with closing(Played(box, coach.TaskGoal(tolerance=5))) as played:
        assert not played.task.pay(played.relabelled, DISCOUNT)[0].any()
        really = played.expected(box, played.block) == 0
        assert played.successes == really.reshape(-1, 6).any(1).tolist()
        assert not all(played.successes)


@pytest.mark.parametrize("goal", [coach.TaskGoal(), coach.TaskGoal(tolerance=5)])
def test_a_success_key_overrules_the_goals_even_if_only_the_last_step_has_it(goal):
    def report(step):
        return {"is_success": False} if step == 6 else {}

    with closing(Played(box, goal, report=report)) as played:
        assert set(played.successes) == {False}


def test_compute_reward_is_not_called_unless_a_level_needs_it():
    calls = []

    def needed(levels, **settings):
        calls.clear()
        source = partial(Jumps, lambda *step: calls.append(step) or ball(*step), **settings)
        check_environment(coach.Env(source=source), levels, 0)
        return bool(calls)

    told = levels_for(coach.TaskGoal(tolerance=1))
    assert not needed({"top": coach.Level(agent=AGENT)})
    assert not needed(told, report=lambda step: {"is_success": False})
    assert needed(told)


def test_subgoals_get_the_regions_size_along_each_axis_and_older_runs_keep_their_ball():
    with closing(Played(box)) as played:
        assert coach.AbsoluteGoal().bind(played.spec).tolerance == approx([0.9, 0.3])
        data = to_data(coach.TaskGoal())
        del data["assume_ball"]
        assert from_data(data, {}).bind(played.spec).tolerance == approx([0.9, 0.9])
        with pytest.raises(coach.InputError, match="needs a tolerance"):
            coach.AbsoluteGoal(achieved="observation").bind(played.spec)


def test_a_goal_that_is_a_choice_is_one_hot_and_random_goals_stay_in_its_space():
    reward, space = SPARSE["choice"]
    with closing(Played(reward, space=space)) as played:
        rule = played.task.rule
        assert rule.show(None, np.float32([[3]])).tolist() == [[0, 0, 0, 1, 0]]
        assert rule.nearest(np.float32([[1.4], [9]])).tolist() == [[1], [4]]


def test_an_environment_in_its_own_process_is_asked_there():
    with closing(Played(AS_GIVEN["effort"], own_process=True)) as played:
        earned = played.task.pay(played.relabelled, DISCOUNT)[0]
        assert earned == approx(played.expected(AS_GIVEN["effort"], played.relabelled))


def test_what_cannot_be_used_or_stored_is_named(caplog):
    with pytest.raises(coach.InputError, match=r"reads info\['tool'\]"):
        Played(lambda a, d, info: ball(a, d, info) * bool(info["tool"]))
    with pytest.raises(coach.InputError, match=r"read info\['late'\]"):
        Played(
            lambda a, d, info: ball(a, d, info) - (info.get("bumped", 0) and info["late"]),
            report=lambda step: {"late": 1} if step > 1 else {},
        )
    with pytest.raises(coach.InputError, match="needs a tolerance"):
        Played(lambda a, d, info: 1 / 0)
    assert "ZeroDivisionError" in caplog.text


def test_kept_values_come_back_with_their_types():
    first = {"n": 0, "deep": {"v": np.zeros((2, 2), np.float32)}, "s": "", "x": 0.0}
    later = {"n": 0.5, "deep": {"v": np.float32([[1, np.inf], [3, 4]])}, "s": "größe", "x": None}
    layout = InfoLayout(values_to_keep(first, {"n", "deep", "s", "x", "hit"}))
    rows = np.empty((2, layout.width), np.float32)
    for row, info in zip(rows, [first, {**later, "hit": True}], strict=True):
        layout.encode(info, row)
    assert np.isfinite(rows).all()
    assert repr(layout.decode(rows)) == repr(
        [dict(sorted(first.items())), {**dict(sorted(later.items())), "hit": True}]
    )


class Effortful(Jumps):
    """Its reward reads `info`, and its region is a box."""

    def __init__(self):
        super().__init__(None)
        del self.compute_reward

    def compute_reward(self, achieved, desired, info):
        return box(achieved, desired, info) - info["effort"]


def test_it_is_the_same_run_with_workers_or_one_instance_and_acts_without_the_environment():
    preset = coach.Preset(
        env=Effortful, levels=levels_for(), steps=128, heatup=coach.Steps(32), eval_episodes=2
    )
    check_conformance(preset, steps=128)
    once = preset.replace(env=preset.env.replace(single_instance=True))
    result = coach.train(once)
    assert outcome(result.run)[0] == 128
    observation, _ = Effortful().reset(seed=0)
    export_policy(result, "bundle", preset, ())
    action = coach.load(result.run, preset).act(observation)
    assert OnnxPolicy("bundle").act(observation) == approx(action, abs=1e-5)

    reused = preset.replace(levels={"top": coach.Level(agent=coach.Frozen(source=result.run))})
    assert coach.train(reused, steps=32).evaluation == result.evaluation


def test_a_trainer_never_opens_a_single_instance_that_a_worker_holds():
    env = coach.Env(source=Effortful, single_instance=True)
    with pytest.raises(coach.InputError, match="Run without workers"):
        coach.build(coach.Preset(env=env, levels=levels_for(), steps=128), num_workers=1)


def test_without_workers_a_judge_borrows_the_evaluations_arguments_for_one_call():
    env = coach.Env(source=lambda port: Jumps(box), args={"port": coach.PerSlot(first=1)})
    judge = BorrowingJudge(env, check_environment(env, levels_for(), 0))
    open_before = set(OPEN)
    goals = np.zeros((1, 2), np.float32)
    assert judge(goals, goals, np.zeros((1, 0))).reached.all()
    assert set(OPEN) <= open_before


@pytest.mark.parametrize(("tolerance", "is_too_wide"), [(0.9, True), (0.01, False), (None, False)])
def test_a_tolerance_beyond_the_goals_region_is_warned_of(tolerance, is_too_wide, caplog):
    levels = levels_for(coach.TaskGoal(tolerance=tolerance))
    spec = check_environment(coach.Env(source=lambda: Jumps(box)), levels, 0)
    check_goals(bind_levels(levels, spec), spec, BorrowingJudge(coach.Env(source=Jumps), spec))
    assert ("reaches further than the goal" in caplog.text) == is_too_wide
