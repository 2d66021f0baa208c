"""The frozen core types that every layer shares."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from itertools import pairwise
from typing import Any

from isaac_tune.errors import ConfigError

Params = dict[str, Any]

EVALUATION_PREFIX = "evaluate/"
"""Before the name of an evaluation's result, where it stands among a run's metrics."""
STORED_CURVE_POINTS = 100
TERM_CURVE_POINTS = 25
RUN_DIR = "{run_dir}"
"""In an argument or a variable, it stands for the run's working directory."""

DEFAULT_NUM_SAMPLES = 40
DEFAULT_FREEZE_SECONDS = 300.0
DEFAULT_STARTUP_SECONDS = 600.0
FIRST_STARTUP_SECONDS = 2700.0
"""Until a node has logged once: Isaac Sim's first start compiles shaders for over ten minutes."""
DEFAULT_EXIT_GRACE = 20.0
LONGEST_SAVE = 600.0
"""How long we wait for a trainer that is saving, before we end it."""
DEFAULT_OUTPUT_BYTES = 10 * 2**20
DEFAULT_PROJECT_BYTES = 10 * 2**30


class Outcome(str, Enum):
    """How a run ended. Only `COMPLETED` may win."""

    COMPLETED = "completed"
    STOPPED = "stopped"
    DIVERGED = "diverged"
    CRASHED = "crashed"
    FROZEN = "frozen"
    TIMED_OUT = "timed_out"
    NO_LOGS = "no_logs"
    INTERRUPTED = "interrupted"

    def __str__(self) -> str:
        return self.value


class Cause(str, Enum):
    """Who ended a run, where that was not the trainer itself or one of its limits."""

    PRUNER = "policy"
    STOPPER = "stopper"
    SWEEP = "sweep"
    MACHINE = "machine"
    USER = "user"


class Role(str, Enum):
    """Why the planner asked for a run."""

    SEARCH = "search"
    DEFAULTS = "defaults"
    RACE = "race"
    CONFIRM = "confirm"


class NoRun(Enum):
    """Why the planner has no run for a free slot."""

    NOT_YET = "a run in flight may still call for another"
    NO_MORE = "only an interruption could call for another"


def canonical(value: Any) -> str:
    """Equal text for equal values. Unlike `==`, it tells 1 from 1.0 and from True."""
    return json.dumps(value, sort_keys=True)


def plain_value(value: Any) -> Any:
    """The value in JSON's types: tuples and arrays become lists, NumPy scalars numbers, and paths text."""
    if hasattr(value, "tolist"):
        return plain_value(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): plain_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain_value(item) for item in value]
    if hasattr(value, "__fspath__"):
        return str(value)
    if value is None or isinstance(value, bool | int | float | str):
        return value
    raise ConfigError(f"a {type(value).__name__} cannot go on a command line. Use numbers, text, lists and dicts.")


def mean(values: Sequence[float]) -> float:
    """The mean, without overflow however large the values are."""
    try:
        return math.fsum(values) / len(values)
    except OverflowError:
        return sum(value / len(values) for value in values)


def is_number(value: Any) -> bool:
    """Whether the value is a finite number. A boolean is not."""
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


@dataclass(frozen=True)
class RunPlan:
    """One configuration on one seed, and on one of the sweep's `tasks` if it has any."""

    params: Params
    seed: int | None = None
    role: Role = Role.SEARCH
    task: str | None = None
    parent: str | None = field(default=None, compare=False)
    """The interrupted run that it goes on from, if a checkpoint allows."""

    @cached_property
    def candidate(self) -> str:
        """What the runs of one configuration have in common."""
        return canonical(self.params)

    @property
    def key(self) -> tuple[str, int | None, str | None]:
        """What the tries of one run have in common."""
        return self.candidate, self.seed, self.task


@dataclass(frozen=True)
class Revision:
    """What a change of the space means for the runs so far. Each is named by its id."""

    params: Mapping[str, Params]
    """The new params of each run whose params change, as when a fixed value has become a searched one."""
    dumped: Mapping[str, Params]
    """The trainer's own values for the keys that are now searched, for the runs of the defaults."""
    outside: Sequence[str]


@dataclass(frozen=True)
class Limits:
    freeze: float | None = None
    """Seconds without a new scalar. None adapts to the run's own pace."""
    startup: float = DEFAULT_STARTUP_SECONDS
    total: float | None = None
    exit_grace: float = DEFAULT_EXIT_GRACE
    trusts_length: bool = False
    """Whether the user has said, by setting the grace, that nothing follows the declared length."""
    banner_lines: int | None = None
    output_bytes: int = DEFAULT_OUTPUT_BYTES


@dataclass(frozen=True, kw_only=True)
class CodeVersion:
    """The snapshot of the project that a run trained."""

    id: str
    """Equal for equal contents. The sweep's `code/<id>.diff` has the uncommitted changes."""
    commit: str | None = None
    uncommitted: list[str] = field(default_factory=list)
    """The files that differed from the commit."""
    changed: list[str] = field(default_factory=list)
    """The files that differed from those of the run before."""


@dataclass(frozen=True)
class Curve:
    """The objective against training progress.

    `count` is the number of points logged. Where fewer are held, each is the mean of one bin of them, placed at
    the last step of that bin.
    """

    steps: Sequence[float] = ()
    values: Sequence[float] = ()
    count: int = 0
    seconds: Sequence[float] = ()
    """The training time at each point. Empty if it was not measured."""

    def condensed(self, size: int = STORED_CURVE_POINTS) -> Curve:
        held = len(self.values)
        if held <= size:
            return Curve(tuple(self.steps), tuple(self.values), self.count, tuple(self.seconds))
        bins = list(pairwise(index * held // size for index in range(size + 1)))
        steps = tuple(self.steps[end - 1] for _, end in bins)
        values = tuple(_finite_mean(self.values[start:end]) for start, end in bins)
        if not self.seconds:
            return Curve(steps, values, self.count)
        seconds = tuple(self.seconds[end - 1] for _, end in bins)
        return Curve(steps, values, self.count, seconds)


def _finite_mean(values: Sequence[float]) -> float:
    finite = [value for value in values if math.isfinite(value)]
    return mean(finite) if finite else math.nan


@dataclass(frozen=True, kw_only=True)
class Usage:
    """What a run's whole process tree used while it trained, beside what it was given. None means unknown."""

    cpus: float | None = None
    cpus_given: float | None = None
    memory: int = 0
    """The most bytes at once."""
    memory_limit: int | None = None
    """That of the container in which it ran."""
    gpu: float | None = None
    """How busy its GPUs were, from 0 to 1, with all that ran on them."""
    gpus_given: float | None = None
    gpu_memory: int | None = None
    gpu_memory_total: int | None = None
    startup_seconds: float | None = None
    steps_per_second: float | None = None
    is_idle: bool = False
    """Whether it used next to no CPU or GPU for ten seconds."""
    waits_at: str | None = None
    """The innermost line of the user's own code, when it was idle or frozen."""
    stacks_problem: str | None = None
    """Why that line could not be found, and how to allow it."""
    cpus_awaited: float | None = None
    """How many of its threads, on average, were ready to run but had to wait for a CPU."""


@dataclass(frozen=True, kw_only=True)
class Continued:
    """Where a run went on from."""

    run: str
    """The run that saved the checkpoint."""
    step: int
    gaps: list[list[float]] = field(default_factory=list)
    """From and to which step the curve is a straight line, because a resume distorted or lost its points."""
    earlier_seconds: float = 0.0
    """How long it had taken to train up to the checkpoint."""


@dataclass(frozen=True, kw_only=True)
class Miss:
    """A run that never reached its target."""

    closest: float
    """The best point of its smoothed curve."""
    spent: float
    """The seconds or steps that it trained for. Its true score is higher."""


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """What `evaluate` made of a run's checkpoint."""

    key: str
    """Equal for evaluations whose results mean the same."""
    training_score: float | None = None
    metrics: Mapping[str, float] = field(default_factory=dict)
    error: str | None = None

    @property
    def is_pending(self) -> bool:
        return not self.metrics and self.error is None


@dataclass(frozen=True, kw_only=True)
class Term:
    """One term of a run's reward. Its value at the scored step is among the run's metrics."""

    key: str | None = None
    """The key of its weight, without a flag's dashes."""
    weight: float | None = None
    """At the run's end."""
    counts_life: bool = False
    """Whether it is 1 at each step that the robot lives."""
    steps: Sequence[int] = ()
    values: Sequence[float] = ()
    """Without the weight, for each step that the robot lived."""


@dataclass(frozen=True)
class Finding:
    """Why a run learns badly, or what could be better."""

    cause: str
    severity: str
    """`fault`, or `hint` for what only could be better."""
    summary: str
    evidence: str
    advice: str
    overrides: Mapping[str, Any] = field(default_factory=dict)
    """The values to try, by key."""
    numbers: Mapping[str, float] = field(default_factory=dict)
    """Those of the evidence."""
    arguments: Sequence[str] = ()
    """The overrides, as the trainer takes them."""


@dataclass(frozen=True)
class Progress:
    """What a live run has done since it was last asked."""

    started: float
    points: Sequence[tuple[float, float]] = ()
    """New points of the objective, as (training progress, value)."""
    latest: Mapping[str, float] = field(default_factory=dict)
    """The latest value of each tag."""
    last_step: int | None = None
    """The objective's own latest step, which may count seconds."""
    length: float | None = None
    """The training progress at which the run will end, if that is known."""
    metric: str | None = None
    dumped: Mapping[str, Any] | None = None
    """What the trainer's dumped configuration holds for the keys that were asked for, once it has dumped one."""
    mistakes: Sequence[str] = ()
    """What makes the sweep's runs worthless, such as an override that reaches no real key."""
    usage: Usage | None = None
    start: float = 0.0
    """The training progress at which it began."""
    step_rate: float | None = None
    """Training progress a second."""
    replaces_points: bool = False
    """Whether `points` are the whole curve, because earlier ones turned out to be something else."""
    warnings: Sequence[str] = ()
    continued: Continued | None = None
    point_seconds: Sequence[float] = ()
    """The training time at each of `points`."""
    best_possible: float | None = None
    """Under `time_to` or `steps_to`: the best score that it can still get."""
    last_lines: Sequence[str] = ()
    own_weights: Mapping[str, float] | None = None
    """The task's own reward weights by key, once they are known."""
    setup: str | None = None
    findings: Sequence[Finding] = ()


@dataclass(frozen=True, kw_only=True)
class LiveFigures:
    """Where a run in flight stands. None means unknown."""

    progress: float | None = None
    """From 0 to 1."""
    latest: float | None = None
    """The metric's latest value."""
    rank: int | None = None
    """From 1, among the runs that got as far, by their values at the same point of training."""
    out_of: int | None = None
    seconds_left: float | None = None


@dataclass(frozen=True)
class RunResult:
    """The end of a run. Paths are relative to the run's folder when they lie inside it."""

    outcome: Outcome
    reason: str | None = None
    cause: Cause | None = None
    score: float | None = None
    last_step: int | None = None
    exit_code: int | None = None
    started: float | None = None
    ended: float | None = None
    metric: str | None = None
    curve: Curve = Curve()
    length: float | None = None
    logs_missing: bool = False
    """Whether the run counts as a `LogExtractionError`."""
    last_lines: Sequence[str] = ()
    log_dir: str | None = None
    checkpoint: str | None = None
    dumped: Mapping[str, Any] | None = None
    usage: Usage | None = None
    pruned_at: float | None = None
    """The fraction of its training at which the pruner gave it up. A quick run may complete all the same."""
    start: float = 0.0
    furthest_step: float | None = None
    """The training progress that it got to, which may lie past the curve's last point."""
    reached_end: bool = False
    """Whether more than its exit code shows that it trained to its end."""
    hung: bool = False
    """Whether it completed without exiting."""
    seconds: float | None = None
    """How long it held its slot, without any suspension."""
    warnings: Sequence[str] = ()
    """What was unclear about it."""
    changed_packages: Mapping[str, str] = field(default_factory=dict)
    """The packages from outside the project that differ from the first run's, each with a hash of the difference."""
    continued: Continued | None = None
    failed_to_continue: bool = False
    """Whether the trainer did not take up the checkpoint, so that the next try starts over."""
    has_ended_early: bool = False
    """Whether it completed short of its length, because its score was settled."""
    training_seconds: float | None = None
    """Without its start-up, suspensions and repeated training."""
    metrics: Mapping[str, float] = field(default_factory=dict)
    """Each tag's mean over a window at the scored step. Of a run that failed, its last value."""
    miss: Miss | None = None
    evaluation: Evaluation | None = None
    first_step: float | None = None
    """The training progress of its own first scalar."""
    score_step: float | None = None
    checkpoint_step: float | None = None
    checkpoint_seal: str | None = None
    """The checkpoint's size, time and checksum."""
    torn_checkpoint: str | None = None
    """The last that the run wrote, if it has no whole one."""
    curves_checksum: str | None = None
    """Equal for runs whose curves are all the same. None if the metric's is flat."""
    old_weights: str | None = None
    """A checkpoint from before its start, if it logged no progress and so may have gone on from that."""
    is_curriculum_behind: bool = False
    """Whether it was continued, and its curriculum never got back to where it was."""
    terms: Mapping[str, Term] = field(default_factory=dict)
    own_weights: Mapping[str, float] | None = None
    survival: Sequence[float] = ()
    """The curve of the share of an episode that the robot lived, at the steps of the terms."""
    setup: str | None = None
    """Equal for runs whose dumps differ only in the seed and the searched keys."""
    findings: Sequence[Finding] | None = None
    """None if it was never diagnosed."""
    adopted_from: str | None = None
    """The run that was started by hand, if this is a copy of one."""


@dataclass(frozen=True)
class PastRun:
    """A run of `learn_from`."""

    params: Params
    result: RunResult
    code: str | None
    """Equal for runs with equal code. None if that was not recorded."""
    has_same_code: bool

    def is_alike(self, setup: str | None) -> bool:
        """Whether it is known to differ from the sweep's own runs only in what is searched."""
        return self.has_same_code and setup is not None and self.result.setup == setup


@dataclass(frozen=True)
class WarmStart:
    """What a folder that is named in `learn_from` found out."""

    source: str
    params: Sequence[Params]
    rank_scores: Sequence[float]
    past_runs: Sequence[PastRun] = ()
