"""The manual's own goal kind and transform."""

from pathlib import Path

import numpy as np
from manual import samples
from support import FEW, TINY, blocks, collect, hashes, rows

import rl_coach_lite as coach
from rl_coach_lite.config.lookup import find_preset
from rl_coach_lite.core.jobs import Phase
from rl_coach_lite.extending import End, check_conformance


def shrunk(page):
    """The page's preset with tiny networks."""
    Path("mine.py").write_text(samples(f"extending/{page}.md")[0])
    preset = find_preset("mine.py").preset
    levels = {
        name: level.replace(agent=level.agent.replace(**TINY, **FEW))
        for name, level in preset.levels.items()
    }
    env = preset.env.replace(max_episode_steps=30)
    return preset.replace(env=env, levels=levels, heatup=coach.Steps(64), eval_episodes=0)


def measured(preset):
    """The names in measures.csv after a short run."""
    run = coach.train(preset.replace(evaluate_every=coach.Steps(96)), steps=96).run
    return {row["name"] for row in rows(run, "measures.csv")}


def test_the_goal_kind_conforms_and_is_logged():
    preset = shrunk("goal")
    check_conformance(preset, steps=256)
    assert "cells_left" in measured(preset)


def test_hindsight_and_subgoal_tests_work_with_the_goal_kind():
    (navigator, driver), results = collect(shrunk("goal"), [300], Phase.TRAIN)
    top, bottom = blocks(results)
    kept, penalties = navigator.stored(top)
    assert penalties.size and (penalties.end & End.PENALTY).all()
    is_near = np.abs(kept.action).max(1) < 3
    cells = driver.rule.accept(kept.observation, kept.action)
    assert (cells == driver.rule.achieved(kept.next_observation))[is_near].all()

    no_more = np.zeros(bottom.size, int)
    rng = np.random.default_rng(0)
    batch = driver.sampled(bottom, no_more, lambda _: bottom.next_observation, rng)
    reward, discount = driver.pay(batch, 0.9)
    relabelled = (batch.directive != bottom.directive).any(1)
    assert relabelled.mean() > 0.5
    assert not reward[relabelled].any() and not discount[relabelled].any()
    assert (reward[~relabelled] == -1).any()


def test_the_transform_conforms_is_logged_and_changes_what_is_learned():
    preset = shrunk("transform")
    check_conformance(preset, steps=256)
    assert "pushes_right" in measured(preset)

    def weights(share):
        overrides = {"levels.cart.transforms.0.share": share}
        return hashes(coach.train(preset, steps=128, overrides=overrides).run)

    assert weights(0) != weights(1)
