"""Journals of made-up sweeps, as large and as odd as a test needs, without running a trainer."""

import json
import math
import random
from dataclasses import replace

from isaac_tune import Sweep
from isaac_tune.config.sweep import resolved
from isaac_tune.model import Cause, Curve, Outcome, Role, RunPlan, RunResult
from isaac_tune.store.records import FORMAT_VERSION, encode, encode_result, encode_sweep

START = 1_800_000_000.0
MARKUP = '</script><img src=x onerror="window.ran=1"><a href="x">&amp;'
PPO = {
    "agent.algorithm.learning_rate": {"loguniform": [1e-5, 1e-2]},
    "agent.algorithm.entropy_coef": {"uniform": [0.0, 0.02]},
    "agent.algorithm.gamma": {"uniform": [0.9, 0.999]},
    "agent.algorithm.num_learning_epochs": {"int": [2, 10]},
    "agent.actor.hidden_dims": {"choice": [[32, 32], [64, 64], [256, 128, 64]]},
    "agent.actor.activation": {"choice": ["elu", "tanh"]},
}


def record(folder, sweep, runs, slots=4):
    """`runs` are pairs of a plan and the fields of its result; `seconds` is how long it took."""
    settings, free_at = encode_sweep(resolved(sweep)), [START] * slots
    opening = {"format": FORMAT_VERSION, "sweep": settings, "seed": 0, "project_dir": "/project", "afresh": False}
    records = [{"type": "open", "time": START, **opening}]
    for number, (plan, fields) in enumerate(runs, start=1):
        fields, started, run = dict(fields), min(free_at), {"run": f"{number:04d}"}
        ended = started + fields.pop("seconds", 60)
        free_at[free_at.index(started)] = ended + 1
        result = RunResult(**{"outcome": Outcome.COMPLETED} | fields, started=started, ended=ended)
        result = replace(result, training_seconds=result.training_seconds or ended - started)
        launch = {
            **encode(plan),
            "command": resolved(sweep).arguments(plan.params, plan.seed).words,
            "node": "node",
        }
        records.append({"type": "launch", "time": started, **run, **launch})
        records.append({"type": "end", "time": ended, **run, **encode_result(result)})
    records.append({"type": "close", "time": max(free_at), "state": "finished", "reason": None})
    folder.mkdir(exist_ok=True)
    lines = (json.dumps(entry) + "\n" for entry in sorted(records, key=lambda entry: entry["time"]))
    (folder / "journal.jsonl").write_text("".join(lines))
    return folder


def record_ppo(folder, size, slots=4):
    """The learning rate matters most, and is best at 1e-3. One run in eleven runs out of memory."""
    sweep = Sweep(name="cartpole", command="train", hydra_args=PPO, metric="Train/mean_reward", seed_arg="--seed")
    space, draws = resolved(sweep).space, random.Random(1)

    def quality(params):
        rate, gamma = params["agent.algorithm.learning_rate"], params["agent.algorithm.gamma"]
        return 300 * math.exp(-((math.log10(rate) + 3) ** 2)) * (0.75 + 2.5 * (gamma - 0.9))

    def trained(level, points=100, **fields):
        level += draws.gauss(0, 4)
        values = [level * (1 - math.exp(-((step / 30) ** 2))) + draws.gauss(0, 2) for step in range(points)]
        curve = Curve([15 * step + 14 for step in range(points)], values, 15 * points)
        seconds = 20 + points * draws.uniform(2.5, 3.5)
        return {"score": values[-1], "curve": curve, "last_step": curve.steps[-1], "seconds": seconds} | fields

    tried = [space.point_from_unit([draws.random() for _ in PPO]) for _ in range(size - 7)]
    runs = [(RunPlan({}, 0, Role.DEFAULTS), trained(170))]
    for index, params in enumerate(tried):
        fields = trained(quality(params))
        if index % 11 == 10:
            error = f"RuntimeError: CUDA out of memory. Tried to allocate {index} MiB"
            lines = ["Traceback (most recent call last):", '  File "train.py", line 80, in main', error]
            fields = trained(quality(params), 20, outcome=Outcome.CRASHED, reason=error, last_lines=lines)
        elif quality(params) < 40 and size < 1000:
            fields = trained(quality(params), 35, outcome=Outcome.STOPPED, cause=Cause.PRUNER, reason="far behind")
        runs.append((RunPlan(params, 0), fields))
    winner = max(tried, key=quality)
    for seed in (1, 2, 3):
        runs.append((RunPlan(winner, seed, Role.CONFIRM), trained(quality(winner))))
        runs.append((RunPlan({}, seed, Role.CONFIRM), trained(170)))
    return record(folder, sweep, runs, slots)


def record_odd(folder):
    """Markup, formulas and terminal escapes wherever a user or a trainer can put text."""
    notes = [MARKUP, "=1+1", "@SUM(A1)", "-2+3", "red\x1b[31m\n$(touch ran)'"]
    searched = {"note": {"choice": notes}, "x": {"uniform": [-1, 1]}}
    sweep = Sweep(name=MARKUP, command="train", hydra_args=searched, metric=MARKUP)
    runs = [
        (
            RunPlan({"note": note, "x": index / 10 - 0.5}),
            {"score": index - 9.0, "curve": Curve([0, 1], [math.nan, 1], 2)},
        )
        for index, note in enumerate(notes * 2)
    ]
    crash = {"outcome": Outcome.CRASHED, "score": 99.0, "reason": f"={MARKUP}", "last_lines": [MARKUP, "\x1b[2J\udc80"]}
    return record(folder, sweep, [*runs, (RunPlan({"note": MARKUP, "x": 0.9}), crash)])


TRACKING = "env.rewards.track_linear_velocity_of_the_base_in_the_horizontal_plane_exp.weight"
TERRAINS = [f"rough_terrain_with_stairs_{name}" for name in ("and_gaps", "and_boxes", "and_slopes", "alone", "and_ice")]
OUT_OF_MEMORY = (
    "out of memory: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {}. GPU 0 has a total capacity of "
    "23.64 GiB of which {} is free. Including non-PyTorch memory, this process has 23.02 GiB memory in use. Of the "
    "allocated memory 21.3 GiB is allocated by PyTorch, and {} is reserved by PyTorch but unallocated."
)


EFFORT = "env.rewards.effort.weight"


def record_bounded(folder, seconds=60, **settings):
    """The defaults and runs 0002 and 0006 break the bound on effort. Run 0003 wins, and 0007 crashed before it logged."""
    searched = {
        EFFORT: {"loguniform": [-1, -1e-5]},
        "env.rewards.pole_velocity.weight": {"uniform": [-1, 0]},
        "agent.schedule": {"choice": ["fixed", "adaptive"]},
        "agent.desired_kl": {"uniform": [0.001, 0.1], "when": "{agent.schedule} == 'adaptive'"},
    }
    require = ["abs({effort}) <= 0.5 * defaults", "{reward} > 20"]
    sweep = Sweep(
        command="train",
        hydra_args=searched,
        metric="reward",
        seed_arg="--seed",
        require=require,
        show="sway",
        **settings,
    )

    def plan(weight, seed=0, role=Role.SEARCH, **more):
        params = {EFFORT: weight, "env.rewards.pole_velocity.weight": -0.02848, "agent.schedule": "fixed"}
        return RunPlan(params | {f"agent.{key}": value for key, value in more.items()}, seed, role)

    def trained(score, effort):
        curve = Curve(range(10), [score * step / 9 for step in range(10)], 10)
        metrics = {"reward": score, "effort": effort, "sway": 100 / score}
        return {"score": score, "curve": curve, "last_step": 9, "metrics": metrics, "seconds": seconds}

    runs = [
        (RunPlan({}, 0, Role.DEFAULTS), trained(100, 8)),
        (plan(-2.345e-05), trained(110, 5)),
        (plan(-0.3125), trained(90, 3)),
        (plan(-0.5, schedule="adaptive", desired_kl=0.01), trained(70, 2)),
        (plan(-0.9), trained(40, 1)),
        (plan(-0.001), trained(105, 6)),
        (plan(-0.7), {"outcome": Outcome.CRASHED, "reason": "AssertionError", "seconds": seconds}),
        (plan(-0.3125, 1, Role.CONFIRM), trained(80, 3)),
        (plan(-0.3125, 2, Role.CONFIRM), trained(100, 3)),
    ]
    return record(folder, sweep, runs, slots=1)


def record_awkward(folder):
    """Long keys and choices, a narrow log range, a run at -3e6, and failures that only look alike or unlike."""
    searched = {
        "agent.algorithm.learning_rate": {"loguniform": [4e-3, 4e-2]},
        TRACKING: {"uniform": [0, 2]},
        "env.rewards.feet_air_time.weight": {"uniform": [0, 1]},
        "env.terrain": {"choice": TERRAINS},
        "agent.minibatch": {"choice": [512, "auto", 64, None, 1024]},
    }
    metric = "Metrics/base_velocity/error_of_the_linear_velocity_in_the_horizontal_plane"
    sweep = Sweep(name="anymal", command="train", hydra_args=searched, metric=metric, seed_arg="--seed")
    space, draws = resolved(sweep).space, random.Random(2)

    def drawn():
        return space.point_from_unit([draws.random() for _ in searched])

    def trained(score, **fields):
        values = [score * step / 9 for step in range(10)]
        return {"score": score, "curve": Curve(range(10), values, 10), "last_step": 9} | fields

    def crashed(reason, line, statement):
        frame = [f'  File "/sweeps/runs/{draws.random()}/work/env.py", line {line}, in step', f"    {statement}"]
        lines = ["Traceback (most recent call last):", *frame, reason.removeprefix("out of memory: ")]
        return {"outcome": Outcome.CRASHED, "reason": reason, "last_lines": lines}

    tried = [drawn() for _ in range(20)]
    runs = [(RunPlan({}, 0, Role.DEFAULTS), trained(1180.25))]
    runs += [(RunPlan(params, 0), trained(1000 + 250 * params[TRACKING])) for params in tried]
    runs.append((RunPlan(drawn(), 0), trained(-3e6, outcome=Outcome.STOPPED, cause=Cause.PRUNER, reason="far behind")))
    sizes = [("2.00 GiB", "1.2 GiB", "9 MiB"), ("20.00 MiB", "3 MiB", "1 GiB"), ("1 GiB", "0 bytes", "7.5 KiB")]
    for line, each in enumerate([*sizes, ("512.00 MiB", "88 MiB", "3 MiB")]):
        runs.append((RunPlan(drawn(), 0), crashed(OUT_OF_MEMORY.format(*each), line, f"layer{line}(x)")))
    runs.append((RunPlan(drawn(), 0), crashed("AssertionError", 80, "assert torch.isfinite(obs).all()")))
    runs.append((RunPlan(drawn(), 0), crashed("AssertionError", 95, "assert batch % minibatch == 0")))
    winner = drawn() | {
        TRACKING: 1.99876543210123,
        "env.rewards.feet_air_time.weight": 0.001,
        "env.terrain": TERRAINS[3],
    }
    runs.append((RunPlan(winner, 0), trained(1612.5)))
    for seed in (1, 2):
        runs.append((RunPlan(winner, seed, Role.CONFIRM), trained(1600.5 + seed)))
        runs.append((RunPlan({}, seed, Role.CONFIRM), trained(1170.5 + seed)))
    return record(folder, sweep, runs)
