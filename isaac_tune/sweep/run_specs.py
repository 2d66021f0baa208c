"""From a sweep's settings and a planned run to all that a worker needs to run it."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from isaac_tune.config.resolved import ResolvedSweep, notify_variable
from isaac_tune.masking import inherited_secrets
from isaac_tune.model import RUN_DIR, Outcome, Role, RunPlan
from isaac_tune.process.containers import container_command
from isaac_tune.process.environment import variables_to_restore
from isaac_tune.project.arguments import with_run_dir
from isaac_tune.project.run_copy import CopySource
from isaac_tune.run.spec import EarlierRun, EvaluationSpec, RunSpec, Twin
from isaac_tune.store.paths import PROBE, SweepFolder
from isaac_tune.store.state import Run
from isaac_tune.sweep.project_source import ProjectSource
from isaac_tune.trainers.arguments import Arguments
from isaac_tune.trainers.rewards import RewardConfig
from isaac_tune.trainers.trainer_config import TrainerConfig


class RunSpecs:
    """Make it before Ray starts, which changes this process's variables."""

    def __init__(self, sweep: ResolvedSweep, folder: SweepFolder, project_dir: Path) -> None:
        self._sweep, self._folder, self._project_dir = sweep, folder, project_dir
        # The variables with notification URLs are blanked, because a trainer may print its environment.
        url_variables = filter(None, map(notify_variable, sweep.unrecorded.notify))
        self._environment = variables_to_restore(os.environ) | dict.fromkeys(url_variables, "") | sweep.fixed_env
        self._secrets = inherited_secrets(os.environ) | sweep.secrets

    def new_run(self, run_id: str, plan: RunPlan, arguments: Arguments | None = None) -> Run:
        """With `arguments`, it gets those in place of its plan's."""
        container = container_command(self._sweep.container or (), self._project_dir)
        if arguments is None:
            arguments = self._sweep.arguments(plan.params, plan.seed, plan.task)
        return Run(run_id, plan, arguments, container=container)

    def spec(self, run: Run, source: ProjectSource | None, earlier: Sequence[Run] = ()) -> RunSpec:
        """Without a source, the spec serves only to read a run that is over."""
        sweep, folder, project = self._sweep, self._folder, self._project_dir
        has_logged = {other.node for other in earlier if other.curve.count}
        call = replace(sweep.call(run.plan.params, run.plan.seed, run.plan.task), arguments=run.arguments)
        work = folder.run(run.id).work
        environment = self._wandb_names(run) | self._environment | call.env
        copy_source = source.for_run(call) if source else CopySource()
        dumped_keys = sweep.dumped_keys() if run.plan.role is Role.DEFAULTS else {}
        searched_weights = [key for key in sweep.weight_keys if key in run.plan.params]
        return RunSpec(
            run.arguments.replacing(RUN_DIR, str(work)),
            folder.run(run.id),
            project,
            sweep.profiles,
            values=sweep.space.fixed | run.plan.params,
            files=call.files,
            source=copy_source,
            input_paths=sweep.input_paths,
            container=with_run_dir(container_command(sweep.container or (), work), work),
            masks_gpus=sweep.mask_gpus,
            metric=sweep.metric,
            needs_metric=sweep.metric is not None or sweep.evaluate is None,
            score=sweep.score,
            mode=sweep.mode,
            named_tags=sweep.named_metrics,
            evaluation=self._evaluation(run.plan),
            limits=sweep.limits(is_first_start=run.node not in has_logged),
            dumped_keys=dumped_keys,
            searched_keys=list(sweep.dumped_keys().values()),
            searched_weights=searched_weights,
            environment=dict(zip(environment, with_run_dir(environment.values(), work), strict=True)),
            searched_variables=list(call.env),
            secrets=self._secrets,
            launch_record=run.launch_record(),
        )

    def with_own_weights(
        self, spec: RunSpec, run: Run, source: ProjectSource | None, own_weights: Mapping[str, float] | None
    ) -> RunSpec:
        """With the task's own weights if they are known, or else with a probe that finds them."""
        rewards = self._sweep.profile.rewards
        if rewards.own_weights:
            own_weights = RewardConfig(rewards, TrainerConfig(Arguments(), values=self._sweep.space.fixed)).weights
        if own_weights is not None or not spec.searched_weights or not rewards.terms:
            return replace(spec, own_weights=own_weights)
        params = {key: value for key, value in run.plan.params.items() if key not in spec.searched_weights}
        return self._with_probe(spec, run.id, replace(run.plan, params=params), source)

    def with_twins(self, spec: RunSpec, run: Run, source: ProjectSource | None, twins: Sequence[Twin]) -> RunSpec:
        return self._with_probe(replace(spec, twins=twins), run.id, run.plan, source)

    def _with_probe(self, spec: RunSpec, run_id: str, plan: RunPlan, source: ProjectSource | None) -> RunSpec:
        probe = self.spec(self.new_run(f"{run_id}/{PROBE}", plan), source)
        metric = spec.metric if spec.twins else None
        probe = replace(probe, metric=metric, needs_metric=False, named_tags=(), evaluation=None)
        return replace(spec, probe=replace(probe, limits=spec.limits, cpus=spec.cpus, gpus=spec.gpus))

    def _evaluation(self, plan: RunPlan) -> EvaluationSpec | None:
        sweep = self._sweep
        if sweep.evaluate is None:
            return None
        return EvaluationSpec(sweep.evaluate, sweep.container or (), plan.seed, sweep.space.varied_keys)

    def _wandb_names(self, run: Run) -> dict[str, str]:
        """For a trainer that logs to W&B."""
        names = {"WANDB_RUN_GROUP": self._sweep.name, "WANDB_NAME": f"{self._sweep.name}-{run.id}"}
        return {variable: os.environ.get(variable, name) for variable, name in names.items()}


def as_earlier(run: Run, folder: SweepFolder) -> EarlierRun:
    earlier = EarlierRun(
        run.id, folder.run(run.id), run.launched, is_first=run.plan.parent is None, has_logged=bool(run.curve.count)
    )
    if run.result is None:
        return earlier
    return replace(
        earlier,
        started=run.result.started or run.launched,
        is_completed=run.outcome is Outcome.COMPLETED and not run.has_ended_early,
        failed_to_continue=run.result.failed_to_continue,
        checkpoint=run.result.checkpoint,
        checkpoint_seal=run.result.checkpoint_seal,
    )
