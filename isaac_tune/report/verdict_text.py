"""A score and the verdict in words."""

from __future__ import annotations

import math
from collections.abc import Iterator

from isaac_tune.history.gain import MOST_FURTHER_SEEDS
from isaac_tune.metrics.objective import Objective
from isaac_tune.model import Outcome, mean
from isaac_tune.report.result import Best, SweepResult
from isaac_tune.text import count, duration, number

_FAILURES = {*Outcome} - {Outcome.COMPLETED, Outcome.STOPPED, Outcome.INTERRUPTED}


def seeds_text(best: Best) -> str:
    """The defaults' score includes their first run, whose seed is the search's own."""
    if best.confirmed and best.params:
        return count(len(best.scores), "fresh seed")
    return count(len(best.scores), "seed" if best.task_scores or best.confirmed else "run")


def score_text(best: Best) -> str:
    seeds = seeds_text(best)
    if math.isinf(best.score):
        return f"never, on {seeds}"
    if best.misses:
        return f"more than {number(best.score)} on {seeds}"
    return f"{number(best.score)}{'' if best.spread is None else f' +/- {number(best.spread)}'} on {seeds}"


def verdict_lines(result: SweepResult) -> list[str]:
    """In plain words, whether tuning helped and how far the score can be trusted."""
    tuned, defaults, lines = result.tuned, result.defaults, []
    if tuned and defaults and result.verdict:
        lines.append(_verdict_text(result, tuned, defaults))
        if result.verdict == "within_noise" and result.gain_interval and result.seeds_to_settle != 0:
            lines.append(_way_to_settle(result.seeds_to_settle, tuned, defaults))
        lines += _time_comparison(result, tuned, defaults)
    if result.best and result.best.params and not result.best.confirmed and len(result.runs) > len(result.best.scores):
        has_seeds = any(run.seed is not None for run in result.runs)
        remedy = "" if has_seeds else " Set seed_arg, so that `auto` can confirm it."
        lines.append(f"This score was not confirmed on fresh seeds, so luck may have raised it.{remedy}")
    return lines


def _verdict_text(result: SweepResult, tuned: Best, defaults: Best) -> str:
    baseline = f"The defaults: {score_text(defaults)}."
    if result.verdict == "defaults_ineligible":
        return f"{baseline} They did better, but break `require`."
    if result.best and result.best.params:
        return f"{baseline} {_lead_against_noise(result, 'gain')}"
    opening = "The defaults won" if result.verdict == "defaults_won" else "The defaults stay"
    text = f"{opening}. The best tuned configuration: {score_text(tuned)}."
    failed = [run for run in result.runs if run.params == tuned.params and run.outcome in _FAILURES]
    if failed:
        text += f" {len(failed)} of its runs failed."
    if result.gain is not None:
        return f"{text} {_lead_against_noise(result, 'lead')}"
    return text if tuned.misses or defaults.misses or failed else f"{text} It did worse on every seed that both ran."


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
