"""What a short run shows of the reward's terms: for `check` to list, and for `init --rewards` to write a sweep from."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from isaac_tune.check.overrides import CheckMessage
from isaac_tune.check.short_run import defaults_spec, watch
from isaac_tune.config.resolved import ResolvedSweep
from isaac_tune.config.starting_rewards import SeenReward, SeenTerm
from isaac_tune.errors import SweepFailedError
from isaac_tune.history.terms import facts_of, shares
from isaac_tune.metrics.metric import TASK_REWARD, TERM
from isaac_tune.model import Outcome, RunResult
from isaac_tune.run.curve_reader import CurveReader
from isaac_tune.run.monitor import RunMonitor
from isaac_tune.text import aligned, indent, number

_LONGEST_WAIT_FOR_AN_EPISODE = 300.0


def seen_reward(sweep: ResolvedSweep, project_dir: Path) -> SeenReward:
    """Trains the task's own weights until the first episodes have ended. Raises `SweepFailedError` and `OSError`."""

    def is_enough(monitor: RunMonitor, seconds_logging: float) -> bool:
        return monitor.reader.terms.is_settled(has_ended=False) or seconds_logging > _LONGEST_WAIT_FOR_AN_EPISODE

    with defaults_spec(sweep, project_dir) as spec:
        monitor = RunMonitor(spec)
        result = watch(monitor, is_enough)
    reader = monitor.reader
    if not reader.terms.setups:
        raise SweepFailedError(_why_none(reader, result))
    logged = {reader.setup.profile.rewards.term_of_tag(tag): value for tag, value in reader.latest.items()}
    config, terms = reader.terms.config, []
    for name, setup in reader.terms.setups.items():
        is_measured = setup.curriculum is None or reader.terms.weight_of(name) is not None
        weight = config.weights.get(setup.key or "") if is_measured else None
        terms.append(SeenTerm(name, setup.key, weight, logged[name], setup.counts_life))
    successes = [tag for tag in config.rewards.success if tag in reader.latest and not config.is_success_survival]
    lengths = [tag for tag in config.rewards.episode_length if tag in reader.latest]
    return SeenReward(terms, next(iter(successes), None), next(iter(lengths), None))


def _why_none(reader: CurveReader, result: RunResult) -> str:
    if result.outcome in (Outcome.COMPLETED, Outcome.STOPPED):
        return f"the weights cannot be searched by their terms: {reader.terms.why_missing(TASK_REWARD)}"
    return (
        f"the trainer ended {result.outcome}, so its reward was not read: {result.reason}\n{indent(result.last_lines)}"
    )


def describe_terms(sweep: ResolvedSweep, reader: CurveReader, result: RunResult) -> Iterator[CheckMessage]:
    if not reader.terms.setups:
        if sweep.reward_keys and not reader.setup.profile.rewards.terms:
            yield CheckMessage("note", f"{reader.setup.profile.name} logs no reward terms, so the search gets no help.")
        elif sweep.reward_keys:
            yield CheckMessage("note", "It logs no reward terms, so the search gets no help from them.")
        return
    facts = {each.name: each for each in facts_of(result)}
    if not facts or not (sweep.reward_keys or any(name.startswith(TERM) for name in sweep.named_metrics)):
        return
    share_of = shares(list(facts.values()))
    rows = [["term", "own weight", "for each step", "share"]]
    for name in sorted(facts, key=lambda name: -abs(share_of[name])):
        rows.append([name, f"{facts[name].weight:g}", number(facts[name].value), f"{share_of[name]:+.1%}"])
    lines = ["The terms, with their shares of the task's own reward. The policy has hardly trained yet."]
    lines += aligned(rows)
    unmeasured = [name for name in reader.terms.setups if name not in facts]
    lines += filter(None, (reader.terms.why_missing(TERM + name) for name in unmeasured))
    yield CheckMessage("note", "\n".join(lines))
