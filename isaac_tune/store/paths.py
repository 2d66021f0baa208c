"""Where things lie in a sweep's folder. Nothing stored depends on where the folder itself is."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

PROBE = "probe"


@dataclass(frozen=True)
class RunFolder:
    root: Path

    @property
    def output(self) -> Path:
        return self.root / "output.log"

    @property
    def result(self) -> Path:
        """The run's own record of its end, for a driver that missed it."""
        return self.root / "result.json"

    @property
    def exit_code(self) -> Path:
        """The keeper's note, even if nothing watched any more: the trainer's own exit code, or `ended`."""
        return self.root / "exit_code"

    @property
    def lineage(self) -> Path:
        """What a continuation needs besides the run's events and checkpoints."""
        return self.root / "lineage.json"

    @property
    def arrivals(self) -> Path:
        """When the rows of the trainer's CSV or JSON Lines files were written."""
        return self.root / "arrivals.log"

    @property
    def evaluation(self) -> RunFolder:
        """Its latest evaluation has an output and a working directory of its own."""
        return RunFolder(self.root / "evaluation")

    @property
    def probe(self) -> RunFolder:
        """It exists only while the trainer is started to show the task's own reward weights."""
        return RunFolder(self.root / PROBE)

    @property
    def work(self) -> Path:
        """The trainer's working directory."""
        return self.root / "work"

    @property
    def repository(self) -> Path:
        """Where git finds the top of the working tree, if the project is a subfolder of one."""
        return self.root / "repository"

    @property
    def uv_boundary(self) -> Path:
        """Ends uv's search for a workspace above the copy, which would go on to the user's own pyproject.toml."""
        return self.root / "pyproject.toml"

    @property
    def copy_notes(self) -> Path:
        """What belongs to the run's copy of the project, and goes with it."""
        return self.root / ".view"

    @property
    def copying_mark(self) -> Path:
        """It exists until the copy is whole."""
        return self.copy_notes / "copying"

    @property
    def copy_manifest(self) -> Path:
        return self.copy_notes / "manifest.json"

    @property
    def import_hook(self) -> Path:
        return self.copy_notes / "python" / "sitecustomize.py"

    @property
    def imports(self) -> Path:
        """The hook's list of the modules that came from outside the project."""
        return self.copy_notes / "imports"

    def relative(self, path: Path | None) -> str | None:
        """A path as it is stored: relative when it lies inside, so that the folder can move."""
        if path is None:
            return None
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)


@dataclass(frozen=True)
class SweepFolder:
    root: Path

    @classmethod
    def at(cls, path: str | os.PathLike[str]) -> SweepFolder:
        return cls(Path(os.path.realpath(os.path.expanduser(path))))

    @property
    def journal(self) -> Path:
        return self.root / "journal.jsonl"

    @property
    def live(self) -> Path:
        """The progress of the runs in flight. It exists only while a driver does."""
        return self.root / "live.json"

    @property
    def lock(self) -> Path:
        return self.root / "driver.lock"

    @property
    def heartbeat(self) -> Path:
        return self.root / "driver.json"

    @property
    def stop_request(self) -> Path:
        return self.root / "stop"

    @property
    def requests(self) -> Path:
        """What `add` and `stop` ask of the driver, until it has answered."""
        return self.root / "requests"

    @property
    def runs(self) -> Path:
        return self.root / "runs"

    @property
    def tensorboard(self) -> Path:
        """The ended runs under readable names. It can be rebuilt from the rest."""
        return self.root / "tensorboard"

    @property
    def code(self) -> Path:
        """The snapshots of the project."""
        return self.root / "code"

    @property
    def longer_runs(self) -> Path:
        """Each folder in it is a sweep of its own, made by `isaac-tune continue`."""
        return self.root / "continued"

    def own_paths(self) -> list[Path]:
        """All that the sweep writes here, for when this folder is also the project's."""
        folders = [self.runs, self.code, self.tensorboard, self.requests, self.longer_runs]
        return [*folders, self.journal, self.live, self.heartbeat, self.lock, self.stop_request]

    def run(self, run_id: str) -> RunFolder:
        return RunFolder(self.runs / run_id)

    def run_ids(self) -> list[str]:
        names = os.listdir(self.runs) if self.runs.is_dir() else []
        return sorted(filter(_is_run_id, names), key=int)


def _is_run_id(name: str) -> bool:
    return name.isascii() and name.isdigit()
