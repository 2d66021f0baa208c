"""`term/NAME`, `task_reward` and `survival`, against a trainer whose true terms are known."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isaac_tune import ConfigError, Sweep
from isaac_tune.run.curve_reader import CurveReader
from isaac_tune.run.spec import RunSpec
from isaac_tune.store.paths import RunFolder
from isaac_tune.trainers.arguments import Arguments
from isaac_tune.trainers.resolution import resolve
from tests.support.helpers import ENERGY, ledger_entries, reward_trainer
from tests.support.reward_trainer import OWN, SECONDS, true_terms
from tests.support.trainer_kit import Log, scalar_record

THRIFT = "env.curriculum.thrift.params.weight"


def own_reward(energy, lived=1.0, own=OWN):
    terms = true_terms(OWN | {"energy": energy})
    return sum(own[name] * terms[name] for name in own) * lived * SECONDS


@pytest.mark.parametrize("library", ["rsl_rl", "skrl", "rl_games"])
def test_runs_with_other_weights_are_scored_under_the_tasks_own(reward_sweep, library):
    result = reward_sweep({ENERGY: {"choice": [-0.005, -0.15]}, "task.lived": 0.5}, library, slots=1)
    assert result.metric == "task_reward"
    assert [run.score for run in result.runs] == pytest.approx([own_reward(-0.005, 0.5), own_reward(-0.15, 0.5)])
    assert [run.metrics["term/energy"] for run in result.runs] == pytest.approx([8 / 0.101, 8 / 3.001])
    assert [run.metrics["survival"] for run in result.runs] == pytest.approx([0.5, 0.5])
    assert result.best.params == {ENERGY: -0.15}


def test_task_reward_of_a_sweep_over_other_keys_is_the_logged_reward(reward_sweep):
    (run,) = reward_sweep({"agent.gamma": {"choice": [0.99]}}).runs
    assert run.metrics["task_reward"] == pytest.approx(run.score) == pytest.approx(own_reward(-0.05))
    assert "term/success_rate" not in run.metrics


def test_own_weights_cost_one_short_start_that_leaves_nothing(reward_sweep, ledger, project):
    reward_sweep({ENERGY: {"choice": [-0.1, -0.2, -0.3]}, "task.ledger": str(ledger)}, slots=1)
    starts = [" ".join(entry["argv"]) for entry in ledger_entries(ledger, "start")]
    assert [ENERGY in start for start in starts] == [False, True, True, True]
    assert not (project / "out/runs/0001/probe").exists()


def test_crash_before_the_own_weights_are_read_is_that_runs_crash(reward_sweep, project):
    mark = project.parent / "mark"
    script = f'[ -e {mark} ] && exec "$@"; touch {mark}; echo "RuntimeError: no luck"; exit 1'
    result = reward_sweep(
        {ENERGY: {"choice": [-0.1, -0.2]}}, command=["sh", "-c", script, "sh", *reward_trainer()], slots=1
    )
    assert [run.outcome for run in result.runs] == ["crashed", "completed"]
    assert "no luck" in (result.runs[0].dir / "output.log").read_text()


def test_term_that_the_task_has_switched_off_can_be_searched_from_a_tiny_weight(reward_sweep):
    key = "env.rewards.success_rate.weight"
    settings = {"require": "{term/success_rate} < 1", "strategy": "auto", "num_samples": 2}
    with pytest.raises(ConfigError, match="give it that weight in `default_values`"):
        reward_sweep({key: {"loguniform": [-1, -0.01]}}, slots=1, **settings)
    assert reward_sweep({key: {"loguniform": [-1, -0.01]}}, default_values={key: -1e-9}, **settings).best


def test_fixed_weight_counts_as_the_tasks_own(reward_sweep):
    (run,) = reward_sweep({ENERGY: {"choice": [-0.1]}, "env.rewards.alive.weight": 2.0}).runs
    assert run.score == pytest.approx(own_reward(-0.1, own=OWN | {"alive": 2.0}))


@pytest.mark.parametrize(("habit", "lived"), [({}, 0.5), ({"task.no_alive": 1}, 0.8)])
def test_term_that_counts_life_wins_over_the_length_which_lags(reward_sweep, habit, lived):
    (run,) = reward_sweep({ENERGY: {"choice": [-0.05]}, "task.lived": 0.5, "task.logged_length": 80.0} | habit).runs
    assert run.metrics["survival"] == pytest.approx(lived)


def test_direct_task_needs_the_key_of_a_weight_that_is_not_named_for_its_term(reward_sweep):
    space = {"env.power_reward_scale": {"choice": [-0.15]}, "task.direct": 1}
    with pytest.raises(ConfigError, match=r"weight_of: \{TERM: env.power_reward_scale\}.*known weight: energy"):
        reward_sweep(space)
    (run,) = reward_sweep(space, trainer={"rewards": {"weight_of": {"energy": "env.power_reward_scale"}}}).runs
    assert (run.score, run.metrics["term/energy"]) == pytest.approx((own_reward(-0.15), 8 / 3.001))


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({ENERGY: {"choice": [0, -0.1]}}, "tiny weight"),
        ({ENERGY: {"uniform": [-0.2, 0.0], "step": 0.1}}, "tiny weight"),
        ({"env.rewards.energy": {"choice": [None]}}, "tiny weight"),
        ({ENERGY: {"choice": [-0.1]}, "env.rewards.progress.params.std": {"choice": [1, 2]}}, "no term's weight"),
    ],
)
def test_sweep_whose_runs_would_not_compare_is_refused_at_load(space, message):
    with pytest.raises(ConfigError, match=message):
        Sweep(command=reward_trainer(), hydra_args=space)
    assert Sweep(command=reward_trainer(), hydra_args=space, metric="Metrics/success_rate")


def test_variant_without_a_term_is_refused_and_one_with_a_tiny_weight_is_measured(reward_sweep):
    with pytest.raises(ConfigError, match="tiny weight"):
        reward_sweep({}, variants={"all": {}, "none": {ENERGY: 0.0}})
    result = reward_sweep({}, variants={"all": {}, "none": {ENERGY: -1e-9}}, slots=1)
    assert [run.score for run in result.runs] == pytest.approx([own_reward(-0.05), own_reward(-1e-9)], rel=1e-4)


def test_derived_weight_of_zero_fails_its_run_alone(reward_sweep):
    result = reward_sweep({ENERGY: {"expr": "-0.1 * on"}}, variables={"on": {"choice": [1, 0]}}, slots=1)
    assert [run.outcome for run in result.runs] == ["completed", "no_logs"]
    assert "tiny weight" in result.runs[1].reason


def test_library_without_terms_is_refused_at_load():
    with pytest.raises(ConfigError, match="sb3 logs no reward terms"):
        Sweep(command=reward_trainer("sb3"), hydra_args={ENERGY: {"choice": [-0.1, -0.2]}})


@pytest.mark.parametrize(
    ("habit", "require", "message"),
    [
        ({"task.no_terms": 1}, [], "no reward term was logged as Episode_Reward/NAME"),
        ({}, ["{term/enrgy} < 1"], "no term enrgy.*Did you mean 'energy'"),
        ({}, ["{term/success_rate} > 0"], "its weight is 0"),
        ({"env.rewards.action_rate": None}, ["{term/action_rate} < 1"], "or the term is removed"),
        ({"task.curriculum": 300}, [], f"the curriculum thrift replaces it. Search {THRIFT} instead"),
    ],
)
def test_first_run_stops_a_sweep_whose_terms_cannot_be_had(reward_sweep, ledger, habit, require, message):
    space = {ENERGY: {"choice": [-0.1, -0.2, -0.3]}, "task.ledger": str(ledger)} | habit
    with pytest.raises(ConfigError, match=message):
        reward_sweep(space, require=require, slots=1)
    assert len(ledger_entries(ledger, "start")) == 2  # the probe, and one run


def test_bound_with_a_typo_does_not_void_runs_that_have_completed(reward_sweep):
    reward_sweep({ENERGY: {"choice": [-0.1]}})
    result = reward_sweep({ENERGY: {"choice": [-0.1, -0.2]}}, require="{term/enrgy} < 1")
    assert [run.outcome for run in result.runs] == ["completed", "completed"]
    assert reward_sweep({ENERGY: {"choice": [-0.1, -0.2]}}).best.run_id == "0001"


def test_weight_that_a_curriculum_sets_is_divided_out_and_can_be_searched(reward_sweep):
    (run,) = reward_sweep({THRIFT: {"choice": [-0.1]}, "task.curriculum": 300}).runs
    assert run.metrics["term/energy"] == pytest.approx(8 / 2.001)
    assert run.score == pytest.approx(own_reward(-0.1, own=OWN | {"energy": -0.2}))


def test_curriculum_that_the_run_never_reaches_leaves_the_weight_to_the_search(reward_sweep):
    (run,) = reward_sweep({ENERGY: {"choice": [-0.1]}, "task.curriculum": 5000}).runs
    assert run.score == pytest.approx(own_reward(-0.1))
    with pytest.raises(ConfigError, match="ends before that curriculum acts"):
        reward_sweep({THRIFT: {"choice": [-0.1]}, "task.curriculum": 5000}, folder="other")


def test_curriculum_whose_weight_is_not_logged_gives_no_term_but_the_other_weights_can_be_searched(reward_sweep):
    space = {"env.rewards.action_rate.weight": {"choice": [-0.01]}, "task.curriculum": 300}
    (run,) = reward_sweep(space, "skrl").runs
    assert "term/energy" not in run.metrics
    assert run.score == pytest.approx(own_reward(-0.2, own=OWN | {"energy": -0.2}))
    with pytest.raises(ConfigError, match="that weight is not logged"):
        reward_sweep({THRIFT: {"choice": [-0.1]}, "task.curriculum": 300}, "skrl", folder="other")


@pytest.mark.parametrize(
    ("logged_as", "is_weighted", "logged"),
    [("episode_sum", True, "w * 3 * 50"), ("step_mean", True, "w * 3"), ("step_mean", False, "3")],
)
def test_own_trainer_that_dumps_nothing_describes_its_terms_in_its_profile(
    script_sweep, logged_as, is_weighted, logged
):
    source = f"""
        w, log = arg("--w_effort", "-0.5"), Log()
        for step in range(10):
            log.scalar(step, {logged}, "reward/effort")
            log.scalar(step, 50, "episode/steps")
    """
    rewards = {"terms": "reward/{name}", "weights": "--w_{name}", "own_weights": {"--w_effort": -0.5}}
    rewards |= {"logged_as": logged_as, "is_weighted": is_weighted, "episode_length": "episode/steps"}
    settings = {"runner_args": {"--w_effort": {"choice": [-2.0]}}, "trainer": {"rewards": rewards}, "metric": None}
    (run,) = script_sweep(source, {}, **settings).runs
    assert (run.metrics["term/effort"], run.score) == pytest.approx((3, -0.5 * 3 * 50))


def test_trainers_own_tag_named_task_reward_is_left_alone(script_sweep):
    source = """
        log = Log()
        for step in range(10):
            log.scalar(step, 1.0, "Episode_Reward/alive")
            log.scalar(step, x, "task_reward")
    """
    assert script_sweep(source, {"x": {"choice": [7]}}, metric="task_reward").best.score == 7


@settings(max_examples=25)
@given(st.permutations(["reward/a", "reward/b", "length", "loss"]), st.lists(st.integers(1, 120), max_size=12))
def test_curve_is_the_same_in_any_order_of_tags_and_wherever_a_read_falls(tmp_path_factory, order, chunks):
    folder = RunFolder(tmp_path_factory.mktemp("run"))
    rewards = {"terms": "reward/{name}", "logged_as": "episode_sum", "episode_length": "length"}
    rewards |= {"weights": "w.{name}", "own_weights": {"w.a": 2.0, "w.b": -1.0}}
    spec = RunSpec(Arguments(), folder, folder.root, resolve([], {"rewards": rewards}), metric="term/a")
    records = []
    for step in range(6):
        values = {"reward/a": 2.0 * (step + 1) * (10 + step), "reward/b": -1.0, "length": 10 + step, "loss": 0}
        records += [scalar_record(tag, step, values[tag]) for tag in order]
    data, log, reader = b"".join(records), Log(str(folder.work)), CurveReader(spec)
    reader.follow([folder.work / log.path])
    for size in chunks:
        log.write(data[:size])
        data = data[size:]
        reader.read()
    log.write(data)
    reader.read(final=True)
    assert (list(reader.curve.steps), list(reader.curve.values)) == (list(range(6)), pytest.approx([1, 2, 3, 4, 5, 6]))
