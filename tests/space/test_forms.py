import ast
import json
import math
import statistics

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given
from hypothesis import strategies as st

from isaac_tune import ConfigError, Sweep
from isaac_tune.config.advice import advice_on
from isaac_tune.config.sweep import resolved
from isaac_tune.space.syntax import parse_entry
from isaac_tune.store.records import decode_sweep, encode_sweep
from tests.support.plans import lines_of, plans_of

SCHEDULES = {
    "schedule": {"choice": ["adaptive", "fixed"]},
    "kl": {"uniform": [0, 1], "when": "schedule == 'adaptive'"},
    "rate": {"uniform": [0, 1], "when": "schedule == 'fixed'"},
}


def grid(**settings):
    return lines_of(Sweep(command="train", strategy="grid", **settings))


@pytest.mark.parametrize("strategy", ["auto", "tpe", "random"])
def test_inactive_values_are_neither_sent_nor_shown(strategy):
    sweep = Sweep(command="train", hydra_args=SCHEDULES, strategy=strategy, run_defaults=False)
    plans = plans_of(sweep, 20)
    assert {tuple(params) for params, _ in plans} == {("schedule", "kl"), ("schedule", "rate")}
    assert all([word.partition("=")[0] for word in call.arguments.words[1:]] == list(params) for params, call in plans)


@pytest.mark.parametrize("strategy", ["auto", "tpe"])
def test_sampler_learns_inside_the_better_branch(strategy):
    sweep = Sweep(command="train", hydra_args=SCHEDULES, strategy=strategy, run_defaults=False, num_samples=50)
    late = [params for params, _ in plans_of(sweep, 40, lambda params: -abs(params.get("rate", 9) - 0.7))[20:]]
    assert sum(abs(params.get("rate", 9) - 0.7) < 0.15 for params in late) >= 10  # chance would give 3


def test_grid_runs_each_branch_once_and_drops_what_only_an_inactive_entry_needs():
    sweep = Sweep(
        command="train",
        strategy="grid",
        variables={"m": {"choice": [1, 2]}},
        hydra_args={
            "opt": {"choice": ["sgd", "adam"]},
            "momentum": {"expr": "m / 10", "when": "opt == 'sgd'"},
            "nesterov": {"value": True, "when": "momentum > 0.1"},
        },
        constraints=["momentum < 1"],
    )
    assert lines_of(sweep) == ["opt=sgd momentum=0.1", "opt=sgd momentum=0.2 nesterov=True", "opt=adam"]
    assert plans_of(sweep, 3)[2][0] == {"opt": "adam"}


def test_condition_on_fixed_values_holds_for_the_defaults_too():
    entries = {"opt": "sgd", "a": {"value": 1, "when": "opt == 'sgd'"}, "b": {"int": [1, 9], "when": "opt != 'sgd'"}}
    assert lines_of(Sweep(command="train", hydra_args=entries)) == ["opt=sgd a=1"]


@pytest.mark.parametrize(
    ("entry", "values"),
    [
        ([0.2, {"choice": [1, 2]}], ["[0.2,1]", "[0.2,2]"]),
        ([[{"int": [1, 2]}], {"value": 1}], ["[[1],{value:1}]", "[[2],{value:1}]"]),
        ([8, {"choice": [1, 2], "when": "false"}], ["[8]"]),
        ({"choice": [0, {"int": [5, 6]}, None]}, ["0", "5", "6", "null"]),
        ({"scale": [1, {"a": 10}], "by": {"choice": [0.5, 2]}}, ["[0.5,{a:5.0}]", "[2.0,{a:20.0}]"]),
        ({".*_hip": 1, ".*_knee": {"int": [2, 3]}}, ["{.*_hip:1,.*_knee:2}", "{.*_hip:1,.*_knee:3}"]),
    ],
)
def test_search_inside_a_value(entry, values):
    assert [line.partition("=")[2] for line in grid(hydra_args={"x": entry})] == values


@given(st.text(".*+?|()[]_-ab1\\$:, ", min_size=1, max_size=12).filter(lambda key: key == key.strip()))
def test_pattern_reaches_hydra_and_isaac_lab_as_it_was_typed(pattern):
    entry = {"stiffness": {"value": {f".*{pattern}": 2.0}}}
    (word,) = resolved(Sweep(command="train", hydra_args=entry)).arguments({}).words[1:]
    assert OverridesParser.create().parse_override(word).value() == {f".*{pattern}": 2.0}
    word = resolved(Sweep(command="isaaclab train --rl_library skrl", hydra_args=entry)).arguments({}).words[-1]
    assert ast.literal_eval(word.removeprefix("stiffness=")) == {f".*{pattern}": 2.0}


def test_pattern_that_hydra_cannot_take_names_the_way_out():
    with pytest.raises(ConfigError, match="verbatim"):
        Sweep(command="train", hydra_args={"stiffness": {"choice": [{"^knee": 1}]}})


def test_template_fills_in_values_and_leaves_other_braces():
    text = {"template": '{"g": {g:.2f}, "id": "{{g}}", "at": "${now}"}'}
    assert grid(variables={"g": {"choice": [0.5]}}, runner_args={"--x": text}) == [
        '--x {"g": 0.50, "id": "{g}", "at": "${now}"}'
    ]
    with pytest.raises(ConfigError, match="Did you mean 'gamma'"):
        Sweep(command="train", variables={"gamma": 1}, runner_args={"--x": {"template": "g:{gama}"}})


def test_configurations_that_the_trainer_cannot_tell_apart_are_one():
    entries = {"variables": {"a": {"int": [1, 4]}}, "runner_args": {"--n": {"expr": "a // 3"}}}
    assert grid(**entries) == ["--n 0", "--n 1"]
    assert grid(runner_args={"--n": {"choice": [1, "1", None, False]}}) == ["--n 1", ""]
    assert len(grid(**entries, env={"A": {"expr": "a % 2"}})) == 4
    assert len(grid(**entries, files={"a.txt": {"template": "{a}"}})) == 4


@pytest.mark.parametrize(
    ("form", "transform", "mean", "deviation"),
    [
        ({"normal": [5, 2]}, float, 5, 2),
        ({"lognormal": [-7, 0.5]}, math.log, -7, 0.5),
        ({"betavariate": [2, 6]}, float, 0.25, math.sqrt(12 / (64 * 9))),
        ({"choice": [0, 1], "weights": [1, 3]}, float, 0.75, math.sqrt(3) / 4),
        ({"uniform": [0, 2], "round_to": 1}, float, 1, math.sqrt(0.5)),
    ],
)
def test_distribution_has_its_mean_and_deviation(form, transform, mean, deviation):
    values = [transform(parse_entry(form).from_unit((index + 0.5) / 2000)) for index in range(2000)]
    assert (statistics.mean(values), statistics.stdev(values)) == pytest.approx((mean, deviation), rel=0.02)


def test_random_ignores_the_scores_and_repeats_with_its_seed():
    sweep = Sweep(command="train", hydra_args={"x": {"uniform": [0, 1]}}, strategy="random")
    rising, falling = (plans_of(sweep, 99, lambda params, sign=sign: sign * params["x"]) for sign in (1, -1))
    assert rising == falling
    assert len({params["x"] for params, _ in rising}) == 40


@pytest.mark.parametrize(
    ("value", "sent", "spelling"),
    [
        ("0.1,0.2", "x='0.1,0.2'", "{choice: [0.1, 0.2]}"),
        ("choice(elu, 'a b')", "x=\"choice(elu, 'a b')\"", "{choice: [elu, a b]}"),
        ("range(2,10,2)", "x='range(2,10,2)'", "{int: [2, 8], step: 2}"),
        ("range(0,1,0.25)", "x='range(0,1,0.25)'", "{uniform: [0.0, 0.75], step: 0.25}"),
        ("interval(1, 5)", "x='interval(1, 5)'", "{uniform: [1.0, 5.0]}"),
        ("int(interval(1,5))", "x='int(interval(1,5))'", "{int: [1, 5]}"),
        ("tag(log,interval(1e-4,0.1))", "x='tag(log,interval(1e-4,0.1))'", "{loguniform: [0.0001, 0.1]}"),
        ("tune.uniform(0, 1)", "x='tune.uniform(0, 1)'", "{uniform: [0, 1]}"),
        ("gamma:{g}", "x='gamma:{g}'", "{template: 'gamma:{g}'}"),
        ("$HOME/data", "x='$HOME/data'", "$HOME is not expanded"),
        ([{"min": 0, "max": 1}], "++x=[{min:0,max:1}]", "{uniform: [low, high]}"),
    ],
)
def test_text_that_looks_like_a_search_is_sent_unchanged_with_a_warning(tmp_path, value, sent, spelling):
    def sweep(entry):
        return Sweep(command="train", variables={"g": {"int": [1, 2]}}, hydra_args={"x": entry})

    (warning,) = advice_on(resolved(sweep(value)), tmp_path)
    assert (resolved(sweep(value)).arguments({}).words[1:], spelling in warning) == ([sent], True), warning
    assert advice_on(resolved(sweep({"value": value})), tmp_path) == []


@pytest.mark.parametrize(
    "value", ["hello, dear world", "{other}", "${agent.seed}", {"template": "plain"}, {"scale": 2}]
)
def test_ordinary_value_gets_no_warning(tmp_path, value):
    sweep = Sweep(command="train --gpus 0,1", hydra_args={"x": value, "y": {"int": [1, 2]}, "presets": "a,b"})
    assert (advice_on(resolved(sweep), tmp_path), resolved(sweep).space.fixed["x"]) == ([], value)


def test_sweep_syntax_in_the_command_gets_a_warning(tmp_path):
    warnings = advice_on(
        resolved(Sweep(command="python train.py -m lr=0.1,0.2", hydra_args={"y": {"int": [1, 2]}})), tmp_path
    )
    assert ["{choice: [0.1, 0.2]}" in warning for warning in warnings] == [True]


LEAVES = st.sampled_from(
    [
        1,
        "a",
        None,
        {"choice": [1, 2]},
        {"uniform": [0, 1]},
        {"expr": "v + 1"},
        {"template": "t{v}"},
        {"value": {"a": 1}},
        {"int": [1, 5], "when": "v > 1"},
        {"scale": [1, 2], "by": {"normal": [1, 0.1]}},
    ]
)
TREES = st.recursive(
    LEAVES,
    lambda inner: (
        st.lists(inner, min_size=1, max_size=3)
        | st.dictionaries(st.sampled_from(["p", "q", ".*r"]), inner, min_size=1)
        | st.lists(inner, min_size=1, max_size=3).map(lambda options: {"choice": options})
    ),
    max_leaves=5,
)


@given(TREES, st.sampled_from([("runner_args", "--x"), ("hydra_args", "x")]))
def test_journal_alone_gives_the_same_arguments(tree, place):
    sweep = Sweep(command="train", strategy="random", variables={"v": {"int": [1, 2]}}, **{place[0]: {place[1]: tree}})
    recorded = decode_sweep(json.loads(json.dumps(encode_sweep(resolved(sweep)))))
    for params, call in plans_of(sweep, 3):
        assert recorded.call(json.loads(json.dumps(params))) == call
        assert "uniform" not in " ".join(call.arguments.words)


@given(st.floats(1e-9, 1e3), st.floats(1.5, 1e4), st.floats(0, 1), st.booleans())
def test_log_range_below_zero_mirrors_the_one_above(small, factor, unit, is_smaller_first):
    above = parse_entry({"loguniform": [small, small * factor]})
    below = parse_entry({"loguniform": [-small, -small * factor][:: 1 if is_smaller_first else -1]})
    value = below.from_unit(unit)
    assert value == pytest.approx(-above.from_unit(1 - unit), rel=1e-4)
    assert below.to_unit(value) == pytest.approx(unit, abs=1e-4)
    assert (below.to_open_unit(-small * factor * 2) < 0, below.to_open_unit(0.0) > 1) == (True, True)


@pytest.mark.parametrize("bounds", [[-1, 1], [-1, 0], [0, 1]])
def test_log_range_cannot_hold_zero(bounds):
    with pytest.raises(ConfigError, match="both above 0 or both below"):
        parse_entry({"loguniform": bounds})
