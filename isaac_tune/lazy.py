"""Public names that load on first use: Ray alone takes seconds, which `status` and `--help` should not pay."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Mapping
from typing import Any


def lazy_names(owner: str, module_of: Mapping[str, str]) -> Callable[[str], Any]:
    """A module's `__getattr__`."""

    def load(name: str) -> Any:
        if name not in module_of:
            raise AttributeError(f"module {owner!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"isaac_tune.{module_of[name]}"), name)

    return load
