"""`add`, `stop --run` and `stop --drain`: each request is checked, journalled and answered."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Executor, Future
from pathlib import Path
from typing import Any

from isaac_tune.config.given_points import given_point, implied_choices
from isaac_tune.errors import ConfigError
from isaac_tune.history.durations import has_time_for_a_run
from isaac_tune.history.history import history_of
from isaac_tune.inputs.yaml_file import read_yaml
from isaac_tune.model import Outcome, Params, canonical, is_number
from isaac_tune.report.live import Display
from isaac_tune.report.wording import params_text
from isaac_tune.space.coverage import Coverage
from isaac_tune.space.dimensions import Choice, Range
from isaac_tune.space.entries import VARIANT
from isaac_tune.space.space import Space
from isaac_tune.store.requests import Request, answer_request, waiting_requests
from isaac_tune.store.state import Run, SweepState
from isaac_tune.sweep.session import Session
from isaac_tune.text import count, did_you_mean, keys_named, listing, short_names, shorten, value_text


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
                values = params_text(params, state.sweep.space.varied_keys)
                self._display.note(f"warning: the hunch {values} no longer fits, and is dropped: {error}")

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
        self._session.sweep.call(params)
        journal.append("add", request=request_id, params=params, words=words)
        if not has_time_for_a_run(state, journal.seconds_spent()):
            when = "once you raise time_budget, which has too little left"
        elif state.is_draining:
            when = "when the drained sweep is resumed"
        else:
            when = "in the next free slot"
        return f"Added {params_text(params, state.sweep.space.varied_keys)}. It runs {when}."


def run_to_stop(state: SweepState, typed: str) -> Run:
    """A run in flight, or an interrupted run that waits to go on. Raises `ConfigError`."""
    run = state.find_run(typed)
    has_ended = run.outcome not in (None, Outcome.INTERRUPTED) and not run.awaits_evaluation
    if has_ended or run.id not in state.runs:
        raise ConfigError(f"run {run.id} has ended already: {run.outcome}. `isaac-tune status` shows those in flight.")
    later = [other for other in state.runs.values() if _may_replace(other, run)]
    if run.outcome is Outcome.INTERRUPTED and later:
        raise ConfigError(f"run {run.id} was interrupted, and went on as run {later[-1].id}. Name that one.")
    return run


def read_hunch(state: SweepState, words: Sequence[str]) -> Params:
    """`words` are KEY=VALUE, after the id of a run to start from, if any. Raises `ConfigError`."""
    if not state.has_begun:
        raise ConfigError("the sweep is only just starting. Try again in a moment.")
    if state.sweep.longer_length:
        raise ConfigError("this folder holds the runs of `continue`. Add to the sweep's own folder.")
    space = state.sweep.space
    base: Params = {}
    if words and words[0].isdecimal():
        base, words = state.find_run(words[0]).plan.params, words[1:]
    given = _given_values(space, words)
    variant = given.get(VARIANT, base.get(VARIANT))
    given = {_key_in_variant(space, key, variant): value for key, value in given.items()}
    params = given_point(space, _kept_from(space, base, given) | given)
    unused = [key for key in given if key not in params]
    if unused:
        raise ConfigError(f"{unused[0]} has no effect with these values: its `when` does not hold. Leave it out.")
    if VARIANT in space.dimensions and VARIANT not in params:
        raise ConfigError(f"the sweep runs variants. Name one, as in {VARIANT}={space.dimensions[VARIANT].at(0)}.")
    if state.sweep.identity(params) == state.sweep.identity({}):
        raise ConfigError(f"{listing(list(given))} alone changes no argument of the trainer. Give more values.")
    _refuse_repeat(state, params)
    return params


def remarks_on(state: SweepState, params: Params) -> list[str]:
    space = state.sweep.space
    remarks = []
    if not Coverage(space).holds(params):
        remarks.append("It lies outside of the space that is searched, and may win all the same.")
    lacking = space.entries.keys() - space.fixed.keys() - params.keys() - space.inactive_keys(params)
    if lacking - space.variables:
        remarks.append("The searched values that you left out stay at the trainer's defaults.")
    return remarks


def _may_replace(other: Run, run: Run) -> bool:
    """Repeats without a seed have the same plan, but are in flight together."""
    if other.plan.parent == run.id:
        return True
    if run.result is None or not run.result.ended:
        return False
    return other.plan.key == run.plan.key and other.launched > run.result.ended


def _given_values(space: Space, words: Sequence[str]) -> Params:
    names = short_names(space.varied_keys)
    if not words:
        raise ConfigError(f"give at least one KEY=VALUE. The keys are: {listing(list(names.values()), 30)}.")
    given: Params = {}
    for word in words:
        name, _, text = word.partition("=")
        if not (name and text):
            raise ConfigError(f"{shorten(word, 80)!r} is not KEY=VALUE. Write it with no space around the =.")
        if name in space.fixed:
            raise ConfigError(f"{name} is fixed for all runs. To try other values, search it in the file.")
        key = _key_named(name, names)
        if key in given:
            raise ConfigError(f"{name} is given twice. Keep one.")
        try:
            given[key] = _value_for(space, key, text)
        except ConfigError as error:
            raise ConfigError(f"{name}: {error}") from None
    return given


def _key_named(name: str, short_name_of: dict[str, str]) -> str:
    keys = keys_named(name, short_name_of)
    if len(keys) == 1:
        return keys[0]
    if keys:
        meant = listing([short_name_of[key] for key in keys], 30)
        raise ConfigError(f"{name!r} fits several searched keys: {meant}. Write the one that you mean.")
    names = list(short_name_of.values())
    hint = did_you_mean(name, [*names, *short_name_of]) or f" The keys are: {listing(names, 30)}."
    raise ConfigError(f"{shorten(name, 80)!r} is not searched.{hint}")


def _key_in_variant(space: Space, key: str, variant: str | None) -> str:
    """A key that each variant searches in its own way has a dimension for each."""
    own_key = f"{key}[{variant}]"
    return own_key if own_key in space.dimensions else key


def _value_for(space: Space, key: str, text: str) -> Any:
    """A number or a list may lie outside of the space. Any other word that the space lacks is taken for a slip."""
    dimension = space.dimensions.get(key)
    if isinstance(dimension, Range):
        number = given_point(Space({key: dimension}), {key: text})[key]
        if dimension.log and number * dimension.low <= 0:
            side = "above" if dimension.low > 0 else "below"
            raise ConfigError(f"it is searched on a log scale. Use a value {side} 0.")
        return number
    if isinstance(dimension, Choice) and text in dimension.values:
        return text
    try:
        value = read_yaml(Path(key), text).content
    except ConfigError:
        raise ConfigError(f"cannot read {shorten(text, 80)!r}. Write it as in the sweep file.") from None
    examples = dimension.values if isinstance(dimension, Choice) else _derived_examples(space, key)
    if examples and not any(_is_like(value, example, is_choice=dimension is not None) for example in examples):
        shown = listing([value_text(example) for example in examples], 10)
        raise ConfigError(f"{shorten(text, 80)!r} does not fit. Its values are like these: {shown}.")
    return value


def _derived_examples(space: Space, key: str) -> list[Any]:
    corners = (space.derive(space.point_from_unit([unit] * len(space.dimensions))) for unit in (0, 1))
    return [params[key] for params in corners if key in params]


def _is_like(value: Any, example: Any, is_choice: bool) -> bool:
    if is_number(value):
        return is_number(example) and (isinstance(example, float) or isinstance(value, int))
    if isinstance(value, str) and is_choice:
        return bool(value == example)
    return type(value) is type(example) and not isinstance(value, float)


def _kept_from(space: Space, base: Params, given: Params) -> Params:
    """The run's values, less those that follow from the others. An option gives way to one that `given` needs."""
    point = {key: value for key, value in base.items() if key in space.dimensions}
    not_following = space.entries.keys() - space.derive(point).keys()
    spelt_out = {key: value for key, value in base.items() if key in not_following}
    kept = {key: value for key, value in point.items() if space.owners[key] not in given}
    kept |= implied_choices(space, given)
    now_following = space.derive(kept | given).keys()
    return kept | {key: value for key, value in spelt_out.items() if key not in now_following}


def _refuse_repeat(state: SweepState, params: Params) -> None:
    candidate = history_of(state).candidates.get(canonical(params))
    if candidate:
        run_id = next(run.id for run in state.runs.values() if run.plan.candidate == candidate.key)
        raise ConfigError(f"run {run_id} has these values already. Change one of them.")
    if canonical(params) in map(canonical, state.waiting_hunches):
        raise ConfigError("these values were added already, and wait for a slot.")
