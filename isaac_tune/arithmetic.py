"""Arithmetic that users type, computed without `eval` and within fixed limits."""

from __future__ import annotations

import ast
import math
import operator
import re
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from isaac_tune.errors import ConfigError
from isaac_tune.text import did_you_mean, shorten

_MAX_CHARACTERS = 1000
_MAX_DEPTH = 50
_MAX_INTEGER = 2**63
_MAX_ITEMS = 1000
_MAX_DIVIDEND = 10**10

_BRACED_NAME = re.compile(r"\{([^{}]+)\}")


class ExpressionError(ConfigError):
    """An expression cannot be read, or has no value for the given inputs."""


def plain_name(key: str) -> str:
    """What an expression calls a key: `--num-envs` is `num_envs`."""
    return key.lstrip("-+$").replace("-", "_")


def _divisor(number: int, limit: float) -> int:
    """The largest divisor of `number` that is at most `limit`."""
    if not isinstance(number, int) or not 1 <= number <= _MAX_DIVIDEND or not limit >= 1:
        raise ValueError(f"divisor() takes a whole number from 1 to {_MAX_DIVIDEND:,} and a limit of at least 1")
    small = [factor for factor in range(1, math.isqrt(number) + 1) if number % factor == 0]
    large = [number // factor for factor in small]
    return max(factor for factor in small + large if factor <= limit)


def _round(value: float, digits: int | None = None) -> float:
    if digits is not None and abs(digits) > 30:
        raise ValueError("round() takes at most 30 digits")
    return round(value, digits)


def _power(base: float, exponent: float) -> Any:
    if abs(base) > 1 and exponent * math.log2(abs(base)) > 1024:
        raise OverflowError
    return base**exponent


def _multiply(left: Any, right: Any) -> Any:
    for items, times in ((left, right), (right, left)):
        if isinstance(items, list) and len(items) * times > _MAX_ITEMS:
            raise OverflowError
    return left * right


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "ceil": math.ceil,
    "divisor": _divisor,
    "exp": math.exp,
    "float": float,
    "floor": math.floor,
    "int": int,
    "len": len,
    "log": math.log,
    "log2": math.log2,
    "log10": math.log10,
    "max": max,
    "min": min,
    "round": _round,
    "sqrt": math.sqrt,
    "sum": sum,
}
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: _multiply,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, items: item in items,
    ast.NotIn: lambda item, items: item not in items,
}
_CONSTANTS = {"true": True, "false": False, "null": None}

_Values = Mapping[str, Any]
_Term = Callable[[_Values], Any]


class Expression:
    """Python-like arithmetic over named values. A name that is no dotted identifier stands in braces.

    >>> Expression("num_envs * agent.horizon // 4").evaluate({"num_envs": 64, "agent.horizon": 16})
    256
    >>> Expression("{Train/reward} - 0.5 * {Loss/value}").names
    ['Train/reward', 'Loss/value']
    """

    def __init__(self, source: str) -> None:
        self.source = source
        self.names: list[str] = []
        self._braced: dict[str, str] = {}
        if len(source) > _MAX_CHARACTERS:
            raise self._error(f"is longer than {_MAX_CHARACTERS:,} characters. Split it into variables")
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                tree = ast.parse(_BRACED_NAME.sub(self._stand_in, source).replace("\n", " ").strip(), mode="eval")
        except (SyntaxError, ValueError, MemoryError, RecursionError):
            if dash := re.search("[\u2010-\u2015\u2212]", source):
                raise self._error(f"holds the long dash {dash[0]!r}. Type a plain minus in its place") from None
            raise self._error("is not arithmetic. Write it like '2 * num_envs', with odd names in {braces}") from None
        self._term = self._compile(tree.body, depth=0)

    def evaluate(self, values: _Values) -> Any:
        try:
            return self._term(values)
        except KeyError as error:
            raise self._error(f"uses the unknown name {error.args[0]!r}") from None
        except OverflowError:
            raise self._error(f"is too large: the limits are 2**63 and lists of {_MAX_ITEMS:,} items") from None
        except (ArithmeticError, ValueError, TypeError, IndexError) as error:
            raise self._error(f"cannot be computed: {error}") from None

    def _stand_in(self, match: re.Match[str]) -> str:
        identifier = f"_braced_{len(self._braced)}_"
        self._braced[identifier] = match.group(1).strip()
        return f" {identifier} "

    def _error(self, problem: str) -> ExpressionError:
        return ExpressionError(f"{shorten(self.source, 80)!r} {problem}{'' if problem.endswith('?') else '.'}")

    def _compile(self, node: ast.expr, depth: int) -> _Term:
        if depth > _MAX_DEPTH:
            raise self._error(f"nests deeper than {_MAX_DEPTH} levels. Split it into variables")
        if (name := _dotted_name(node)) is not None:
            return self._look_up(self._braced.get(name, name))
        function, operands = self._operation(node)
        terms = [self._compile(operand, depth + 1) for operand in operands]
        if isinstance(node, ast.IfExp | ast.BoolOp):  # these must not compute the side that they do not take
            return lambda values: function(values, *terms)
        return lambda values: _within_limits(function(*[term(values) for term in terms]))

    def _look_up(self, name: str) -> _Term:
        if name in _CONSTANTS:
            return lambda _: _CONSTANTS[name]
        if name not in self.names:
            self.names.append(name)
        return lambda values: values[name]

    def _operation(self, node: ast.expr) -> tuple[Callable[..., Any], list[ast.expr]]:
        match node:
            case ast.Constant(value=int() | float() | str() | None as value):
                return lambda: value, []
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return lambda *values: list(values), items
            case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)], [operand]
            case ast.BinOp(op=op, left=left, right=right) if type(op) in _OPERATORS:
                return _not_on_text(_OPERATORS[type(op)]), [left, right]
            case ast.BinOp(op=ast.BitXor()):
                raise self._error("uses ^. Write a power as **")
            case ast.Compare(left=left, ops=ops, comparators=rest) if all(type(op) in _OPERATORS for op in ops):
                tests = [_OPERATORS[type(op)] for op in ops]
                return lambda *sides: all(test(*sides[at : at + 2]) for at, test in enumerate(tests)), [left, *rest]
            case ast.BoolOp(op=op, values=operands):
                return partial(_first_that_decides, isinstance(op, ast.Or)), operands
            case ast.IfExp(test=condition, body=body, orelse=other):
                return _if_else, [condition, body, other]
            case ast.Subscript(value=sequence, slice=index):
                return operator.getitem, [sequence, index]
            case ast.JoinedStr() | ast.Call(func=ast.Name(id="str" | "format") | ast.Attribute(attr="format")):
                raise self._error("builds text, which an expression cannot. Write it like {template: 'gamma:{g}'}")
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
                if name not in _FUNCTIONS:
                    hint = did_you_mean(name, _FUNCTIONS) or f" There are: {', '.join(_FUNCTIONS)}"
                    raise self._error(f"calls the unknown function {name}().{hint}")
                return _FUNCTIONS[name], arguments
        raise self._error("holds more than arithmetic. Use numbers, names, lists, + - * / // % ** and comparisons")


def _dotted_name(node: ast.expr) -> str | None:
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return ".".join([node.id, *reversed(parts)]) if isinstance(node, ast.Name) else None


def _not_on_text(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def guarded(left: Any, right: Any) -> Any:
        if isinstance(left, str) or isinstance(right, str):
            raise TypeError("text can be compared, but not computed with")
        return function(left, right)

    return guarded


def _if_else(values: _Values, condition: _Term, if_true: _Term, if_false: _Term) -> Any:
    if condition(values):
        return if_true(values)
    return if_false(values)


def _first_that_decides(deciding: bool, values: _Values, *terms: _Term) -> Any:
    """As Python's `or` and `and`, which give one of their operands."""
    for term in terms[:-1]:
        if bool(value := term(values)) is deciding:
            return value
    return terms[-1](values)


def _within_limits(value: Any) -> Any:
    if isinstance(value, complex):
        raise ValueError("the result is not a real number")
    if isinstance(value, int) and abs(value) > _MAX_INTEGER:
        raise OverflowError
    if isinstance(value, list) and _size(value) > _MAX_ITEMS:
        raise OverflowError
    return value


def _size(items: list[Any]) -> int:
    return len(items) + sum(_size(item) for item in items if isinstance(item, list))
