"""Tasks that start together: a whole gang, or one task of a queue."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence

from isaac_tune.cluster.nodes import live_nodes
from isaac_tune.tasks.member import Member
from isaac_tune.tasks.placement import Demand, describe_demands, describe_nodes, why_impossible
from isaac_tune.tasks.reservation import Reservation, free_parts
from isaac_tune.tasks.results import Ending
from isaac_tune.tasks.transcript import say

_REVIEW_SECONDS = 2.0
_REMINDER_SECONDS = 600.0


class Group:
    """Reserves for all, opens a worker for each, and starts them once every worker is ready."""

    def __init__(self, members: Sequence[Member], demands: Sequence[Demand], growing: bool, shares_fate: bool) -> None:
        self.members = members
        self.demands = tuple(demands)
        self.is_waiting = True
        self._growing, self._shares_fate = growing, shares_fate
        self._reservation = Reservation(demands)
        self._has_started = False
        self._reviewed = self._reminded = -math.inf

    @property
    def is_done(self) -> bool:
        return all(member.result for member in self.members)

    def advance(self) -> None:
        failed = [one.name for one in self.members if one.result and one.result.outcome is not Ending.SUCCEEDED]
        if failed and (self._shares_fate or not self._has_started):
            self.cancel(f"{failed[0]}, of the same gang, did not succeed")
        elif self.is_waiting:
            self._reserve()
        elif not self._has_started:
            self._start_if_ready()
        if self.is_done:
            self._reservation.release()

    def cancel(self, reason: str) -> None:
        self.is_waiting = False
        for member in self.members:
            member.cancel(reason)
        if self.is_done:
            self._reservation.release()

    def abandon(self) -> None:
        """Without waiting: Ray ends the workers of a released reservation, and their keepers end the tasks."""
        self._reservation.release()

    def _reserve(self) -> None:
        if not self._reservation.is_granted():
            is_first_try = self._reviewed == -math.inf
            if self._is_review_due():
                self._ask(is_first_try)
            return
        self.is_waiting = False
        for index, member in enumerate(self.members):
            member.open_worker(self._reservation.actor_options(index))

    def _ask(self, is_first_try: bool) -> None:
        nodes = live_nodes()
        if reason := why_impossible(self.demands, nodes, self._growing):
            self.cancel(f"the cluster has shrunk: {reason}")
            return
        self._reservation.request(nodes)
        if not is_first_try and time.monotonic() - self._reminded > _REMINDER_SECONDS:
            self._reminded = time.monotonic()
            subject = "The gang waits until all of it can start" if len(self.members) > 1 else "Waiting"
            growth = " The cluster may grow." if self._growing else ""
            free = f" Free now:\n{describe_nodes(free_parts(nodes))}" if len(self.members) > 1 else ""
            say(f"{subject}: {describe_demands(self.demands)}.{growth}{free}")

    def _start_if_ready(self) -> None:
        if all(member.hostname for member in self.members):
            self._has_started = True
            for member in self.members:
                member.start()
        elif self._is_review_due() and not self._reservation.is_granted():
            self.cancel("a reserved node went away")

    def _is_review_due(self) -> bool:
        is_due = time.monotonic() - self._reviewed > _REVIEW_SECONDS
        if is_due:
            self._reviewed = time.monotonic()
        return is_due
