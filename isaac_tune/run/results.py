"""A run's result: built from the evidence, left in the run's folder, or pieced together when its watcher died."""

from __future__ import annotations

import contextlib
import math
from dataclasses import replace
from pathlib import Path

from isaac_tune.model import Evaluation, Outcome, RunResult
from isaac_tune.process.console import LINES_OF_A_SOUND_RUN, OutputScanner
from isaac_tune.process.tree import Exit
from isaac_tune.run.checkup import findings_of
from isaac_tune.run.curve_reader import CurveReader, replay
from isaac_tune.run.moment import Moment, decide_moment
from isaac_tune.run.old_weights import suspected_weights
from isaac_tune.run.outcome import Evidence, RunEnding, judge_continuation, judge_exit, judge_request
from isaac_tune.run.spec import RunSpec
from isaac_tune.run.term_curves import with_terms
from isaac_tune.store.files import write_json
from isaac_tune.store.records import FORMAT_VERSION, encode_result
from isaac_tune.trainers.checkpoints import seal_of


def build_result(
    spec: RunSpec, evidence: Evidence, ending: RunEnding, exit_code: int | None, started: float, ended: float
) -> RunResult:
    if ending.outcome is Outcome.COMPLETED and evidence.reader.repeated_its_length:
        evidence, ending = _as_at_its_length(evidence, ending)
    reader, extent, folder = evidence.reader, evidence.extent, spec.folder
    ending = judge_continuation(evidence, ending, may_start_over=spec.length is None)
    moment = decide_moment(spec, reader, evidence.saved, ending)
    ending, score = moment.ending, moment.reading.score
    if ending.outcome is Outcome.FROZEN and evidence.saved.is_newest_torn:
        score = None  # or other runs could yet show it to have completed
    warnings = [*reader.warnings(), *filter(None, [ending.warning]), *moment.warnings]
    evaluation = None
    if spec.evaluation and ending.outcome is Outcome.COMPLETED:
        evaluation = Evaluation(key=spec.evaluation.settings.key, training_score=score)
    # The evaluation gives the score. But a run that froze may yet turn out to have completed, and needs one for that.
    if spec.evaluation and ending.outcome is not Outcome.FROZEN:
        score = None
    furthest_step = extent.furthest_step if evidence.has_objective else None
    if ending.outcome in (Outcome.COMPLETED, Outcome.STOPPED):
        last_lines = evidence.output.last_lines(LINES_OF_A_SOUND_RUN)
    else:
        last_lines = evidence.output.last_lines()
    findings = None
    if ending.outcome is not Outcome.INTERRUPTED:  # the sweep may have only seconds left
        findings = findings_of(reader, is_completed=ending.outcome is Outcome.COMPLETED and not ending.has_ended_early)
    result = RunResult(
        ending.outcome,
        ending.reason,
        ending.cause,
        score=score,
        last_step=reader.last_step,
        exit_code=exit_code,
        started=started,
        ended=ended,
        metric=reader.metric.name,
        curve=reader.curve.condensed(),
        length=extent.length,
        start=extent.start,
        furthest_step=furthest_step,
        reached_end=evidence.seems_finished or ending.has_ended_early,
        hung=ending.hung,
        warnings=warnings,
        continued=reader.continued,
        failed_to_continue=ending.failed_to_continue,
        logs_missing=ending.logs_missing,
        last_lines=last_lines,
        log_dir=folder.relative(reader.setup.log_dir),
        checkpoint=folder.relative(moment.checkpoint),
        checkpoint_step=moment.checkpoint_step,
        checkpoint_seal=_seal(moment, ending),
        torn_checkpoint=folder.relative(_torn_checkpoint(moment, evidence)),
        first_step=extent.position.first,
        score_step=moment.reading.step,
        curves_checksum=_curves_checksum(moment, reader),
        old_weights=folder.relative(_old_weights(moment, reader, exit_code)),
        is_curriculum_behind=bool(reader.curriculum.tags_behind),
        dumped=reader.setup.config.dumped_values(spec.dumped_keys),
        has_ended_early=ending.has_ended_early,
        training_seconds=round(reader.training_seconds, 3),
        metrics=moment.metrics,
        miss=moment.reading.miss,
        evaluation=evaluation,
        setup=reader.setup.id,
        findings=findings,
    )
    return with_terms(result, spec, reader, moment.tags)


def store_result(spec: RunSpec, result: RunResult) -> None:
    content = {"format": FORMAT_VERSION, "launch": dict(spec.launch_record), "result": encode_result(result)}
    with contextlib.suppress(OSError):  # the driver gets the result all the same
        write_json(spec.folder.result, content)


def salvage_result(spec: RunSpec, started: float) -> RunResult | None:
    """The result of a run that finished just as its watcher died. None if its files do not show that it did."""
    folder = spec.folder
    output = OutputScanner(spec.trainer.end_line, spec.secrets)
    try:
        output.feed(folder.output.read_bytes())
        ended = folder.output.stat().st_mtime
    except OSError:
        return None
    output.feed(b"")
    reader = replay(spec, started)
    exit_code = _noted_exit_code(folder.exit_code)
    evidence = Evidence(
        reader,
        output,
        bool(reader.latest),
        spec.needs_metric,
        output.end_lines,
        spec.limits.trusts_length,
        exit_code == 0,
    )
    if exit_code is None:
        ending = judge_request(evidence, RunEnding(Outcome.INTERRUPTED))
    else:
        ending = judge_exit(evidence, Exit(exit_code))
    # Logs elsewhere, and the order of a traceback and the last scalar, were the watcher's to see. A trainer that lost
    # its watcher also lost the reader of its output, and may have died of that.
    is_unsure = ending.outcome is Outcome.CRASHED and not (exit_code and output.exception)
    if ending.outcome in (Outcome.INTERRUPTED, Outcome.NO_LOGS) or is_unsure:
        return None
    return build_result(spec, evidence, ending, exit_code, started, max(started, ended, reader.last_wall_time))


def _seal(moment: Moment, ending: RunEnding) -> str | None:
    """An interrupted run gets no seal: its checkpoint is never handed out, and the sweep may have only seconds left."""
    with contextlib.suppress(OSError):
        if moment.checkpoint and ending.outcome is not Outcome.INTERRUPTED:
            return seal_of(moment.checkpoint)
    return None


def _torn_checkpoint(moment: Moment, evidence: Evidence) -> Path | None:
    if moment.checkpoint or not evidence.saved.is_newest_torn:
        return None
    return evidence.saved.own[-1].path


def _curves_checksum(moment: Moment, reader: CurveReader) -> str | None:
    values = reader.curve.values
    if moment.tags is None or reader.resume_point:
        return None
    is_flat = min(values) == max(values) if values else not moment.tags.has_moved
    return None if is_flat else moment.tags.checksum


def _old_weights(moment: Moment, reader: CurveReader, exit_code: int | None) -> Path | None:
    if moment.tags:
        return suspected_weights(reader, moment.tags.has_moved, moment.checkpoint)
    return suspected_weights(reader, bool(reader.latest), moment.checkpoint) if exit_code == 0 else None


def _as_at_its_length(evidence: Evidence, ending: RunEnding) -> tuple[Evidence, RunEnding]:
    """Cut the run back to its length, or it would win by having trained for longer than the others."""
    reader = evidence.reader
    assert reader.resume_point
    reader.forget_after(reader.resume_point.length or math.inf)
    warning = (
        "After its checkpoint it trained its whole length again, so it is scored at the step where it should have "
        "ended. Set `trainer: {length_after_resume: additional}`, or pass {remaining} in resume_args."
    )
    return replace(evidence), replace(ending, warning=warning, has_ended_early=True)


def _noted_exit_code(path: Path) -> int | None:
    try:
        return int(path.read_text())
    except (OSError, ValueError):
        return None
