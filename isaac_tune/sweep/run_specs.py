"""From a sweep's settings and a planned run to all that a worker needs to run it."""

from __future__ import annotations

import os
from pathlib import Path

from isaac_tune.config.sweep import Sweep, limits_of, trainer_of
from isaac_tune.model import Role, RunPlan
from isaac_tune.process.environment import variables_to_restore
from isaac_tune.run.spec import RunSpec
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.records import encode_plan
from isaac_tune.store.state import Run


class RunSpecs:
    """Make it before Ray starts, which changes this process's variables."""

    def __init__(self, sweep: Sweep, folder: SweepFolder, project_dir: Path) -> None:
        self._sweep, self._folder, self._project_dir = sweep, folder, project_dir
        self._environment = variables_to_restore(os.environ) | sweep.env

    def command(self, plan: RunPlan) -> list[str]:
        """As the user would run it in the project."""
        return self._container(self._project_dir) + trainer_of(self._sweep).argv(plan.params, plan.seed)

    def spec(self, run: Run) -> RunSpec:
        sweep, folder, project = self._sweep, self._folder, self._project_dir
        prefix = self._container(folder.run(run.id).work)
        own_paths = [folder.runs, folder.journal, folder.tensorboard]
        if folder.root != project:
            own_paths.append(folder.root)
        return RunSpec(
            prefix + run.command[len(prefix) :],
            folder.run(run.id),
            project,
            private_paths=[*own_paths, *(project / name for name in sweep.private_dirs)],
            metric=sweep.metric,
            score=sweep.score,
            limits=limits_of(sweep),
            dumped_keys=trainer_of(sweep).dumped_keys() if run.plan.role is Role.DEFAULTS else {},
            environment=self._environment,
            launch_record={**encode_plan(run.plan), "command": run.command, "node": run.node},
        )

    def _container(self, work: Path) -> list[str]:
        return [word.replace("{work}", str(work)) for word in self._sweep.container or ()]
