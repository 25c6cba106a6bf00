"""`Advisor`, which tells the user once when a level is failing. The level's rule judges that."""

import itertools
import logging
from collections import Counter, defaultdict
from collections.abc import Sequence

from rl_coach_lite.core.jobs import Result
from rl_coach_lite.core.protocols import State
from rl_coach_lite.directives.base import LevelFacts
from rl_coach_lite.levels.controllers import Controller

log = logging.getLogger(__name__)
PERIODS = 3  # a level must fail in so many in a row
PERIODS_IN_A_RUN = 8
SHORTEST_PERIOD = 1000  # steps
LONGEST_PERIOD = 50_000
FEWEST_TURNS = 30  # episodes of each lower level in a period
GOOD_SUCCESS = 0.5  # nothing is said while so many training episodes succeed,
SUCCESS_GAIN = 0.1  # or if their share has grown by this much
POOR_SUCCESS = 0.1  # with fewer, the task fails

Period = defaultdict[str, Counter[str]]
"""Sums by level name. Those of the whole run are under `RUN`."""
RUN = "*"  # no level has this name


class Advisor:
    """Adds up what the lower levels' rules tally, period by period, and asks them for advice.

    Args:
        controllers: The levels of each policy, top first.
        budget: The run's steps.
    """

    def __init__(self, controllers: Sequence[Controller], budget: int) -> None:
        # In a game, the levels of several policies follow each other.
        self._is_pair = [bool(level.binding.context.below) for level in controllers]
        self._pairs = list(itertools.compress(itertools.pairwise(controllers), self._is_pair))
        self._budget = budget
        self._length = min(max(budget // PERIODS_IN_A_RUN, SHORTEST_PERIOD), LONGEST_PERIOD)
        self._periods: list[Period] = []  # the newest that are over
        self._current: Period = defaultdict(Counter)
        self._told: list[str] = []  # the levels that the user has heard about

    def observe(self, result: Result, steps: int) -> None:
        """Takes in a job from after the heat-up, `steps` into the run. Warns if a level fails."""
        if not self._pairs:
            return
        current = self._current
        successes = sum(bool(episode.success) for episode in result.episodes)
        current[RUN].update(steps=result.steps, episodes=len(result.episodes), successes=successes)
        current[RUN]["judged"] += sum(episode.success is not None for episode in result.episodes)
        blocks = itertools.compress(itertools.pairwise(result.transitions), self._is_pair)
        for (_, level), (above, block) in zip(self._pairs, blocks, strict=True):
            if above is not None and block is not None:
                current[RUN][f"turns of {level.name}"] += above.size
                current[level.name].update(level.rule.tally(block, above))

        turns = min(current[RUN][f"turns of {level.name}"] for _, level in self._pairs)
        if current[RUN]["steps"] < self._length or turns < FEWEST_TURNS:
            return
        self._periods = [*self._periods, current][-PERIODS:]
        self._current = defaultdict(Counter)
        if len(self._periods) == PERIODS and not self._task_goes_well():
            self._advise(steps)

    def state(self) -> State:
        """The sums, and who has been told of."""
        periods = [
            {name: dict(sums) for name, sums in period.items()}
            for period in (*self._periods, self._current)
        ]
        return {"periods": periods, "told": list(self._told)}

    def restore(self, state: State) -> None:
        """Goes back to what `state` gave."""
        *self._periods, self._current = (
            defaultdict(Counter, {name: Counter(sums) for name, sums in period.items()})
            for period in state["periods"]
        )
        self._told = list(state["told"])

    def _task_goes_well(self) -> bool:
        runs = [period[RUN] for period in self._periods]
        rates = [run["successes"] / max(run["episodes"], 1) for run in runs]
        return rates[-1] >= GOOD_SUCCESS or rates[-1] >= rates[0] + SUCCESS_GAIN

    def _task_fails(self) -> bool:
        run = sum((period[RUN] for period in self._periods), Counter[str]())
        return run["successes"] < POOR_SUCCESS * run["judged"]

    def _advise(self, steps: int) -> None:
        for above, level in reversed(self._pairs):
            periods = [period[level.name] for period in self._periods]
            facts = _facts(level, above, steps, self._budget, self._task_fails())
            advice = level.rule.advice(periods, facts)
            if advice is None:
                continue
            if level.name not in self._told:
                self._told.append(level.name)
                log.warning("%s", advice)
            return  # no level can do well above one that fails


def _facts(
    level: Controller, above: Controller, steps: int, budget: int, task_fails: bool
) -> LevelFacts:
    assert level.steps_limit
    return LevelFacts(
        name=level.name,
        steps=steps,
        budget=budget,
        steps_limit=level.steps_limit,
        agents=tuple(level.learners()),
        observes=level.level.observes,
        has_hindsight=any(transform.looks_ahead for transform in level.level.transforms),
        name_above=above.name,
        agents_above=tuple(above.learners()),
        above_has_directive=above.level.directive is not None,
        task_fails=task_fails,
    )
