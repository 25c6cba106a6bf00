"""An evaluation that plays its episodes side by side plays the very same episodes."""

import pytest
from gymnasium.envs.classic_control.cartpole import CartPoleEnv
from support import TINY, flat, hierarchy

import rl_coach_lite as coach
from rl_coach_lite.collection.slot import Slot
from rl_coach_lite.config.lookup import find_preset
from rl_coach_lite.core.jobs import EVALUATION, Job, Phase
from rl_coach_lite.environments.batch import describe
from rl_coach_lite.graph.composite_trainer import trainer_for
from rl_coach_lite.levels.binding import bind_levels

EPISODES = 30
SKILLS = coach.Level(
    agent=coach.DQN(**TINY), directive=coach.Skill(names=("left", "right")), steps_limit=3
)
PRESETS = {
    "chaotic": flat("Hopper-v5", coach.TD3(hidden=(64, 64))),
    "recurrent": flat("Pendulum-v1", coach.ClippedPPO(recurrence=coach.LSTM())),
    "masked": flat("Taxi-v4"),
    "subgoals": hierarchy(),
    "skills": coach.Preset(
        env="CartPole-v1",
        levels={"top": coach.Level(agent=coach.DQN(**TINY)), "skills": SKILLS},
        steps=1,
    ),
    "images": find_preset("Planning_ClippedPPO").preset,
}


def evaluate(preset, phase=Phase.TEST, watchers=(), **settings):
    """The number of environments, the episodes and the skills' use, with random weights."""
    env = preset.env.replace(max_episode_steps=40, **settings)
    spec = describe(env)
    weights = []
    for controller in bind_levels(preset.stack, spec):
        trainer = trainer_for(controller, seed=0)
        trainer.sync()
        weights.append(trainer.weights)
    slot = Slot(EVALUATION, env, preset.stack, spec)
    result = slot.run(Job(EVALUATION, 0, phase, EPISODES, 7, 0, weights), watchers)
    slot.close()
    return slot.batch.size, result.steps, result.episodes, result.findings


@pytest.mark.parametrize("name", PRESETS)
def test_the_episodes_are_those_of_one_environment_to_the_last_bit(name):
    count, *side_by_side = evaluate(PRESETS[name])
    one, *in_turn = evaluate(PRESETS[name], evaluation_count=1)
    assert (count, one) == (25, 1)
    assert side_by_side == in_turn
    assert len(in_turn[1]) == EPISODES


def test_one_environment_plays_where_more_could_change_the_episodes():
    preset = flat()
    assert evaluate(preset, Phase.TRAIN)[0] == 1
    assert evaluate(preset, watchers=[lambda *_: None])[0] == 1
    assert evaluate(preset, snapshots=False)[0] == 1
    assert evaluate(preset, source=CartPoleEnv)[0] == 1


def test_a_users_environment_gets_the_copies_that_it_allows():
    count, *side_by_side = evaluate(flat(), source=CartPoleEnv, evaluation_count=4)
    assert count == 4
    assert side_by_side == list(evaluate(flat(), source=CartPoleEnv)[1:])


def test_a_single_instance_has_no_copies():
    with pytest.raises(coach.InputError, match="evaluation_count needs copies"):
        coach.Env(source="CartPole-v1", single_instance=True, evaluation_count=2)
