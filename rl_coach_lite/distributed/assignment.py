"""Which worker serves which slot."""

import logging
import time
from collections import Counter
from collections.abc import Mapping

from rl_coach_lite.core.jobs import EVALUATION
from rl_coach_lite.distributed.pool import WorkerHandle

log = logging.getLogger(__name__)
GRACE = 5.0  # seconds that a slot waits for its own worker before the others take it


class SlotAssignment:
    def __init__(self, slots: int, expected: int) -> None:
        """Only the first `expected` slots are to get a worker of their own."""
        self._slots, self._expected = slots, expected
        self.owners: dict[int, str] = {}
        self._vacant_since: dict[int, float] = {}
        self._members: list[str] = []

    def update(self, members: Mapping[str, WorkerHandle]) -> None:
        if list(members) == self._members and len(self.owners) > self._slots:
            return
        self._members, before, now = list(members), self.owners, time.monotonic()
        owners = {m.slot: name for name, m in members.items() if m.slot is not None}
        owners = {slot: name for slot, name in owners.items() if slot < self._slots}
        spares = [name for name in members if name not in owners.values()]
        for slot in sorted(range(self._slots), key=lambda s: before.get(s) not in spares):
            if slot not in owners and spares:
                owners[slot] = before[slot] if before.get(slot) in spares else spares[0]
                spares.remove(owners[slot])

        load = Counter(owners.values())
        for slot in range(self._slots):
            if slot in owners or not members:
                self._vacant_since.pop(slot, None)
                continue
            awaited = slot < self._expected
            if awaited and now - self._vacant_since.setdefault(slot, now) < GRACE:
                continue
            owners[slot] = min(members, key=lambda name: (load[name], name != before.get(slot)))
            load[owners[slot]] += 1
            if awaited and owners[slot] != before.get(slot):
                log.warning(
                    "Worker %d is away: %s takes its slot.", slot, members[owners[slot]].label
                )
        if owners:
            kept = before.get(EVALUATION, "")
            owners[EVALUATION] = kept if kept in members else owners[min(owners)]
        self.owners = owners
