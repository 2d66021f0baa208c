"""How much training an interruption would lose, and how to lose less."""

from __future__ import annotations

from isaac_tune.config.sweep import Sweep
from isaac_tune.run.tracker import Tracker
from isaac_tune.text import duration


def cost_of_preemption(sweep: Sweep, tracker: Tracker) -> str:
    profile, length = tracker.profile, tracker.extent.length
    if not sweep.continue_runs:
        return "A preemption would lose all of a run's training, because continue_runs is off."
    if not profile.resume_args:
        remedy = "" if profile.is_library else ' If it can, set `trainer: {resume_args: [--load, "{checkpoint}"]}`.'
        return f"A preemption would lose all of a run's training: it is not known to go on from a checkpoint.{remedy}"
    interval = tracker.config.evaluate(profile.save_interval, length=length)
    if interval is None:
        return (
            "A preemption would lose the training since the last checkpoint. To lose less, let the trainer save more "
            "often. With `trainer: {save_interval: ...}`, this check can tell how much it is."
        )
    steps = interval or length or 0  # with an interval of 0, it saves only at the end
    if length:
        steps = min(steps, length)
    rate = tracker.step_rate.steps_per_second
    time = f", about {duration(steps / rate)}" if rate else ""
    fraction = f" ({min(1.0, steps / length):.0%} of a run)" if length else ""
    remedy = f"To save more often, lower {profile.save_interval_key}." if profile.save_interval_key else ""
    return f"A preemption would lose up to {steps:,} steps{time}{fraction}. {remedy}".rstrip()
