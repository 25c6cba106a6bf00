"""Where skills may start, and what is counted of each."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from manual import linear
from support import rows
from toys import Line

import rl_coach_lite as coach
from rl_coach_lite.cli.checkpoints import _outcome_of
from rl_coach_lite.cli.main import main
from rl_coach_lite.environments.batch import describe
from rl_coach_lite.export.bundle import bundle
from rl_coach_lite.export.onnx_policy import OnnxPolicy
from rl_coach_lite.extending import check_conformance
from rl_coach_lite.levels.binding import bind_levels
from rl_coach_lite.levels.policy import Policy

PUSHES = {
    "left": coach.Scripted(function=lambda _: [-1]),
    "right": coach.Scripted(function=lambda _: [1]),
}
STARTS = {
    "left": lambda seen: seen["achieved_goal"][:, 0] > -1,
    "right": lambda seen: seen["achieved_goal"][:, 0] < 1,
}
NOWHERE_AT_THE_ENDS = dict.fromkeys(PUSHES, lambda seen: abs(seen["achieved_goal"][:, 0]) < 1)
DQN = coach.DQN(hidden=(4,), epsilon=0.5)


def over_skills(top, skills=PUSHES, env=Line, **skill):
    levels = {
        "top": coach.Level(agent=top),
        "body": coach.Level(agent=skills, directive=coach.Skill(**skill), steps_limit=3),
    }
    return coach.Preset(env=env, levels=levels, steps=240, round_steps=24, eval_episodes=2)


def at(x):
    return {"achieved_goal": [x], "desired_goal": [0], "clock": [0, 0]}


def untrained(starts):
    """What makes a policy of two DQN-chosen skills, which the chooser finds equally good."""
    body = coach.TD3(hidden=(4,))
    preset = over_skills(DQN, body, names=tuple(PUSHES), starts=starts)
    spec = describe(preset.env)
    rng = np.random.default_rng(0)
    weights = [level.actor.network.initial(rng) for level in bind_levels(preset.stack, spec)]
    weights[0] = {name: 0 * value for name, value in weights[0].items()}
    return preset.stack, spec, weights


@pytest.mark.parametrize("deterministic", [True, False])
def test_a_policy_picks_only_skills_that_may_start(deterministic):
    policy = Policy(*untrained(STARTS), 0)
    x = np.repeat([[-2], [2]], 20, 0)
    policy.act({"achieved_goal": x, "desired_goal": x, "clock": np.zeros((40, 2))}, deterministic)
    assert policy.directives["body"].name == ["right"] * 20 + ["left"] * 20


def test_the_learners_targets_get_the_mask_of_the_next_state():
    preset = over_skills(DQN, starts=STARTS)
    with coach.build(preset.replace(heatup=coach.Steps(999))) as graph:
        graph.improve()
    memory = graph.loop.levels[0].learner.memory
    batch, _ = memory.sample(200, 0, np.random.default_rng(0))
    next_x = batch.next_inputs[0][:, 0]
    assert (batch.next_mask == np.column_stack([next_x > -1, next_x < 1])).all()
    assert not batch.next_mask.all()
    assert batch.mask[np.arange(200), batch.action[:, 0].astype(int)].all()


def test_an_export_keeps_the_start_rules_and_the_names():
    def shipped(starts):
        for name, data in bundle(*untrained(starts)).items():
            Path(name).write_bytes(data)
        return OnnxPolicy(".")

    policy = shipped(STARTS)
    for x, name in [(-2, "right"), (2, "left")]:
        policy.reset()
        policy.act(at(x))
        assert policy.manifest["levels"][1]["skills"][int(policy.directives["body"][0])] == name
    with pytest.raises(ValueError, match="No skill of level 'body' may start"):
        shipped(NOWHERE_AT_THE_ENDS).act(at(2))


def test_a_state_without_a_skill_is_named_and_the_policy_goes_on():
    policy = Policy(*untrained(NOWHERE_AT_THE_ENDS), 0)
    for _ in range(2):
        with pytest.raises(coach.InputError, match=r"No skill of level 'body' .*array\(\[2\."):
            policy.act(at(2))
    policy.act(at(0))
    assert policy.directives["body"].name == "left"


def test_a_script_and_an_environments_user_must_keep_to_the_rules():
    with pytest.raises(coach.InputError, match=r"'left', which may not start.*\['right'\]"):
        coach.train(over_skills(coach.Scripted(function=lambda _: 0), starts=STARTS))
    env = Policy(*untrained(STARTS), 0).as_env("body", Line())
    _, info = next(
        start for seed in range(99) if (start := env.reset(seed=seed))[0]["achieved_goal"] < -1
    )
    assert info["action_mask"].tolist() == [0, 1]
    with pytest.raises(coach.InputError, match="may not start"):
        env.step(0)
    assert env.step(1)[4]["duration"] == 3


def test_a_terminal_state_needs_no_skill_even_where_a_step_is_spent_on_the_reset():
    standing = {"push": lambda seen: abs(seen[:, 2]) <= np.radians(12)}
    env = coach.Env(source="CartPole-v1", count=2, vector=True)
    push = {"push": coach.Scripted(function=lambda _: 0)}
    preset = over_skills(coach.Scripted(function=lambda _: 0), push, env, starts=standing)
    assert coach.train(preset).episodes > 5


def test_start_rules_and_diayn_conform():
    linear()  # writes the manual's agent
    Path("chooser.py").write_text(
        "from linear_q import preset as flat\n"
        "from rl_coach_lite import DIAYN, Level, Scripted, Skill, Steps\n"
        "moves = {'up': Scripted(function=lambda _: 0), 'down': Scripted(function=lambda _: 2)}\n"
        "skill = Skill(starts={'down': lambda cell: cell < 24})\n"
        "diayn = DIAYN(hidden=(4,), batch_size=8, updates=1)\n"
        "body = Level(agent=moves, directive=skill, steps_limit=2, helpers=[diayn])\n"
        "levels = {'top': Level(agent=flat.agent), 'body': body}\n"
        "env = flat.env.replace(max_episode_steps=20)\n"
        "preset = flat.replace(agent=None, levels=levels, env=env, heatup=Steps(16))\n"
    )
    check_conformance("chooser.py", steps=128)


def in_turns(seen):
    """Each episode of 12 steps has three turns of "left", and then three of "right"."""
    return int(seen["clock"][1] >= 9)


COUNTED = over_skills(
    coach.Scripted(function=in_turns), until={"right": lambda seen: seen["clock"][:, 1] < 12}
).replace(evaluate_every=coach.Steps(120))
USES = {"left": (0.5, 3, None), "right": (0.5, 1, 2 / 3)}


def test_logs_reports_and_evaluations_give_each_skill_by_name():
    coach.train(COUNTED, steps=72, experiment_name="run")  # the counts outlast a resume
    result = coach.train(COUNTED, experiment_name="run")
    logged = [list(row.values())[2:] for row in rows(result.run, "skills.csv")]
    assert logged == 2 * [
        ["body", "left", "0.5", "3", ""],
        ["body", "right", "0.5", "1", "0.666666667"],
    ]
    assert main(["report", str(result.run), "-o", "curves.csv"]) == 0
    curves = {row["measure"]: float(row["iqm"]) for row in rows(".", "curves.csv")}
    assert (curves["left: duration"], curves["right: duration"]) == (3, 1)

    episodes, _, _ = evaluation = pickle.loads(pickle.dumps(result.evaluation))
    assert (episodes, evaluation.skills) == (2, {"body": USES})
    outcome = _outcome_of(evaluation)
    assert "left 50% (3 steps), right 50% (1 steps, success 67%)" in outcome.text
    assert json.loads(json.dumps(outcome.data))["skills"]["body"]["left"]["duration"] == 3


def test_a_policy_names_and_counts_its_skills():
    policy = Policy(COUNTED.stack, describe(COUNTED.env), [{}, {}], 0)
    for step in range(13):
        policy.act({**at(0), "clock": [0, step]})
    directive = policy.directives["body"]
    assert (directive.tolist(), directive.name) == ([1], "right")
    assert "right" in repr(pickle.loads(pickle.dumps(directive)))
    assert type(directive + 5) is np.ndarray
    policy.reset()
    assert policy.skills == {"body": {"left": (0.6, 3, None), "right": (0.4, 1, 1)}}
