"""The real planner on made-up curves, with no process at all."""

import copy
from functools import cache

from isaac_tune import Sweep
from isaac_tune.config.sweep import resolved
from isaac_tune.model import Outcome
from isaac_tune.search.planner import Planner
from scripts.simulated_driver import SimulatedDriver, Training


def simulate(
    behave,
    hydra_args,
    seed=0,
    slots=1,
    state=None,
    forgetful=False,
    declared=True,
    dumped=None,
    warm_starts=(),
    takes=None,
    **settings,
):
    """`behave(plan)` is a score, a list of (step, value), or the outcome of a run that fails.

    A run takes 1 s, or `takes(plan)`. A `forgetful` planner is made anew for every run, as after a resume.
    """
    sweep = Sweep(command="train", hydra_args=hydra_args, **settings)

    @cache
    def planner():
        return Planner(resolved(sweep), seed, warm_starts=warm_starts)

    def train(plan):
        if forgetful:
            planner.cache_clear()
        points = behave(plan)
        if isinstance(points, Outcome):
            return Training([], [0.1], failure=points)
        if isinstance(points, float | int):
            points = [(1, points)]
        seconds = [(takes(plan) if takes else 1) * (index + 1) / len(points) for index in range(len(points))]
        return Training(points, seconds, length=points[-1][0] if declared else None, dumped=dumped)

    return SimulatedDriver(planner, train).run(sweep, seed, slots, copy.deepcopy(state))
