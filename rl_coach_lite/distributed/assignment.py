"""Decides which worker serves which slot, as workers come and go."""

import logging
import time
from collections import Counter
from collections.abc import Mapping

from rl_coach_lite.core.jobs import EVALUATION
from rl_coach_lite.distributed.pool import WorkerHandle

log = logging.getLogger(__name__)
GRACE = 5.0  # seconds that a slot waits for its own worker before the others take it


class SlotAssignment:
    """The owner of each slot. A slot stays with its owner where it can, since a move is slow.

    Args:
        slots: How many slots the run has.
        expected: How many of them, from the first, are to get a worker of their own.
    """

    def __init__(self, slots: int, expected: int) -> None:
        self.owners: dict[int, str] = {}
        self._slots = slots
        self._expected = expected
        self._vacant_since: dict[int, float] = {}
        self._names: list[str] = []

    def update(self, workers: Mapping[str, WorkerHandle]) -> None:
        """Shares the slots, and the evaluations, among the workers that are present."""
        all_owned = len(self.owners) == self._slots + 1
        if all_owned and list(workers) == self._names:
            return
        self._names = list(workers)
        owners = self._one_slot_each(workers)
        self._share_the_rest(owners, workers)
        if owners:
            evaluator = self.owners.get(EVALUATION)
            if evaluator is None or evaluator not in workers:
                evaluator = owners[min(owners)]
            owners[EVALUATION] = evaluator
        self.owners = owners

    def _one_slot_each(self, workers: Mapping[str, WorkerHandle]) -> dict[int, str]:
        """Gives a worker the slot that it asks for, or else one that it had, or else any."""
        owners: dict[int, str] = {}
        for name, worker in workers.items():
            if worker.slot is not None and worker.slot < self._slots:
                owners[worker.slot] = name
        spares = [name for name in workers if name not in owners.values()]
        for slot in range(self._slots):
            if slot not in owners and self.owners.get(slot) in spares:
                owners[slot] = self.owners[slot]
                spares.remove(owners[slot])
        for slot in range(self._slots):
            if slot not in owners and spares:
                owners[slot] = spares.pop(0)
        return owners

    def _share_the_rest(self, owners: dict[int, str], workers: Mapping[str, WorkerHandle]) -> None:
        """Adds each slot that is left to the worker with the fewest."""
        now = time.monotonic()
        load = Counter(owners.values())
        for slot in range(self._slots):
            if slot in owners or not workers:
                self._vacant_since.pop(slot, None)
                continue
            has_own_worker = slot < self._expected
            if has_own_worker and now - self._vacant_since.setdefault(slot, now) < GRACE:
                continue
            previous = self.owners.get(slot)
            owner = min(workers, key=lambda name: (load[name], name != previous))
            owners[slot] = owner
            load[owner] += 1
            if has_own_worker and owner != previous:
                log.warning("Worker %d is away: %s takes its slot.", slot, workers[owner].label)
