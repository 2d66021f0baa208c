"""The real planner on made-up results, with no process at all."""

from isaac_tune import Sweep
from isaac_tune.config.sweep import describe_sweep
from isaac_tune.model import Curve, Outcome, RunPlan, RunResult
from isaac_tune.search.planner import Planner
from isaac_tune.store.state import Run, SweepState


def simulate(score_of, hydra_args, seed=0, **settings):
    """`score_of(plan)` is a score, or the outcome of a run that has none."""
    sweep = Sweep(command="train", hydra_args=hydra_args, **settings)
    state, planner = SweepState(settings=describe_sweep(sweep), seed=seed), Planner(sweep, seed)
    while isinstance(plan := planner.next_run(state, 0.0), RunPlan):
        run = state.runs[str(len(state.runs))] = Run(str(len(state.runs)), plan)
        score = score_of(plan)
        is_failure = isinstance(score, Outcome)
        run.finish(
            RunResult(score) if is_failure else RunResult(Outcome.COMPLETED, score=score, curve=Curve([1], [score], 1))
        )
    return state
