"""A Ray Tune search space as the entries of a sweep."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from ray.tune.search import sample

from isaac_tune.arithmetic import ExpressionError
from isaac_tune.compat.loading import describe_failure, seeded
from isaac_tune.config.old_style import old_hydra_value, old_runner_value
from isaac_tune.errors import ConfigError
from isaac_tune.model import Params, plain_value
from isaac_tune.space.dimensions import Choice, Dimension
from isaac_tune.space.entries import Entry, Fixed, SampleFrom
from isaac_tune.space.syntax import parse_entry

_Path = tuple[Any, ...]
_READERS: dict[str, Callable[[Any], Any]] = {"runner_args": old_runner_value, "hydra_args": old_hydra_value}


class TuneSpace:
    """Plain distributions become dimensions that the sampler learns, however deep in a value they stand.

    An entry that holds them, or a `sample_from`, is drawn: once for a configuration, after the dimensions.
    """

    def __init__(self, cfg: Mapping[str, Any]) -> None:
        self._cfg = cfg
        self.sections: dict[str, dict[str, Entry]] = {"runner_args": {}, "hydra_args": {}, "variables": {}}
        self._dimensions: dict[_Path, tuple[str, Callable[[Any], Any]]] = {}
        self._sampled: dict[str, _Path] = {}
        for key, value in cfg.items():
            if key not in _READERS:
                self._add_variables((key,), value)
            elif not isinstance(value, Mapping):
                raise ConfigError(f"cfg[{key!r}] must be a dict.")
            else:
                for name, item in value.items():
                    try:
                        self.sections[key][name] = self._entry((key, name), item)
                    except ConfigError as error:
                        raise ConfigError(f"cfg[{key!r}][{name!r}]: {error}") from None

    @cached_property
    def left_to_chance(self) -> list[str]:
        """The drawn keys that do not follow from the dimensions, so that the sampler cannot learn them."""
        point = {key: dimension.from_unit(0.5) for key, dimension in self._searched().items()}
        try:
            draws = [self._draw(point, seed) for seed in range(12)]
        except ExpressionError:
            return list(self._sampled)
        varying = []
        for key in self._sampled:
            if any(draw[key] != draws[0][key] for draw in draws):
                varying.append(key)
        return varying

    @property
    def is_grid(self) -> bool:
        round_robin = [
            isinstance(dimension, Choice) and dimension.round_robin for dimension in self._searched().values()
        ]
        return bool(round_robin) and all(round_robin) and not self.left_to_chance

    def _searched(self) -> dict[str, Dimension]:
        entries = (pair for section in self.sections.values() for pair in section.items())
        return {key: entry for key, entry in entries if isinstance(entry, Dimension)}

    def _entry(self, path: _Path, value: Any) -> Entry:
        section, key = path
        if dimension := self._dimension(path, key, value, _READERS[section]):
            return dimension
        if not any(_searched_parts(path, value)):
            return Fixed(_READERS[section](value))
        self._add_variables(path, value)
        self._sampled[key] = path
        return SampleFrom(self._draw)

    def _add_variables(self, path: _Path, value: Any) -> None:
        for part_path, part in _searched_parts(path, value):
            name = ".".join(map(str, part_path[path[0] in _READERS :]))
            if dimension := self._dimension(part_path, name, part, plain_value):
                self.sections["variables"][name] = dimension

    def _dimension(self, path: _Path, name: str, value: Any, read: Callable[[Any], Any]) -> Dimension | None:
        options = value["grid_search"] if _is_grid(value) else getattr(value, "categories", None)
        if options is not None and not any(_searched_parts((), options := list(options))):
            choice = parse_entry({"choice": [read(option) for option in options]})
            self._dimensions[path] = (name, partial(_original_option, options, read))
            return replace(choice, round_robin=_is_grid(value)) if isinstance(choice, Choice) else None
        if isinstance(value, sample.Float | sample.Integer) and (form := _range_form(value)):
            self._dimensions[path] = (name, lambda chosen: chosen)
            entry = parse_entry(form)
            return entry if isinstance(entry, Dimension) else None
        return None

    def _draw(self, values: Mapping[str, Any], seed: int) -> Params:
        known = {path: original(values[name]) for path, (name, original) in self._dimensions.items()}
        config = _Config(self._cfg, known)
        try:
            with seeded(seed):
                return {key: _READERS[path[0]](config[path[0]][key]) for key, path in self._sampled.items()}
        except Exception as error:
            raise ExpressionError(f"a sample_from function failed: {describe_failure(error)}.") from None


class _Config(Mapping[str, Any]):
    """What a `sample_from` function gets. It serves as the config and as the older `spec`, by key or attribute."""

    def __init__(
        self, tree: Mapping[str, Any], known: dict[_Path, Any], path: _Path = (), root: _Config | None = None
    ) -> None:
        self._tree, self._known, self._path, self._root = tree, known, path, self if root is None else root

    def __getitem__(self, key: str) -> Any:
        if key == "config" and key not in self._tree and self._root is self:
            return self
        return self._resolve((*self._path, key), self._tree[key])

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"the config has no entry {name!r}") from None

    def __iter__(self) -> Iterator[str]:
        return iter(self._tree)

    def __len__(self) -> int:
        return len(self._tree)

    def _resolve(self, path: _Path, value: Any) -> Any:
        if path not in self._known and (isinstance(value, sample.Domain) or _is_grid(value)):
            self._known[path] = self._resolve((*path, None), self._sample(value))
        if path in self._known:
            return self._known[path]
        if isinstance(value, Mapping):
            return _Config(value, self._known, path, self._root)
        if type(value) in (list, tuple):
            return type(value)(self._resolve((*path, index), item) for index, item in enumerate(value))
        return value

    def _sample(self, domain: Any) -> Any:
        if isinstance(domain, sample.Function):
            return domain.func(self._root) if inspect.signature(domain.func).parameters else domain.func()
        return (sample.choice(list(domain["grid_search"])) if _is_grid(domain) else domain).sample()


def _original_option(options: list[Any], read: Callable[[Any], Any], chosen: Any) -> Any:
    """The option as the user wrote it, before `read` turned it into `chosen`."""
    return next(option for option in options if read(option) == chosen)


def _is_grid(value: Any) -> bool:
    return isinstance(value, dict) and list(value) == ["grid_search"]


def _searched_parts(path: _Path, value: Any) -> Iterator[tuple[_Path, Any]]:
    if isinstance(value, sample.Domain) or _is_grid(value):
        yield path, value
    elif isinstance(value, Mapping | list | tuple):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _searched_parts((*path, key), item)


def _range_form(domain: Any) -> dict[str, Any] | None:
    """The distribution as a sweep file would spell it, if it can. Tune's integers leave out their upper bound."""
    is_integer = isinstance(domain, sample.Integer)
    sampler = domain.get_sampler()
    step = None
    if isinstance(sampler, sample.Quantized):
        step = sampler.q
        sampler = sampler.get_sampler()
    if is_integer and step == 1:
        step = None
    kind = "int" if is_integer else "uniform"
    if isinstance(sampler, sample.Uniform) and step:
        low = round(math.ceil(domain.lower / step - 1e-9) * step, 12)
        return {kind: [low, domain.upper], "step": step}
    if step or not isinstance(sampler, sample.Uniform | sample.LogUniform):
        return None
    if isinstance(sampler, sample.LogUniform):
        kind = f"log{kind}"
    return {kind: [domain.lower, domain.upper - 1 if is_integer else domain.upper]}
