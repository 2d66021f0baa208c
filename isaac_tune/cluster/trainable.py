"""The Trainable for a user's own Tuner: it reads a trial's config, and runs the training script as a subprocess."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray
from ray import tune

from isaac_tune.cluster import ray_internals
from isaac_tune.cluster.slot import ENDED_BY_TUNE, POLL_SECONDS, starting_dir
from isaac_tune.config.old_style import DEFAULT_WORKFLOW, LOCAL_PYTHON_CMD, old_hydra_value, old_runner_value
from isaac_tune.config.sweep import Sweep, resolved
from isaac_tune.errors import ConfigError
from isaac_tune.history.lengths import may_have_finished
from isaac_tune.inputs.fields import normalise_keys
from isaac_tune.metrics.metric import sanitise_tag
from isaac_tune.model import RUN_DIR, Outcome, RunResult, plain_value
from isaac_tune.project.arguments import with_run_dir
from isaac_tune.project.snapshot import discard_snapshots
from isaac_tune.run.monitor import RunMonitor
from isaac_tune.run.spec import RunSpec
from isaac_tune.space.entries import Fixed
from isaac_tune.store.paths import RunFolder, SweepFolder
from isaac_tune.sweep.project_source import Project

EXTRACTION_ERROR_FLAG = "LOG_EXTRACTION_ERROR_STOPPER_FLAG"
OLD_METRIC = "rewards/time"
SECONDS_PER_RESULT = 2.0


class IsaacLabTuneTrainable(tune.Trainable):
    """Runs one trainer and reports its TensorBoard scalars, for use in your own `tune.Tuner`.

    The config holds `command`, `runner_args` and `hydra_args`, and may hold `metric`, `mode`, `env` and the limits of a
    sweep file. A result has the latest value of each sanitised tag, at most every two seconds. The last one adds
    `outcome`, `reason` and `run_dir`; if the run did not complete, its metric is NaN, so that it cannot win.
    """

    _monitor_of_run: RunMonitor | None = None

    def setup(self, config: dict[str, Any]) -> None:
        trial_dir = self._lasting_dir()
        spec = _read_trial_config(config, _fresh_folder(trial_dir), starting_dir(), storage=trial_dir.parent)
        in_worker = ray.is_initialized() and ray.get_runtime_context().get_actor_id()
        assigned = ray.get_runtime_context().get_assigned_resources() if in_worker else {}
        self._spec = replace(spec, cpus=assigned.get("CPU"), gpus=assigned.get("GPU", 0) if assigned else None)
        self._last_result_time = -math.inf

    def step(self) -> dict[str, Any]:
        if self._monitor_of_run is None:
            self._monitor_of_run = RunMonitor(self._spec)
            discard_snapshots(SweepFolder(self._spec.folder.root).code)
        monitor = self._monitor_of_run
        while not isinstance(report := monitor.poll(), RunResult):
            has_value = monitor.reader.curve.count if self._spec.metric else report.latest
            if has_value and time.monotonic() - self._last_result_time >= SECONDS_PER_RESULT:
                self._last_result_time = time.monotonic()
                return self._scalars(monitor) | {"done": False}
            monitor.wait(POLL_SECONDS)
        return self._last_result_of(monitor, report)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.cleanup()  # Tune reuses an actor without calling it
        self.setup(new_config)
        return True

    def cleanup(self) -> None:
        if monitor := self._monitor_of_run:
            self._monitor_of_run = None
            monitor.close(ENDED_BY_TUNE)

    def save_checkpoint(self, checkpoint_dir: str) -> None:
        """The trainer writes its own checkpoints. Tune asks for one at the end all the same."""

    def load_checkpoint(self, checkpoint: Any) -> None:
        raise ConfigError("a trainer cannot be paused and restored. Use a scheduler that only stops, such as ASHA.")

    def _lasting_dir(self) -> Path:
        """The trial's folder under `storage_path`. In `logdir`, which is temporary, models would be lost."""
        return ray_internals.trial_storage_dir(self) or Path(self.logdir)

    def _scalars(self, monitor: RunMonitor) -> dict[str, Any]:
        reader = monitor.reader
        scalars = {sanitise_tag(tag): value for tag, value in reader.latest.items()}
        if self._spec.metric and reader.curve.count:
            scalars[self._spec.metric] = reader.curve.values[-1]
        return scalars

    def _last_result_of(self, monitor: RunMonitor, result: RunResult) -> dict[str, Any]:
        scalars = self._scalars(monitor)
        if result.outcome is not Outcome.COMPLETED and not may_have_finished(result):
            if self._spec.metric:
                metrics = [self._spec.metric]
            else:  # the user's Tuner may rank by any of these
                metrics = [*scalars, *monitor.reader.setup.profile.reward_tags, OLD_METRIC]
            scalars |= {key: math.nan for metric in metrics for key in (metric, sanitise_tag(metric))}
        flag = {EXTRACTION_ERROR_FLAG: True} if result.logs_missing else {}
        ending = {"outcome": result.outcome.value, "reason": result.reason, "run_dir": str(self._spec.folder.root)}
        return scalars | flag | ending | {"done": True}


def _fresh_folder(trial_dir: Path) -> RunFolder:
    """Tune gives a retried trial the same directory, where the first attempt's logs still lie."""
    attempt = 1
    while (root := trial_dir / f"run-{attempt}").exists():
        attempt += 1
    return RunFolder(root)


def _read_trial_config(config: Mapping[str, Any], folder: RunFolder, project_dir: Path, storage: Path) -> RunSpec:
    """The run that a trial's config describes. Unknown keys are ignored: Tune and users keep their own keys there.

    Tune has no place for what its trials share, so each takes a snapshot of its own. `storage` is left out of it.
    """
    settings = {key: value for key, value in normalise_keys(config).items() if key in Sweep.model_fields}
    is_old_style = "command" not in settings
    if is_old_style:
        settings["command"] = f"{LOCAL_PYTHON_CMD} {DEFAULT_WORKFLOW}"
    for section, read_old in (("runner_args", old_runner_value), ("hydra_args", old_hydra_value)):
        read = read_old if is_old_style else plain_value
        settings[section] = {key: Fixed(read(value)) for key, value in (settings.get(section) or {}).items()}
    sweep = resolved(Sweep(**settings))
    call = sweep.call({})
    project = Project(sweep, SweepFolder.at(folder.root), project_dir, also_own=[storage])
    environment = sweep.fixed_env | call.env
    return RunSpec(
        call.arguments.replacing(RUN_DIR, str(folder.work)),
        folder,
        project_dir,
        sweep.profiles,
        values=sweep.space.fixed,
        files=call.files,
        source=project.take_snapshot().for_run(call),
        masks_gpus=sweep.mask_gpus,
        metric=sweep.metric,
        needs_metric=sweep.metric is not None,
        limits=sweep.limits(),
        environment=dict(zip(environment, with_run_dir(environment.values(), folder.work), strict=True)),
        secrets=sweep.secrets,
    )
