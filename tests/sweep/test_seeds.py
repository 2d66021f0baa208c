import pytest

from isaac_tune import ConfigError, Sweep
from tests.support import helpers

SOURCE = "Log().curve([x + 10 * (arg('--seed', arg('seed')) == 7 and x == 1) - 9 * (x == 1)])"
TWO = {"x": {"choice": [1, 2]}}


@pytest.mark.parametrize("strategy", ["auto", "grid"])
@pytest.mark.parametrize(
    "settings",
    [
        {"runner_args": {"--seed": {"choice": [3, 7, 5]}}},
        {"hydra_args": TWO | {"seed": {"choice": [3, 7, 5]}}},
        {"seeds": [3, 7, 5], "seed_arg": "--seed"},
    ],
)
def test_listed_seeds_are_the_ones_to_repeat_on(script_sweep, settings, strategy):
    result = script_sweep(SOURCE, **{"hydra_args": TWO, "strategy": strategy} | settings)
    assert [run.seed for run in result.runs] == [3, 7, 5] * 2
    assert (result.best.params, result.best.scores) == ({"x": 2}, [2, 2, 2])


def test_wide_range_of_seeds_is_not_optimised(script_sweep):
    result = script_sweep(SOURCE, TWO, runner_args={"--seed": {"int": [0, 10_000]}})
    assert [(run.params, run.seed is not None) for run in result.runs] == [({"x": 1}, True), ({"x": 2}, True)]


def test_folder_in_which_seeds_were_searched_keeps_that_meaning(script_sweep, monkeypatch):
    settings = {"runner_args": {"--seed": {"choice": [3, 7]}}}
    with monkeypatch.context() as patch:
        patch.setattr("isaac_tune.config.resolve._with_listed_seeds", lambda sweep, searched: sweep)  # as 0.1 did
        script_sweep(SOURCE, TWO, num_samples=2, **settings)
    result = script_sweep(SOURCE, TWO, **settings)
    assert [(run.params["--seed"], run.params["x"]) for run in result.runs] == [(3, 1), (3, 2), (7, 1), (7, 2)]


def test_seeds_need_a_way_to_pass_them():
    with pytest.raises(ConfigError, match="Set seed_arg"):
        Sweep(command=helpers.FAKE_TRAINER, seeds=[1, 2])
