"""All that was doubtful, demoted, dropped or switched off in a sweep, each with what to do about it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from itertools import islice, pairwise

from isaac_tune.history.effects import keys_without_effect
from isaac_tune.history.history import RECENT, Candidate, History
from isaac_tune.history.ranking import (
    ConfigScore,
    choosing_runs,
    closest_to_require,
    confirming_runs,
    ranking,
    tuned_winner,
)
from isaac_tune.history.scores import look_up, metrics_of
from isaac_tune.history.verdict import Comparison
from isaac_tune.model import Outcome, Role, mean
from isaac_tune.report.bounds import broken_bounds_text, ineligible_lines
from isaac_tune.run.blame import is_port_conflict
from isaac_tune.store.state import Run, SweepState
from isaac_tune.text import count, did_you_mean, listing, number, shorten

FIXED_PORT = (
    "Runs crashed because a port was taken, and were tried again. Let the trainer take its port from MASTER_PORT, "
    "which is a free one for each run."
)
_MOST_OF_A_KIND = 5
_RUNS_BEFORE_PRUNING_IS_MISSED = 6
_OVERUSE = 1.25


def sweep_warnings(state: SweepState, history: History) -> list[str]:
    return [
        *_code_changes(state),
        *_package_changes(state),
        *_doubts_about_runs(history),
        *_keys_without_effect(state, history),
        *_short_of_confirmation(state, history),
        *_ineligible(history),
        *_shared_devices(history),
        *_dropped_runs(state, history),
        *_steering(state),
        *_pruning_off(state, history),
        *_checkpoints_not_found(state, history),
    ]


def caveats(history: History, comparison: Comparison | None, best_run: Run) -> list[str]:
    """What weakens the claim of this run's configuration."""
    candidate = history.candidates[best_run.plan.candidate]
    notes = []
    if history.scores.ranks_unfinished_runs:
        if history.completed:
            notes.append("Runs that hung got further than any that completed, so they were ranked too.")
        else:
            notes.append("No run is known to have reached its end, so the runs that got furthest were ranked.")
    if failures := history.scores.failures(candidate.runs):
        notes.append(f"{failures} of this configuration's runs failed; its score leaves them out.")
    if stopped := len(candidate.runs) - len(candidate.fair_runs):
        notes.append(f"You stopped {stopped} of this configuration's runs; its score leaves them out.")
    if best_run.outcome is Outcome.COMPLETED and (end := history.lengths.further_end(best_run)):
        notes.append(
            f"Run {best_run.id} ended at step {best_run.furthest_step:,.0f}, short of {end:,.0f}, so its score is "
            "from earlier in training. Its output.log may say why."
        )
    if best_run.are_checkpoints_deleted:
        notes.append("Its checkpoints were deleted while another configuration led. Train it again to get one.")
    if comparison is None or comparison.best.best_run is not best_run:
        return notes
    notes += _demotions(history, comparison)
    notes += _refuted_picks(history, comparison)
    if comparison.challenger:
        notes.append(
            f"The configuration of run {comparison.challenger.best_run.id} scored "
            f"{number(comparison.challenger.score)}, but is not confirmed, so that may be luck. Add runs to confirm it."
        )
    return notes


def why_it_cannot_win(state: SweepState, history: History, run: Run) -> str | None:
    if run.id not in state.runs:
        return "it was set aside"
    if run.result is None:
        return "it is still training"
    if history.may_win(run):
        return None
    if run.is_outside:
        return "it lies outside of the space as it is now"
    if history.scores.utility(run) is not None:
        return broken_bounds_text(history, history.candidates[run.plan.candidate].runs)
    if run.outcome is not Outcome.COMPLETED:
        reason = f" ({shorten(run.result.reason, 160)})" if run.result.reason else ""
        return f"it ended {run.outcome}{reason}"
    if state.is_invalid:
        return "the sweep was ended for a mistake"
    if run.result.is_curriculum_behind:
        return "its curriculum never caught up with the other runs'"
    return "it has no score"


def score_problems(run: Run, history: History) -> Iterator[str]:
    if run.result is None or run.outcome is not Outcome.COMPLETED:
        return
    if run.lacks_evaluation and run.are_checkpoints_deleted:
        yield "It cannot be evaluated anew, and so cannot win, because keep_checkpoints has deleted its checkpoints."
    elif run.result.evaluation and run.result.evaluation.error:
        advice = "See its evaluation/output.log. The same command evaluates it again."
        if not history.sweep.longer_length:  # `continue` has no such flags
            advice += " To take a fix in the project, add --update_code --set_aside_before 0."
        yield f"Its evaluation failed: {run.result.evaluation.error.rstrip('.')}. {advice}"
    if run.lacks_evaluation:
        return
    metrics = metrics_of(run) if history.sweep.guards else {}
    for name in dict.fromkeys(name for guard in history.sweep.guards for name in guard.names):
        if look_up(metrics, name) is None:
            hint = did_you_mean(name, metrics) if run.result.metrics else " Its logs are not in sight."
            yield f"It has no value for {name!r}, so it cannot meet `require`.{hint}"


def objective_caveats(history: History, config_score: ConfigScore) -> Iterator[str]:
    runs, target = config_score.runs, number(history.objective.target)
    closest = [run.miss.closest for run in runs if run.miss]
    if len(closest) == len(runs):
        nearest = max(closest, key=lambda value: history.objective.curve_sign * value)
        yield f"It never reached {target}. Its closest was {number(nearest)}."
    elif closest:
        yield (
            f"{len(closest)} of its {len(runs)} runs never reached {target}. Each counts with all of its training, so "
            "the true score is higher."
        )
    if config_score.breaks_require:
        yield f"It cannot win: {broken_bounds_text(history, history.candidates[runs[0].plan.candidate].runs)}."
        return
    breaking = [run.id for run in runs if history.scores.violation([run])]
    if breaking:
        yield f"It meets `require` on average, but not in {listing(breaking)}."


def _code_changes(state: SweepState) -> Iterator[str]:
    """Only changes between runs that count. A change that broke the trainer, and was undone, is left out."""
    texts = []
    counted: Run | None = None
    changed_files: dict[str, None] = {}
    for run in state.runs.values():
        if run.code is None:
            continue
        changed_files |= dict.fromkeys(run.code.changed)
        if run.outcome is Outcome.INTERRUPTED:
            continue
        is_other_code = counted and counted.code and counted.code.id != run.code.id
        if is_other_code and changed_files:
            texts.append(_mixed_code_text(state, "The project", list(changed_files), run))
        counted, changed_files = run, {}
    if len(texts) > _MOST_OF_A_KIND:
        yield f"The project changed {len(texts)} times. `status --json` has each run's code."
    yield from texts[-_MOST_OF_A_KIND:]


def _package_changes(state: SweepState) -> Iterator[str]:
    """Runs that got less far may have imported less, so only those with a score are compared."""
    completed = [run for run in state.runs.values() if run.outcome is Outcome.COMPLETED]
    scored = [(run, run.result) for run in completed if run.result]
    texts = []
    for (earlier, before), (run, now) in pairwise(scored):
        differing = sorted({name for name, _ in before.changed_packages.items() ^ now.changed_packages.items()})
        if differing and earlier.snapshot == run.snapshot:
            texts.append(_mixed_code_text(state, "A package outside the project", differing, run))
    yield from texts[-_MOST_OF_A_KIND:]


def _mixed_code_text(state: SweepState, what: str, names: list[str], run: Run) -> str:
    text = f"{what} changed before run {run.id}: {listing(names)}. Scores from before and after are ranked together."
    if state.sweep.longer_length:
        return text
    return f"{text} To rank only the later ones, run again with --set_aside_before {run.id}."


def _keys_without_effect(state: SweepState, history: History) -> Iterator[str]:
    checksums = [run.result.curves_checksum for run in history.completed[-RECENT:] if run.result]
    known = list(filter(None, checksums))
    if state.is_invalid or len(set(known)) == len(known):
        return
    for key in keys_without_effect(history, list(state.sweep.space.dimensions)):
        yield f"{key} had no effect: runs that differ only in it have the very same results. Check its name and range."


def _short_of_confirmation(state: SweepState, history: History) -> Iterator[str]:
    asked = state.sweep.confirm_runs
    if not asked or state.closed != "finished":
        return
    winner = tuned_winner(history)
    if winner is None:
        return
    seeds = len(confirming_runs(winner))
    if 0 < seeds < asked:
        yield f"The budget paid for {seeds} of the {asked} confirm_runs. Raise it, and run the same command."


def _doubts_about_runs(history: History) -> Iterator[str]:
    runs_by_text: dict[str, list[str]] = {}
    for run in history.ended:
        warnings = run.result.warnings if run.result else ()
        for text in (*warnings, *score_problems(run, history)):
            runs_by_text.setdefault(text, []).append(run.id)
    for text, run_ids in list(runs_by_text.items())[: 2 * _MOST_OF_A_KIND]:
        yield f"{_runs(run_ids)}: {text}"
    short = [run.id for run in history.completed[-RECENT:] if history.lengths.further_end(run)]
    if short:
        yield f"{_runs(short)} ended well short of the full length, and may win all the same. See the output.log."


def _dropped_runs(state: SweepState, history: History) -> Iterator[str]:
    if state.set_aside and state.sweep.longer_length:
        yield f"{_runs(list(state.set_aside))} set aside, since the sweep has new code or new runs to go on from."
    elif state.set_aside:
        yield f"{_runs(list(state.set_aside))} set aside. --set_aside_before 0 undoes that."
    if any(run.result and is_port_conflict(run.result) for run in state.runs.values()):
        yield FIXED_PORT
    yield from islice(_failures_to_continue(state), _MOST_OF_A_KIND)
    if history.retries.given_up:
        yield (
            f"Given up after three faults of the machine: {count(len(history.retries.given_up), 'run')}. "
            "The same command tries again."
        )
    defaults = history.defaults
    if defaults and (failures := history.scores.failures(defaults.runs)):
        if failures == len(defaults.runs):
            yield f"The defaults failed, so there is nothing to compare with: {_last_reason(defaults)}"
        else:
            yield f"{failures} of the defaults' {len(defaults.runs)} runs failed: {_last_reason(defaults)}"


def _failures_to_continue(state: SweepState) -> Iterator[str]:
    loaded_later = {run.plan.parent for run in state.runs.values() if run.continued}
    for run in state.runs.values():
        if run.result is None or not run.result.failed_to_continue:
            continue
        what_followed = "An earlier checkpoint was tried" if run.id in loaded_later else "Its training was started over"
        yield f"Run {run.id} {run.result.reason}. {what_followed}."


def _steering(state: SweepState) -> Iterator[str]:
    if state.is_draining:
        yield "The sweep is being drained: the runs that were begun will finish, and no other starts."


def _pruning_off(state: SweepState, history: History) -> Iterator[str]:
    if state.sweep.strategy != "auto" or not state.sweep.early_stopping:
        return
    if history.objective.is_speed or _searches_by_terms(history):
        return
    with_curves = [run for run in history.ended if run.curve.count > 1]
    searches = [run for run in with_curves if run.plan.role is Role.SEARCH]
    if len(searches) < _RUNS_BEFORE_PRUNING_IS_MISSED:
        return
    if any(run.result and run.result.pruned_at for run in searches):
        return
    if history.lengths.extent_of(Run("next", searches[-1].plan)) is None and not searches[-1].length:
        yield (
            "No run could be stopped early, because their length is not known: none is declared, and the completed "
            "runs end at different steps. Set `trainer: {length: ...}`."
        )
    else:
        yield "No run was stopped early: early ranks did not predict the final ones, or no run fell clearly behind."


def _checkpoints_not_found(state: SweepState, history: History) -> Iterator[str]:
    if state.sweep.keep_checkpoints == "all" or not history.completed:
        return
    if any(run.are_checkpoints_deleted for run in history.ended):
        return
    if not any(run.result and run.result.checkpoint for run in history.ended):
        yield "keep_checkpoints deleted nothing: no file of any run matches. Set `trainer: {checkpoints: ...}`."


def _demotions(history: History, comparison: Comparison) -> Iterator[str]:
    """Configurations that scored above the winner, and lost for another reason than their score."""
    mean_utility = partial(_mean_utility, history)
    to_beat = mean_utility(comparison.best.candidate)
    better = [each for each in history.candidates.values() if mean_utility(each) > to_beat]
    outside = [each for each in better if each.is_outside]
    if outside:
        best = max(outside, key=mean_utility)
        yield f"{_scored_better(history, best)}, but lies outside of the space as it is now."
    inside = [each for each in better if not each.is_outside]
    breaking = [each for each in inside if history.scores.violation(each.runs)]
    is_said_by_verdict = comparison.verdict == "defaults_ineligible"
    unsaid = [each for each in breaking if each.params or not is_said_by_verdict]
    if unsaid:
        best = max(unsaid, key=mean_utility)
        yield f"{_scored_better(history, best)}, but {broken_bounds_text(history, best.runs)}."
    eligible = [each for each in inside if each not in breaking]
    failed = [each for each in eligible if history.scores.failures(each.runs)]
    for candidate in sorted(failed, key=mean_utility, reverse=True)[:_MOST_OF_A_KIND]:
        yield (
            f"{_scored_better(history, candidate)}, but was demoted because "
            f"{history.scores.failures(candidate.runs)} of its {len(candidate.runs)} runs failed: "
            f"{_last_reason(candidate)}"
        )
    for candidate in eligible:
        if candidate not in failed and not history.running and len(candidate.fair_runs) < history.repeats:
            yield f"The configuration of run {candidate.runs[0].id} scored better, but lacks some of its repeats."


def _refuted_picks(history: History, comparison: Comparison) -> Iterator[str]:
    if comparison.best.is_confirmed:
        return
    tuned = [confirming_runs(candidate) for candidate in history.candidates.values() if candidate.params]
    refuted = [fresh for fresh in tuned if history.scores.violation(fresh)]
    if not refuted:
        return
    *earlier, last = refuted
    others = f" {count(len(earlier), 'earlier pick')} broke a bound too." if earlier else ""
    yield (
        f"The configuration of run {last[0].id} was to be confirmed, but on fresh seeds "
        f"{broken_bounds_text(history, last)}.{others} Add runs, and another is confirmed."
    )


def _scored_better(history: History, candidate: Candidate) -> str:
    score = history.scores.sign * _mean_utility(history, candidate)
    return f"The configuration of run {candidate.runs[0].id} scored better, {number(score)}"


def _mean_utility(history: History, candidate: Candidate) -> float:
    utilities = history.scores.utilities(choosing_runs(candidate))
    return mean(utilities) if utilities else -math.inf


def _last_reason(candidate: Candidate) -> str:
    for run in reversed(candidate.runs):
        if run.result and run.outcome is not Outcome.COMPLETED:
            return shorten(run.result.reason or run.result.outcome.value, 160)
    return "it has no score"


def _runs(run_ids: list[str]) -> str:
    return f"Run {run_ids[0]}" if len(run_ids) == 1 else f"Runs {listing(run_ids)}"


def _ineligible(history: History) -> Iterator[str]:
    closest = closest_to_require(history) if history.scores.guards else None
    if closest is None:
        return
    if history.sweep.has_relative_bounds and history.defaults and not history.scores.scored(history.defaults.runs):
        if not history.running:
            yield "The bounds need a score of the defaults. Run the same command, or write the bounds as numbers."
        return
    if history.sweep.longer_length:  # `continue` can neither loosen a bound nor add runs
        yield from ineligible_lines(history)
        return
    if not ranking(history) and not history.running:
        runs = closest.candidate.runs
        yield (
            f"No configuration meets `require`. That of run {closest.best_run.id} came closest: "
            f"{broken_bounds_text(history, runs)}. Loosen the bound and run the same command, or add runs."
        )
        return
    if not _searches_by_terms(history):  # that search crosses the bounds on purpose, to find where they lie
        yield from ineligible_lines(history)


def _searches_by_terms(history: History) -> bool:
    return history.sweep.strategy == "auto" and bool(history.sweep.weight_keys)


def _shared_devices(history: History) -> Iterator[str]:
    if not history.objective.depends_on_time:
        return
    spans: dict[str | None, list[tuple[float, float]]] = {}
    for run in filter(_shares_its_device, history.ended[-RECENT:]):
        if run.result and run.result.started and run.result.ended:
            spans.setdefault(run.node, []).append((run.result.started, run.result.ended))
    if any(later[0] < earlier[1] for on_node in spans.values() for earlier, later in pairwise(sorted(on_node))):
        yield (
            "Runs shared a GPU or a CPU, so each one's time depends on what ran beside it. Give each run its own, or "
            "set `max_concurrent: 1`, or score by steps_to."
        )


def _shares_its_device(run: Run) -> bool:
    usage = run.usage
    if usage is None:
        return False
    if usage.gpus_given:
        return usage.gpus_given < 1
    given = usage.cpus_given or 0.0
    return given < 1 or (usage.cpus or 0.0) > _OVERUSE * given
