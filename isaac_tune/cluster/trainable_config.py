"""The config of an `IsaacLabTuneTrainable` in a user's own Tuner."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from isaac_tune.config.limits import limits_of
from isaac_tune.config.old_style import DEFAULT_WORKFLOW, LOCAL_PYTHON_CMD, old_hydra_value, old_runner_value
from isaac_tune.config.sweep import Sweep, fixed_env, secrets_of, trainer_of
from isaac_tune.inputs.fields import normalise_keys
from isaac_tune.model import plain_value
from isaac_tune.project.arguments import with_run_dir
from isaac_tune.run.spec import RunSpec
from isaac_tune.space.entries import Fixed
from isaac_tune.store.paths import RunFolder, SweepFolder
from isaac_tune.sweep.project_source import Project


def read_trial_config(config: Mapping[str, Any], folder: RunFolder, project_dir: Path, storage: Path) -> RunSpec:
    """Keys that are not ours are left alone: Tune and users keep their own there.

    Tune has no place for what its trials share, so each takes a snapshot of its own. `storage` is left out of it.
    """
    settings = {key: value for key, value in normalise_keys(config).items() if key in Sweep.model_fields}
    is_old_style = "command" not in settings
    if is_old_style:
        settings["command"] = f"{LOCAL_PYTHON_CMD} {DEFAULT_WORKFLOW}"
    for section, read_old in (("runner_args", old_runner_value), ("hydra_args", old_hydra_value)):
        read = read_old if is_old_style else plain_value
        settings[section] = {key: Fixed(read(value)) for key, value in (settings.get(section) or {}).items()}
    sweep = Sweep(**settings)
    trainer = trainer_of(sweep)
    call = trainer.call({})
    project = Project(sweep, SweepFolder.at(folder.root), project_dir, also_own=[storage])
    environment = fixed_env(sweep) | call.env
    return RunSpec(
        with_run_dir(call.argv, folder.work),
        folder,
        project_dir,
        trainer.resolved,
        values=trainer.space.fixed,
        files=call.files,
        source=project.take_snapshot().for_run(call.argv, call),
        masks_gpus=sweep.mask_gpus,
        metric=sweep.metric,
        needs_metric=sweep.metric is not None,
        limits=limits_of(sweep),
        environment=dict(zip(environment, with_run_dir(environment.values(), folder.work), strict=True)),
        secrets=secrets_of(sweep),
    )
