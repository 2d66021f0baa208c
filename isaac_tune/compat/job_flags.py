"""The four flags that size workers. Each is a list, with one position for each node or worker group."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from isaac_tune.errors import ConfigError
from isaac_tune.inputs.units import parse_count, parse_number


def _at_least(parse: Callable[[object], float], minimum: int) -> Callable[[str], float]:
    def read(text: str) -> float:
        try:
            number = parse(text)
        except ConfigError as error:
            raise argparse.ArgumentTypeError(str(error)) from None
        if number < minimum:
            raise argparse.ArgumentTypeError(f"{text} is too small. Use at least {minimum}.")
        return number

    return read


_FLAGS = {
    "gpu_per_worker": (_at_least(parse_number, 0), "GPUs for each worker; may be a share of one"),
    "cpu_per_worker": (_at_least(parse_number, 0), "CPUs for each worker"),
    "ram_gb_per_worker": (_at_least(parse_number, 0), "GiB of memory for each worker"),
    "num_workers": (_at_least(parse_count, 1), "workers on each node, or in each worker group"),
}
_FOR_NEW_CLUSTER = {"gpu_per_worker": [1], "cpu_per_worker": [8], "ram_gb_per_worker": [16], "num_workers": [1]}


def add_resource_arguments(
    arg_parser: argparse.ArgumentParser,
    defaults: Mapping[str, Sequence[float] | None] | None = None,
    cluster_create_defaults: bool = False,
) -> argparse.ArgumentParser:
    """Add the flags, and return the parser. `defaults` maps a flag's name, without dashes, to its list."""
    usual = _FOR_NEW_CLUSTER if cluster_create_defaults else {"num_workers": [1]}
    chosen = {**usual, **(defaults or {})}
    for name, (read, purpose) in _FLAGS.items():
        values = chosen.get(name)
        default = None if values is None else list(values)
        arg_parser.add_argument(f"--{name}", nargs="+", type=read, default=default, metavar="N", help=purpose)
    return arg_parser


def fill_in_missing_resources(
    args: argparse.Namespace,
    resources: Mapping[str, Sequence[Any] | None] | None = None,
    cluster_creation_flag: bool = False,
    policy: Callable[[Sequence[Any]], Any] = max,
) -> argparse.Namespace:
    """Pad each list in `args` to the longest one's length with `policy` of it, and return `args`.

    `resources` gives the lists by name, in place of the four flags. A list that is None or empty stays so.
    """
    if resources is None:
        resources = {name: getattr(args, name, None) for name in _FLAGS}
    lists = dict(resources)
    if cluster_creation_flag:
        lists.setdefault("worker_accelerator", getattr(args, "worker_accelerator", None))
    length = max((len(values) for values in lists.values() if values), default=0)
    for name, values in lists.items():
        if values:
            setattr(args, name, [*values, *(policy(values) for _ in range(length - len(values)))])
    return args
