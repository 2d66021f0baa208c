"""The `scalars` key: where a trainer or an evaluation logs its numbers."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from isaac_tune.errors import ConfigError
from isaac_tune.inputs.fields import OneOrMany, Section, Text, Word
from isaac_tune.model import RUN_DIR
from isaac_tune.process.console import DIRECTORY_BANNER, NAME_BANNER
from isaac_tune.text import did_you_mean, indent

EITHER = "tensorboard or wandb"
STEP = "step"

_NAMED_SOURCES = {"tensorboard": "TensorBoard event file", "wandb": "W&B run file", EITHER: "TensorBoard or W&B file"}
_FORMATS = {".csv": "csv", ".tsv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl"}
_CONSOLE_EXAMPLE = r"{console: 'iter (?P<step>\d+): reward (?P<reward>\S+)'}"


def _source(text: str) -> str:
    text = text.strip()
    if text.lower() in _NAMED_SOURCES:
        return text.lower()
    inner = os.path.normpath(text.removeprefix(f"{RUN_DIR}/"))
    if text.startswith(RUN_DIR):
        inner = inner.removeprefix("../")  # the folder above the working directory is the run's own too
    if inner.startswith(("/", "~", "../")) or RUN_DIR in inner:
        raise ConfigError(
            f"{text!r} is not in a run's own folder, so runs would overwrite each other. Write a path like "
            f"`out/progress.csv`. A trainer that wants an absolute path can be given {RUN_DIR}/out."
        )
    if text.startswith(RUN_DIR):
        return text
    return inner


def _line_pattern(text: str) -> str:
    try:
        pattern = re.compile(text)
    except (re.error, RecursionError, OverflowError) as error:
        raise ConfigError(f"this is no regular expression: {error}. Write it like {_CONSOLE_EXAMPLE}.") from None
    if not pattern.groupindex:
        raise ConfigError(f"it has no named group, so it gives no tag. Write it like {_CONSOLE_EXAMPLE}.")
    return text


class Scalars(Section):
    source: Annotated[Text, AfterValidator(_source)] = "tensorboard"
    """One of the named sources, or a pattern for the end of a file's path."""
    format: Annotated[Literal["csv", "jsonl"], Word] | None = None
    """For a file whose suffix does not tell."""
    console: Annotated[list[Annotated[Text, AfterValidator(_line_pattern)]], OneOrMany] = Field(default_factory=list)
    step: Text | None = None
    """The column, key or group that holds the step."""

    @property
    def kind(self) -> str:
        """`console`, `csv`, `jsonl`, or one of the named sources."""
        if self.console:
            return "console"
        if self.source in _NAMED_SOURCES:
            return self.source
        return self.format or _FORMATS.get(os.path.splitext(self.source)[1].lower(), "")

    @property
    def is_text(self) -> bool:
        """Whether its files show neither who wrote them nor when, so that only those in a run's folder can count."""
        return self.kind not in _NAMED_SOURCES

    @property
    def may_be_wandb(self) -> bool:
        return self.kind in ("wandb", EITHER)

    @property
    def console_groups(self) -> set[str]:
        return {name for pattern in self.console for name in re.compile(pattern).groupindex}

    def what_is_missing(self, has_files: bool) -> str:
        """For a trainer that has given no scalar."""
        if self.console:
            return "no line of its output gave a number for the pattern in `scalars`"
        if has_files:
            return f"its {_NAMED_SOURCES.get(self.kind, self.source)} held no scalar"
        return f"no {_NAMED_SOURCES.get(self.kind, f'file {self.source}')} was found"

    @property
    def where_to_log(self) -> str:
        """For a trainer whose scalars were not found."""
        if self.console:
            return f"Each scalar is read from a line of its output that matches: {' or '.join(self.console)}"
        if self.is_text:
            return (
                f"A trainer must write {self.source} in its run's own folder, and flush it after each row. If it wants "
                f"an absolute path, give it one that starts with {RUN_DIR}."
            )
        if self.kind == "wandb":
            return "A trainer must call `wandb.log`, with W&B online or offline, but not disabled."
        if self.kind == EITHER:
            return "A trainer must write TensorBoard scalars, or call `wandb.log` with W&B online or offline."
        return (
            "A trainer must write TensorBoard scalars under its working directory, or print where it writes them:\n"
            + indent([f"{DIRECTORY_BANNER}<log root>", f"{NAME_BANNER}<folder in it>"])
            + "\nFor one that logs to a CSV or JSON Lines file, to W&B or to the console, `isaac-tune check` prints "
            "the `scalars` line to add."
        )

    def _check(self) -> None:
        if self.console:
            self._check_console()
        elif not self.kind:
            hint = did_you_mean(self.source, _NAMED_SOURCES)
            raise ConfigError(
                f"{self.source!r} is no source.{hint} Use tensorboard, wandb, a .csv or .jsonl file, or "
                f"{_CONSOLE_EXAMPLE}. For a file with another suffix, write {{source: log.txt, format: csv}}."
            )
        if self.format and self.kind != self.format:
            raise ConfigError("only a file has a format. Remove it, or give the file's path as `source`.", ("format",))
        if self.step and self.kind == "tensorboard":
            raise ConfigError("TensorBoard has steps of its own. Remove `step`, or name another `source`.", ("step",))

    def _check_console(self) -> None:
        if self.source != "tensorboard":
            raise ConfigError("it has both `source` and `console`. Keep one.")
        if self.step and self.step not in self.console_groups:
            raise ConfigError(f"the pattern has no group named {self.step!r}. Add it, or remove `step`.", ("step",))
        if not self.console_groups - {self.step or STEP}:
            raise ConfigError(f"only the step has a group, so there is no tag. Write it like {_CONSOLE_EXAMPLE}.")


def _read_scalars(value: Any) -> Any:
    if isinstance(value, Scalars):
        return value
    if isinstance(value, Mapping):
        return Scalars(**{str(key): item for key, item in value.items()})
    if isinstance(value, str | os.PathLike):
        return Scalars(source=str(value))
    raise ConfigError(f"name one source: tensorboard, wandb, a .csv or .jsonl file, or {_CONSOLE_EXAMPLE}.")


ScalarsKey = Annotated[Scalars, BeforeValidator(_read_scalars)]
TENSORBOARD = Scalars()
