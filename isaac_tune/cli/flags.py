"""An argument parser whose every flag takes both spellings: `--output_dir` and `--output-dir`."""

from __future__ import annotations

import argparse
import contextlib
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn

from isaac_tune.errors import ConfigError
from isaac_tune.text import did_you_mean


def count_flag(flag: str, text: str, least: int) -> int:
    from isaac_tune.inputs.units import parse_count

    with contextlib.suppress(ConfigError):
        if (number := parse_count(text)) >= least:
            return number
    raise ConfigError(f"{flag}: {text!r} is no number of runs. Give a whole number from {least}.")


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options, allow_abbrev=False)  # an abbreviation would break when a flag is added

    def parse_known_args(self, args: Iterable[str] | None = None, namespace: Any = None) -> Any:
        return super().parse_known_args(None if args is None else list(self._respell_all(args)), namespace)

    def parse_all(self, words: Iterable[str]) -> argparse.Namespace:
        """If they have a default, `remote_words` gets the words after `--`, and `sbatch_args` the unknown words."""
        words = list(words)
        end = len(words)
        if "--" in words and self.get_default("remote_words") is not None:
            end = words.index("--")
        options, unknown = self.parse_known_args(words[:end])
        if end < len(words):
            options.remote_words = words[end + 1 :]
        if self.get_default("sbatch_args") is not None:
            options.sbatch_args, unknown = unknown, []
        if unknown:
            hint = did_you_mean(unknown[0].partition("=")[0], self._option_string_actions)
            self.error(f"unknown argument {unknown[0]!r}.{hint}")
        return options  # type: ignore[no-any-return]

    def error(self, message: str) -> NoReturn:
        raise ConfigError(f"{message}\nSee `{self.prog} --help`.")

    def _respell_all(self, words: Iterable[str]) -> Iterator[str]:
        """What follows a flag that takes the rest of the line is another program's, and stays as it is."""
        remaining = iter(words)
        for word in map(self._respell, remaining):
            yield word
            if getattr(self._option_string_actions.get(word), "nargs", None) == argparse.REMAINDER:
                yield from remaining

    def _respell(self, word: str) -> str:
        flag, equals, value = word.partition("=")
        if not flag.startswith("--") or flag == "--":
            return word
        same = (known for known in self._option_string_actions if known.replace("-", "_") == flag.replace("-", "_"))
        return next(same, flag) + equals + value
