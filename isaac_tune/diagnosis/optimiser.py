"""The rules about the learning algorithm: its rate, its noise, its value loss, and the shape of its curve."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from isaac_tune.diagnosis.signals import END, START, Signals, Trace, rounded
from isaac_tune.model import Finding, Params
from isaac_tune.text import number

_NEAR_THE_FLOOR = 4
_SHARE_AT_THE_FLOOR = 0.8
_BLOWN_UP = 2.0
"""Both as a factor and as a standard deviation: actions mostly lie between -1 and 1."""
_EXPLODED = 100
_ERROR_IN_RETURNS = 10
_WINDOWS = 10
_SURE = 4.0
"""In standard errors."""
_LEAST_SHARE_LOST = 0.5
_LEAST_LATE_SHARE_OF_RISE = 0.08


def rate_at_floor(signals: Signals) -> Iterator[Finding]:
    """Healthy runs touch the floor too, and stay there once they have learnt."""
    health = signals.profile.health
    rate = signals.trace(health.rate)
    if rate is None or health.rate_floor is None or signals.gain(*END) is None or signals.has_learnt(*END):
        return
    adaptive = signals.profile.adaptive_rate
    if adaptive and signals.config.dump and not adaptive.is_on(signals.config.look_up(adaptive.switch)):
        return
    share = float(np.mean(rate.values <= _NEAR_THE_FLOOR * health.rate_floor))
    if share < _SHARE_AT_THE_FLOOR:
        return
    evidence = f"It was near {health.rate_floor:g} in {share:.0%} of the run{_reward_change(signals)}."
    overrides: Params = dict(adaptive.fix) if adaptive else {}
    advice = "The adaptive schedule finds every update too large. Turn it off, or train with more environments."
    target, usual = signals.setting("kl_target"), signals.usual("kl_target")
    if target and usual and target[1] < usual / 2:
        overrides = {target[0]: usual}
        advice = f"The KL target of {target[1]:g} allows next to no change of the policy."
    numbers = {"rate": rate.median(*END), "floor": health.rate_floor, "share_at_floor": share}
    yield Finding(
        "rate_at_floor", "fault", "The learning rate is stuck at its floor.", evidence, advice, overrides, numbers
    )


def noise_blew_up(signals: Signals) -> Iterator[Finding]:
    noise = signals.noise
    if noise is None:
        return
    first, last = float(noise.values[0]), noise.mean(0.9, 1.0)
    if last < _BLOWN_UP * max(first, 1.0):
        return
    evidence = f"Its standard deviation rose from {number(first)} to {number(last)}."
    overrides: Params = {}
    if (entropy := signals.setting("entropy")) and entropy[1] > 0:
        overrides[entropy[0]] = rounded(min(entropy[1] / 4, signals.usual("entropy") or 0.005))
    advice = "The entropy bonus pays more than the task does. Lower it, or add a penalty on the size of the actions."
    numbers = {"first": first, "last": last}
    yield Finding("noise_blew_up", "fault", "The action noise has blown up.", evidence, advice, overrides, numbers)


def value_loss_exploded(signals: Signals) -> Iterator[Finding]:
    """The loss also grows in a healthy run, with the returns. But a value never errs by far more than any return."""
    loss, reward = signals.trace(signals.profile.health.value_loss), signals.reward
    if loss is None or reward is None:
        return
    early, last = max(loss.median(0.0, 0.2), 1e-12), loss.median(0.95, 1.0)
    largest_return = float(np.quantile(np.abs(reward.values), 0.9))
    if not signals.paid and signals.profile.health.is_reward_per_step:
        largest_return *= signals.longest_episode or 1000
    if last < _EXPLODED * early or math.sqrt(last) < _ERROR_IN_RETURNS * largest_return:
        return
    evidence = f"It rose from {early:.3g} to {last:.3g}, while the returns stayed within {largest_return:.3g}."
    overrides = _gentler_updates(signals)
    advice = "Make the updates smaller. Look for a reward term or an observation without a limit, and clip it."
    if (gamma := signals.setting("gamma")) and gamma[1] >= 1:
        overrides, advice = {gamma[0]: 0.99}, f"With a discount of {gamma[1]:g}, values grow without end."
    numbers = {"early": early, "last": last, "largest_return": largest_return}
    yield Finding("value_loss_exploded", "fault", "The value loss has exploded.", evidence, advice, overrides, numbers)


def collapse(signals: Signals) -> Iterator[Finding]:
    reward = signals.reward
    if reward is None or not signals.began_untrained:
        return
    windows = [(part / _WINDOWS, (part + 1) / _WINDOWS) for part in range(_WINDOWS)]
    levels = [reward.median(*window) for window in windows]
    best = int(np.argmax(levels))
    rise, drop = levels[best] - min(levels[: best + 1]), levels[best] - levels[-1]
    if not signals.has_learnt(*windows[best]) or drop < _LEAST_SHARE_LOST * rise or not rise:
        return
    error = _standard_error(reward, *windows[best])
    if drop < _SURE * math.sqrt(2) * error or _has_got_harder(signals, windows[best]):
        return
    step = reward.step_at(sum(windows[best]) / 2)
    evidence = f"The reward reached {number(levels[best])} near step {step:,}, and fell to {number(levels[-1])}."
    advice = f"Make the updates smaller. Until then, use a checkpoint from near step {step:,}."
    numbers = {"peak": levels[best], "peak_step": step, "last": levels[-1]}
    summary = "The policy collapsed after it had learnt."
    yield Finding("collapse", "fault", summary, evidence, advice, _gentler_updates(signals), numbers)


def still_rising(signals: Signals) -> Iterator[Finding]:
    """By the logged reward, which is a mean over more episodes than the terms are."""
    reward = signals.trace([signals.reward_tag])
    if reward is None or signals.share_done < 0.98:
        return
    before, last = reward.mean(0.6, 0.8), reward.mean(*END)
    rise = last - min(reward.mean(*START), reward.mean(0.1, 0.3))
    error = _standard_error(reward, 0.6, 1.0) * 2
    if last - before < max(_SURE / 2 * error, _LEAST_LATE_SHARE_OF_RISE * rise) or rise <= 0:
        return
    if not signals.has_learnt(*END):
        return  # in a very short run, or after a resume, the reward only grows with the first episodes
    evidence = f"It rose from {number(before)} to {number(last)} between the last two fifths of the run."
    overrides: Params = {}
    init = signals.profile.init
    if init and init.iterations_flag and (iterations := signals.config.evaluate(init.iterations)):
        overrides[init.iterations_flag] = 2 * iterations
    summary = "The reward was still rising at the end."
    yield Finding(
        "still_rising", "hint", summary, evidence, "Train for longer.", overrides, {"before": before, "last": last}
    )


def _standard_error(trace: Trace, begin: float, end: float) -> float:
    """Of that part's mean. The scatter is taken from a wider part, since a short one says little of it."""
    scatter = trace.scatter(max(0.0, min(begin, end - 0.2)), end)
    return scatter / math.sqrt(len(trace.part(begin, end)))


def _has_got_harder(signals: Signals, since: tuple[float, float]) -> bool:
    """A curriculum lowers the reward as it moves on. One that moves back with the robot's skill explains nothing."""
    for level in signals.traces(signals.profile.curriculum_tags).values():
        first, then, last = level.mean(*START), level.mean(*since), level.mean(0.9, 1.0)
        has_moved = abs(last - then) > 0.2 * max(abs(last), abs(then))
        if has_moved and (last - then) * (then - first) >= 0:
            return True
    return False


def _gentler_updates(signals: Signals) -> Params:
    """An adaptive schedule overwrites the rate, so there its target is lowered."""
    adaptive = signals.profile.adaptive_rate
    is_adaptive = adaptive is not None and adaptive.is_on(signals.config.look_up(adaptive.switch))
    setting = signals.setting("kl_target" if is_adaptive else "learning_rate")
    return {setting[0]: rounded(setting[1] / 3)} if setting else {}


def _reward_change(signals: Signals) -> str:
    reward = signals.reward
    if reward is None:
        return ""
    return f", and the reward went from {number(reward.mean(0.1, 0.3))} to {number(reward.mean(*END))}"
