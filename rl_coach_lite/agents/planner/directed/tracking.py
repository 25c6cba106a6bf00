"""Which entries of the situation a graph tells apart. With all, it would grow without bound."""

import numpy as np

from rl_coach_lite.agents.planner.directed.facts import Facts, distinct
from rl_coach_lite.extending import Weights

FEW_SITUATIONS = 16  # up to so many, a graph also tracks entries that are not known to matter


def facts_for_acting(weights: Weights, facts: Facts) -> np.ndarray:
    """The relevant facts, then those under which the most travelled hops are not proven."""
    doubt = weights["map/crossings"] @ ~weights["map/proven"]
    return _relevant_and_more(weights, facts, np.argsort(-doubt, kind="stable"))


def facts_for_exploring(weights: Weights, facts: Facts) -> np.ndarray:
    """The relevant facts, then those under which the planner has explored least."""
    # Rounded, so that the order seldom changes while the agent is on its way.
    tries = np.log2(1 + weights["map/tries"].sum(0)).round()
    return _relevant_and_more(weights, facts, np.argsort(tries, kind="stable"))


def _relevant_and_more(weights: Weights, facts: Facts, order: np.ndarray) -> np.ndarray:
    """Adds the entry of each fact in turn, while the situations stay few. It adds at least one."""
    seen = weights["map/seen"]
    varies = seen.max(0, initial=False) & ~seen.min(0, initial=True)
    tracked = weights["map/relevant"]
    is_first = True
    for fact in order[varies[order]]:
        if tracked[fact]:
            continue
        more = tracked | (facts.entries == facts.entries[fact])
        if not is_first and len(distinct(seen & more)) > FEW_SITUATIONS:
            break
        tracked = more
        is_first = False
    return tracked
