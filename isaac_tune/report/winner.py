"""A run to use, usually the winner: its arguments, its command, its checkpoint, and the command that plays that."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.errors import SweepFailedError
from isaac_tune.inputs.yaml_file import yaml_block
from isaac_tune.model import RUN_DIR, Outcome, Params
from isaac_tune.project.arguments import with_run_dir
from isaac_tune.space.entries import Fixed
from isaac_tune.space.syntax import describe_entry
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.state import Run, SweepState
from isaac_tune.store.stored_sweep import StoredSweep
from isaac_tune.text import listing, shell_line
from isaac_tune.trainers.checkpoint_commands import play_command
from isaac_tune.trainers.checkpoints import has_changed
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


def command_of(state: SweepState, run: Run) -> list[str]:
    """The command that trains the run again, from the project's folder."""
    command = run.command
    if variables := state.sweep.call(run.plan.params, run.plan.seed).env:
        command = ["env", *(f"{name}={value}" for name, value in variables.items()), *command]
    return with_run_dir(command, state.project_dir)


def notes_on_command(stored: StoredSweep, run: Run) -> Iterator[str]:
    sweep = stored.state.sweep
    if sweep.longer_length:
        yield f"It was trained on to step {run.furthest_step:,.0f}. Its command has the sweep's own, shorter length."
    if files := sweep.call(run.plan.params, run.plan.seed).files:
        place = stored.folder.run(run.id).work
        yield f"To train it again, first copy {listing(list(files))} from {place} into your project."


def checkpoint_of(folder: SweepFolder, run: Run) -> Path:
    """Raises `SweepFailedError` unless the file is there, as the run wrote it."""
    result, place = run.result, folder.run(run.id)
    if result is None:
        raise SweepFailedError(f"run {run.id} is still training, so its checkpoint is not chosen. Wait for its end.")
    if run.are_checkpoints_deleted:
        raise SweepFailedError(
            f"run {run.id} has no checkpoint: keep_checkpoints deleted it. Train it again with --format command."
        )
    if not result.checkpoint and result.outcome is not Outcome.COMPLETED:
        raise SweepFailedError(
            f"run {run.id} has no checkpoint: it ended {result.outcome}. Whatever it saved lies in {place.work}."
        )
    if not result.checkpoint:
        raise SweepFailedError(
            f"run {run.id} has no checkpoint: it saved none. If one lies in {place.work}, "
            "set `trainer: {checkpoints: ...}` for the next sweep."
        )
    checkpoint = place.root / result.checkpoint
    if not checkpoint.exists():
        raise SweepFailedError(f"{checkpoint} is not there. It was written on the node {run.node}; look there.")
    if has_changed(checkpoint, result.checkpoint_seal):
        raise SweepFailedError(f"{checkpoint} has been changed since run {run.id} wrote it. Train that run again.")
    return checkpoint


def play_line(stored: StoredSweep, run: Run) -> list[str]:
    checkpoint = checkpoint_of(stored.folder, run)
    profile = stored.state.sweep.profile
    if profile.play is None:  # a library that only the run's logs showed
        profile = resolve(run.arguments.words).by_log_path(str(checkpoint))
    before_arguments = command_of(stored.state, run)[: -len(run.arguments.words)]
    config = TrainerConfig(run.arguments.replacing(RUN_DIR, str(stored.folder.run(run.id).work)))
    return [*before_arguments, *play_command(profile.play, config, checkpoint)]
