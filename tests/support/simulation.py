"""The real planner on made-up curves, with no process at all."""

import heapq
from dataclasses import replace

from isaac_tune import Sweep
from isaac_tune.config.sweep import describe_sweep
from isaac_tune.model import Cause, Outcome, Progress, RunPlan, RunResult
from isaac_tune.search.planner import Planner
from isaac_tune.store.records import decode_result, encode_result
from isaac_tune.store.state import Run, SweepState
from isaac_tune.trial.scoring import score_curve


def simulate(behave, hydra_args, seed=0, slots=1, state=None, forgetful=False, declared=True, dumped=None, **settings):
    """`behave(plan)` is a score, a list of (step, value), or the outcome of a run that fails. A run takes 1 s.

    A `forgetful` planner is made anew for every run, as after a resume.
    """
    sweep = Sweep(command="train", hydra_args=hydra_args, **settings)
    state = SweepState(settings=describe_sweep(sweep), seed=seed, slots=slots, runs=dict(state.runs if state else {}))
    planner, events, now = Planner(sweep, seed), [], max((run.result.ended for run in state.runs.values()), default=0.0)
    while True:
        planner = Planner(sweep, seed) if forgetful else planner
        while len(events) < slots and isinstance(plan := planner.next_run(state, now), RunPlan):
            run = state.runs[f"{len(state.runs):04d}"] = Run(f"{len(state.runs):04d}", plan, launched=now)
            points = behave(plan)
            points = [(1, points)] if isinstance(points, float | int) else points
            heapq.heappush(events, (now + (0.1 if isinstance(points, Outcome) else 1 / len(points)), run.id, 0, points))
        if not events:
            return state
        while True:
            now, run_id, index, points = heapq.heappop(events)
            run = state.runs[run_id]
            if isinstance(points, Outcome):
                result = RunResult(points)
                break
            length = points[-1][0] if declared else None
            run.live.add(Progress(run.launched, [points[index]], length=length, dumped=dumped))
            hopeless, is_last = planner.judge(state, run), index == len(points) - 1
            if hopeless or is_last:
                result = RunResult(
                    Outcome.COMPLETED if is_last else Outcome.STOPPED,
                    cause=None if is_last else Cause.POLICY,
                    score=score_curve(run.curve.values, sweep.score),
                    curve=run.curve.condensed(),
                    length=length,
                    dumped=dumped,
                    hopeless_at=hopeless and hopeless.mark,
                )
                break
            heapq.heappush(events, (now + 1 / len(points), run_id, index + 1, points))
        run.finish(decode_result(encode_result(replace(result, started=run.launched, ended=now))))
