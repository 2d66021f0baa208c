"""What a run's view of a large project costs."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from isaac_tune.project.code_versions import CodeVersions
from isaac_tune.project.view import ProjectView, ViewRules, remove_view
from isaac_tune.store.paths import SweepFolder
from overhead.harness import Row, timed


def _write_project(project: Path) -> None:
    for number in range(20_000):
        path = project / f"source/package{number // 400}/part{number // 20}/module{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"VALUE = {number}\n" * 100)
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
    for words in (["init", "-q"], ["add", "."], [*identity, "-c", "gc.auto=0", "commit", "-qm", "Start"]):
        subprocess.run(["git", *words], cwd=project, check=True)
    (project / "data").mkdir()
    for number in range(10):
        (project / f"data/{number}.npy").touch()
        os.truncate(project / f"data/{number}.npy", 2**30)
    os.sync()


def view(root: Path) -> Iterator[Row]:
    project, folder = root / "project", SweepFolder.at(root / "project/sweeps/out")
    _write_project(project)
    versions = CodeVersions(project, folder, None)

    def around_a_run(run_id: str) -> None:
        versions.current(None)
        ProjectView(project, folder.run(run_id), ViewRules(hidden=[folder.root]), ["python", "train.py"])
        remove_view(folder.run(run_id))

    def link_and_remove() -> None:
        subprocess.run(["cp", "-rs", project / "source", root / "links"], check=True)
        subprocess.run(["rm", "-r", root / "links"], check=True)

    pairs = [(timed(partial(around_a_run, str(number))), timed(link_and_remove)) for number in range(5)]
    ours, floor = (median(column) for column in zip(*pairs, strict=True))
    work = "view and code version of 20,000 files and 10 GB / cp -rs, rm -r"
    yield Row(work, ours / floor, "", f"{ours:.2f} s, {floor:.2f} s")
