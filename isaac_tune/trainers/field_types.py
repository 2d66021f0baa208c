"""The kinds of value that the sections of a profile share."""

from __future__ import annotations

import re
from typing import Annotated

from pydantic import AfterValidator

from isaac_tune.arithmetic import Expression
from isaac_tune.errors import ConfigError
from isaac_tune.inputs.fields import OneOrMany, Text


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, RecursionError, OverflowError) as error:
        raise ConfigError(f"this is no regular expression: {error}. Put a \\ before a bracket or a star.") from None
    return text


def _expression(text: str) -> str:
    return Expression(text).source


Pattern = Annotated[Text, AfterValidator(_pattern)]
Texts = Annotated[list[Text], OneOrMany]
Alternatives = Annotated[list[Annotated[Text, AfterValidator(_expression)]], OneOrMany]
"""Expressions over a run's arguments and dumped configuration. The first that has a value counts."""
