"""`isaac-tune check`: one or two very short real runs that find the mistakes in a sweep. No Ray is needed."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from isaac_tune.check.estimate import cost_of_preemption, estimate_text
from isaac_tune.check.other_sources import OtherSources
from isaac_tune.check.overrides import CheckMessage, check_overrides
from isaac_tune.check.reward_terms import describe_terms
from isaac_tune.check.short_run import this_node, visible_gpus, watch
from isaac_tune.check.unknown_trainer import describe_trainer, doubtful_spellings
from isaac_tune.config.advice import advice_on, unseen_device
from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.history.scores import look_up, metrics_of
from isaac_tune.model import Cause, Evaluation, Outcome, Params, RunPlan, RunResult
from isaac_tune.report.findings import waiting
from isaac_tune.run.monitor import RunMonitor
from isaac_tune.run.old_weights import advice_on_old_weights, advice_on_shared_path
from isaac_tune.run.outcome import RunEnding
from isaac_tune.run.phases import RunPhases
from isaac_tune.run.probe import config_of, has_dumped
from isaac_tune.run.saved_checkpoints import SavedCheckpoints
from isaac_tune.run.spec import RunSpec
from isaac_tune.search.proposals import SeenConfigs, first_new
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.state import Run
from isaac_tune.sweep.allocation import resources_for
from isaac_tune.sweep.failures import describe_run
from isaac_tune.sweep.project_source import Project, ProjectSource
from isaac_tune.sweep.run_specs import RunSpecs
from isaac_tune.sweep.unknown_terms import UnknownTerm, terms_of, unknown_term
from isaac_tune.text import count, did_you_mean, duration, number, shell_line, shorten
from isaac_tune.trainers.isaac_lab import may_be_version_2
from isaac_tune.trainers.profile import Profile
from isaac_tune.trainers.rewards import RewardConfig
from isaac_tune.trainers.trainer_config import TrainerConfig, checkable

_NAMES_A_DEVICE = re.compile(r"([\w.]+\.)?device(_name)?=")
_ENOUGH_POINTS = 5
_PATIENCE_FOR_A_CHECKPOINT = 4  # times --patience
_ENOUGH_SECONDS = 10.0


@dataclass
class Check:
    """`say` gets each remark as soon as it is known."""

    sweep: ResolvedSweep
    folder: SweepFolder
    project_dir: Path
    patience: float
    """Seconds to wait for the metric once other scalars flow: a reward appears only when an episode ends."""
    say: Callable[[CheckMessage], None]
    messages: list[CheckMessage] = field(default_factory=list)

    def run(self) -> None:
        for message in self._messages():
            self.messages.append(message)
            self.say(message)

    @cached_property
    def _source(self) -> ProjectSource:
        return Project(self.sweep, self.folder, self.project_dir).take_snapshot()

    def _messages(self) -> Iterator[CheckMessage]:
        trainer, specs = self.sweep, RunSpecs(self.sweep, self.folder, self.project_dir)
        space = trainer.space
        params: Params = (
            first_new(space, [space.point_from_unit([0.5] * len(space.dimensions))], SeenConfigs(trainer.identity), 0)
            or {}
        )
        plan = RunPlan(params, trainer.first_seed or 1, task=next(iter(self.sweep.tasks), None))
        run = specs.new_run("0001", plan)
        call = trainer.call(params)
        variables = [f"{name}={shell_line([value])}" for name, value in call.env.items()]
        yield CheckMessage("command", " ".join([*variables, shell_line(run.command)]))
        if call.files:
            yield CheckMessage("note", f"Written into the run's own folder: {', '.join(call.files)}.")
        if problem := unseen_device(self.sweep):
            yield CheckMessage("mistake", problem)
            return
        spec = specs.with_own_weights(self._in_last_slot(specs.spec(run, self._source)), run, self._source, None)
        if spec.probe:
            yield CheckMessage("note", "Starting it without the searched weights first, to read the task's own.")
            spec = replace(spec, own_weights=self._own_weights(spec.probe))
        monitor = RunMonitor(spec)
        elsewhere = OtherSources(monitor.reader)
        result = watch(monitor, partial(self._has_shown_enough, spec, elsewhere))
        run.finish(result)
        yield from (CheckMessage("mistake", text) for text in monitor.progress().mistakes)
        if not (monitor.progress().mistakes and monitor.reader.why_no_metric(has_ended=True)):
            yield from self._judge_run(run, result, monitor)
        if not monitor.reader.curve.count and result.outcome is not Outcome.CRASHED:
            yield from elsewhere.messages()
        yield from describe_terms(self.sweep, monitor.reader, result)
        yield from _shared_places(spec, result, has_mistake=bool(monitor.progress().mistakes))
        if spec.evaluation and not any(message.kind == "failed" for message in self.messages):
            yield from _try_evaluation(spec, run)
        if result.metrics and not monitor.progress().mistakes:
            yield from _unseen_metrics(spec, run)
        profile, work = monitor.reader.setup.profile, self.folder.run(run.id).work
        given = config_of(monitor, spec, result.started or 0.0)
        keys = checkable(given, profile.config_dump, trainer.keys("hydra_args"))
        if keys:
            yield CheckMessage("note", "Starting it once more without the overrides, to see which keys really exist.")
            defaults = self._default_config(specs, run, profile.config_dump)
            yield from check_overrides(space, keys, params, given, defaults, self._strict_keys(keys, profile, run))
        elif term := unknown_term(run, profile.rewards):
            yield self._mistaken_term(specs, run, profile, term)
        elif trainer.keys("hydra_args") and not given.dump and result.outcome in (Outcome.COMPLETED, Outcome.STOPPED):
            yield CheckMessage(
                "note", "It dumps no params/*.yaml, so refusing an unknown key is left to it, as Hydra does."
            )
        dumped = given if given.dump else None
        yield from (CheckMessage("warning", text) for text in advice_on(self.sweep, self.project_dir, dumped))
        yield from (CheckMessage("warning", text) for text in [*result.warnings, *waiting([run])])
        if not any(message.kind in ("failed", "mistake") for message in self.messages):
            yield CheckMessage("note", cost_of_preemption(self.sweep, monitor.reader))
            if not profile.is_library:
                yield from describe_trainer(trainer, monitor.reader, result, work, self.project_dir)
            yield CheckMessage("estimate", estimate_text(self.sweep, result, monitor))

    def _mistaken_term(self, specs: RunSpecs, run: Run, profile: Profile, term: UnknownTerm) -> CheckMessage:
        """Unless the task's terms are known already, a start without the overrides shows them."""
        defaults = None if term.real_terms else self._default_config(specs, run, profile.config_dump)
        if defaults:
            weights = RewardConfig(profile.rewards, defaults).weights
            term = replace(term, real_terms=terms_of(weights, profile.rewards))
        if not term.real_terms or term.name in term.real_terms:
            return CheckMessage("note", f"The error names {term.name!r}. See if it starts without {term.key}.")
        return CheckMessage("mistake", term.advice)

    def _strict_keys(self, keys: Collection[str], profile: Profile, run: Run) -> list[str]:
        """Under Isaac Lab 2.x, the keys of a configuration class. Only rsl_rl has such a class for its agent."""
        if not may_be_version_2(self.sweep.profile, run.arguments.words, self.project_dir):
            return []
        classes = ("env.", "agent.") if profile.name == "rsl_rl" else ("env.",)
        return [key for key in keys if key.lstrip("+").startswith(classes)]

    def _in_last_slot(self, spec: RunSpec) -> RunSpec:
        """Some faults show only on a GPU other than the first."""
        resources = resources_for(self.sweep, [this_node()], growing=True)
        own_gpus = visible_gpus()[-math.ceil(resources.gpus) :] if resources.gpus else []
        return replace(spec, cpus=resources.cpus, gpus=resources.gpus, visible_gpus=",".join(own_gpus))

    def _has_shown_enough(
        self, spec: RunSpec, elsewhere: OtherSources, monitor: RunMonitor, seconds_logging: float
    ) -> bool:
        if not self.sweep.profile.is_library and elsewhere.seconds_logging() > self.patience:
            return True
        may_wait = spec.evaluation and seconds_logging < _PATIENCE_FOR_A_CHECKPOINT * self.patience
        if may_wait and SavedCheckpoints(monitor.reader).last() is None:
            return False
        points = monitor.reader.curve.count
        if self.sweep.reward_keys and not monitor.reader.terms.is_settled(has_ended=False):
            points = 0  # a success rate may come before the first episode has ended
        if points >= _ENOUGH_POINTS:
            return True
        if points >= 2:
            return seconds_logging > _ENOUGH_SECONDS
        return seconds_logging > self.patience

    def _judge_run(self, run: Run, result: RunResult, monitor: RunMonitor) -> Iterator[CheckMessage]:
        reader = monitor.reader
        if result.outcome not in (Outcome.COMPLETED, Outcome.STOPPED):
            yield CheckMessage("failed", describe_run(run, self.folder, self.sweep.profile.scalars))
            if not reader.latest:
                yield from doubtful_spellings(self.sweep, run.plan.params)
            return
        if not reader.latest:
            missing = self.sweep.profile.scalars.what_is_missing(has_files=False)
            yield CheckMessage("failed", f"The trainer starts, but {missing}.")
            return
        startup = duration((result.usage and result.usage.startup_seconds) or 0)
        yield CheckMessage(
            "ok", f"The trainer starts, and its logs are found: {count(len(reader.latest), 'tag')} after {startup}."
        )
        if reader.curve.count:
            yield CheckMessage(
                "ok", f"It logs {result.metric}, last {number(reader.curve.values[-1])} at step {result.last_step}."
            )
            return
        if self.sweep.evaluate and self.sweep.metric is None:
            yield CheckMessage("note", "No known reward tag was logged, so no run can be stopped early. Set `metric`.")
            return
        wanted = next(iter(reader.metric.missing()), "") if result.metric else ""
        problem = f"The metric {wanted!r} was not" if wanted else "No known reward tag was"
        yield CheckMessage(
            "failed",
            f"{problem} logged within {duration(self.patience)}.{did_you_mean(wanted, reader.latest)} Set `metric`, "
            f"or raise --patience if it comes late. The tags: {shorten(', '.join(sorted(reader.latest)), 600)}",
        )

    def _default_config(self, specs: RunSpecs, tried: Run, sections: Collection[str]) -> TrainerConfig | None:
        """The dump of a run without overrides. The run is ended once the dump is written, and may crash after."""
        prefixes = tuple(f"{section}." for section in sections)
        # The device stays: without it, a trainer on a CPU may die before it dumps anything.
        arguments = tried.arguments.only(lambda argument: not _is_override(argument.words[0].lstrip("+~"), prefixes))
        spec = specs.spec(specs.new_run("0002", tried.plan, arguments), self._source)
        config = _dumped_config(self._in_last_slot(replace(spec, values={})))
        return config if config.dump else None

    def _own_weights(self, probe: RunSpec) -> dict[str, float]:
        return RewardConfig(self.sweep.profile.rewards, _dumped_config(self._in_last_slot(probe))).weights


def _dumped_config(spec: RunSpec) -> TrainerConfig:
    began = time.time()
    monitor = RunMonitor(spec)
    watch(monitor, lambda *_: has_dumped(monitor, spec, began))
    return config_of(monitor, spec, began)


def _shared_places(spec: RunSpec, result: RunResult, has_mistake: bool) -> Iterator[CheckMessage]:
    """A folder that an argument names is the same for every run. A subfolder of it may be named for the run."""
    if result.old_weights and not has_mistake and result.checkpoint is None:
        advice = advice_on_old_weights(spec.arguments, spec.folder, result.old_weights)
        yield CheckMessage("warning", f"It logged no progress. {advice}")
    places = [Path(result.log_dir)] if result.log_dir else []
    if result.checkpoint:
        places += [Path(result.checkpoint), Path(result.checkpoint).parent]
    for place in places:
        if place in spec.given_paths:
            advice = advice_on_shared_path(spec.arguments, place)
            yield CheckMessage("warning", f"It writes to {place}, where runs may overwrite each other. {advice}")
            return


def _is_override(word: str, prefixes: tuple[str, ...]) -> bool:
    return word.startswith(prefixes) and not _NAMES_A_DEVICE.match(word)


def _try_evaluation(spec: RunSpec, run: Run) -> Iterator[CheckMessage]:
    """Evaluates the run's checkpoint, and gives `run` the evaluated result."""
    assert spec.evaluation
    assert run.result
    if run.outcome is not Outcome.COMPLETED and run.result.checkpoint is None:
        yield CheckMessage(
            "warning",
            "It saved no checkpoint in time, so the evaluation was not tried. Raise --patience to wait for one.",
        )
        return
    trained = replace(run.result, evaluation=Evaluation(key=""), seconds=0.0)
    result = _wait_for(RunPhases(replace(spec, trained=trained)))
    run.finish(result)
    if result.evaluation and result.evaluation.error:
        output = spec.folder.evaluation.output
        place = f"\nIts output is in {output}." if output.exists() else ""
        yield CheckMessage("failed", f"The evaluation failed: {result.evaluation.error.rstrip('.')}.{place}")
    else:
        score = f"{spec.evaluation.settings.metric} {number(result.score)}"
        yield CheckMessage("ok", f"The evaluation gives {score}, after {duration(result.seconds or 0)}.")


def _unseen_metrics(spec: RunSpec, run: Run) -> Iterator[CheckMessage]:
    metrics = metrics_of(run)
    for name in spec.named_tags:
        if look_up(metrics, name) is None:
            text = f"{name!r}, of `require` or `show`, was not seen. It may come later.{did_you_mean(name, metrics)}"
            yield CheckMessage("warning", text)


def _wait_for(phases: RunPhases) -> RunResult:
    try:
        while not isinstance(phases.poll(), RunResult):
            phases.wait(0.2)
    finally:
        result = phases.close(RunEnding(Outcome.INTERRUPTED, cause=Cause.SWEEP))
    return result
