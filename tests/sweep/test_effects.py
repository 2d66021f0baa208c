"""Whether a score was made by the run's own values and its own training."""

import sys

import pytest

from isaac_tune import ConfigError, Sweep, read_result
from isaac_tune.config.sweep import resolved
from tests.support.helpers import SUPPORT, write_files

THREE = {"x": {"choice": [1, 2, 3]}}
SIX = {"x": {"choice": [1, 2, 3, 4, 5, 6]}}
RESUMES_ITSELF = """
    os.makedirs("checkpoints", exist_ok=True)
    trained, y = eval(open("checkpoints/last.pt").read()) if os.path.exists("checkpoints/last.pt") else (0, x)
    log = Log("checkpoints")
    for trained in range(trained + 1, 21): log.scalar(trained, y * trained)
    log.scalar(20, y * trained)
    open("checkpoints/last.pt", "w").write(repr((trained, y)))
"""


def test_equal_curves_stop_the_sweep_at_the_third_and_the_mended_sweep_starts_afresh(script_sweep):
    source = (
        "log = Log()\nfor step in range(9): log.scalar(step, {} * step); log.scalar(step, time.time() % 9, 'Perf/fps')"
    )
    with pytest.raises(ConfigError, match=r"(?s)the very same results.*runner_args"):
        script_sweep(source.format(1), SIX)
    assert (len(read_result("out").runs), read_result("out").best) == (3, None)
    assert script_sweep(source.format("x"), SIX).best.score == 48


@pytest.mark.parametrize(
    "source", ["Log().curve([0] * 9)", "log = Log(); log.curve(range(9)); log.curve([x] * 9, 'loss')"]
)
def test_flat_curve_or_a_difference_in_another_tag_is_no_such_sign(script_sweep, source):
    result = script_sweep(source, SIX)
    assert (result.state, len(result.runs)) == ("finished", 6)


def test_one_key_without_effect_is_only_named(script_sweep):
    arguments = {"x": {"choice": [1, 2]}, "unused": {"choice": [1, 2, 3]}}
    result = script_sweep("Log().curve([x * step for step in range(9)])", arguments)
    assert (len(result.runs), result.best.params["x"]) == (6, 2)
    assert [warning.split(":")[0] for warning in result.warnings] == ["unused had no effect"]


def test_old_weights_stop_the_sweep_at_its_first_run_and_the_named_line_mends_it(script_sweep, project):
    write_files(project, {"checkpoints/last.pt": "(20, 9)"})
    with pytest.raises(ConfigError, match=r"trained nothing.*private_dirs: \[checkpoints\]"):
        script_sweep(RESUMES_ITSELF, THREE, score="last")
    assert len(read_result("out").runs) == 1
    result = script_sweep(RESUMES_ITSELF, THREE, score="last", private_dirs=["checkpoints"])
    assert [run.score for run in result.runs] == [20, 40, 60]


def test_trainer_that_logs_only_at_its_end_beside_an_old_model_is_sound(script_sweep, project):
    write_files(project, {"models/old.pt": "9"})
    result = script_sweep("Log().scalar(1000, x); open('models/new.pt', 'w').write(str(x))", THREE)
    assert (result.best.score, result.warnings) == (3, [])


@pytest.mark.parametrize("words", [[], ["{checkpoint_dir}", "{checkpoint_name}"]], ids=["finds-it", "is-told"])
def test_evaluation_scores_the_runs_own_policy_and_never_an_old_one(script_sweep, project, words):
    evaluation = (
        "import sys; print('{\"success\": %s}' % open('/'.join(sys.argv[1:]) or 'models/walk/model_9.pt').read())"
    )
    write_files(project, {"models/walk/model_9.pt": "99", "evaluate.py": evaluation})
    source = "Log().curve([x] * 10); open('models/walk/model_9.pt', 'w').write(str(x))"
    evaluate = {"command": [sys.executable, "evaluate.py", *words], "metric": "success"}
    assert [run.score for run in script_sweep(source, THREE, evaluate=evaluate).runs] == [1, 2, 3]


def test_file_of_values_keeps_its_place_in_hydras_configuration(script_sweep, project):
    files = {
        "conf/config.yaml": "defaults: [_self_, exp: walk]\nlr: 1",
        "conf/exp/walk.yaml": "# @package _global_\nlr: 5",
    }
    write_files(project, files)
    source = """
        import hydra
        hydra.main("conf", "config", None)(lambda config: Log().curve([config.lr] * 5))()
    """
    result = script_sweep(source, {}, files={"conf/exp/walk.yaml": {"lr": {"choice": [2, 3]}}})
    assert [run.score for run in result.runs] == [2, 3]


def test_wandb_values_are_found_from_any_folder(script_sweep):
    source = "log = Log(os.path.abspath('logs')); os.chdir('/'); log.curve(['value: 2' in open(os.environ['WANDB_SWEEP_PARAM_PATH']).read()] * 3)"
    result = script_sweep(source, {"x": {"choice": [1, 2]}}, trainer={"arguments": "wandb"})
    assert [run.score for run in result.runs] == [0, 1]


@pytest.mark.parametrize(("section", "key"), [("hydra_args", "SEED"), ("runner_args", "--train.seed"), ("env", "SEED")])
def test_searched_seed_is_a_seed_however_it_is_written(section, key):
    sweep = Sweep(command="train", variables=THREE, **{section: {key: {"choice": [4, 5]}}})
    assert (resolved(sweep).seeds, list(resolved(sweep).space.dimensions)) == ([4, 5], ["x"])
    call = resolved(sweep).call({"x": 1}, seed=5)
    assert "5" in " ".join([*call.arguments.words, *call.env.values()])


def test_run_dir_is_the_runs_own_in_a_variable_too(script_sweep, project):
    script_sweep("Log(os.environ['OUT']).curve([x] * 3)", THREE, env={"PYTHONPATH": str(SUPPORT), "OUT": "{run_dir}/o"})
    assert [path.parts[-4] for path in sorted(project.glob("out/runs/*/work/o/events*"))] == ["0001", "0002", "0003"]


def test_runs_with_folders_of_their_own_under_one_root_keep_their_own_checkpoints(script_sweep, tmp_path):
    source = """
        folder = f"{arg('root')}/{x}"
        Log(folder).curve([x] * 5)
        if x == 2: open(f"{folder}/model.pt", "w").write("w")
        wait_for(f"{arg('root')}/2/model.pt"); time.sleep(0.2)
    """
    result = script_sweep(source, {"x": {"choice": [1, 2]}, "root": str(tmp_path / "all")}, slots=2)
    assert [run.checkpoint for run in result.runs] == [None, tmp_path / "all/2/model.pt"]
