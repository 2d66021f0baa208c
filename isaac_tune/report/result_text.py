"""A sweep's result in words: the winner, the verdict, the warnings, and what to try next."""

from __future__ import annotations

import math
import socket
from collections.abc import Iterator

from isaac_tune.history.verdict import MOST_FURTHER_SEEDS
from isaac_tune.metrics.objective import Objective
from isaac_tune.model import Outcome, canonical, mean
from isaac_tune.report.diagnosis import diagnosis_lines
from isaac_tune.report.result import Best, RunSummary, SweepResult
from isaac_tune.report.terms_text import bound_lines, cost_lines, term_lines
from isaac_tune.report.wording import exact_text, outcome_word, params_text
from isaac_tune.text import count, duration, number, shell_line

_FAILURES = {*Outcome} - {Outcome.COMPLETED, Outcome.STOPPED, Outcome.INTERRUPTED}


def closing_lines(result: SweepResult, width: int = 120) -> list[str]:
    lines = diagnosis_lines(result.diagnosis, width)
    lines += [f"Finding: {finding}" for finding in result.findings]
    lines += [f"warning: {warning}" for warning in result.warnings]
    if lines:
        lines.append("")
    lines += best_lines(result) + result.suggestions
    return [*lines, "", *longer_run_lines(result)] if result.longer_runs else lines


def longer_run_lines(result: SweepResult) -> list[str]:
    lines = ["Trained for longer, on one seed each. These scores are no part of the sweep's result:"]
    latest = {(run.dir.parent, canonical(run.params), run.seed, run.task): run for run in result.longer_runs}
    for run in latest.values():
        where = f"{run.dir.parent.parent.name}, run {run.id}"
        step = _steps_of(run)
        state = number(run.score) if run.outcome is Outcome.COMPLETED else outcome_word(run.outcome)
        task = f" on {run.task}" if run.task else ""
        lines.append(f"  {where}: {state}{step}{task}, with {params_text(run.params, result.varied_keys)}")
        detail = run.checkpoint if run.outcome is Outcome.COMPLETED else run.reason
        if detail:
            lines.append(f"    {detail}")
        if run.breaks_require:
            broken = "; ".join(run.breaches)
            lines.append(f"    It breaks `require`, so it cannot take the place of the sweep's winner: {broken}.")
    return lines


def _steps_of(run: RunSummary) -> str:
    if run.last_step is None:
        return ""
    if run.outcome is Outcome.COMPLETED and run.score_step is not None and run.score_step < run.last_step:
        return f" at step {run.score_step:,.0f} of {run.last_step:,}"
    return f" at step {run.last_step:,}"


def best_lines(result: SweepResult) -> list[str]:
    best = result.best
    if best is None and result.closest:
        closest = result.closest
        return [
            f"{no_winner_text(result)} The closest: {score_text(closest)}",
            f"  {params_text(closest.params, result.varied_keys)}",
            *bound_lines(result),
            *cost_lines(result),
            *term_lines(result),
        ]
    if best is None:
        return [no_winner_text(result)]
    lines = [f"Best {result.objective}: {score_text(best)}"]
    lines += [f"  {key}={exact_text(value)}" for key, value in best.params.items()] or ["  (the defaults)"]
    shows_bounds = result.tunes_rewards and bool(best.params)
    metrics = _without_bounded(best.metrics, result) if shows_bounds else best.metrics
    for title, values in (("On each task", best.task_scores), ("With", metrics)):
        if values:
            lines.append(f"{title}: {', '.join(f'{name} {number(value)}' for name, value in values.items())}")
    if shows_bounds:
        lines += bound_lines(result)
    lines += verdict_lines(result)
    if result.tuned and not best.params:
        lines.append(f"The best tuned configuration had: {params_text(result.tuned.params, result.varied_keys)}")
    lines += term_lines(result)
    if best.caveat:
        lines.append(best.caveat)
    if best.checkpoint:
        node = next(run.node for run in result.runs if run.id == best.run_id)
        is_elsewhere = node not in (None, socket.gethostname()) and not best.checkpoint.exists()
        lines.append(f"Checkpoint: {best.checkpoint}{f' (on the node {node})' if is_elsewhere else ''}")
    subject = "it" if best.params else "the defaults"
    return [*lines, f"Train {subject} again, as in run {best.run_id}:", f"  {shell_line(best.command)}"]


def _without_bounded(metrics: dict[str, float], result: SweepResult) -> dict[str, float]:
    sources = " ".join(bound.source for bound in result.bounds)
    return {name: value for name, value in metrics.items() if f"{{{name}}}" not in sources}


def no_winner_text(result: SweepResult) -> str:
    if result.closest:
        yet = " yet" if result.state == "running" else ""
        return f"No configuration meets `require`{yet}."
    has_scores = any(run.score is not None for run in result.runs)
    if result.state == "failed" and result.reason and has_scores:
        return f"No run may win, because the sweep failed: {result.reason}"
    if any(run.outcome is Outcome.COMPLETED for run in result.runs):
        return "No run that may win has a score."
    return "No run has completed."


def seeds_text(best: Best) -> str:
    """The defaults' score includes their first run, whose seed is the search's own."""
    if best.confirmed and best.params:
        return count(len(best.scores), "fresh seed")
    if best.task_scores or best.confirmed:
        return count(len(best.scores), "seed")
    return count(len(best.scores), "run")


def score_text(best: Best) -> str:
    seeds = seeds_text(best)
    if math.isinf(best.score):
        return f"never, on {seeds}"
    if best.misses:
        return f"more than {number(best.score)} on {seeds}"
    if best.spread is None:
        return f"{number(best.score)} on {seeds}"
    return f"{number(best.score)} +/- {number(best.spread)} on {seeds}"


def verdict_lines(result: SweepResult) -> list[str]:
    """In plain words, whether tuning helped and how far the score can be trusted."""
    tuned, defaults, lines = result.tuned, result.defaults, []
    if tuned and defaults and result.verdict:
        lines.append(_verdict_text(result, tuned, defaults))
        is_open = result.verdict == "within_noise" and not defaults.breaks_require
        if is_open and result.gain_interval and result.seeds_to_settle != 0:
            lines.append(_way_to_settle(result.seeds_to_settle, tuned, defaults))
        lines += _time_comparison(result, tuned, defaults)
    if _may_have_won_by_luck(result):
        has_seeds = any(run.seed is not None for run in result.runs)
        remedy = "" if has_seeds else " Set seed_arg, so that `auto` can confirm it."
        lines.append(f"This score was not confirmed on fresh seeds, so luck may have raised it.{remedy}")
    return lines


def _may_have_won_by_luck(result: SweepResult) -> bool:
    best = result.best
    if best is None or not best.params or best.confirmed:
        return False
    return len(result.runs) > len(best.scores)


def _verdict_text(result: SweepResult, tuned: Best, defaults: Best) -> str:
    baseline = f"The defaults: {score_text(defaults)}."
    breaches = "; ".join(next(run.breaches for run in result.runs if run.id == defaults.run_id))
    if result.verdict == "defaults_ineligible":
        return f"{baseline} They did better, but break `require`: {breaches}."
    if result.best and result.best.params:
        broken = f" They break `require`: {breaches}." if defaults.breaks_require else ""
        return f"{baseline}{broken} {_lead_against_noise(result, 'gain')}"
    opening = "The defaults won" if result.verdict == "defaults_won" else "The defaults stay"
    text = f"{opening}. The best tuned configuration: {score_text(tuned)}."
    tuned_runs = [run for run in result.runs if run.params == tuned.params]
    failures = sum(run.outcome in _FAILURES for run in tuned_runs)
    if failures:
        text += f" {failures} of its runs failed."
    if result.gain is not None:
        return f"{text} {_lead_against_noise(result, 'lead')}"
    if tuned.misses or defaults.misses or failures:
        return text
    return f"{text} It did worse on every seed that both ran."


def _lead_against_noise(result: SweepResult, word: str) -> str:
    """The same words serve for either side's lead."""
    lead = word if result.gain is None else f"{word} of {number(abs(result.gain))}"
    if result.gain is not None and result.gain_interval:
        low, high = sorted(math.copysign(1, result.gain) * end for end in result.gain_interval)
        lead += f" (95% interval: {number(low)} to {number(high)})"
    if result.verdict == "within_noise" or (result.gain_interval and result.seeds_to_settle != 0):
        return f"The {lead} is within noise."
    if result.verdict == "gain" or result.gain_interval:
        return f"The {lead} is larger than the noise between seeds."
    return f"Too few seeds to tell the {lead} from noise."


def _way_to_settle(seeds: int | None, tuned: Best, defaults: Best) -> str:
    if seeds is None:
        return f"Even {MOST_FURTHER_SEEDS} more seeds would not tell the two apart."
    fresh = len(tuned.scores) + seeds
    runs = seeds + fresh - (len(defaults.scores) - 1)
    return (
        f"About {count(seeds, 'more seed')} for each would settle it. For that, set confirm_runs to {fresh}, and add "
        f"{count(runs, 'run')} to the budget."
    )


def _time_comparison(result: SweepResult, tuned: Best, defaults: Best) -> Iterator[str]:
    objective = Objective(rule=result.score_rule)
    if objective.is_speed and not tuned.misses and tuned.score < mean(defaults.scores):
        at_least = "at least " if defaults.misses else ""
        saving = "time" if objective.counts_seconds else "steps"
        yield f"It saves {at_least}{1 - tuned.score / mean(defaults.scores):.0%} of the defaults' {saving}."
    if tuned.training_seconds and defaults.training_seconds and not objective.depends_on_time:
        yield (
            f"Training time of a run: {duration(tuned.training_seconds)} tuned, and "
            f"{duration(defaults.training_seconds)} with the defaults "
            f"({tuned.training_seconds / defaults.training_seconds:.2f}x)."
        )
