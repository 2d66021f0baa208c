"""All that a worker needs to run one trainer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from isaac_tune.config.written_files import FileContent
from isaac_tune.masking import Secrets
from isaac_tune.metrics.objective import Objective
from isaac_tune.model import Limits, RunResult
from isaac_tune.project.arguments import named_paths
from isaac_tune.project.run_copy import CopySource
from isaac_tune.sources.setting import Scalars
from isaac_tune.store.paths import RunFolder
from isaac_tune.trainers.arguments import Arguments
from isaac_tune.trainers.evaluate import Evaluate
from isaac_tune.trainers.resolution import TrainerProfiles


@dataclass(frozen=True)
class EarlierRun:
    id: str
    folder: RunFolder
    started: float
    is_first: bool
    """Whether it went on from no other."""
    has_logged: bool = True
    is_completed: bool = False
    failed_to_continue: bool = False
    checkpoint: str | None = None
    checkpoint_seal: str | None = None


@dataclass(frozen=True)
class Twin:
    """A run that was started by hand on the sweep's code, and so may be the very run that is to be trained."""

    folder: Path
    source_files: Sequence[Path]
    started: float
    seed: int | None
    settings_id: str | None


@dataclass(frozen=True)
class EvaluationSpec:
    settings: Evaluate
    container: Sequence[str]
    """As the sweep has it, with `{work}` still to be filled in."""
    seed: int | None
    searched_keys: Sequence[str]


@dataclass(frozen=True)
class RunSpec:
    arguments: Arguments
    folder: RunFolder
    project_dir: Path
    trainer: TrainerProfiles
    values: Mapping[str, Any] = field(default_factory=dict)
    """The sweep's values for this run, which the profile's expressions may use."""
    files: Mapping[str, FileContent] = field(default_factory=dict)
    """What to write into the working directory first."""
    earlier: Sequence[EarlierRun] = ()
    """The runs whose checkpoints it may go on from, the latest first."""
    length: int | None = None
    """The step to train a completed run on to. Such a run never starts over."""
    source: CopySource = field(default_factory=CopySource)
    input_paths: Sequence[str] = ()
    container: Sequence[str] = ()
    """The words before its arguments."""
    metric: str | None = None
    needs_metric: bool = True
    """If false, any scalar will do when there is no `metric`."""
    score: str = "auto"
    mode: str = "max"
    named_tags: Sequence[str] = ()
    """The tags whose last values must be kept, however many others there are."""
    evaluation: EvaluationSpec | None = None
    trained: RunResult | None = None
    """If it is set, the run has trained already, and is only evaluated."""
    limits: Limits = field(default_factory=Limits)
    learned_length: int | None = None
    """Where the completed runs ended. A continuation aims at it. It ends no run."""
    dumped_keys: Mapping[str, str] = field(default_factory=dict)
    """For each key whose value the driver wants to know, its key in the trainer's dumped configuration."""
    override_keys: Sequence[str] = ()
    """Keys to look for in that dump, whether the command has them or leaves them to their defaults."""
    searched_weights: Sequence[str] = ()
    """The keys of the reward weights that the run gets in place of the task's own."""
    own_weights: Mapping[str, float] | None = None
    """The task's own reward weights by key, if they are known."""
    probe: RunSpec | None = None
    """A short start before the run: to read those weights, or to tell whether one of `twins` is this run."""
    twins: Sequence[Twin] = ()
    searched_keys: Sequence[str] = ()
    """As the dump has them."""
    is_on_trial: bool = True
    """Whether no run has completed yet, so that a mistake in the sweep may stop it and lose nothing."""
    cpus: float | None = None
    gpus: float | None = None
    masks_gpus: bool = True
    """If false, the trainer sees every GPU, and the devices in its arguments are renamed to the run's own."""
    visible_gpus: str | None = None
    """The run's GPUs, where Ray has not already set CUDA_VISIBLE_DEVICES to them."""
    environment: Mapping[str, str] = field(default_factory=dict)
    searched_variables: Sequence[str] = ()
    """The names in `environment` whose values belong to the configuration."""
    secrets: Secrets = field(default_factory=dict, repr=False)
    """To mask wherever its output is quoted."""
    launch_record: Mapping[str, Any] = field(default_factory=dict)
    """Stored with the result, so that the run's folder alone tells what was run."""

    @property
    def scalars(self) -> Scalars:
        return self.trainer.profile.scalars

    @property
    def given_paths(self) -> list[Path]:
        """The absolute paths in its arguments and variables, where it may write outside of its own folder."""
        paths = []
        for text in dict.fromkeys([*named_paths(self.arguments.words), *self.environment.values()]):
            if not text.startswith("/") or not text.strip("/"):
                continue
            is_list_of_paths = ":" in text
            if not is_list_of_paths and not self.folder.root.is_relative_to(text):
                paths.append(Path(text))
        return paths

    @property
    def objective(self) -> Objective:
        """The objective of the training, and not of the evaluation."""
        return Objective(self.metric, self.score, self.mode)
