"""What is doubtful about scores: failed evaluations, broken bounds, missed targets and shared devices."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from isaac_tune.history.history import RECENT, History
from isaac_tune.history.ranking import ConfigScore, closest_to_require, ranking
from isaac_tune.history.run_metrics import look_up, mean_metrics, metrics_of
from isaac_tune.model import Outcome
from isaac_tune.store.state import Run
from isaac_tune.text import count, did_you_mean, listing, number

_OVERUSE = 1.25


def score_problems(run: Run, history: History) -> Iterator[str]:
    if run.result is None or run.outcome is not Outcome.COMPLETED:
        return
    if run.lacks_evaluation and run.are_checkpoints_deleted:
        yield "It cannot be evaluated anew, and so cannot win, because keep_checkpoints has deleted its checkpoints."
    elif run.result.evaluation and run.result.evaluation.error:
        yield (
            f"Its evaluation failed: {run.result.evaluation.error.rstrip('.')}. See its evaluation/output.log. "
            "The same command evaluates it again. To take a fix in the project, add --update_code --set_aside_before 0."
        )
    if run.lacks_evaluation:
        return
    metrics = metrics_of(run) if history.guards else {}
    for name in dict.fromkeys(name for guard in history.guards for name in guard.names):
        if look_up(metrics, name) is None:
            hint = did_you_mean(name, metrics) if run.result.metrics else " Its logs are not in sight."
            yield f"It has no value for {name!r}, so it cannot meet `require`.{hint}"


def objective_warnings(history: History) -> Iterator[str]:
    yield from _ineligible(history)
    yield from _shared_devices(history)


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
        yield f"It cannot win: {broken_bounds(history, history.candidates[runs[0].plan.candidate].runs)}."
    elif breaking := [run.id for run in runs if history.violation([run])]:
        yield f"It meets `require` on average, but not in {listing(breaking)}."


def broken_bounds(history: History, runs: list[Run]) -> str:
    scored = [run for run in runs if history.utility(run) is not None]
    texts = []
    for guard in history.guards:
        values = mean_metrics(scored, guard.names)
        if guard.violation(values):
            had = ", ".join(number(values[name]) if name in values else "no value" for name in guard.names)
            texts.append(f"it breaks {guard.source}, with {had}")
    return "; ".join(texts)


def _ineligible(history: History) -> Iterator[str]:
    closest = closest_to_require(history) if history.guards else None
    if closest is None:
        return
    if not ranking(history):
        runs = closest.candidate.runs
        yield (
            f"No configuration meets `require`. That of run {closest.best_run.id} came closest: "
            f"{broken_bounds(history, runs)}. Loosen the bound and run the same command, or add runs."
        )
        return
    breaking = [each.runs[0].id for each in history.candidates.values() if history.violation(each.runs)]
    yield f"Ineligible under `require`: {count(len(breaking), 'configuration')}, in run {listing(breaking)}."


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
