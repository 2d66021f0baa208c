"""Proposals worked out beside the driver's loop, so that a slow sampler holds up no other slot."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait

from isaac_tune.model import Params
from isaac_tune.search.proposals import Proposal, ProposalPending, Proposer

_USUAL_SECONDS = 0.1
_SLOW_SECONDS = 0.5


class BackgroundProposer(Proposer):
    """For a sampler that may be slow, as a user's own `sample_from` can be. It raises `ProposalPending` meanwhile."""

    def __init__(self) -> None:
        self._number: int | None = None
        self._answer: Future[Params | None] = Future()
        self.is_slow = False

    @property
    def is_working(self) -> bool:
        return self._answer.running()

    def propose(self, number: int, prepare: Callable[[], Proposal]) -> Params | None:
        if number != self._number and not self.is_working:
            self._number, self._answer = number, Future()
            self._answer.set_running_or_notify_cancel()
            threading.Thread(target=self._work, args=(prepare(), self._answer), name="sampler", daemon=True).start()
            wait([self._answer], _USUAL_SECONDS)
        if self.is_working:
            raise ProposalPending
        return self._answer.result()

    def _work(self, proposal: Proposal, answer: Future[Params | None]) -> None:
        began = time.monotonic()
        try:
            params = proposal()
        except Exception as error:
            answer.set_exception(error)
        else:
            self.is_slow = time.monotonic() - began > _SLOW_SECONDS
            answer.set_result(params)
