"""Agents that request rollouts: the same run anywhere, alone or over a fixed level."""

import os
import signal

import pytest
from snapshot_envs import Forgetful, Unrepeatable, Walk
from support import QUICK, TINY, outcome, rows
from toys import Line

import rl_coach_lite as coach
from rl_coach_lite import Level
from rl_coach_lite.api.train import Stopped
from rl_coach_lite.graph.events import Listener
from rl_coach_lite.models.fitting import WorldModelLearner

BATCH = {**TINY, "update_every": coach.Decisions(32), "epochs": 1}
VINE = coach.VineTRPO(**BATCH, states=4, horizon=3, branches=2)
ES = coach.EvolutionStrategies(hidden=(4,), pairs=2, eval_prob=0.5, table_size=5000)
LEARNED = coach.WorldModel(kind="learned_dynamics_and_reward", hidden=(8,), updates=4)
PICCOLO = coach.PicCoLO(
    **BATCH, oracle=coach.SimulationOracle(model=LEARNED, rollouts=coach.Rollouts(episodes=3))
)
PUSHES = {
    "left": coach.Scripted(function=lambda _: [-2]),
    "right": coach.Scripted(function=lambda _: [2]),
}
SKILLS = Level(agent=PUSHES, directive=coach.Skill(), steps_limit=2)
PENDULUM = coach.Env(source="Pendulum-v1", max_episode_steps=9, count=3)


def over(agent, *below, env=PENDULUM, **settings):
    top = Level(agent=agent, filters=[coach.NormalizeObservation()])
    levels = {f"l{index}": level for index, level in enumerate([top, *below])}
    return coach.Preset(env=env, levels=levels, **{"steps": 600, "slots": 2, **QUICK, **settings})


class StopInMidUpdate(Listener):
    """Episodes end in real rounds, so the signal comes before the round that follows from one."""

    sent = False

    def on_episodes(self, counters, episodes):
        if counters.steps > 200 and not self.sent:
            self.sent = True
            os.kill(os.getpid(), signal.SIGTERM)


class FirstRound(Listener):
    """A round of branches or of simulated runs ends no real episode."""

    requested_first = None

    def on_episodes(self, counters, episodes):
        self.requested_first = bool(self.requested_first)

    def on_round(self, counters):
        self.requested_first = self.requested_first is not False


@pytest.mark.parametrize("agent", [VINE, ES, PICCOLO], ids=lambda agent: type(agent).__name__)
def test_it_is_the_same_run_over_a_script_on_workers_and_stopped_in_mid_update(agent):
    preset = over(agent, SKILLS, round_steps=66)
    whole = coach.train(preset)
    with pytest.raises(Stopped):
        coach.train(preset, num_workers=2, experiment_name="run", listeners=[StopInMidUpdate()])
    watch = FirstRound()
    moved = coach.train(preset, experiment_name="run", listeners=[watch])
    assert watch.requested_first == (agent is not ES)
    assert outcome(moved.run) == outcome(whole.run)
    assert moved.simulated_steps == whole.simulated_steps
    assert bool(whole.simulated_steps) == (agent is PICCOLO)
    on_episodes = sum(int(row["length"]) for row in rows(whole.run))
    # Branches count in the budget, and simulated steps do not.
    assert (whole.steps - on_episodes > 6 * 9) == (agent is VINE)
    assert coach.load(whole.run, preset).act([1, 0, 0])[0] in (-2, 2)


@pytest.mark.parametrize("agent", [VINE, ES, PICCOLO], ids=lambda agent: type(agent).__name__)
def test_driving_it_by_the_smallest_amounts_gives_the_run_of_train(agent):
    preset = over(agent, SKILLS, round_steps=66, steps=300)
    with coach.build(preset) as graph:
        while not graph.should_stop():
            graph.train_and_act(coach.Steps(1))
            assert not graph.loop.mid_update
            graph.evaluate(episodes=1)
    assert outcome(graph.run) == outcome(coach.train(preset).run)


def test_each_is_the_top_over_a_frozen_one():
    source = coach.train(over(ES, steps=50)).run
    skills = SKILLS.replace(agent={**PUSHES, "left": coach.Frozen(source=source)})
    for agent in (VINE, ES, PICCOLO):
        run = coach.train(over(agent, skills, steps=210, round_steps=66)).run
        updates = [row["updates"] != "0" for row in rows(run, "levels.csv")]
        assert updates[0] and not any(updates[1:3])


def test_the_vine_goes_on_when_its_stored_forks_no_longer_fit(caplog):
    preset = over(VINE, SKILLS, round_steps=66)
    with pytest.raises(Stopped):
        coach.train(preset, experiment_name="run", listeners=[StopInMidUpdate()])
    assert coach.train(preset, experiment_name="run", env_args={"g": 9.0}).steps >= 600
    assert caplog.text.count("stored forks no longer fit") == 1


def test_a_branch_of_a_long_episode_is_not_cut_as_endless(caplog):
    env = PENDULUM.replace(max_episode_steps=None, evaluation_limit=5)
    coach.train(over(VINE, SKILLS, env=env, round_steps=66, steps=200, eval_episodes=0))
    assert "endless" not in caplog.text


def test_a_model_learns_from_the_actions_that_the_environment_got(monkeypatch):
    largest = []
    monkeypatch.setattr(WorldModelLearner, "observe", spy(WorldModelLearner.observe, largest))
    narrow = [coach.RescaleAction(low=-0.1, high=0.1)]
    coach.train(coach.Preset(env=PENDULUM, agent=PICCOLO, filters=narrow, steps=70, **QUICK))
    assert max(largest) == pytest.approx(0.1)


def spy(observe, largest):
    def observing(fitter, block):
        largest.append(abs(block.action).max())
        observe(fitter, block)

    return observing


class Leaky(Walk):
    def push(self):
        return os.urandom(1)[0]


GOAL = {"directive": coach.AbsoluteGoal(tolerance=0.3), "steps_limit": 3}
REFUSED = {
    "level 'l1' must be Frozen or Scripted": lambda: over(
        ES, Level(agent=coach.TD3(), **GOAL), env=Line
    ),
    "only agent of the top level": lambda: over(coach.TD3(), Level(agent=VINE, **GOAL), env=Line),
    "lag must be 0": lambda: over(ES, lag=1),
    "takes no images": lambda: over(ES, env="PlanningRobot-v0"),
    "table_size must be at least": lambda: over(ES.replace(table_size=9)),
    "cannot tell when .* truncates": lambda: over(PICCOLO, env=Walk),
    "needs a Box observation": lambda: over(PICCOLO, env=Line),
    "'length' is a PerSlot": lambda: over(
        VINE, env=coach.Env(source=Line, args={"length": coach.PerSlot(first=9)})
    ),
    "env.snapshots is off": lambda: over(VINE, env=PENDULUM.replace(snapshots=False)),
    "must be exact.*Replaying": lambda: over(VINE, env=Unrepeatable),
    "must be exact.*after the restore differs": lambda: over(VINE, env=Forgetful),
    "must be exact.*went different ways": lambda: over(VINE, env=Leaky),
    "recurrence cannot be": lambda: coach.TRPO(recurrence=coach.GRU()),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_what_cannot_work_is_refused_before_the_run_starts(reason, tmp_path):
    with pytest.raises(coach.InputError, match=reason):
        coach.train(REFUSED[reason]())
    assert not list(tmp_path.iterdir())
