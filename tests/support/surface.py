"""The public surface, a line for each promise. `python -m tests.support.surface` prints it."""

import abc
import argparse
import dataclasses
import enum
import importlib
import inspect
import pkgutil
import re

import pydantic

import isaac_tune
from isaac_tune.cli.main import COMMANDS, build_parser
from isaac_tune.inputs.fields import Section
from isaac_tune.tasks.spec import Node, Task, TaskList

_NO_PROMISE = (pydantic.BaseModel, Section, abc.ABC, Exception, BaseException)
PUBLIC_MODULES = ("isaac_tune", "isaac_tune.tuner", "isaac_tune.util")


def surface():
    lines = [*_programs(), *(line for command in COMMANDS for line in _command(command))]
    lines += [f"task file: {kind.__name__}.{key}" for kind in (TaskList, Task, Node) for key in kind.model_fields]
    for module in map(importlib.import_module, PUBLIC_MODULES):
        for name in module.__all__:
            lines += _value(f"{module.__name__}.{name}", getattr(module, name))
    return sorted(set(lines))


def _programs():
    for module in pkgutil.iter_modules(isaac_tune.__path__, "isaac_tune."):
        if not module.ispkg and '__name__ == "__main__"' in inspect.getsource(importlib.import_module(module.name)):
            yield f"python -m {module.name}".removesuffix(".__main__")


def _command(command):
    actions = [
        action
        for action in build_parser(command)._actions
        if action.help is not argparse.SUPPRESS and action.dest != "help"
    ]
    yield f"isaac-tune {command} requires {[action.dest for action in actions if action.required]}"
    for action in actions:
        for flag in action.option_strings:
            yield f"isaac-tune {command} {flag} takes {1 if action.nargs is None else action.nargs}"
            yield from (f"isaac-tune {command} {flag} {choice}" for choice in action.choices or ())


def _value(name, value):
    yield name
    if hasattr(value, "__ray_metadata__"):
        value = value.__ray_metadata__.modified_class.__ray_actor_class__
    value = getattr(value, "_function", value)  # of a Ray task
    if inspect.isclass(value):
        yield from _class(name, value)
    elif callable(value):
        yield from _parameters(name, value)


def _class(name, kind):
    yield from (f"{name} is a {base.__name__}" for base in kind.__mro__[1:-1] if base not in _NO_PROMISE)
    if issubclass(kind, enum.Enum):
        yield from (f"{name}.{member.name} = {member.value!r}" for member in kind)
        return
    if issubclass(kind, pydantic.BaseModel):
        yield f"{name} requires {[key for key, field in kind.model_fields.items() if field.is_required()]}"
        yield from (f"{name}.{key}" for key in kind.model_fields)
        return
    if dataclasses.is_dataclass(kind):
        yield from (f"{name}.{field.name}" for field in dataclasses.fields(kind))
    is_only_returned = dataclasses.is_dataclass(kind) and all(field.kw_only for field in dataclasses.fields(kind))
    for attribute, member in vars(kind).items():
        is_public = not attribute.startswith("_") or (attribute == "__init__" and not is_only_returned)
        if is_public and inspect.isfunction(member) and not attribute.startswith("__ray"):
            yield from _parameters(f"{name}.{attribute}", member)


def _parameters(name, function):
    parameters = [p for p in inspect.signature(function).parameters.values() if not re.match("self$|_ray", p.name)]
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    yield f"{name}() requires {[p.name for p in named if p.default is p.empty]}"
    for position, p in enumerate(parameters):
        place = f"#{position} " * (p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD))
        yield f"{name}({place}{p.replace(annotation=p.empty)})"


if __name__ == "__main__":
    print("\n".join(surface()))
