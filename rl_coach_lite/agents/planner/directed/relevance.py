"""Which entries of the situation decide what is possible, judged by the hops that were missed."""

import numpy as np

from rl_coach_lite.agents.planner.directed.facts import ALWAYS, Facts
from rl_coach_lite.agents.planner.directed.search import costs_from

ENOUGH_EVIDENCE = 1.0  # in misses by a sure driver, of hops that have often been crossed otherwise
DETOUR = 5  # hops. With a way round that is no longer, a missed move is a corner and not a door.


def relevant_facts(hops: np.ndarray, facts: Facts, places: int) -> np.ndarray:
    """Whether each fact is about an entry that some hop depends on.

    A fact explains a miss if it held then, but never when the hop was crossed. The entries are
    picked greedily, by the misses that they explain and no earlier one does.
    """
    rows, slots = np.nonzero(hops["miss_weights"] * hops["proven"][:, [ALWAYS]])
    explains = hops["miss_facts"][rows, slots] & ~hops["proven"][rows]
    is_event = hops["gained"].max(1)
    for fact in np.flatnonzero(explains.any(0)):
        misses = np.flatnonzero(explains[:, fact] & ~is_event[rows])
        is_open = hops["proven"][:, fact] & ~is_event
        explains[misses, fact] = ~_has_detour(hops, is_open, rows[misses], places)

    crossings = hops["crossings"][rows]
    evidence = hops["miss_weights"][rows, slots] * crossings / (crossings + 1)
    relevant = facts.entries == facts.entries[ALWAYS]
    while (scores := evidence @ explains).max() >= ENOUGH_EVIDENCE:
        relevant |= facts.entries == facts.entries[scores.argmax()]
        evidence[explains[:, relevant].any(1)] = 0
    return relevant


def _has_detour(hops: np.ndarray, is_open: np.ndarray, rows: np.ndarray, places: int) -> np.ndarray:
    """Whether a few open hops lead from the start to the end of each of `rows`."""
    sources, source_of_row = np.unique(hops["start"][rows], return_inverse=True)
    starts = hops["start"][is_open]
    ends = hops["end"][is_open]
    costs = costs_from(sources, starts, ends, np.ones(len(starts)), places, limit=DETOUR)
    return np.isfinite(costs[source_of_row, hops["end"][rows]])
