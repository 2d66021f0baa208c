"""Gives free slots the planner's runs, and tells runs in flight to end."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from dataclasses import replace

from isaac_tune.history.history import history_of
from isaac_tune.model import Cause, NoRun, Params, RunPlan
from isaac_tune.report.live import Display
from isaac_tune.report.observers import Observer
from isaac_tune.run.outcome import RunEnding
from isaac_tune.search.interfaces import Proposal
from isaac_tune.search.planner import Planner
from isaac_tune.search.proposals import ProposalPending, Proposer
from isaac_tune.store.state import Run
from isaac_tune.sweep.evaluations import PendingEvaluations
from isaac_tune.sweep.resume import LostRuns
from isaac_tune.sweep.session import Session
from isaac_tune.sweep.slots import LONGEST_START_DELAY, Slot, SlotPool, SlotTable

_LONGEST_WAIT = 0.25
_USUAL_PROPOSAL_SECONDS = 0.1
_SLOW_PROPOSAL_SECONDS = 0.5


class Dispatcher:
    def __init__(self, session: Session, display: Display, observers: Sequence[Observer]) -> None:
        self._session = session
        self._state = session.state
        self._display = display
        self._observers = observers
        self._proposer = _BackgroundProposer()
        plans = session.longer_runs.plans if session.longer_runs else ()
        self.planner = Planner(
            session.sweep, self._state.seed, proposer=self._proposer, warm_starts=self._state.warm_starts, plans=plans
        )
        self.slots = SlotTable()
        self.lost = LostRuns(session.folder)
        self._evaluations = PendingEvaluations(self._state)
        self._ending: dict[str, Cause | None] = {}
        """The runs that were told to end, and by whom."""
        self._answer: RunPlan | NoRun = NoRun.NOT_YET
        """The planner's answer for the next free slot, until a run starts or ends."""
        self._next_start = 0.0

    @property
    def has_runs_in_flight(self) -> bool:
        return bool(self.slots.busy or self.lost)

    def has_work(self) -> bool:
        return bool(self._to_evaluate()) or self._next_run() is not NoRun.NO_MORE

    def only_evaluates(self) -> bool:
        """Whether no run trains, and runs that have trained earlier still need their scores."""
        runs = self._to_evaluate() + [self._state.runs[run_id] for run_id in self._in_flight()]
        return bool(runs) and all(run.result for run in runs)

    def slots_needed(self) -> float:
        needed = len(self.slots.busy) + len(self._to_evaluate())
        if self._answer is NoRun.NO_MORE:
            return needed
        unspent = self.planner.planned_runs(self._state) - history_of(self._state).runs_used
        return max(1, needed + max(0, unspent))

    def seconds_to_wait(self) -> float:
        """How long to wait for the next event, before a free slot needs another look."""
        if not self.slots.free:
            return _LONGEST_WAIT
        if self._proposer.is_working:
            return 0.01
        until_next_start = self._next_start - time.monotonic()
        return min(_LONGEST_WAIT, until_next_start) if until_next_start > 0 else _LONGEST_WAIT

    def reconsider(self) -> None:
        """Call after anything that may change the planner's answer."""
        self._answer = NoRun.NOT_YET

    def fill_slots(self, pool: SlotPool) -> None:
        self.slots.admit_new(except_on={self._state.runs[run_id].node for run_id in self.lost})
        self.slots.release_quarantined()
        while time.monotonic() >= self._next_start:
            slot = self.slots.next_free()
            if slot is None or not self._fill(slot, pool):
                return

    def is_ending(self, run_id: str) -> bool:
        return run_id in self._ending

    def end_run(self, run_id: str, ending: RunEnding) -> None:
        """A run that completes in spite of the pruner goes on to its evaluation, which others may still end."""
        if self._ending.get(run_id, Cause.PRUNER) is Cause.PRUNER:
            self._ending[run_id] = ending.cause
            self.slots.busy[run_id].end(run_id, ending)

    def end_all(self, ending: RunEnding) -> None:
        for run_id, slot in self.slots.busy.items():
            self._ending[run_id] = ending.cause
            slot.end(run_id, ending)

    def note_end(self, run_id: str) -> None:
        self._ending.pop(run_id, None)
        self.reconsider()

    def _fill(self, slot: Slot, pool: SlotPool) -> bool:
        """Whether this slot, or a better placed one, got work."""
        trained = self._to_evaluate()
        if trained:
            self._evaluate(trained[0], self.slots.next_free(preferred_node=trained[0].node) or slot)
            return True
        plan = self._next_run()
        if plan is NoRun.NO_MORE:
            pool.want(len(self.slots.busy))
            self.slots.close_spare()
        if isinstance(plan, NoRun):
            return False
        home = self._session.node_of_checkpoint(plan)
        if home and not self.slots.has_slot_on(home) and time.monotonic() < self.slots.all_open_by:
            return False  # its checkpoint may be on that node alone
        self._start(plan, self.slots.next_free(preferred_node=home) or slot)
        if self._proposer.is_slow and self._state.slots > 1:
            self._next_run()  # better a proposal that misses the latest result than a slot that waits for one
        return True

    def _in_flight(self) -> set[str]:
        return {*self.slots.busy, *self.lost}

    def _to_evaluate(self) -> list[Run]:
        return self._evaluations.waiting(self._in_flight())

    def _next_run(self) -> RunPlan | NoRun:
        if any(self._state.runs[run_id].result for run_id in self.slots.busy):
            return NoRun.NOT_YET  # an earlier run is being evaluated, and its score may change the choice
        if self._answer is NoRun.NOT_YET:
            ask = self.planner.next_while_draining if self._state.is_draining else self.planner.next_run
            self._answer = ask(self._state, self._session.journal.seconds_spent())
        return self._answer

    def _start(self, plan: RunPlan, slot: Slot) -> None:
        run = self._session.record_launch(plan, slot.node)
        slot.start(run.id, self._session.spec_for(run, slot.cpus, slot.gpus))
        self.slots.assign(run.id, slot)
        self.reconsider()
        if self._session.sweep.start_interval:
            self._next_start = time.monotonic() + self._session.sweep.start_interval + LONGEST_START_DELAY
        self._display.run_started(run, self._session.sweep.space.varied_keys)
        for observer in self._observers:
            observer.run_started(run)

    def _evaluate(self, run: Run, slot: Slot) -> None:
        slot.start(run.id, replace(self._session.spec_for(run, slot.cpus, slot.gpus), trained=run.result))
        self.slots.assign(run.id, slot)
        self._evaluations.note_start(run)
        self.reconsider()


class _BackgroundProposer(Proposer):
    """Works beside the driver's loop, so that a slow sampler holds up no slot.

    It raises `ProposalPending` meanwhile.
    """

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
            wait([self._answer], _USUAL_PROPOSAL_SECONDS)
        if self.is_working or number != self._number:
            raise ProposalPending
        return self._answer.result()

    def _work(self, proposal: Proposal, answer: Future[Params | None]) -> None:
        began = time.monotonic()
        try:
            params = proposal()
        except Exception as error:
            answer.set_exception(error)
        else:
            self.is_slow = time.monotonic() - began > _SLOW_PROPOSAL_SECONDS
            answer.set_result(params)
