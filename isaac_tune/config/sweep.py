"""A sweep's keys, as the user gives them. `ResolvedSweep` is what they amount to."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, PrivateAttr

from isaac_tune.config.layout import read_tasks, read_variants
from isaac_tune.config.resolve import resolve_sweep
from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.errors import ConfigError
from isaac_tune.inputs import fields
from isaac_tune.metrics.metric import parse_metric
from isaac_tune.metrics.objective import Guard, normalise_rule
from isaac_tune.model import (
    DEFAULT_OUTPUT_BYTES,
    DEFAULT_PROJECT_BYTES,
    DEFAULT_STARTUP_SECONDS,
    plain_value,
)
from isaac_tune.space.syntax import is_form, parse_entry
from isaac_tune.trainers.evaluate import Evaluate, read_evaluate
from isaac_tune.trainers.profile import SeedArg


def _metric(metric: str) -> str:
    if not metric.strip():
        raise ConfigError("it is empty. Name a tag, or leave it out.")
    parse_metric(metric)
    return metric.strip()


def _guard(source: str) -> str:
    return Guard(source).source


def _environment(value: Any) -> Any:
    """Fixed variables become text. Searched ones stay as they are written."""
    searched = {name: item for name, item in fields.read_entries(value).items() if is_form(item)}
    # The searched ones stay in as blanks, so that their names are checked too.
    blanks = {name: "" for name in value if name in searched}
    fixed = fields.read_variables({**value, **blanks})
    for name, item in fixed.items():
        if isinstance(item, Mapping | list):
            parse_entry(item)  # it knows the usual slips
            raise ConfigError(f"{name} takes text, or a way to search. Put this value in quotes.", (name,))
    return {name: str(fields.read_text(item)) for name, item in fixed.items()} | searched


def _profile_source(value: Any) -> Any:
    return plain_value(value) if isinstance(value, Mapping) else str(value).strip()


def _secret_urls(value: Any) -> list[str]:
    """Pydantic's own error would quote the value."""
    urls = list(value) if isinstance(value, list | tuple) else [value]
    if not all(isinstance(url, str) and re.match(r"\s*(\w+://|\$)", url) for url in urls):
        raise ConfigError("give an Apprise URL such as ntfy://TOPIC, `$NAME` for a variable that holds one, or a list.")
    return [url.strip() for url in urls]


def _kept_checkpoints(value: Any) -> str:
    match = re.fullmatch(r"all|best(?:\s*([1-9]\d{0,8}))?", str(value).strip().lower())
    if not match:
        raise ConfigError(f"{value!r} is not allowed here. Use `all`, or `best N` with N at least 1.")
    if match[0] == "all":
        return "all"
    return f"best {match[1] or 1}"


class Sweep(fields.Section):
    """What to tune and how. Each argument is a key of the sweep file: see docs/reference/sweep-file.md.

    Raises `ConfigError`.

    >>> Sweep(command="python train.py", hydra_args={"lr": {"loguniform": [1e-5, 1e-2]}}, metric="reward").mode
    'max'
    """

    model_config = ConfigDict(use_attribute_docstrings=True)

    name: fields.Text = "sweep"
    """The sweep's name. Its folder is `sweeps/<name>`."""
    command: fields.Command
    """The program and its first arguments. No shell runs it."""
    trainer: Annotated[Any, BeforeValidator(_profile_source)] = None
    """The trainer's profile: a built-in's name, a file, or fields. By default, what the command shows."""
    container: fields.Command | None = None
    """Words to put before the trainer's command, such as 'apptainer exec --nv lab.sif'."""
    runner_args: fields.Entries = Field(default_factory=dict)
    """The trainer's flags, each fixed or searched."""
    hydra_args: fields.Entries = Field(default_factory=dict)
    """Overrides that are passed as `key=value`, each fixed or searched."""
    variables: fields.Entries = Field(default_factory=dict)
    """Values for expressions to use. The trainer does not get them."""
    variants: Annotated[dict[str, dict[str, Any]], BeforeValidator(read_variants)] = Field(default_factory=dict)
    """Named sets of arguments to compare, each on the same seeds."""
    tasks: Annotated[dict[str, dict[str, Any]], BeforeValidator(read_tasks)] = Field(default_factory=dict)
    """Run each configuration on all of these, and average its normalised scores."""
    constraints: Annotated[list[fields.Text], fields.OneOrMany] = Field(default_factory=list)
    """Expressions that every sampled configuration must satisfy."""
    env: Annotated[dict[str, Any], BeforeValidator(_environment)] = Field(default_factory=dict)
    """Environment variables for the trainer, each fixed or searched."""
    files: fields.Entries = Field(default_factory=dict)
    """Configuration files to write for each run: the values to set in each, or its text."""
    private_dirs: Annotated[list[fields.Text], fields.OneOrMany] = Field(default_factory=list)
    """Folders of the project that start empty for each run."""
    shared_dirs: Annotated[list[fields.Text], fields.OneOrMany] = Field(default_factory=list)
    """Folders of the project that all runs read and write in place, such as a cache."""
    input_paths: Annotated[list[fields.Text], fields.OneOrMany] = Field(default_factory=list)
    """Files and folders among your old runs that the trainer reads, though no argument names them."""
    max_project_size: fields.Size = DEFAULT_PROJECT_BYTES
    """The most that is copied for each run."""

    metric: Annotated[fields.Text, AfterValidator(_metric)] | None = None
    """The logged tag to optimise. By default a known library's reward, or task_reward if weights are searched."""
    mode: Annotated[Literal["max", "min"], fields.Mode] = "max"
    """Whether higher or lower is better."""
    score: Annotated[str, BeforeValidator(normalise_rule)] = "auto"
    """How a curve becomes a score: auto, last, best, 20%, '10 points', 'time_to X', 'steps_to X' or 'at 30m'."""
    evaluate: Annotated[Evaluate, BeforeValidator(read_evaluate)] | None = None
    """A command to run on each checkpoint, whose result becomes the score; or `benchmark`."""
    require: Annotated[list[Annotated[fields.Text, AfterValidator(_guard)]], fields.OneOrMany] = Field(
        default_factory=list
    )
    """Bounds on other metrics. A configuration that breaks one cannot win."""
    show: Annotated[list[fields.Text], fields.OneOrMany] = Field(default_factory=list)
    """Other metrics to show beside the score."""

    strategy: Annotated[Literal["auto", "tpe", "grid", "random"], fields.Word] = "auto"
    """How configurations are chosen."""
    num_samples: fields.PositiveCount | None = None
    """The most runs to launch. By default 40, unless a grid or another budget sets the limit."""
    time_budget: fields.PositiveSeconds | None = None
    """The most time to spend, such as 8h."""
    repeat_run_count: fields.PositiveCount = 1
    """Run each configuration on this many seeds, and average."""
    compute_budget: fields.Compute | None = None
    """The most for all runs together: a time such as 40h, or full runs such as `15 runs`."""
    starting_points: Annotated[list[fields.Entries], fields.OneOrMany] = Field(default_factory=list)
    """Configurations to try first."""
    learn_from: Annotated[list[Annotated[fields.Text, BeforeValidator(plain_value)]], fields.OneOrMany] = Field(
        default_factory=list
    )
    """Folders of earlier sweeps, or of runs that were started by hand. They guide the search, and never win."""
    run_defaults: bool = True
    """Whether auto runs the trainer's defaults first."""
    default_values: fields.Entries = Field(default_factory=dict)
    """Values of searched keys for a run that would leave them out, as that of the defaults does."""
    early_stopping: bool = True
    """Whether auto stops hopeless runs. If you turn it on, so do random, and the scores time_to and steps_to."""
    confirm_runs: fields.Count | None = None
    """Fresh seeds for the winner and for the defaults. By default 1 to 4, by the budget."""
    seed: fields.Count | None = None
    """The sweep's seed. By default a random one, which resuming keeps."""
    seeds: Annotated[list[fields.Count], fields.OneOrMany] = Field(default_factory=list)
    """Run each configuration on these seeds, and average."""
    set_aside_before: fields.Count | None = None
    """Leave the runs before this one out of the sweep. 0 ranks all runs together, whatever their code."""
    seed_arg: SeedArg | None = None
    """How the trainer takes a seed: a flag (--seed_arg=--seed), an override (seed=), or none."""

    max_concurrent: fields.PositiveCount | None = None
    """Runs at a time. By default, as many as fit."""
    cpus_per_trial: fields.Amount | None = None
    """CPUs for each run. It may be a fraction."""
    gpus_per_trial: Annotated[fields.Amount, fields.GpuAmount] | None = None
    """GPUs for each run. It may be a fraction."""
    mask_gpus: bool = True
    """Whether a run sees only its own GPUs. If off, it sees all, and its device arguments name its own."""
    num_workers_per_node: fields.PositiveCount | None = None
    """Split a node's CPUs and GPUs among this many runs."""
    start_interval: fields.Seconds = 0.0
    """The least time between two starts."""

    process_response_timeout: fields.PositiveSeconds = DEFAULT_STARTUP_SECONDS
    """Time allowed until a run's first scalar. Unless you set it, a node's first start may take 45 minutes."""
    data_freeze_threshold: fields.PositiveSeconds | None = None
    """Time allowed without a new scalar. By default 300 s, or more for a slow run."""
    run_timeout: fields.PositiveSeconds | None = None
    """Time allowed for one run."""
    exit_grace: fields.PositiveSeconds | None = None
    """Time allowed to save and exit after the last step. By default 20 s."""
    max_log_extraction_errors: fields.Count = 10
    """How many runs' logs may go missing before the sweep fails."""
    max_lines_to_search_experiment_logs: fields.PositiveCount | None = None
    """Lines of output within which the log banner must come."""
    max_output_size: fields.OutputSize = DEFAULT_OUTPUT_BYTES
    """Console output that is kept for each run."""
    continue_runs: bool = True
    """Whether an interrupted run goes on from its checkpoint. If off, it starts over."""
    keep_checkpoints: Annotated[str, BeforeValidator(_kept_checkpoints)] = "all"
    """Whose checkpoints to keep: all, or 'best N' to delete the others."""
    notify: Annotated[list[str], BeforeValidator(_secret_urls)] = Field(default_factory=list, repr=False)
    """Apprise URLs to send the verdict, a failure or a stall to. `$NAME` takes one from the environment."""

    if TYPE_CHECKING:  # the arguments are in the file's syntax, not of the types that they are read into

        def __init__(self, /, **settings: Any) -> None: ...

    _resolved: ResolvedSweep = PrivateAttr()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sweep) and dict(self) == dict(other)

    def _check(self) -> None:
        self._resolved = resolve_sweep(dict(self), self.model_fields_set)


def resolved(sweep: Sweep, earlier: ResolvedSweep | None = None) -> ResolvedSweep:
    """`earlier` is the stored sweep of the folder being resumed, if that folder has completed runs."""
    if earlier is None:
        return sweep._resolved
    origin = sweep._resolved.unrecorded
    return _from_file(resolve_sweep(dict(sweep), sweep.model_fields_set, earlier), origin.file, origin.notes)


def note_file(sweep: Sweep, path: Path | None, notes: Sequence[str] = ()) -> None:
    """Record the file that the sweep was read from, and `notes` on how the sweep differs from that file."""
    sweep._resolved = _from_file(sweep._resolved, path and path.absolute(), notes)


def _from_file(sweep: ResolvedSweep, path: Path | None, notes: Sequence[str]) -> ResolvedSweep:
    return replace(sweep, unrecorded=replace(sweep.unrecorded, file=path, notes=list(notes)))
