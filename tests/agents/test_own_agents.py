"""Agents and oracles that users write: the manual's examples, and the mistakes that are named."""

import subprocess
import sys
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
from gymnasium import spaces
from manual import samples
from support import FEW, QUICK, SMALL, TINY, flat, rows
from test_trpo import BATCH, MIXED, slot_for
from toys import Masked, Match

import rl_coach_lite as coach
from rl_coach_lite import extending
from rl_coach_lite.api.inspect import inspect
from rl_coach_lite.config.lookup import find_preset
from rl_coach_lite.core.jobs import Job, Phase
from rl_coach_lite.extending import check_conformance, tf
from rl_coach_lite.networks.compiling import Compiled

MUNCHAUSEN, AWAC, AWR = samples("extending/agent.md")
(AVERAGING,) = samples("extending/oracle.md")


def agent_of(source, **settings):
    Path("own.py").write_text(source)
    return find_preset("own.py").preset.agent.replace(**settings)


def learner_with_data(agent):
    slot, task = slot_for("CartPole-v1", agent)
    learner = agent.learner(task, np.random.default_rng(0))
    learner.observe(slot.run(Job(0, 0, Phase.TRAIN, 200, 0, 0, [learner.weights])).transitions[0])
    return learner


def test_the_manuals_replay_agent_conforms_learns_and_acts_without_tensorflow(monkeypatch):
    memory = coach.Replay(n_step=2, prioritized=coach.Prioritized())
    agent = agent_of(MUNCHAUSEN, **SMALL, memory=memory, epsilon=0.5, target_every=32)
    preset = flat(Masked, agent.replace(updates=32, update_every=coach.Steps(32)), steps=640)
    check_conformance(preset, steps=256)

    calls, call = [], Compiled.__call__
    monkeypatch.setattr(Compiled, "__call__", lambda *a: (calls.append(a[0]), call(*a))[1])
    result = coach.train(preset, eval_episodes=10)
    assert result.evaluation.mean_return > 9.5  # of 10; random allowed actions earn about 6
    assert inspect(result.run)["levels"][0]["updates"] == 32 * len(calls)
    assert len(set(calls)) == 1
    logged = {row["name"]: float(row["value"]) for row in rows(result.run, "measures.csv")}
    assert -1 < logged["bonus"] < 0 and logged["td_error"] > 0

    script = f"""
import sys
import numpy as np
import rl_coach_lite as coach
policy = coach.load({str(result.run)!r}, preset="own.py")
print(policy.act(np.int8([1, 1, 1, 1]), info={{"action_mask": np.int8([1, 1, 1, 1])}}))
print("tensorflow" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"3", b"False"]


def test_the_manuals_own_actor_and_its_on_policy_agent_learn():
    box = coach.Env(source=Match, args={"actions": spaces.Box(2, 6, (1,))})
    awac = agent_of(AWAC, **SMALL, temperature=0.05, target_rate=0.05)
    awr = agent_of(AWR, **SMALL, temperature=0.3, update_every=coach.Decisions(128), epochs=4)
    for env, agent in [(box, awac), (Match, awr)]:
        result = coach.train(flat(env, agent, steps=800), eval_episodes=5)
        assert result.evaluation.mean_return > 8.5  # of 10; ignoring the cue earns 5


def test_the_manuals_oracle_conforms_and_averages_the_real_gradients():
    agent = agent_of(AVERAGING, **BATCH)
    check_conformance(coach.Preset(env=MIXED, agent=agent, steps=1, **QUICK), steps=800)

    slot, task = slot_for(MIXED, agent)
    learner = agent.learner(task, np.random.default_rng(0))
    gradients = []
    for number in range(2):
        job = Job(0, number, Phase.TRAIN, 200, number, 0, [learner.weights])
        learner.observe(slot.run(job).transitions[0])
        learner.update(0, 1)
        gradients.append(learner.state()["real"])
    assert learner.state()["stepper"]["prediction"] == pytest.approx(np.mean(gradients, 0))

    for predict, said in [
        (lambda _, inputs: inputs.largest, "must return an array of the gradient's shape"),
        (lambda _, inputs: inputs.simulated(), "subclass of SimulationOracle"),
    ]:
        type(agent.oracle).predict, original = predict, type(agent.oracle).predict
        learner.observe(slot.run(job).transitions[0])
        with pytest.raises(coach.InputError, match=said):
            learner.update(0, 1)
        type(agent.oracle).predict = original


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("publish=True", "publish=False", "lack q/dense0/kernel.*publish=True"),
        (
            "self.add_target(self.q, copy_every=config.target_every)",
            "self.add_network(config.q_network(task), publish=False)",
            "two variables named 'q/dense0/kernel'",
        ),
        ("add_optimizer(self.q,", "add_optimizer([self.q],", "add_optimizer takes what"),
        ("pick(self.q(batch", "pick(self.target(batch", "depends on none of its optimizer's"),
        (
            'return {"value_loss": loss, "bonus"',
            '{"value_loss": loss, "bonus"',
            "must return a dict",
        ),
        (', "td_error": td_error', "", 'needs MunchausenLearner.step to return "td_error"'),
    ],
)
def test_a_mistake_in_a_learner_is_named(old, new, said):
    assert old in MUNCHAUSEN
    memory = coach.Replay(prioritized=coach.Prioritized())
    agent = agent_of(MUNCHAUSEN.replace(old, new), **TINY, **FEW, memory=memory)
    with pytest.raises(coach.CoachError, match=said):
        learner_with_data(agent).update(0, 1)


def test_the_lazy_modules_can_be_inspected_and_sent_to_a_worker():
    def negative(x):
        return tf.negative(x)

    assert cloudpickle.loads(cloudpickle.dumps(negative)).__globals__["tf"] is extending.tf
    assert not hasattr(extending.keras, "__wrapped__")
