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

    def value_of(self, flag: str) -> str | None:
        respelt = [flag + word[len(flag) :] if _is_flag(word, flag) else word for word in self.words]
        return Arguments.parse(respelt).value_of(flag)

    def with_flag(self, flag: str, value: str) -> RemoteCommand:
        """The flag, in place of any that was given."""
        kept = [
            word
            for previous, word in zip(["", *self.words], self.words, strict=False)
            if not _is_flag(word, flag) and not (_is_flag(previous, flag) and "=" not in previous)
        ]
        return replace(self, words=(kept[0], flag, value, *kept[1:]))

    def in_cluster(self, output_dir: str) -> RemoteCommand:
        """As a job of a cluster runs it, whose working directory does not last."""
        joined = self.with_flag("--ray_address", "auto")
        if self.folder is None:
            return joined.with_flag("--output_dir", output_dir)
        if not self.folder.startswith("/"):
            raise ConfigError(f"{self.folder} is not a full path. Give the sweep's folder as the cluster sees it.")
        return joined

    def argv(self, python: str) -> list[str]:
        return [python, "-m", "isaac_tune", *self.words] if self.is_ours else list(self.words[1:])


def _is_flag(word: str, flag: str) -> bool:
    return word.partition("=")[0].replace("-", "_") == flag.replace("-", "_")


def plain_name(name: str, most: int) -> str:
    """A name that Kubernetes, Slurm and file systems all take."""
    return re.sub(r"^[^a-z]+", "", re.sub(r"[^a-z0-9]+", "-", name.lower()))[:most].strip("-") or "sweep"
