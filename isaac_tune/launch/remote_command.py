"""The command that a launcher carries: what follows `--`."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from isaac_tune.errors import ConfigError
from isaac_tune.trainers.arguments import Arguments


@dataclass(frozen=True)
class RemoteCommand:
    words: tuple[str, ...]
    name: str
    file_flag: str | None = None
    """The flag that names its sweep or task file."""
    folder: str | None = None
    """The sweep that it works on, for a command that has no --output_dir."""
    secret_names: tuple[str, ...] = ()
    """The entries of its sweep file whose values could be secrets."""

    @property
    def is_ours(self) -> bool:
        return self.words[0] != "exec"

    @property
    def resumes(self) -> bool:
        return self.words[0] in ("run", "continue", "demo")

    @property
    def output_dir(self) -> str | None:
        return self.folder or self.value_of("--output_dir")

    @property
    def usual_parent_dir(self) -> str:
        """The folder that holds its results when it has no `output_dir`."""
        return "sweeps" if self.resumes else "tasks"

    @property
    def file(self) -> str | None:
        """The path of its sweep or task file."""
        return self.value_of(self.file_flag) if self.file_flag else None

    def with_file(self, path: str) -> RemoteCommand:
        assert self.file_flag is not None
        return self.with_flag(self.file_flag, path)

    def value_of(self, flag: str) -> str | None:
        respelt = list(self.words)
        for index, word in enumerate(self.words):
            if _is_flag(word, flag):  # `-` and `_` are the same in a flag's name
                respelt[index] = flag + word[len(flag) :]
        return Arguments.parse(respelt).value_of(flag)

    def with_flag(self, flag: str, value: str) -> RemoteCommand:
        """The command with the flag set to this value, in place of any value that was given."""
        kept = []
        for previous, word in zip(["", *self.words], self.words, strict=False):
            is_old_value = _is_flag(previous, flag) and "=" not in previous
            if not _is_flag(word, flag) and not is_old_value:
                kept.append(word)
        return replace(self, words=(kept[0], flag, value, *kept[1:]))

    def in_cluster(self, output_dir: str) -> RemoteCommand:
        """The command as a cluster's job runs it. The job's working directory does not last."""
        joined = self.with_flag("--ray_address", "auto")
        if self.folder is None:
            return joined.with_flag("--output_dir", output_dir)
        if not self.folder.startswith("/"):
            raise ConfigError(f"{self.folder} is not a full path. Give the sweep's folder as the cluster sees it.")
        return joined

    def argv(self, python: str) -> list[str]:
        return [python, "-m", "isaac_tune", *self.words] if self.is_ours else list(self.words[1:])


def plain_name(name: str, most: int) -> str:
    """A name that Kubernetes, Slurm and file systems all take."""
    return re.sub(r"^[^a-z]+", "", re.sub(r"[^a-z0-9]+", "-", name.lower()))[:most].strip("-") or "sweep"


def shell_exit_code(code: int) -> int:
    """Python reports a death by signal N as -N, and a shell as 128 + N."""
    return code if code >= 0 else 128 - code


def _is_flag(word: str, flag: str) -> bool:
    return word.partition("=")[0].replace("-", "_") == flag.replace("-", "_")
