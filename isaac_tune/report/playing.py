"""The winner's checkpoint, and the command that plays it."""

from __future__ import annotations

from pathlib import Path

from isaac_tune.errors import SweepFailedError
from isaac_tune.project.arguments import with_run_dir
from isaac_tune.report.result import SweepResult
from isaac_tune.store.state import SweepState
from isaac_tune.trainers.checkpoint_commands import play_command
from isaac_tune.trainers.profile import Profile
from isaac_tune.trainers.resolution import resolve
from isaac_tune.trainers.trainer_config import TrainerConfig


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
    command = state.runs[result.best.run_id].command
    profile = Profile(**state.settings.get("profile", {}))
    if profile.play is None:  # a folder from 0.1, or a library that only the run's logs showed
        profile = resolve(command).by_log_path(str(checkpoint))
    variables = result.best.command[: -len(command)]
    work = next(run.dir for run in result.runs if run.id == result.best.run_id) / "work"
    return [*variables, *play_command(profile.play, TrainerConfig(with_run_dir(command, work)), checkpoint)]
