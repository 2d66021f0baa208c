"""The winner's arguments for a shell or as YAML, its checkpoint, and the command that plays it."""

from __future__ import annotations

from pathlib import Path

from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.errors import SweepFailedError
from isaac_tune.inputs.yaml_file import yaml_block
from isaac_tune.model import RUN_DIR, Params
from isaac_tune.report.result import SweepResult
from isaac_tune.space.entries import Fixed
from isaac_tune.space.syntax import describe_entry
from isaac_tune.store.state import SweepState
from isaac_tune.text import shell_line
from isaac_tune.trainers.checkpoint_commands import play_command
from isaac_tune.trainers.resolution import resolve
from isaac_tune.trainers.trainer_config import TrainerConfig


def as_shell(sweep: ResolvedSweep, params: Params) -> str:
    return shell_line(sweep.own_arguments(params).words)


def as_yaml(sweep: ResolvedSweep, params: Params) -> str:
    """The values in a sweep file's own syntax."""
    values = sweep.sent_values(params)
    sections = sweep.layout.arrange({key: describe_entry(Fixed(value)) for key, value in values.items()})
    shown = {name: sections[name] for name in ("runner_args", "hydra_args")}
    if variables := sweep.call(params).env:
        shown["env"] = variables
    if sections["files"]:
        shown["files"] = sections["files"]
    return yaml_block(shown).rstrip("\n")


def checkpoint_of(result: SweepResult) -> Path:
    assert result.best
    run = next(run for run in result.runs if run.id == result.best.run_id)
    if run.checkpoint is None:
        raise SweepFailedError(
            f"the best run, {run.id}, has no checkpoint: it saved none, or keep_checkpoints deleted it. If one lies "
            f"in {run.dir / 'work'}, set `trainer: {{checkpoints: ...}}` for the next sweep."
        )
    if not run.checkpoint.exists():
        raise SweepFailedError(f"{run.checkpoint} is not there. It was written on the node {run.node}; look there.")
    if result.best.checkpoint is None:
        raise SweepFailedError(f"{run.checkpoint} has been changed since run {run.id} wrote it. Train that run again.")
    return run.checkpoint


def play_line(state: SweepState, result: SweepResult) -> list[str]:
    assert result.best
    checkpoint = checkpoint_of(result)
    run = state.runs[result.best.run_id]
    profile = state.sweep.profile
    if profile.play is None:  # a library that only the run's logs showed
        profile = resolve(run.arguments.words).by_log_path(str(checkpoint))
    before_arguments = result.best.command[: -len(run.arguments.words)]
    work = next(summary.dir for summary in result.runs if summary.id == run.id) / "work"
    config = TrainerConfig(run.arguments.replacing(RUN_DIR, str(work)))
    return [*before_arguments, *play_command(profile.play, config, checkpoint)]
