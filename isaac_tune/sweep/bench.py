"""Slots that keep failing for a fault of the machine, such as a bad GPU.

Such a slot is always the first to be free, so it would use up the retries of one configuration after another. It is
held and not closed, or Ray would hand out the same GPU again.
"""

from __future__ import annotations

import time
from collections import Counter

from isaac_tune.model import Cause, RunResult
from isaac_tune.sweep.slots import Slot

_FAULTS_IN_A_ROW = 2
_FIRST_REST_SECONDS = 60.0


class Bench:
    def __init__(self) -> None:
        self._faults: Counter[Slot] = Counter()
        self._resting_until: dict[Slot, float] = {}

    def takes(self, slot: Slot, result: RunResult, has_others: bool) -> bool:
        """Whether the slot rests after this result. Each further fault doubles the rest."""
        self._faults[slot] = self._faults[slot] + 1 if result.cause is Cause.MACHINE else 0
        if has_others and (extra := self._faults[slot] - _FAULTS_IN_A_ROW) >= 0:
            self._resting_until[slot] = time.monotonic() + _FIRST_REST_SECONDS * 2 ** min(extra, 10)
        return slot in self._resting_until

    def release(self, all_now: bool) -> list[Slot]:
        rested = [slot for slot, until in self._resting_until.items() if all_now or time.monotonic() >= until]
        for slot in rested:
            del self._resting_until[slot]
        return rested

    def forget(self, slot: Slot | None) -> None:
        if slot:
            self._resting_until.pop(slot, None)
