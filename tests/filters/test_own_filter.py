"""The manual's own filter, which keeps running statistics."""

from pathlib import Path

import numpy as np
from manual import samples
from support import PPO, rows

import rl_coach_lite as coach
from rl_coach_lite.config.lookup import find_preset
from rl_coach_lite.extending import Statistics, check_conformance


def manual_preset():
    Path("scaled.py").write_text(samples("extending/filter.md")[0])
    preset = find_preset("scaled.py").preset
    return preset.replace(agent=PPO, steps=256, evaluate_every=coach.Steps(128), eval_episodes=2)


def test_it_scales_by_the_range_seen():
    (scale,) = manual_preset().filters
    seen = Statistics.of(np.array([[0, 5], [10, 5]]))
    assert scale.observation(np.float32([[10, 5], [-50, 6]]), seen).tolist() == [[1, 0], [-2, 1]]


def test_it_conforms_is_logged_and_can_be_frozen():
    preset = manual_preset()
    check_conformance(preset, steps=256)
    result = coach.train(preset, overrides="filters.0.limit=3")
    measures = rows(result.run, "measures.csv")
    widest = [float(row["value"]) for row in measures if row["name"] == "widest_range"]
    assert len(widest) == 2 and 1 < widest[0] <= widest[1]

    filters = [preset.filters[0].replace(limit=3)]
    frozen = preset.replace(agent=coach.Frozen(source=result.run), filters=filters, steps=1)
    assert coach.train(frozen).evaluation == result.evaluation
