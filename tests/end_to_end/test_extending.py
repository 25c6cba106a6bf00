"""The manual's own agent and directive kind, and the check that they pass."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Discrete
from manual import run_sample, samples

import rl_coach_lite as coach
from rl_coach_lite.config.lookup import find_preset
from rl_coach_lite.extending import check_conformance
from rl_coach_lite.runs.trained import Trained

(AGENT,) = samples("extending/numpy-agent.md")
DIRECTIVE = samples("extending/directive.md")[0]
(CHECK,) = samples("extending.md")


def written(name, source, old="", new=""):
    assert old in source
    Path(name).write_text(source.replace(old, new) if old else source)
    return name


def test_the_agent_conforms_and_meets_its_mark():
    written("linear_q.py", AGENT)
    run_sample(CHECK, {})
    assert coach.train("linear_q.py", eval_episodes=1).evaluation.mean_return == -13


def test_the_learned_directive_conforms_and_learns():
    def stepping_rooms():  # for the manual's agent, which needs no compilation
        moves, rooms = (
            np.float32([[1, 0], [0, 1], [-1, 0], [0, -1]]),
            gymnasium.make("FourRooms-v0"),
        )
        return gymnasium.wrappers.TransformAction(rooms, moves.__getitem__, Discrete(4))

    preset = find_preset(written("latent.py", DIRECTIVE)).preset
    agent = find_preset(written("linear_q.py", AGENT)).preset.agent.replace(step_size=0.001)
    levels = {
        "navigator": coach.Level(agent=coach.Scripted(function=lambda seen: [0.3, -0.3])),
        "driver": preset.levels["driver"].replace(agent=agent),
    }
    env = coach.Env(source=stepping_rooms, max_episode_steps=30)
    preset = preset.replace(env=env, levels=levels, heatup=coach.Steps(32))
    check_conformance(preset, steps=256)
    weights = Trained(coach.train(preset, steps=256, eval_episodes=0).run, preset).weights[1]
    assert weights["directive/moments"][-1, -1] == 1 + 256
    assert not np.allclose(weights["directive/encoder"], np.eye(3, 2))
    scripted = {"levels.driver.agent": coach.Scripted(function=lambda seen, goal: 0)}
    with pytest.raises(coach.InputError, match="learns, so its level needs a single agent"):
        coach.train(preset, overrides=scripted)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("self.rng.permutation", "np.random.default_rng().permutation", "one seed differ"),
        ('self.rng.bit_generator.state = state["rng"]', "pass", "resumed run differs"),
        ("self.updates + len(errors)", "0", "Learning must begin"),
    ],
)
def test_a_broken_promise_is_named(old, new, said):
    preset = find_preset(written("broken.py", AGENT, old, new)).preset
    preset = preset.replace(heatup=coach.Steps(32), env=preset.env.replace(max_episode_steps=20))
    with pytest.raises(coach.CoachError, match=said):
        check_conformance(preset, steps=256)
