"""What the snapshot of a large project costs, and each run's copy of it."""

from __future__ import annotations

import os
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from isaac_tune import Sweep
from isaac_tune.config.sweep import resolved
from isaac_tune.project.run_copy import make_copy, remove_copy
from isaac_tune.store.paths import SweepFolder
from isaac_tune.sweep.project_source import Project
from overhead.harness import Row

_FILES = 100_000
_OLD_RUNS, _CHECKPOINTS, _CHECKPOINT_BYTES = 100, 50, 10**7
_ROUNDS = 5
_GOAL = "<= 1.5"


def _write_project(project: Path) -> None:
    for number in range(_FILES):
        path = project / f"source/package{number // 400}/part{number // 20}/module{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"VALUE = {number}\n" * 100)
    (project / ".gitignore").write_text("logs\n")
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
    for words in (["init", "-q"], ["add", "."], [*identity, "-c", "gc.auto=0", "commit", "-qm", "Start"]):
        subprocess.run(["git", *words], cwd=project, check=True)
    for run in range(_OLD_RUNS):
        folder = project / f"logs/rsl_rl/walk/run{run}"
        folder.mkdir(parents=True)
        for step in range(_CHECKPOINTS):
            with open(folder / f"model_{step}.pt", "wb") as checkpoint:
                checkpoint.truncate(_CHECKPOINT_BYTES)  # sparse, so the figures for disk use count sizes too


def _bytes_in(folder: Path) -> int:
    """What it would take if no file were sparse."""
    statuses = (path.lstat() for path in folder.rglob("*"))
    return sum(max(status.st_blocks * 512, status.st_size) for status in statuses)


@contextmanager
def _timing(seconds: list[float]) -> Iterator[None]:
    os.sync()  # or it would pay for the writes of the step before
    began = time.perf_counter()
    yield
    seconds.append(time.perf_counter() - began)


def copies(root: Path) -> Iterator[Row]:
    project = root / "project"
    _write_project(project)
    sweep = Sweep(command="python train.py --checkpoint logs/rsl_rl/walk/run7/model_49.pt", trainer="rsl_rl")
    call = resolved(sweep).call({})
    to_copy = [project / "source", project / call.arguments.words[3]]
    seconds: dict[str, list[float]] = defaultdict(list)
    sizes = {}
    runs = []
    for number in range(_ROUNDS):
        folder, floor = SweepFolder.at(root / f"sweep{number}"), root / f"floor{number}"
        floor.mkdir()
        runs.append((folder.run("0001"), floor))
        with _timing(seconds["cp"]):
            subprocess.run(["cp", "-r", *to_copy, floor], check=True)
        with _timing(seconds["snapshot"]):
            source = Project(sweep, folder, project).take_snapshot().for_run(call.arguments.words, call)
        with _timing(seconds["copy"]):
            make_copy(source, project, folder.run("0001"))
        sizes = {"cp": _bytes_in(floor), "snapshot": _bytes_in(folder.code), "copy": _bytes_in(folder.runs)}
    for run, floor in runs:  # last, because a file system is slow to create files just after it has deleted many
        with _timing(seconds["rm"]):
            subprocess.run(["rm", "-r", floor], check=True)
        with _timing(seconds["removal"]):
            remove_copy(run)

    took = {name: median(values) for name, values in seconds.items()}
    for name, work in (("snapshot", "snapshot of 100,000 files beside 50 GB of old runs"), ("copy", "a run's copy")):
        yield Row(f"{work} / cp -r", took[name] / took["cp"], _GOAL, f"{took[name]:.1f} s, {took['cp']:.1f} s")
        detail = f"{sizes[name] / 2**20:.0f} MiB, {sizes['cp'] / 2**20:.0f} MiB"
        yield Row("its disk use / that of cp -r", sizes[name] / sizes["cp"], _GOAL, detail)
    detail = f"{took['removal']:.1f} s, {took['rm']:.1f} s"
    yield Row("removing the run's copy / rm -r", took["removal"] / took["rm"], "", detail)
    left = [path for run, _ in runs for path in run.root.rglob("*") if path != run.work]
    yield Row("files and folders that a run leaves behind", len(left), "<= 0", "")
