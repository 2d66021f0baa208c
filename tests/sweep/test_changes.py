"""A sweep that changes its mind in the same folder. The fake trainer's score is its `x`."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from isaac_tune import ConfigError, Sweep, SweepFailedError, read_result
from isaac_tune.config.sweep import resolved
from isaac_tune.report.edges import wider_ranges
from isaac_tune.space.coverage import Coverage
from tests.support.helpers import FAKE_TRAINER, LAB_TRAINER, cli, ledger_entries, write_sweep

pytestmark = pytest.mark.in_memory

RATE = "agent.algorithm.learning_rate"


def choice(*values):
    return {"choice": list(values)}


def params(result):
    return [run.params for run in result.runs]


def space_of(hydra_args, **settings):
    return resolved(Sweep(command="train", hydra_args=hydra_args, **settings)).space


def test_added_grid_value_is_the_only_one_to_run(sweep, project):
    before = sweep({"x": choice(1, 2)}).runs
    after = sweep({"x": choice(3, 2, 1)})
    assert (after.runs[:2], params(after)[2:], after.best.score) == (before, [{"x": 3}], 3)


def test_dropped_value_cannot_win_keeps_its_checkpoint_and_can_come_back(sweep, project):
    sweep({"x": choice(1, 2, 9)}, slots=1)
    narrow = sweep({"x": choice(1, 2)}, keep_checkpoints="best 1")
    assert (narrow.best.score, [run.is_outside for run in narrow.runs]) == (2, [False, False, True])
    assert ("lies outside" in narrow.best.caveat, narrow.runs[2].checkpoint.is_file()) == (True, True)
    assert sweep({"x": choice(1, 2)}).best.score == 2
    wide = sweep({"x": choice(1, 2, 9)})
    assert (wide.best.score, len(wide.runs)) == (9, 3)


@pytest.mark.slow
def test_shifted_range_says_what_was_kept(project):
    write_sweep(project, {"x": {"int": [1, 3]}})
    assert cli("run", "--cfg_file", "sweep.yaml", "--output_dir", "out").stdout.count("Try {int: [1, 4]}") == 1
    write_sweep(project, {"x": {"int": [2, 3]}})
    said = cli("run", "--cfg_file", "sweep.yaml", "--output_dir", "out").stdout
    assert all(part in said for part in ("x: was", "Kept: 3 runs", "Outside of the new space: 0001", "No run is left"))
    assert "[outside of the space]" in cli("status", "out").stdout


def test_space_that_holds_no_run_and_has_no_budget_left_has_no_winner(sweep):
    sweep({"x": {"uniform": [0, 1]}}, strategy="tpe", num_samples=2)
    with pytest.raises(SweepFailedError, match="Raise the budget"):
        sweep({"x": {"uniform": [2, 3]}}, strategy="tpe", num_samples=2)
    assert read_result("out").best is None
    assert sweep({"x": {"uniform": [2, 3]}}, strategy="tpe", num_samples=3).best.run_id == "0003"


def test_fixed_key_that_becomes_searched_keeps_its_runs(sweep):
    sweep({"x": choice(1, 2), "peak": 3}, slots=1)
    result = sweep({"x": choice(1, 2), "peak": choice(2.0, 3.0)}, slots=1)
    assert params(result) == [{"x": x, "peak": peak} for peak in (3.0, 2.0) for x in (1, 2)]
    assert "peak=3" in result.runs[0].dir.joinpath("result.json").read_text()


def test_key_that_was_left_at_its_default_is_read_from_the_runs_own_dump(sweep):
    settings = {"command": LAB_TRAINER, "metric": None, "slots": 1}
    sweep({"env.vel_x": choice(1.0, 2.0)}, **settings)
    result = sweep({"env.vel_x": choice(1.0, 2.0), RATE: choice(0.001, 0.01)}, **settings)
    assert [run.params[RATE] for run in result.runs] == [0.001, 0.001, 0.01, 0.01]
    assert [run.is_outside for run in sweep({"env.vel_x": choice(1.0, 2.0), RATE: choice(0.01)}, **settings).runs] == [
        *(True, True),
        *(False, False),
    ]


def test_key_whose_default_is_not_known_leaves_the_runs_as_they_are(sweep):
    sweep({"x": choice(5, 6)}, slots=1)
    result = sweep({"x": choice(5, 6), "peak": choice(0, 1)})
    assert (len(result.runs), result.best.params) == (6, {"x": 6})


def test_defaults_that_had_a_fixed_value_become_a_tuned_run(sweep):
    settings = {"strategy": "auto", "slots": 1}
    sweep({"x": {"uniform": [0, 1]}, "peak": 3}, num_samples=2, **settings)
    result = sweep({"x": {"uniform": [0, 1]}, "peak": {"uniform": [2, 4]}}, num_samples=4, **settings)
    assert (params(result)[0], params(result)[2], result.defaults.score) == ({"peak": 3.0}, {}, 1)


def test_added_seeds_go_to_the_best_first_and_none_is_run_twice(sweep, ledger):
    space = {"x": choice(1, 3, 2), "ledger": str(ledger)}
    sweep(space, seed_arg="--seed", seeds=[7], slots=1)
    result = sweep(space, seed_arg="--seed", seeds=[5, 7], slots=1)
    started = [(entry["x"], entry["seed"]) for entry in ledger_entries(ledger, "start")]
    assert (started, result.best.scores) == ([(1, 7), (3, 7), (2, 7), (3, 5), (2, 5), (1, 5)], [3, 3])
    with pytest.raises(ConfigError, match=r"seeds: was \[5, 7\], is now \[5\]"):
        sweep(space, seed_arg="--seed", seeds=[5])


def test_interrupted_run_goes_on_if_it_is_inside_and_only_then(saving_sweep):
    with pytest.raises(SweepFailedError):  # each is given up for now, after three faults without progress
        saving_sweep({"x": choice(1, 2), "dies_at": "34_34_34_34"})
    result = saving_sweep({"x": choice(2, 3), "dies_at": "34_34_34_34"}, num_samples=1)
    assert [(run.params["x"], run.continued.step) for run in result.runs if run.outcome == "completed"] == [(2, 29)]


def test_fixed_variable_of_the_environment_cannot_become_searched(sweep):
    sweep({"x": choice(1)}, env={"LR": "1"})
    with pytest.raises(ConfigError, match="is not recorded"):
        sweep({"x": choice(1)}, env={"LR": choice("1", "2")})


GAMMA = {"gamma": {"expr": "1 - rest"}}, {"variables": {"rest": {"loguniform": [0.001, 0.05]}}}


@pytest.mark.parametrize(
    ("hydra_args", "settings", "old", "is_held"),
    [
        (*GAMMA, {"gamma": 0.99}, True),
        (*GAMMA, {"gamma": 0.9}, False),
        (*GAMMA, {"rest": 0.01, "gamma": 0.98}, False),
        ({"mu": [0.5, {"uniform": [0.6, 1]}]}, {}, {"mu": [0.5, 0.7]}, True),
        ({"mu": [0.5, {"uniform": [0.6, 1]}]}, {}, {"mu": [0.4, 0.7]}, False),
        ({"n": {"int": [2, 10], "step": 2}}, {}, {"n": 5}, False),
        ({"n": {"int": [2, 10]}}, {"constraints": ["n < 5"]}, {"n": 5}, False),
        ({"a": choice("on", "off"), "b": {"int": [1, 3], "when": "a == 'on'"}}, {}, {"a": "off", "b": 1}, False),
        ({"a": choice("on", "off"), "b": {"int": [1, 3], "when": "a == 'on'"}}, {}, {"a": "off"}, True),
    ],
)
def test_space_holds_a_configuration_only_if_it_could_have_made_it(hydra_args, settings, old, is_held):
    assert Coverage(space_of(hydra_args, **settings)).holds(old) == is_held


@given(st.lists(st.floats(0, 1), min_size=5, max_size=5))
def test_space_holds_all_of_its_own_configurations(units):
    hydra_args = GAMMA[0] | {
        "a": {"uniform": [0.1, 0.9], "step": 0.1},
        "b": {"uniform": [0.26, 1], "round_to": 0.25},
        "c": [1, {"int": [1, 9], "when": "a > 0.5"}],
        "d": {"normal": [0, 2]},
    }
    space = space_of(hydra_args, **GAMMA[1])
    assert Coverage(space).holds(space.configure(space.point_from_unit(units)))


@pytest.mark.parametrize(
    ("entry", "best", "to_try"),
    [
        ({"loguniform": [1e-4, 1e-2]}, 0.0099, "{loguniform: [0.0001, 0.1]}"),
        ({"uniform": [0.9, 0.99]}, 0.989, "{uniform: [0.9, 0.995]}"),
        ({"uniform": [0.1, 0.5]}, 0.1, "{uniform: [0.05, 0.5]}"),
        ({"int": [2, 10]}, 2, "{int: [1, 10]}"),
        ({"int": [16, 64], "step": 16}, 64, "{int: [16, 80], step: 16}"),
        (choice(64, 128, 256), 256, "{choice: [64, 128, 256, 512]}"),
        ({"uniform": [0, 0.02]}, 0.0, None),
        ({"uniform": [0.5, 1]}, 1.0, None),
        ({"int": [1, 8]}, 1, None),
        ({"uniform": [0, 1]}, 0.5, None),
    ],
)
def test_winner_at_an_edge_gets_a_range_that_makes_sense(entry, best, to_try):
    said = list(wider_ranges(space_of({"x": entry}), {"x": best}).values())
    assert [f"Try {to_try} " in line for line in said] == ([True] if to_try else []), said


def test_wider_range_keeps_its_condition():
    space = space_of({"on": choice(0, 1), "x": {"uniform": [1, 2], "when": "on == 1"}})
    assert "(keep its `when`)" in wider_ranges(space, {"on": 1, "x": 2.0})["x"]


@pytest.mark.parametrize(
    ("before", "now"),
    [
        ({"command": [*FAKE_TRAINER, "/data/walk/motion.npz"]}, {"command": [*FAKE_TRAINER, "/data/dance/motion.npz"]}),
        ({"command": [*FAKE_TRAINER, "./ppo/train.py"]}, {"command": [*FAKE_TRAINER, "./sac/train.py"]}),
        ({"metric": "Train/奖励"}, {"metric": "Train/成功率"}),
    ],
)
def test_another_path_or_tag_changes_what_a_score_means(sweep, before, now):
    arguments = {"x": choice(1), "tag": {"verbatim": before.get("metric", "reward")}}
    sweep(arguments, **before)
    with pytest.raises(ConfigError, match="holds a different sweep"):
        sweep(arguments, **now)


def test_value_that_a_variant_has_dropped_cannot_win(sweep):
    sweep({}, variants={"plain": {"x": 2}, "wide": {"x": choice(1, 5, 3)}})
    result = sweep({}, variants={"plain": {"x": 2}, "wide": {"x": choice(1, 3, 7)}}, num_samples=4)
    assert (len(result.runs), result.best.score) == (4, 3)


def test_variant_that_sets_a_key_is_not_trained_again_when_that_key_becomes_searched(sweep):
    variants = {"plain": {}, "own": {"x": 9}}
    sweep({"x": 1}, variants=variants)
    assert sorted(run.score for run in sweep({"x": choice(1, 2)}, variants=variants).runs) == [1, 2, 9]
