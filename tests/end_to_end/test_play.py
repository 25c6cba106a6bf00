"""`coach play`, in a real window of an X server, with real key events."""

import minari
import numpy as np
import pytest
import servers
from gymnasium import spaces
from support import planned

import rl_coach_lite as coach
from rl_coach_lite.reporting.keyboard import keys_for, keys_for_space


@pytest.fixture
def display():
    with servers.Display() as server:
        yield server


def test_a_person_drives_the_robot(display, launch):
    game = launch(
        *("play", "-p", "Planning_ClippedPPO", "--record", "demos", "--json", "--fps", 10),
        *("--env-arg", "repeat=1", "--max-episode-steps", 25),
        DISPLAY=display.name,
    )
    game.says("w drives")
    display.keys("key", "w", "sleep", 0.3, "key", "BackSpace", "sleep", 0.3)
    display.keys("key", "--delay", 100, "Left", "sleep", 0.3, "key", "w", "sleep", 0.5, "key", "s")
    game.says("in 25 steps")
    display.keys("keydown", "w")
    servers.until(lambda: game.err.count("in 25 steps") == 2)
    # The held key starts nothing, so Backspace drops the finished episode.
    display.keys("sleep", 0.5, "key", "BackSpace", "keyup", "w", "sleep", 0.3)
    display.keys("key", "d", "sleep", 0.5, "key", "Escape")
    assert game.ends_with(0).json["episodes"] == 1
    whole, cut = minari.MinariDataset("demos/data")
    speeds, angles = whole.actions.T
    assert speeds[np.diff(speeds, prepend=-1) != 0] == pytest.approx([0, 0.524, 0])
    assert angles[0] == pytest.approx(np.radians(9))
    assert 0 < len(cut) < 25 and cut.truncations[-1] and cut.actions[0, 1] < 0


def test_a_person_is_the_top_level_over_a_trained_one_and_is_cloned(display, launch):
    preset = planned(steps=200)
    run = coach.train(preset).run
    game = launch("play", run, "--record", "demos", "--episodes", 1, DISPLAY=display.name)
    game.says("Any key starts")
    display.keys("keydown", "d")
    game.ends_with(0)
    (episode,) = minari.MinariDataset("demos/data")
    ways = episode.actions - episode.observations["achieved_goal"][:-1]
    assert len(episode) < 47 and (ways[:, 0] > 0).all() and ways[:, 1] == pytest.approx(0)

    clone = coach.BehaviorCloning(
        demonstrations="demos", hidden=(8,), learning_rate=0.01, update_every=coach.Steps(100)
    )
    levels = {
        "navigator": preset.levels["navigator"].replace(agent=clone),
        "driver": coach.Level(agent=coach.Frozen(source=run, level="driver")),
    }
    policy = coach.load(coach.train(preset.replace(levels=levels)).run)
    policy.act({key: value[0] for key, value in episode.observations.items()})
    assert policy.directives["driver"] == pytest.approx(episode.actions[0], abs=0.3)


def test_without_a_display_it_says_so(launch):
    game = launch("play", "-lvl", "CartPole-v1", DISPLAY="", WAYLAND_DISPLAY="")
    assert "There is no display" in game.ends_with(2).err


def test_keys_suit_the_environment():
    pole, pong, swing = (
        keys_for(coach.make_env(n)) for n in ("CartPole-v1", "ALE/Pong-v5", "Pendulum-v1")
    )
    assert (pole({"d"}), pole({"a", "x"}), pole(set())) == (1, 0, None)
    assert (pong(set()), pong({"d"}), pong({"d", " "})) == (0, 2, 4)
    assert [swing(held).item() for held in ({"a"}, {"a", "d"}, {"d"})] == [-2, 0, 2]
    assert keys_for_space(spaces.Discrete(3, start=5), "")({"2"}) == 6
    with pytest.raises(coach.InputError, match="do not fit a keyboard"):
        keys_for(coach.make_env("Humanoid-v5"))
