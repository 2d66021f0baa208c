"""From what was typed after `isaac-tune add` to a configuration that the sweep can run."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from isaac_tune.arithmetic import Expression
from isaac_tune.config.given_points import given_point, implied_choices
from isaac_tune.config.recorded import RecordedSweep
from isaac_tune.errors import ConfigError
from isaac_tune.history.history import history_of
from isaac_tune.inputs.yaml_file import read_yaml
from isaac_tune.model import Params, canonical, is_number
from isaac_tune.report.wording import short_names, value_text
from isaac_tune.space.coverage import Coverage
from isaac_tune.space.dimensions import Choice, Range
from isaac_tune.space.entries import VARIANT
from isaac_tune.space.space import Space
from isaac_tune.store.state import SweepState
from isaac_tune.text import did_you_mean, listing, shorten


def read_hunch(state: SweepState, words: Sequence[str]) -> Params:
    """`words` are KEY=VALUE, after the id of a run to start from, if any. Raises `ConfigError`."""
    if not state.settings:
        raise ConfigError("the sweep is only just starting. Try again in a moment.")
    if "longer_length" in state.settings:
        raise ConfigError("this folder holds the runs of `continue`. Add to the sweep's own folder.")
    recorded = RecordedSweep(state.settings)
    constraints = [Expression(source) for source in state.settings["constraints"]]
    space = Space(recorded.layout.entries, constraints, recorded.layout.keys("variables"))
    base: Params = {}
    if words and words[0].isdecimal():
        base, words = state.find_run(words[0]).plan.params, words[1:]
    given = _given_values(space, words)
    variant = given.get(VARIANT, base.get(VARIANT))
    given = {_key_in_variant(space, key, variant): value for key, value in given.items()}
    params = given_point(space, _kept_from(space, base, given) | given)
    if unused := [key for key in given if key not in params]:
        raise ConfigError(f"{unused[0]} has no effect with these values: its `when` does not hold. Leave it out.")
    if VARIANT in space.dimensions and VARIANT not in params:
        raise ConfigError(f"the sweep runs variants. Name one, as in {VARIANT}={space.dimensions[VARIANT].at(0)}.")
    if recorded.call(params) == recorded.call({}):
        raise ConfigError(f"{listing(list(given))} alone changes no argument of the trainer. Give more values.")
    _refuse_repeat(state, params)
    return params


def remarks_on(state: SweepState, params: Params) -> list[str]:
    space = RecordedSweep(state.settings).space
    remarks = []
    if not Coverage(space).holds(params):
        remarks.append("It lies outside of the space that is searched, and may win all the same.")
    lacking = space.dimensions.keys() - params.keys() - space.inactive_keys(params)
    if lacking - space.variables:
        remarks.append("The searched values that you left out stay at the trainer's defaults.")
    return remarks


def _given_values(space: Space, words: Sequence[str]) -> Params:
    names = short_names(key for key in space.entries if key not in space.fixed)
    key_of = {name: key for key, name in names.items()} | {key: key for key in names}
    if not words:
        raise ConfigError(f"give at least one KEY=VALUE. The keys are: {listing(list(names.values()), 30)}.")
    given: Params = {}
    for word in words:
        name, _, text = word.partition("=")
        if not (name and text):
            raise ConfigError(f"{shorten(word, 80)!r} is not KEY=VALUE. Write it with no space around the =.")
        if name in space.fixed:
            raise ConfigError(f"{name} is fixed for all runs. To try other values, search it in the file.")
        if name not in key_of:
            hint = did_you_mean(name, key_of) or f" The keys are: {listing(list(names.values()), 30)}."
            raise ConfigError(f"{shorten(name, 80)!r} is not searched.{hint}")
        if key_of[name] in given:
            raise ConfigError(f"{name} is given twice. Keep one.")
        try:
            given[key_of[name]] = _value_for(space, key_of[name], text)
        except ConfigError as error:
            raise ConfigError(f"{name}: {error}") from None
    return given


def _key_in_variant(space: Space, key: str, variant: str | None) -> str:
    """A key that each variant searches in its own way has a dimension for each."""
    own_key = f"{key}[{variant}]"
    return own_key if own_key in space.dimensions else key


def _value_for(space: Space, key: str, text: str) -> Any:
    """A number or a list may lie outside of the space. Any other word that the space lacks is taken for a slip."""
    dimension = space.dimensions.get(key)
    if isinstance(dimension, Range):
        number = given_point(Space({key: dimension}), {key: text})[key]
        if dimension.log and number <= 0:
            raise ConfigError("it is searched on a log scale. Use a value above 0.")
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
    following = space.derive(point).keys()
    spelt_out = {key: value for key, value in base.items() if key in space.entries and key not in following}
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
