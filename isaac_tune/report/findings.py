"""Why the machine is idle: plain findings about how a sweep's runs use it, each with a remedy."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from statistics import median

from isaac_tune.model import Outcome, Usage
from isaac_tune.store.state import Run, SweepState
from isaac_tune.text import amount, duration

_RECENT_RUNS = 200
_NUMBER_WORDS = {2: "Two", 3: "Three", 4: "Four", 5: "Five", 6: "Six", 7: "Seven", 8: "Eight"}
_MOST_RUNS_ON_A_GPU = 8
_MOST_WAITING_FOR_EACH_CPU = 0.25


def findings(state: SweepState) -> list[str]:
    runs = [run for run in list(state.runs.values())[-_RECENT_RUNS:] if run.usage]
    usages = [run.usage for run in runs if run.usage]
    has_room = _has_room_for_more(usages)
    return [*waiting(runs), *_cpus(usages, has_room), *_gpus(usages, has_room), *_startup(runs, has_room)]


def _has_room_for_more(usages: list[Usage]) -> bool:
    """Runs that wait for a CPU use little, and start slowly. More of them at once would only wait longer."""
    awaited = _usual(usage.cpus_awaited for usage in usages) or 0.0
    used = _usual(usage.cpus for usage in usages) or 0.0
    return awaited <= _MOST_WAITING_FOR_EACH_CPU * max(1.0, used)


def waiting(runs: list[Run]) -> Iterator[str]:
    ids_by_place: dict[tuple[bool, str | None], list[str]] = {}
    stacks_problem = None
    for run in runs:
        is_frozen = run.outcome is Outcome.FROZEN
        if run.usage and (run.usage.is_idle or is_frozen):
            ids_by_place.setdefault((is_frozen, run.usage.waits_at), []).append(run.id)
            stacks_problem = stacks_problem or run.usage.stacks_problem
    most_common = sorted(ids_by_place.items(), key=lambda item: -len(item[1]))
    for (is_frozen, place), run_ids in most_common[:3]:
        yield _waiting_text(run_ids, is_frozen, place)
    if stacks_problem:
        yield stacks_problem


def _waiting_text(run_ids: list[str], is_frozen: bool, place: str | None) -> str:
    who = f"Run {run_ids[0]}"
    if len(run_ids) > 1:
        who += f" and {len(run_ids) - 1} more"
    what = "froze" if is_frozen else "sat idle, with next to no CPU or GPU use for 10 s"
    if place is None:
        return f"{who} {what}."
    return f"{who} {what}, waiting at {place}. Remove that wait, or move it out of the training loop."


def _usual(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return median(known) if known else None


def _cpus(usages: list[Usage], has_room: bool) -> Iterator[str]:
    used = _usual(usage.cpus for usage in usages)
    given = _usual(usage.cpus_given for usage in usages)
    if used is None or not given:
        return
    uses = f"A run uses {used:.1f} of its {amount(given, 'CPU')}."
    has_gpus = any(usage.gpus_given for usage in usages)
    is_underused = given >= 1 and used < given / 4
    if is_underused and has_room and not has_gpus:  # a GPU run needs few CPUs
        yield f"{uses} Give the trainer more workers or environments, or lower cpus_per_trial to run more at once."
    elif used > 1.5 * max(1.0, given):
        yield f"{uses} Runs may slow each other down: raise cpus_per_trial, or give the trainer fewer threads."


def _gpus(usages: list[Usage], has_room: bool) -> Iterator[str]:
    measured = [usage for usage in usages if usage.gpu_memory_total]
    alone = [usage for usage in measured if usage.gpus_given == 1]
    busy = _usual(usage.gpu for usage in alone)
    if busy is None:
        return
    needed = max(usage.gpu_memory or 0 for usage in alone)
    total = min(usage.gpu_memory_total or 0 for usage in alone)
    if not needed and busy < 0.02:
        yield "The runs hold a GPU but never use it. Set the trainer's device, or gpus_per_trial: 0."
        return
    fitting = int(min(0.9 * total / needed if needed else 1, 1 / max(busy, 0.01), _MOST_RUNS_ON_A_GPU))
    if fitting >= 2 and has_room:
        yield (
            f"{_NUMBER_WORDS[fitting]} such runs would fit on this GPU: one keeps it {busy:.0%} busy and takes "
            f"{needed / 2**30:.1f} of its {total / 2**30:.0f} GiB. Set gpus_per_trial: {100 // fitting / 100:g}."
        )


def _startup(runs: list[Run], has_room: bool) -> Iterator[str]:
    startups, fractions = [], []
    for run in runs:
        if run.usage and run.usage.startup_seconds and run.outcome is Outcome.COMPLETED:
            startups.append(run.usage.startup_seconds)
            if run.seconds:
                fractions.append(run.usage.startup_seconds / run.seconds)
    fraction, seconds = _usual(fractions), _usual(startups)
    if fraction is None or seconds is None:
        return
    if fraction < 0.25 or seconds < 2:
        return
    remedy = "Cache what the trainer compiles or downloads"
    if has_room:
        remedy += ", or run more at once, so that one trains while another starts"
    yield f"{fraction:.0%} of each run is start-up ({duration(seconds)}). {remedy}."
