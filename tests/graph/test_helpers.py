"""Helper networks: the manual's two, and what any helper does to a level."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Discrete
from manual import linear, samples
from support import hashes, rows

import rl_coach_lite as coach
from rl_coach_lite.config.lookup import find_preset
from rl_coach_lite.extending import (
    Directive,
    Helper,
    HelperNetwork,
    Rule,
    Transitions,
    Value,
    check_conformance,
)

SURPRISE, FEATURES = samples("extending/helper.md")
SMALL = {"hidden": (16,), "batch_size": 16, "updates": 4, "learning_rate": 1e-2}


def preset_of(name, source):
    Path(name).write_text(source)
    return find_preset(name).preset


def test_the_surprise_bonus_fades_as_its_model_learns():
    (surprise,) = preset_of("surprise.py", SURPRISE).helpers
    car = coach.Env(source="MountainCar-v0", max_episode_steps=20)
    preset = linear(env=car, helpers=[surprise.replace(weight=1, **SMALL)], steps=640)
    run = coach.train(preset.replace(agent=preset.agent.replace(step_size=0))).run
    for name in ("Surprise/loss", "Surprise/bonus"):
        logged = [float(row["value"]) for row in rows(run, "measures.csv") if row["name"] == name]
        assert 0 < logged[-1] < logged[0] / 2


def stepping_rooms():
    """For the manual's NumPy agent, which needs no compilation."""
    moves = np.float32([[1, 0], [0, 1], [-1, 0], [0, -1]])
    rooms = gymnasium.make("FourRooms-v0")
    return gymnasium.wrappers.TransformAction(rooms, moves.__getitem__, Discrete(4))


def test_a_learned_goal_space_conforms_and_is_whole_in_a_resumed_frozen_level():
    driver = preset_of("features.py", FEATURES).levels["driver"]
    goal = driver.directive.replace(autoencoder=driver.directive.autoencoder.replace(**SMALL))
    driver = driver.replace(agent=linear().agent.replace(step_size=0.001), directive=goal)
    navigator = coach.Level(agent=coach.Scripted(function=lambda seen: [0.3, -0.3]))
    preset = linear().replace(
        env=coach.Env(source=stepping_rooms, max_episode_steps=30),
        agent=None,
        levels={"navigator": navigator, "driver": driver},
    )
    check_conformance(preset, steps=256)

    seen = np.arange(12, dtype=np.float32).reshape(2, 6) / 10
    with coach.build(preset) as graph:
        rule = graph.loop.levels[1].controller.rule
        at_first = rule.achieved(seen)
        graph.improve()
    assert not np.allclose(rule.achieved(seen), at_first)
    frozen = coach.Frozen(source=graph.run, level="driver", agent=driver.agent)
    levels = {"navigator": navigator, "driver": driver.replace(agent=frozen, transforms=())}
    for _ in ("first start", "resume"):
        with coach.build(preset.replace(levels=levels), experiment_name="frozen") as reused:
            reused.train_and_act(coach.Steps(64))
        in_trainer = reused.loop.levels[1].controller.rule
        assert np.array_equal(in_trainer.achieved(seen), rule.achieved(seen))


class Tally(Directive):
    def bind(self, spec):
        return TallyRule()


class TallyRule(Rule):
    """A rule that learns without any helper."""

    width = 1
    space = Discrete(2)
    weights = {"jobs": np.zeros(1)}  # noqa: RUF012

    def learn(self, block):
        return {"jobs": self.weights["jobs"] + 1}


def test_a_frozen_level_keeps_what_its_rule_has_learned_through_a_resume():
    def over(agent):
        top = coach.Level(agent=coach.Scripted(function=lambda seen: 0))
        body = coach.Level(agent=agent, directive=Tally(), steps_limit=2)
        return linear(agent=None, levels={"top": top, "body": body}, steps=64)

    agent = linear().agent
    frozen = coach.Frozen(source=coach.train(over(agent)).run, level="body", agent=agent)
    for _ in ("first start", "resume"):
        with coach.build(over(frozen), experiment_name="frozen") as graph:
            graph.train_and_act(coach.Steps(16))
        assert graph.loop.levels[1].controller.rule.weights["jobs"] == 4


class Counting(HelperNetwork):
    """Learns in NumPy how many transitions there have been, and adds that to each reward."""

    def bind(self, spec):
        return CountingHelper(self, spec)

    def learner(self, helper, rng):
        return CountingLearner()


class CountingHelper(Helper):
    def reward(self, block, reward):
        return reward + self.weights["count"] + 1000 * block.directive.sum(axis=1)


class CountingLearner:
    def __init__(self):
        self.networks = Value({"count": np.zeros(1)})
        self.observed = 0

    @property
    def weights(self):
        return self.networks.value

    def observe(self, block):
        self.observed += block.size

    def update(self, steps, periods):
        self.networks.value = {"count": np.full(1, self.observed)}
        return {"observed": self.observed}

    def state(self):
        return {"observed": self.observed}

    def restore(self, state):
        self.observed = state["observed"]


def rewards_for_nothing(trainer):
    """What a level's agent would learn from a transition without any reward."""
    block = Transitions(*[np.zeros(1, np.uint8)] * len(Transitions._fields))
    directive = np.zeros((1, trainer.controller.rule.width), np.float32)
    block = block._replace(reward=np.zeros(1, np.float32), directive=directive)
    return trainer.task.pay(block, 0.9)[0].item()


def test_several_helpers_change_the_reward_in_turn_and_go_on_when_fine_tuned():
    every_round = {"update_every": coach.Steps(16)}
    helpers = [Counting(**every_round), Counting(name="second", **every_round)]
    preset = linear(helpers=helpers, steps=64)
    with coach.build(preset) as graph:
        assert rewards_for_nothing(graph.loop.levels[0]) == 0
        graph.improve()
        assert rewards_for_nothing(graph.loop.levels[0]) == 2 * 64
    assert hashes(graph.run) != hashes(coach.train(linear(steps=64)).run)

    tuned = coach.FineTuned(source=graph.run, agent=preset.agent)
    with coach.build(preset.replace(agent=tuned, helpers=[helpers[1], Counting(name="new")])) as b:
        assert rewards_for_nothing(b.loop.levels[0]) == 64
    frozen = coach.Frozen(source=graph.run, agent=preset.agent)
    with coach.build(preset.replace(agent=frozen, helpers=())) as c:
        assert list(c.level_managers["agent"].weights) == ["q"]


def test_skills_share_their_levels_helper_which_sees_their_numbers():
    agent = linear().agent.replace(step_size=0)
    levels = {
        "top": coach.Level(agent=coach.Scripted(function=lambda seen: seen % 2)),
        "body": coach.Level(
            agent={"a": agent, "b": agent},
            directive=coach.Skill(),
            steps_limit=2,
            helpers=[Counting(update_every=coach.Steps(16))],
        ),
    }
    with coach.build(linear(agent=None, levels=levels, steps=64)) as graph:
        graph.improve()
    members = graph.loop.levels[1].members.values()
    assert [rewards_for_nothing(member) for member in members] == [64, 1064]


class OneReward(CountingHelper):
    def reward(self, block, reward):
        return reward[:, None]


class Misshapen(Counting):
    def bind(self, spec):
        return OneReward(self, spec)


class Unpublished(Counting):
    def bind(self, spec):
        helper = Helper(self, spec)
        helper.add_network("forgotten", outputs=1)
        return helper


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"helpers": [Counting(), Counting()]}, "Two helpers are named 'Counting'"),
        ({"helpers": [Misshapen()]}, "one reward for each"),
        ({"helpers": [Unpublished()]}, "forgotten"),
        ({"helpers": [Counting()], "agent": coach.Frozen(source="x")}, "cannot have helpers"),
        ({"helpers": [Counting()], "agent": coach.EvolutionStrategies()}, "no transitions"),
    ],
)
def test_a_helper_that_cannot_work_is_named(settings, said):
    with pytest.raises(coach.InputError, match=said):
        coach.train(linear(**settings))
