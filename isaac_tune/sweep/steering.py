"""The driver's side of `add`, `stop --run` and `stop --drain`: each request is checked, journalled and answered."""

from __future__ import annotations

import math
from concurrent.futures import Executor, Future

from isaac_tune.config.sweep import trainer_of
from isaac_tune.errors import ConfigError
from isaac_tune.history.durations import has_time_for_a_run
from isaac_tune.model import Outcome, canonical
from isaac_tune.report.live import Display
from isaac_tune.report.wording import params_text
from isaac_tune.store.requests import Request, answer_request, waiting_requests
from isaac_tune.store.state import Run, SweepState
from isaac_tune.sweep.hunches import read_hunch
from isaac_tune.sweep.session import Session
from isaac_tune.text import count


class Steering:
    def __init__(self, session: Session, display: Display, background: Executor) -> None:
        self._session = session
        self._display = display
        self._background = background
        self._answered: set[str] = set()
        self._listing: Future[list[Request]] | None = None
        if session.state.is_draining:
            display.note("It was being drained, so only the runs that were begun go on.")
        self._read_hunches_again()
        self._take(waiting_requests(session.folder))

    def _read_hunches_again(self) -> None:
        """The space may have changed while they waited."""
        state = self._session.state
        for params in list(state.waiting_hunches):
            words = state.hunch_words.get(canonical(params), [])
            self._session.journal.append("hunch_dropped", params=params)
            try:
                self._add(words, request_id="")
            except ConfigError as error:
                self._display.note(f"warning: the hunch {params_text(params)} no longer fits, and is dropped: {error}")

    def poll(self) -> bool:
        """Whether there was a request. The folder is listed aside, since its disk may be slow."""
        if self._listing and not self._listing.done():
            return False
        has_taken = self._take(self._listing.result() if self._listing else [])
        self._listing = self._background.submit(waiting_requests, self._session.folder)
        return has_taken

    def _take(self, requests: list[Request]) -> bool:
        new = [request for request in requests if request.id not in self._answered]
        for request in new:
            self._answered.add(request.id)
            try:
                text, is_refused = self._carry_out(request), False
            except ConfigError as error:
                text, is_refused = str(error), True
            self._display.note(f"warning: a request was refused: {text}" if is_refused else text)
            self._background.submit(self._answer, request, text, is_refused)
        return bool(new)

    def _answer(self, request: Request, text: str, is_refused: bool) -> None:
        self._session.journal.flush()  # a kill in between must not lose what was promised
        answer_request(self._session.folder, request, text, is_refused)

    def _carry_out(self, request: Request) -> str:
        state, journal, content = self._session.state, self._session.journal, request.content
        if request.id in state.request_ids:
            return "A request that was carried out before is dropped."
        if content.get("kind") == "add":
            return self._add(content["words"], request.id)
        if content.get("kind") == "stop_run":
            run = run_to_stop(state, content["run"])
            journal.append("stop_run", request=request.id, run=run.id)
            return f"Stopping run {run.id}. It will not be run again."
        if content.get("kind") == "drain":
            journal.append("drain", request=request.id)
            return f"Draining: nothing new starts. The sweep ends after {count(len(state.running()), 'run')} in flight."
        raise ConfigError("the sweep's driver does not know this request. Use the same version of isaac_tune for both.")

    def _add(self, words: list[str], request_id: str) -> str:
        state, journal = self._session.state, self._session.journal
        params = read_hunch(state, words)
        trainer_of(self._session.sweep).argv(params)
        journal.append("add", request=request_id, params=params, words=words)
        if not has_time_for_a_run(state, journal.seconds_spent()):
            when = "once you raise time_budget, which has too little left"
        elif state.is_draining:
            when = "when the drained sweep is resumed"
        else:
            when = "in the next free slot"
        return f"Added {params_text(params)}. It runs {when}."


def run_to_stop(state: SweepState, typed: str) -> Run:
    """One in flight, or an interrupted one that waits to go on. Raises `ConfigError`."""
    run = state.find_run(typed)
    has_ended = run.outcome not in (None, Outcome.INTERRUPTED) and not run.awaits_evaluation
    if has_ended or run.id not in state.runs:
        raise ConfigError(f"run {run.id} has ended already: {run.outcome}. `isaac-tune status` shows those in flight.")
    later = [other for other in state.runs.values() if _may_replace(other, run)]
    if run.outcome is Outcome.INTERRUPTED and later:
        raise ConfigError(f"run {run.id} was interrupted, and went on as run {later[-1].id}. Name that one.")
    return run


def _may_replace(other: Run, run: Run) -> bool:
    """Repeats without a seed have the same plan, but are in flight together."""
    ended = run.result.ended if run.result else None
    return other.plan.parent == run.id or (other.plan.key == run.plan.key and other.launched > (ended or math.inf))
