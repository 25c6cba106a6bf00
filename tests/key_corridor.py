"""A planner's map of a corridor along x, with a key at -10 and its door at 5."""

import numpy as np

from rl_coach_lite.agents.planner.directed.facts import Facts
from rl_coach_lite.agents.planner.directed.mapping import PlaceMap, Trail

FACTS = Facts(np.zeros(2), np.ones(2))  # the key, and a lamp that is always off


def walked_map():
    """The weights after a few walks from 0 to the key, and on through the door to 12."""
    rng = np.random.default_rng(0)
    place_map = PlaceMap(2, FACTS, 100)
    for _ in range(3):
        xs = np.r_[0:4:0.2, 4:-11:-0.2, -11:12:0.2]
        points = np.column_stack([xs, 0 * xs]) + rng.normal(0, 0.02, (len(xs), 2))
        has_key = np.maximum.accumulate(points[:, 0] < -10)
        facts = FACTS.of(np.column_stack([has_key, 0 * xs]))
        trail = Trail(points[0], points[0])
        place_map.see(facts[0])
        for point, before, after in zip(points[1:], facts, facts[1:], strict=False):
            place_map.add_step(trail, point, before, after)
    place_map.publish()
    return {**place_map.weights, "map/relevant": FACTS.entries <= 1}
