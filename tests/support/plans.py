from isaac_tune.config.sweep import resolved
from isaac_tune.model import Curve, Outcome, RunPlan, RunResult
from isaac_tune.search.planner import Planner
from isaac_tune.store.records import encode, encode_result, encode_sweep
from isaac_tune.store.state import SweepState


def plans_of(sweep, runs, score=lambda params: 0.0, seed=1):
    """The configurations that the real planner tries, each with its call of the trainer."""
    state, trainer = SweepState(), resolved(sweep)
    opening = {"sweep": encode_sweep(resolved(sweep)), "seed": seed, "project_dir": "", "afresh": False}
    state.apply({"type": "open", "time": 1.0, **opening})
    planner, found = Planner(resolved(sweep), seed), []
    while len(found) < runs and isinstance(plan := planner.next_run(state, 0.0), RunPlan):
        head = {"time": 1.0, "run": f"{len(found) + 1:04d}"}
        state.apply({"type": "launch", **head, **encode(plan), "command": [], "node": None})
        value = score(plan.params)
        result = RunResult(Outcome.COMPLETED, score=value, curve=Curve([0, 1], [value, value], 2))
        state.apply({"type": "end", **head, **encode_result(result)})
        found.append((plan.params, trainer.call(plan.params, plan.seed)))
    return found


def lines_of(sweep, runs=100):
    return [" ".join(call.arguments.words[1:]) for _, call in plans_of(sweep, runs)]
