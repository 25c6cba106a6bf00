"""Situations as sets of facts, such as "entry 2 is 1"."""

import numpy as np

from rl_coach_lite.extending import InputError, Task

ALWAYS = 0  # the fact that holds in every situation
MAX_FACTS = 256


class Facts:
    """Every value that each entry of a situation can have. A situation is a row of booleans.

    Args:
        low: The lowest value of each entry.
        high: The highest.
    """

    def __init__(self, low: np.ndarray, high: np.ndarray) -> None:
        entries = [0]
        values = [0]
        for entry, (first, last) in enumerate(zip(low, high, strict=True), start=1):
            for value in range(round(first), round(last) + 1):
                entries.append(entry)
                values.append(value)
        self.entries = np.array(entries)
        """For each fact, the entry that it is about. They count from 1, and 0 is for `ALWAYS`."""
        self.values = np.array(values, np.float32)

    def __len__(self) -> int:
        return len(self.entries)

    def of(self, situations: np.ndarray) -> np.ndarray:
        """Which facts hold in each row of the situation's entries."""
        blank = np.zeros_like(situations, shape=(len(situations), 1))
        values = np.hstack([blank, situations]).take(self.entries, 1)
        return (values >= self.values - 0.5) & (values < self.values + 0.5)


def situation_facts(task: Task, selectors: tuple[str, ...]) -> Facts:
    """The facts of the observation's entries that `selectors` name, which must be discrete."""
    layout = task.primitive[0]
    columns = layout.columns(selectors)
    low, high = (bound[columns] for bound in layout.bounds())
    name = ", ".join(map(repr, selectors))
    if selectors and not len(columns):
        raise InputError(f"The planner's situation {name} has no numbers in it.")
    if np.sum(high - low + 1) >= MAX_FACTS:
        raise InputError(
            f"The planner's situation {name} must be discrete, with fewer than {MAX_FACTS} values "
            "over all its entries. Give it a MultiBinary, Discrete or MultiDiscrete space."
        )
    return Facts(low, high)


def distinct(situations: np.ndarray) -> np.ndarray:
    """The rows of facts without repeats, in the order in which they first come."""
    firsts = np.unique(as_keys(situations), return_index=True)[1]
    return situations[np.sort(firsts)]


def as_keys(facts: np.ndarray) -> np.ndarray:
    """Each row of booleans as one value, which sorts much faster than rows do."""
    packed = np.ascontiguousarray(np.packbits(facts, axis=1))
    return packed.view(f"V{packed.shape[1]}").ravel()
