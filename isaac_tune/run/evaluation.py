"""Runs `evaluate` on one checkpoint, in its own copy of the project, away from what the training wrote."""

from __future__ import annotations

import contextlib
import json
import math
import re
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from isaac_tune.arithmetic import plain_name
from isaac_tune.clock import AwakeClock
from isaac_tune.config.written_files import write_files
from isaac_tune.errors import ConfigError
from isaac_tune.metrics.metric import sanitise_tag
from isaac_tune.model import EVALUATION_PREFIX, RunResult
from isaac_tune.process.console import CappedLog, OutputScanner
from isaac_tune.process.containers import container_command
from isaac_tune.process.tree import Exit, ProcessTree
from isaac_tune.project.arguments import argument_values, with_run_dir
from isaac_tune.project.run_copy import make_copy, remove_copy
from isaac_tune.run.launch import prepare_launch
from isaac_tune.run.results import store_result
from isaac_tune.run.setup import dump_of_ended_run
from isaac_tune.run.spec import EvaluationSpec, RunSpec
from isaac_tune.run.tag_values import kept_values
from isaac_tune.sources.console import ConsoleRecorder
from isaac_tune.sources.files import open_source, own_source_files, remove_old_text_files
from isaac_tune.sources.setting import TENSORBOARD, Scalars
from isaac_tune.sources.source import Source
from isaac_tune.space.entries import Template
from isaac_tune.text import did_you_mean, duration, listing, shorten, without_escapes
from isaac_tune.trainers.arguments import Arguments
from isaac_tune.trainers.checkpoint_commands import play_command
from isaac_tune.trainers.checkpoints import (
    copy_checkpoint,
    files_of,
    find_checkpoints,
    has_changed,
    is_companion,
    numbers_in,
    pattern_rank,
    remove_checkpoint,
)
from isaac_tune.trainers.trainer_config import TrainerConfig

_OUTPUT_FOLDER = "evaluation-results"
_LARGEST_JSON = 2**18
_DEEPEST_KEY = 8


class EvaluationMonitor:
    """Starts the command. `poll` until it gives the run's new result, which is never worse than a failed evaluation."""

    def __init__(self, spec: RunSpec, trained: RunResult) -> None:
        assert spec.evaluation
        self._spec, self._trained, self._settings = spec, trained, spec.evaluation.settings
        self._folder = spec.folder.evaluation
        self._output_dir = self._folder.work / _OUTPUT_FOLDER
        self._clock = AwakeClock()
        self._output = OutputScanner(None, spec.secrets)
        self._scalars = self._settings.scalars or spec.scalars
        self._recorder = ConsoleRecorder(self._scalars, self._folder.work)
        self._has_timed_out = False
        self._lent: list[Path] = []
        self._process: ProcessTree | None = None
        self._result: RunResult | None = None
        try:
            self._process = self._start(spec.evaluation)
        except Exception as error:  # or the slot would be lost, and the training's result with it
            self._conclude({}, f"it could not start: {error}")

    def poll(self) -> RunResult | None:
        if self._result is None and self._process:
            if exit_ := self._process.wait(0):
                self._judge(exit_)
            elif self._clock.now() > self._settings.timeout and not self._has_timed_out:
                self._has_timed_out = True
                self._process.end()
        return self._result

    def wait(self, seconds: float) -> bool:
        """Whether the command has exited."""
        return self._process is None or self._process.wait(seconds) is not None

    def end(self) -> None:
        if self._process:
            self._process.end()

    def _start(self, evaluation: EvaluationSpec) -> ProcessTree:
        spec, folder = self._spec, self._folder
        checkpoint = spec.folder.root / self._trained.checkpoint if self._trained.checkpoint else None
        if checkpoint is None:
            raise ConfigError("the run has no checkpoint. If it saves any, set `trainer: {checkpoints: ...}`")
        if not checkpoint.exists():
            raise ConfigError(f"{checkpoint} is not on this node")
        if has_changed(checkpoint, self._trained.checkpoint_seal):
            raise ConfigError(f"{checkpoint} has been changed since the run wrote it")
        argv = self._command(evaluation, checkpoint)
        shutil.rmtree(folder.root, ignore_errors=True)
        layers = [*spec.source.layers, *spec.source.evaluation_layers]
        make_copy(replace(spec.source, layers=layers), spec.project_dir, folder)
        write_files(folder.work, spec.files)
        if not self._is_told_of_the_run(argv):
            self._put_in_place(checkpoint, argv)
        removed = remove_old_text_files(folder.work, self._scalars)
        self._lent = [path for path in self._lent if path not in removed]
        self._output_dir.mkdir(exist_ok=True)
        container = container_command(evaluation.container, folder.work)
        launch = prepare_launch(replace(spec, arguments=Arguments.parse(argv), container=container, folder=folder))
        self._log = CappedLog(folder.output, spec.limits.output_bytes)
        return ProcessTree(launch.argv, folder.work, launch.environment, self._take_output, cleanup=launch.cleanup)

    def _is_told_of_the_run(self, argv: Sequence[str]) -> bool:
        if self._settings.command is None:
            return True
        has_placeholder = any(re.search(r"\{checkpoint(_dir)?\}", word) for word in self._settings.command)
        return has_placeholder or any(f"{self._spec.folder.work}/" in f"{word}/" for word in argv)

    def _put_in_place(self, checkpoint: Path, argv: Sequence[str]) -> None:
        """For a script that looks for the policy by itself: it finds this one where the run saved it, and no other."""
        spec, work = self._spec, self._folder.work
        if not checkpoint.is_relative_to(spec.folder.work):
            raise ConfigError("its command does not name the checkpoint. Add {checkpoint} to it")
        patterns = spec.trainer.checkpoints
        named = {work / value for value in [*argument_values(argv), *spec.input_paths]}
        for other in list(find_checkpoints(work, patterns)):
            if not named & {other, *other.parents} - {work}:
                remove_checkpoint(other)
        for path in files_of(spec.folder.work):
            is_setting = pattern_rank(path, patterns) is None and is_companion(path, numbers_in(path.stem))
            copy = work / path.relative_to(spec.folder.work)
            is_in_own_folder = copy.parent.resolve().is_relative_to(work.resolve())  # and not in a shared one
            if (path.is_relative_to(checkpoint) or is_setting) and is_in_own_folder:
                self._lent.append(copy)
                copy_checkpoint(path, copy, edit=None)

    def _command(self, evaluation: EvaluationSpec, checkpoint: Path) -> list[str]:
        spec = self._spec
        profile, dump = dump_of_ended_run(spec.trainer, spec.folder, self._trained)
        if self._settings.command is None:
            weights = list(filter(profile.shapes_reward, evaluation.searched_keys))
            config = TrainerConfig(spec.arguments.without(weights), dump, spec.values)
            return play_command(profile.benchmark, config, checkpoint, self._output_dir)
        config = TrainerConfig(spec.arguments, dump, spec.values)
        own = {"checkpoint": checkpoint, "checkpoint_dir": checkpoint.parent, "output_dir": self._output_dir}
        known = own | {"checkpoint_name": checkpoint.name, "seed": evaluation.seed or 0}
        words: list[str] = []
        for template in map(Template, self._settings.command):
            if template.source == "{overrides}":
                words += spec.arguments.only(lambda argument: argument.kind == "override").words
                continue
            values = {name: known.get(name, spec.values.get(name, config.look_up(name))) for name in template.names}
            missing = next((name for name, value in values.items() if value is None), None)
            if missing is None:
                words.append(template.evaluate(values))
            elif plain_name(missing) not in map(plain_name, evaluation.searched_keys):
                raise ConfigError(f"the sweep has no {{{missing}}}. To pass the braces, write them twice")
            elif "=" not in template.source and words and words[-1].startswith("-"):
                words.pop()  # the run left this key to its default, so its flag goes too
        return with_run_dir(words, spec.folder.work)

    def _take_output(self, data: bytes) -> None:
        if data:
            self._log.write(data)
        else:
            self._log.close()
        self._recorder.feed(data)
        self._output.feed(data)

    def _judge(self, exit_: Exit) -> None:
        remove_copy(self._folder)  # first, so that no file of the user's is taken for a result
        if self._has_timed_out:
            self._conclude({}, f"it ran past its timeout of {duration(self._settings.timeout)}")
        elif exit_.by_machine or not exit_.unasked:
            self._conclude({}, None)
        elif exit_.code:
            cause = self._output.exception or "".join(self._output.last_lines(1))
            self._conclude({}, f"it exited with code {exit_.code}: {shorten(cause, 200)}".removesuffix(": "))
        else:
            sources = self._sources()
            results = _read_results(sources, self._folder.output, self._output_dir)
            self._conclude(results, self._problem_with(results, sources))

    def _sources(self) -> list[Source]:
        settings: list[Scalars] = [self._scalars] if self._settings.scalars else [TENSORBOARD, self._scalars]
        sources = {}
        for scalars in settings:
            without_step = scalars.model_copy(update={"step": None})  # an evaluation's rows need none
            for path in own_source_files(self._folder.work, scalars):
                if path not in self._lent:
                    sources[path] = open_source(path, without_step, is_whole=True)
        return list(sources.values())

    def _problem_with(self, results: dict[str, float], sources: list[Source]) -> str | None:
        metric, score = self._settings.metric, score_in(results, self._settings.metric)
        if score is not None:
            return None if math.isfinite(score) else f"its {metric} is {score}"
        if results:
            problem = f"it gave no {metric!r}.{did_you_mean(metric, results)} It gave {listing(list(results), 12)}"
        elif self._settings.scalars:
            problem = self._scalars.what_is_missing(bool(sources))
        else:
            problem = "it printed no JSON object with a number, and logged no tag"
        flaws = [flaw for source in sources for flaw in source.flaws_of([metric])]
        return ". ".join([problem, *flaws[:1]])

    def _conclude(self, results: dict[str, float], error: str | None) -> None:
        trained = self._trained
        assert trained.evaluation
        remove_copy(self._folder)
        for path in self._lent:
            remove_checkpoint(path)
        named = [self._settings.metric, *(name.removeprefix(EVALUATION_PREFIX) for name in self._spec.named_tags)]
        evaluation = replace(trained.evaluation, metrics=kept_values(results, named), error=error)
        seconds = None if trained.seconds is None else round(trained.seconds + self._clock.now(), 4)
        score = None if error else score_in(results, self._settings.metric)
        ended = trained.ended if self._spec.trained else time.time()  # a later evaluation is no part of its span
        self._result = replace(trained, score=score, evaluation=evaluation, seconds=seconds, ended=ended)
        store_result(self._spec, self._result)


def score_in(results: Mapping[str, float], metric: str) -> float | None:
    by_spelling = {sanitise_tag(name): value for name, value in results.items()} | dict(results)
    return by_spelling.get(metric)


def last_json_object(text: str) -> dict[str, Any]:
    """The object may span lines, and stand among other text."""
    decoder = json.JSONDecoder()
    last: dict[str, Any] = {}
    position = text.find("{")
    while position >= 0:
        try:
            found, end = decoder.raw_decode(text, position)
        except (ValueError, RecursionError):
            found, end = None, position + 1
        last = found or last
        position = text.find("{", end)
    return last


def _read_results(sources: Sequence[Source], output: Path, output_dir: Path) -> dict[str, float]:
    """A tag's points, one for each episode, are averaged. Of two values with one name, the printed one counts."""
    points: dict[str, list[float]] = {}
    for source in sources:
        for _, tag, _, value in source.read_new(final=True):
            points.setdefault(tag, []).append(value)
    results = {tag: sum(values) / len(values) for tag, values in points.items()}
    for path in [*sorted(output_dir.glob("*.json")), output]:
        with contextlib.suppress(OSError):
            text = path.read_bytes()[-_LARGEST_JSON:].decode(errors="replace")
            results |= dict(_numbers(last_json_object(without_escapes(text)), ()))
    return results


def _numbers(value: Any, path: tuple[str, ...]) -> Iterator[tuple[str, float]]:
    if isinstance(value, dict) and len(path) < _DEEPEST_KEY:
        for key, item in value.items():
            yield from _numbers(item, (*path, key))
    elif isinstance(value, int | float):
        with contextlib.suppress(OverflowError):
            yield ".".join(path), float(value)
