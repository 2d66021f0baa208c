"""A sweep's settings, checked as a whole before anything starts."""

from __future__ import annotations

import math
import os
import random
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from isaac_tune.arithmetic import Expression
from isaac_tune.config.arms import read_tasks, read_variants
from isaac_tune.config.given_points import given_point
from isaac_tune.config.seeding import Seeding
from isaac_tune.config.trainer import TrainerCall
from isaac_tune.errors import ConfigError
from isaac_tune.inputs import fields
from isaac_tune.inputs.paths import is_inner_path
from isaac_tune.inputs.units import compute_limits
from isaac_tune.masking import possible_secrets
from isaac_tune.metrics.guards import Guard
from isaac_tune.metrics.objective import Objective, normalise_rule
from isaac_tune.metrics.reader import parse_metric
from isaac_tune.model import (
    DEFAULT_NUM_SAMPLES,
    DEFAULT_OUTPUT_BYTES,
    DEFAULT_PROJECT_BYTES,
    DEFAULT_STARTUP_SECONDS,
    Params,
    plain_value,
)
from isaac_tune.process.containers import runtime_that_enters
from isaac_tune.space.space import MAX_GRID_POINTS, Space
from isaac_tune.space.syntax import is_form, parse_entry
from isaac_tune.trainers.devices import named_devices
from isaac_tune.trainers.evaluate import Evaluate, read_evaluate
from isaac_tune.trainers.profile import SeedArg

_FEASIBILITY_DRAWS = 5000
_MOST_REPEATS = 10_000


def _metric(metric: str) -> str:
    if not metric.strip():
        raise ConfigError("it is empty. Name a TensorBoard tag, or leave it out.")
    parse_metric(metric)
    return metric.strip()


def _guard(source: str) -> str:
    return Guard(source).source


def _environment(value: Any) -> Any:
    """Fixed variables become text. Searched ones stay as they are written."""
    searched = {name: item for name, item in fields.read_entries(value).items() if is_form(item)}
    fixed = fields.read_variables({name: "" if name in searched else item for name, item in value.items()})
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
    return "all" if match[0] == "all" else f"best {match[1] or 1}"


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
    """The TensorBoard tag to optimise. By default, the reward of a known library."""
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
    """Folders of earlier sweeps. Their runs guide the sampler, and never win."""
    run_defaults: bool = True
    """Whether auto runs the trainer's defaults first."""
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

    def _check(self) -> None:
        if self.repeat_run_count > _MOST_REPEATS:
            raise ConfigError(
                f"repeat_run_count is past the limit of {_MOST_REPEATS:,}. Lower it.", ("repeat_run_count",)
            )
        self.__dict__["_given"] = {name: getattr(self, name) for name in self.model_fields_set}
        if self.seeds and self.repeat_run_count not in (1, len(self._trainer.seeds)):
            message = f"repeat_run_count is {self.repeat_run_count}, but `seeds` lists another number. Remove it."
            raise ConfigError(message, ("repeat_run_count",))
        if self._trainer.seeds:
            self.__dict__.update(seeds=self._trainer.seeds, repeat_run_count=len(self._trainer.seeds))
        if self.strategy == "auto" and self.variants:
            self.__dict__["strategy"] = "grid"
        if self.strategy == "auto" and (self.repeat_run_count > 1 or self.seeds or self.tasks):
            self.__dict__["strategy"] = "tpe"  # `auto` decides on repeats itself, so a fixed count rules it out
        if self.learn_from and self.strategy not in ("auto", "tpe"):
            fix = "Variants run as a grid, so remove it" if self.variants else "Use strategy: auto, or remove it"
            raise ConfigError(f"learn_from guides a sampler, and {self.strategy} has none. {fix}.", ("learn_from",))
        self._check_evaluate()
        self._check_confirm_runs()
        self._check_container()
        self._check_folders()
        self._check_devices()
        self._check_grid()
        self._check_feasible()
        starting_points_of(self)

    @cached_property
    def _trainer(self) -> TrainerCall:
        constraints = []
        for index, source in enumerate(self.constraints):
            try:
                constraints.append(Expression(source))
            except ConfigError as error:
                raise ConfigError(f"constraints: {error}", ("constraints", index)) from None
        sections = {name: getattr(self, name) for name in ("runner_args", "hydra_args", "variables", "files")}
        sections["searched_env"] = {name: value for name, value in self.env.items() if not isinstance(value, str)}
        sections |= {"variants": self.variants, "tasks": self.tasks}
        seeding = Seeding(self.seed_arg, self.seeds, may_be_searched=isinstance(self, _SweepThatSearchesSeeds))
        return TrainerCall(self.command, sections, constraints, seeding, self.trainer, names_device=not self.mask_gpus)

    def _check_evaluate(self) -> None:
        if self.evaluate is None:
            return
        if objective_of(self).is_speed:
            raise ConfigError(f"evaluate and `score: {self.score}` each give the score. Keep one.", ("evaluate",))
        if weights_in_metric(self) and "early_stopping" not in self.model_fields_set:
            self.__dict__["early_stopping"] = False  # the runs with the smallest weights would be stopped
        benchmark = self._trainer.profile.benchmark
        has_benchmark = benchmark and any(re.search(benchmark.replace, word) for word in self.command)
        if self.evaluate.command is None and not has_benchmark:
            message = "evaluate: only `isaaclab train` of Isaac Lab 3.0 has a ready-made benchmark. Give a `command`."
            raise ConfigError(message, ("evaluate",))

    def _check_confirm_runs(self) -> None:
        _, full_runs = compute_limits(self.compute_budget)
        has_time_limit = self.time_budget is not None or self.compute_budget is not None
        budget = min(self.num_samples or (math.inf if has_time_limit else DEFAULT_NUM_SAMPLES), full_runs)
        if self.strategy != "auto" or not self.confirm_runs or self._trainer.seed_key is None or budget == math.inf:
            return
        if self.confirm_runs > most_confirm_runs(int(budget)):
            raise ConfigError(
                f"confirm_runs: {self.confirm_runs} for the winner and for the defaults leaves no search in a budget "
                f"of {budget:g} runs. Raise the budget to {2 * self.confirm_runs + 2}, or lower confirm_runs.",
                ("confirm_runs",),
            )

    def _check_container(self) -> None:
        if runtime := runtime_that_enters([*(self.container or ()), *self.command]):
            raise ConfigError(
                f"`{runtime} exec` passes no signal on, so a run that is ended would keep its GPU. Use `{runtime} run "
                "--rm`, or start the sweep inside the container.",
                ("container" if self.container else "command",),
            )

    def _check_folders(self) -> None:
        for index, name in enumerate(self.shared_dirs):
            path = os.path.normpath(name)
            if not is_inner_path(name):
                message = f"shared_dirs: {name!r} is not inside the project. Name a folder of it, such as `cache`."
                raise ConfigError(message, ("shared_dirs", index))
            if written := next(
                (file for file in self.files if f"{os.path.normpath(file)}/".startswith(f"{path}/")), None
            ):
                message = f"files: {written} lies in one of the shared_dirs, so runs would overwrite it. Move it."
                raise ConfigError(message, ("files", written))
            if path in map(os.path.normpath, self.private_dirs):
                raise ConfigError(f"shared_dirs: {name!r} is in private_dirs too. Keep one.", ("shared_dirs", index))

    def _check_devices(self) -> None:
        if not self.mask_gpus and "--distributed" in self._trainer.argv({}):
            message = "mask_gpus is off, and under --distributed every run would take the first GPUs. Turn it on."
            raise ConfigError(message, ("mask_gpus",))
        if not self.mask_gpus and not named_devices(self._trainer.argv({})):
            message = "mask_gpus is off, but no argument names a device. Add one whose value is `cuda`."
            raise ConfigError(message, ("mask_gpus",))

    def _check_grid(self) -> None:
        space = self._trainer.space
        if self.strategy != "grid":
            return
        if endless := next((key for key, dimension in space.dimensions.items() if math.isinf(dimension.size)), None):
            message = "a grid cannot cover a continuous range. Use choice or a step, or another strategy."
            raise self._trainer.locate(ConfigError(message, (space.owners[endless],)))
        if space.size > MAX_GRID_POINTS:
            raise ConfigError(
                f"the grid has {space.size:,} points, past the limit of {MAX_GRID_POINTS:,}. "
                "Drop some values, or use strategy: auto.",
                ("strategy",),
            )

    def _check_feasible(self) -> None:
        space = self._trainer.space
        problems = []
        for index, point in enumerate(_points_to_try(space)):
            try:
                params = space.configure_or_explain(point, seed=index)
            except ConfigError as error:
                problems.append(error)
            else:
                self._trainer.argv(params)
                return
        message = f"no configuration is possible: {problems[0]} Loosen it, or widen the ranges."
        raise self._trainer.locate(ConfigError(message, problems[0].where))


class _SweepThatSearchesSeeds(Sweep):
    """What a list of seeds among the arguments meant to 0.1."""


def most_confirm_runs(budget: int) -> int:
    """For each side. The defaults' first run and one of the search must fit too."""
    return max(budget // 3, (budget - 2) // 2)


def with_settings(sweep: Sweep, **settings: Any) -> Sweep:
    return with_file(type(sweep)(**sweep.__dict__["_given"] | settings), file_of(sweep))


def searching_seeds(sweep: Sweep) -> Sweep:
    """The same file, for a folder in which 0.1 searched the seeds like any parameter."""
    return with_file(_SweepThatSearchesSeeds(**sweep.__dict__["_given"]), file_of(sweep))


def given_value(sweep: Sweep, key: str) -> Any:
    """As the user set it, before other keys changed it. None if it was not set."""
    return sweep.__dict__["_given"].get(key)


def with_file(sweep: Sweep, path: Path | None) -> Sweep:
    sweep.__dict__["_file"] = path and path.absolute()
    return sweep


def with_notes(sweep: Sweep, notes: list[str]) -> Sweep:
    sweep.__dict__["_notes"] = notes
    return sweep


def notes_of(sweep: Sweep) -> list[str]:
    """Where it means something else than the other tool's file that it was read from."""
    return list(sweep.__dict__.get("_notes", ()))


def file_of(sweep: Sweep) -> Path | None:
    path: Path | None = sweep.__dict__.get("_file")
    return path


def _points_to_try(space: Space) -> Iterator[Params]:
    if space.size <= _FEASIBILITY_DRAWS and not space.has_sample_from:
        yield from map(space.point_at, range(int(space.size)))
        return
    rng = random.Random(0)
    for _ in range(100 if space.has_sample_from else _FEASIBILITY_DRAWS):  # the user's function may be slow
        yield space.point_from_unit([rng.random() for _ in space.dimensions])


def trainer_of(sweep: Sweep) -> TrainerCall:
    return sweep._trainer


def starting_points_of(sweep: Sweep) -> list[Params]:
    points = []
    for index, given in enumerate(sweep.starting_points):
        try:
            points.append(_starting_point(sweep, given))
        except ConfigError as error:
            raise ConfigError(f"starting_points: {error}", ("starting_points", index, *error.where)) from None
    distinct: dict[str, Params] = {}
    for point in points:
        distinct.setdefault(trainer_of(sweep).identity(point), point)
    return list(distinct.values())


def _starting_point(sweep: Sweep, given: dict[str, Any]) -> Params:
    if sweep.variants or (sweep.strategy not in ("auto", "tpe") and not sweep.seeds):
        raise ConfigError("they need strategy: auto or tpe, without variants. Change that, or remove them.")
    params = given_point(trainer_of(sweep).space, given)
    trainer_of(sweep).argv(params)
    return params


def fixed_env(sweep: Sweep) -> dict[str, str]:
    return {name: value for name, value in sweep.env.items() if isinstance(value, str)}


def notify_variable(entry: str) -> str | None:
    """The variable that an entry of `notify` names, if it is not the URL itself."""
    return entry.strip("${}") if entry.startswith("$") else None


def urls_of(sweep: Sweep) -> list[str]:
    return [entry for entry in sweep.notify if notify_variable(entry) is None]


def secrets_of(sweep: Sweep) -> dict[str, str]:
    """Those that stand in the sweep itself."""
    return possible_secrets(fixed_env(sweep)) | dict.fromkeys(urls_of(sweep), "notify")


def weights_in_metric(sweep: Sweep) -> list[str]:
    """The searched reward weights, if the metric is a reward, which they scale."""
    trainer = trainer_of(sweep)
    pattern = trainer.profile.reward_weights
    if pattern is None or (sweep.metric and not re.search(r"rew|return", sweep.metric, re.IGNORECASE)):
        return []
    arguments = trainer.keys("hydra_args") + trainer.keys("runner_args")
    return [key for key in arguments if key not in trainer.space.fixed and re.search(pattern, key)]


def objective_of(sweep: Sweep) -> Objective:
    return Objective.of(vars(sweep) | {"evaluate": sweep.evaluate and vars(sweep.evaluate)})
