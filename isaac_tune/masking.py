"""Values that could be secrets, and their masking in the text that we store or show."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping

Secrets = Mapping[str, str]
"""Each secret text, with the name of the variable that holds it."""

_SHORTEST_SECRET = 6
_SHORTEST_NAMED_SECRET = 4
_SHORT_NUMBER = re.compile(r"[-+\d.,e]{1,9}")
_NAME_OF_A_SECRET = re.compile(r"KEY|TOKEN|SECRET|PASS|CREDENTIAL", re.IGNORECASE)


def possible_secrets(variables: Mapping[str, str]) -> dict[str, str]:
    """Every value, but for those that are plainly something else. Output is read by the line, and so are values.

    >>> possible_secrets({"LICENCE": "a9Xk-22mq", "THREADS": "8", "CACHE": "/tmp/cache", "DB_PASS": "1234"})
    {'a9Xk-22mq': 'LICENCE', '1234': 'DB_PASS'}
    """
    secrets = {}
    for name, value in variables.items():
        for line in value.splitlines():
            if _could_be_secret(name, line.strip()):
                secrets[line.strip()] = name
    return secrets


def inherited_secrets(environment: Mapping[str, str]) -> dict[str, str]:
    """Among the many variables of a shell or a pod, only the name can point to a secret."""
    return possible_secrets({name: value for name, value in environment.items() if _NAME_OF_A_SECRET.search(name)})


def masked(text: str, secrets: Secrets) -> str:
    """
    >>> masked("401 for a9Xk-22mq", {"a9Xk-22mq": "LICENCE"})
    '401 for [$LICENCE]'
    """
    if not secrets:
        return text
    longest_first = sorted(secrets, key=len, reverse=True)
    pattern = "|".join(map(re.escape, longest_first))
    return re.sub(pattern, lambda match: f"[${secrets[match[0]]}]", text)


def _could_be_secret(name: str, text: str) -> bool:
    if all(map(_is_path, text.split(os.pathsep))):
        return False
    if _NAME_OF_A_SECRET.search(name):
        return len(text) >= _SHORTEST_NAMED_SECRET and text.lower() not in ("true", "false", "none")
    return len(text) >= _SHORTEST_SECRET and not _SHORT_NUMBER.fullmatch(text)


def _is_path(text: str) -> bool:
    """A missing file in an existing folder counts too: the trainer may create it later."""
    folder = os.path.dirname(text).rstrip("/")
    return os.path.exists(text) or os.path.isdir(folder)
