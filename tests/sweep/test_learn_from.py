import random
import shutil
from statistics import mean

import numpy as np
import pytest

from isaac_tune import ConfigError, Sweep
from isaac_tune.config.sweep import resolved
from isaac_tune.model import WarmStart
from isaac_tune.search.samplers.encoding import SpaceEncoder
from isaac_tune.search.samplers.guidance import Guidance
from tests.support.simulation import simulate

pytestmark = pytest.mark.in_memory

SPACE = {key: {"uniform": [0, 1]} for key in "abcd"}
RANGE = {"x": {"uniform": [0, 10]}}


def score(params, peak):
    return -sum((params[key] - peak) ** 2 for key in SPACE)


def guide_to(peak, seed):
    rng = random.Random(seed)
    points = sorted(({key: rng.random() for key in SPACE} for _ in range(25)), key=lambda point: score(point, peak))
    return WarmStart("earlier", points, list(np.linspace(-2, 2, 25)))


def regret(peak, budget, strategy):
    """Of a sweep whose own peak is at 0.8, over the seeds of the sweep."""
    found = []
    for seed in range(24):
        settings = {"num_samples": budget, "strategy": strategy, "run_defaults": False}
        state = simulate(
            lambda plan: score(plan.params, 0.8),
            SPACE,
            seed,
            warm_starts=[guide_to(peak, seed)] if peak else (),
            **settings,
        )
        found.append(-max(run.score for run in state.runs.values()))
    return mean(found)


@pytest.mark.parametrize("strategy", ["auto", "tpe"])
def test_earlier_sweep_of_a_like_task_helps_a_small_budget(strategy):
    assert regret(0.7, 6, strategy) < 0.6 * regret(None, 6, strategy)


def test_misleading_sweep_costs_little():
    assert regret(0.1, 20, "auto") < 1.5 * regret(None, 20, "auto")


@pytest.mark.parametrize(("peak", "has_a_say"), [(0.1, False), (0.8, True)])
def test_guide_that_ranks_the_sweeps_own_runs_wrongly_has_no_say(peak, has_a_say):
    encoder = SpaceEncoder(resolved(Sweep(command="train", hydra_args=SPACE)).space)
    tried = np.repeat([[0.1], [0.3], [0.5], [0.7]], 4, axis=1)
    scores = np.array([score(encoder.point(units), 0.8) for units in tried])
    assert Guidance(encoder, [guide_to(peak, 0)], None).bonus(tried, tried, scores).any() == has_a_say


def test_earlier_best_is_tried_first_never_wins_and_outlives_its_folder(sweep, project):
    sweep({"x": {"choice": [2.5, 7.5, 1.5]}, "steps": 3}, folder="earlier")
    settings = {"strategy": "auto", "learn_from": "earlier", "slots": 1}
    space = RANGE | {"peak": 2}
    sweep(space, num_samples=1, **settings)
    shutil.rmtree(project / "earlier")
    result = sweep(space, num_samples=2, **settings)
    assert ([run.params for run in result.runs], result.best.score) == ([{}, {"x": 7.5}], 0)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"learn_from": "nowhere"}, "is not a folder"),
        ({"learn_from": "out"}, "own folder"),
        ({"learn_from": "earlier"}, "searched none of this sweep's keys"),
        ({"learn_from": "earlier", "strategy": "random"}, "random has none"),
    ],
)
def test_mistake_is_refused_before_anything_is_made(sweep, project, settings, said):
    sweep({"peak": {"choice": [1]}}, folder="earlier")
    with pytest.raises(ConfigError, match=said):
        sweep(RANGE, **{"strategy": "auto"} | settings)
    assert not (project / "out").exists()
