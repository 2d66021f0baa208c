"""YAML that a sweep file's reader reads back as the same values."""

from __future__ import annotations

import re
from typing import Any

import yaml


class _Dumper(yaml.SafeDumper):
    """Quotes the texts `1e-4` and `None`, which a sweep file would read as a number and as null."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?[\d_.]+[eE][-+]?\d+$"), list("-+.0123456789")
)
_Dumper.add_implicit_resolver("tag:yaml.org,2002:null", re.compile(r"None$"), ["N"])


def yaml_block(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, width=10_000, allow_unicode=True)


def yaml_line(value: Any) -> str:
    """
    >>> yaml_line({"choice": [1, "a,b"]})
    "{choice: [1, 'a,b']}"
    """
    text = yaml.dump([value], Dumper=_Dumper, sort_keys=False, width=10**9, allow_unicode=True, default_flow_style=True)
    return text.strip()[1:-1]
