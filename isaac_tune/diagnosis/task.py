"""The rules about the task: its endings, its reward's terms and its curricula."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping

import numpy as np

from isaac_tune.diagnosis.signals import END, START, Signals, rounded
from isaac_tune.model import Finding, Params, is_number
from isaac_tune.text import amount, number

_FEWEST_STEPS = 3
_LEAST_SHARE_OF_AN_EPISODE = 0.01
_FIFTHS = [(part / 5, (part + 1) / 5) for part in range(5)]
_POINTS_OF_A_PEAK = 5
_SHRUNK_TO = 0.25
"""On its way to balancing, a healthy cartpole's episodes shrink to a third of their longest."""
_DOMINATES = 4.0
_DOMINATES_FOR_GOOD = 5.0
_LEFT_IF_AVOIDED = 0.3
_SMALLEST_SHARE = 5e-4
_ONLY_MEASURED = 1e-8
"""A weight this small is meant to do nothing."""


def episodes_end_at_once(signals: Signals) -> Iterator[Finding]:
    length, longest = signals.length, signals.longest_episode
    if length is None or longest is None or longest < 10 * _FEWEST_STEPS:
        return
    steps = length.mean(*END)
    is_growing = steps > 1.5 * max(1.0, length.mean(0.2, 0.4))
    if steps > max(_FEWEST_STEPS, _LEAST_SHARE_OF_AN_EPISODE * longest) or is_growing:
        return
    evidence = f"They last {amount(rounded(max(1.0, steps)), 'step')} of {longest:,.0f}."
    advice, overrides = "Check the terminations against the state in which the robot starts.", {}
    if ending := _usual_ending(signals):
        name, share = ending
        evidence += f" {share:.0%} end by {name}."
        advice = (
            f"{name} holds as soon as the robot starts. Check its params against the first pose, or try without it."
        )
        overrides = _without_ending(signals, name)
    summary = "The episodes end at once."
    yield Finding(
        "episodes_end_at_once", "fault", summary, evidence, advice, overrides, {"steps": steps, "longest": longest}
    )


def has_ever_lived(signals: Signals) -> bool:
    """If so, it is the training that has made its episodes end at once, and not the task."""
    length = signals.length
    if length is None:
        return False
    longest = length.mean(*length.highest_part(_POINTS_OF_A_PEAK, before=1.0))
    return longest > 5 * max(1.0, length.mean(*END))


def penalty_dominates(signals: Signals) -> Iterator[Finding]:
    """The task's own error is the largest term of an untrained robot too. But the other terms gain as it shrinks."""
    if len(signals.paid) < 2:
        return
    fifths = [signals.paid_in(*fifth) for fifth in _FIFTHS]
    name = min(fifths[-1], key=lambda each: sum(fifth[each] for fifth in fifths))
    ratios = [-fifth[name] / (_size_of_rest(fifth, name) or np.inf) for fifth in fifths]
    if max(ratios) < _DOMINATES or np.mean(ratios[2:]) < 1 or _is_paid_for_falling(signals, name):
        return
    first, last = signals.paid_in(*START), fifths[-1]
    has_shrunk = last[name] > 0.7 * first[name]
    gain_of_rest = sum(last[each] - first[each] for each in last if each != name)
    has_rest_gained = gain_of_rest > 0.2 * _size_of_rest(first, name)
    has_had_time = signals.began_untrained and signals.share_done >= 0.5
    has_learnt_only_this = has_had_time and has_shrunk and not has_rest_gained
    if not has_learnt_only_this and ratios[-1] < _DOMINATES_FOR_GOOD:
        return
    ratio, worst = max(ratios), fifths[int(np.argmax(ratios))]
    evidence = (
        f"It cost up to {number(-worst[name])}, which is {ratio:.1f} times all other terms together. "
        f"At the end it costs {number(-last[name])}."
    )
    advice = "The robot learns only to avoid it. Make its weight smaller."
    overrides = _scaled_weight(signals, name, 1 / (10 * ratio))
    summary = f"The penalty {name} outweighs the rest of the reward."
    yield Finding("penalty_dominates", "fault", summary, evidence, advice, overrides, {"ratio": ratio})


def ends_its_episodes(signals: Signals) -> Iterator[Finding]:
    """A healthy robot may fall sooner for a while too, so this waits for half of the run."""
    survival, reward = signals.survival, signals.reward
    if survival is None or reward is None or not signals.paid:
        return
    if signals.share_done < 0.5 or _succeeds(signals):
        return
    longest = survival.highest_part(_POINTS_OF_A_PEAK, before=END[0])
    before, last = survival.mean(*longest), survival.mean(*END)
    paid = signals.paid_in(*END)
    per_step = sum(value for name, value in paid.items() if not _is_paid_for_falling(signals, name))
    has_shrunk = max(last, survival.mean(0.9, 1.0)) <= _SHRUNK_TO * before
    if per_step >= 0 or not has_shrunk or reward.mean(*END) <= reward.mean(*longest):
        return
    evidence = (
        f"Each step costs it {number(-per_step)}. Its episodes shrank from {before:.0%} to {last:.0%} of their length, "
        f"and its reward rose from {number(reward.mean(*longest))} to {number(reward.mean(*END))}."
    )
    if ending := _usual_ending(signals):
        evidence += f" {ending[1]:.0%} end by {ending[0]}."
    overrides: Params = {}
    advice = "Pay it more for staying alive than a step costs, or add a penalty for ending."
    cost = max(-sum(signals.paid_in(*fifth).values()) for fifth in _FIFTHS)
    for term in signals.terms.values():
        if term.counts_life and term.key:
            overrides = {term.key: rounded(max(0.5, (term.weight or 0.0) + cost))}
    numbers = {"reward_per_step": per_step, "survival_before": before, "survival": last}
    yield Finding(
        "ends_its_episodes", "fault", "The robot gains by ending its episodes.", evidence, advice, overrides, numbers
    )


def stands_still(signals: Signals) -> Iterator[Finding]:
    """A healthy robot first learns to stand too, so this waits for the end of the run."""
    survival = signals.survival
    if not signals.began_untrained or signals.share_done < 0.8:
        return
    if survival is None or survival.mean(*END) < 0.8:
        return
    first, last = signals.paid_in(*START), signals.paid_in(*END)
    weights = {name: signals.terms[name].weight or 0.0 for name in last}
    bonuses = [name for name in last if weights[name] > 0 and not signals.terms[name].counts_life]
    penalties = [name for name in last if weights[name] < 0 and not _is_paid_for_falling(signals, name)]
    if not bonuses or not penalties:
        return
    avoided = [name for name in penalties if last[name] >= _LEFT_IF_AVOIDED * first[name]]
    if len(avoided) < len(penalties) / 2:
        return  # it still moves, and the penalty that shrank is the task's own error
    main = max(bonuses, key=weights.__getitem__)
    largest = min(penalties, key=lambda name: first[name] - last[name])
    saved = last[largest] - first[largest]
    is_saving_large = largest in avoided and saved > sum(abs(first[name]) for name in bonuses)
    earned = sum(last[name] - first[name] for name in bonuses)
    if not is_saving_large or earned > 0.1 * saved:
        return
    evidence = (
        f"It lives {survival.mean(*END):.0%} of an episode. {largest} went from {number(first[largest])} to "
        f"{number(last[largest])}, while {main} only went from {number(first[main])} to {number(last[main])}."
    )
    advice = f"Moving costs more in {largest} than it earns. Make that weight smaller, or that of {main} larger."
    numbers = {"saved": saved, "earned": earned}
    overrides = _scaled_weight(signals, largest, 1 / 5)
    yield Finding("stands_still", "fault", "The robot gains by standing still.", evidence, advice, overrides, numbers)


def term_too_small(signals: Signals) -> Iterator[Finding]:
    """A term that is 0 was avoided or never met, which says nothing of its weight."""
    fifths = [_shares_of_reward(signals, fifth) for fifth in _FIFTHS]
    for name, trace in signals.paid.items():
        share = max(shares[name] for shares in fifths)
        is_meant = abs(signals.terms[name].weight or 0.0) <= _ONLY_MEASURED
        if share >= _SMALLEST_SHARE or is_meant or np.mean(trace.values != 0) < 0.9:
            continue
        evidence = f"It never made up more than {share:.1g} of the reward."
        advice = "If you want its effect, give it a weight with which it makes up about 1%."
        overrides = _scaled_weight(signals, name, 0.01 / share)
        summary = f"The term {name} is too small to matter."
        yield Finding("term_too_small", "hint", summary, evidence, advice, overrides, {"share": share})


def curriculum_stuck(signals: Signals) -> Iterator[Finding]:
    """A level may start at random, and fall back. A weight has moved on if it changed at all."""
    if signals.share_done < 0.5 or not signals.began_untrained:
        return
    for name, level in signals.traces(signals.profile.curriculum_tags).items():
        first, last = float(level.values[0]), level.mean(*END)
        key = f"{signals.profile.rewards.curricula}.{name.partition('/')[0]}.params"
        start = signals.config.look_up(f"{key}.num_steps")
        is_constant = bool(np.allclose(level.values, first, rtol=1e-4, atol=0))
        has_fallen_back = 0 <= last < 0.1 * first and level.part(0.2, 1.0).max() < first and not is_number(start)
        if not is_constant and not has_fallen_back:
            continue
        evidence = (
            f"It stayed at {number(first)}." if is_constant else f"It fell from {number(first)} to {number(last)}."
        )
        advice = "Its condition is never met. Make that easier, or first get the robot to do the easiest level."
        overrides: Params = {}
        if is_number(start):
            if signals.share_done < 0.98 or not signals.steps_of_each_env:
                continue
            advice = (
                f"It acts after {start:,.0f} steps of an environment, and the run has {signals.steps_of_each_env:,.0f}."
            )
            overrides = {f"{key}.num_steps": round(signals.steps_of_each_env / 2)}
        summary = f"The curriculum {name} never advanced."
        yield Finding("curriculum_stuck", "hint", summary, evidence, advice, overrides, {"first": first, "last": last})


def _shares_of_reward(signals: Signals, part: tuple[float, float]) -> dict[str, float]:
    sizes = {name: abs(trace.mean(*part)) for name, trace in signals.paid.items()}
    total = sum(sizes.values()) or np.inf
    return {name: size / total for name, size in sizes.items()}


def _size_of_rest(paid: Mapping[str, float], name: str) -> float:
    return sum(abs(value) for each, value in paid.items() if each != name)


def _is_paid_for_falling(signals: Signals, name: str) -> bool:
    return signals.has_function(name, signals.profile.health.falling_function)


def _succeeds(signals: Signals) -> bool:
    """A task that ends at its goal, and charges for each step, wants short episodes."""
    success = signals.trace(signals.profile.rewards.success)
    if success and success.mean(*END) > 0.5:
        return True
    ending = _usual_ending(signals)
    return bool(ending and re.search("success|goal|reach", ending[0]))


def _usual_ending(signals: Signals) -> tuple[str, float] | None:
    """Its name, and its share of all endings. Isaac Lab 2.x logs counts, and 3.0 shares."""
    endings = {name: trace.mean(*END) for name, trace in signals.traces(signals.profile.health.endings).items()}
    if not any(endings.values()):
        return None
    name = max(endings, key=endings.__getitem__)
    return name, endings[name] / sum(endings.values())


def _without_ending(signals: Signals, name: str) -> Params:
    key = f"{signals.profile.health.terminations}.{name}"
    with contextlib.suppress(KeyError):
        signals.config.dumped(key)
        return {key: None}
    return {}


def _scaled_weight(signals: Signals, name: str, factor: float) -> Params:
    term = signals.terms[name]
    if not term.key:
        return {}
    return {term.key: rounded((term.weight or 0.0) * factor)}
