"""Runs whose trainer writes no TensorBoard are watched, stopped and continued like any other."""

import re
import sys

import pytest
import yaml

from isaac_tune.cli.main import main
from isaac_tune.errors import TooManyLogExtractionErrors
from tests.support.helpers import SUPPORT, outcomes, write_files, write_sweep
from tests.support.trainer_kit import TEXT_SOURCES

each_source = pytest.mark.parametrize("kind", TEXT_SOURCES)


@each_source
def test_run_that_only_prints_other_things_is_frozen(judge_script, kind):
    source = f"TextLog('{kind}').curve([1, 2, 3]); print('still here'); hang()"
    result = judge_script(source, trainer={"scalars": TEXT_SOURCES[kind]}, freeze=5)
    assert (result.outcome, result.last_step, list(result.curve.values)) == ("frozen", 2, [1, 2, 3])


@each_source
def test_preempted_run_goes_on_from_its_checkpoint_with_its_curve(saving_sweep, kind):
    result = saving_sweep({"x": 2, "dies_at": 44, "logs_to": kind}, {"scalars": TEXT_SOURCES[kind]}, score="last")
    second = result.runs[1]
    assert (outcomes(result), second.continued.step) == (["interrupted", "completed"], 39)
    assert (second.score, second.last_step, second.warnings) == (2, 99, [])
    assert result.best.checkpoint.name == "policy-99.weights"


def test_hopeless_run_is_stopped_early_by_its_csv(script_sweep):
    source = "TextLog('csv').curve([x * step for step in range(30 if x < 0 else 50)]); time.sleep(20 * (x < 0))"
    trainer = {"scalars": "progress.csv", "length": 49}
    points = [{"x": x} for x in (6, 7, 8, -1)]
    search = {"strategy": "auto", "starting_points": points, "num_samples": 5}
    result = script_sweep(source, {"x": {"int": [-1, 9]}}, trainer=trainer, **search)
    assert outcomes(result) == ["completed"] * 4 + ["stopped"]


def test_checkpoint_without_a_step_is_placed_by_when_the_rows_came(start_script, finish):
    source = """
        log = TextLog('csv')
        log.curve([1, 2, 3]); wait_for('seen')
        open('model.pt', 'w').write('weights'); time.sleep(0.1)
        log.scalar(3, 4)
    """
    monitor = start_script(source, trainer={"scalars": "progress.csv"})
    while monitor.poll().last_step != 2:
        monitor.wait(0.02)
    (monitor.reader.spec.folder.work / "seen").touch()
    assert finish(monitor).checkpoint_step == 2


def test_console_keeps_the_scalars_that_output_log_drops_and_takes_a_redrawn_bar_once(run_script):
    source = "for step in range(300): print(f'\\riter {step}: reward {step} ' * 3, end='.' * 200)"
    result = run_script(source, trainer={"scalars": TEXT_SOURCES["console"]}, output_bytes=4096)
    assert (result.curve.count, result.score) == (300, 299)


def test_old_rows_in_the_project_are_not_the_runs_and_stay_in_the_project(script_sweep, project):
    old = "step,reward,loss\n0,1000\n500,1000\n"
    write_files(project, {"out/progress.csv": old})
    result = script_sweep("TextLog('csv').curve([x, x])", {"x": 3}, folder="sweep", trainer={"scalars": "progress.csv"})
    assert (result.best.score, result.runs[0].warnings, (project / "out/progress.csv").read_text()) == (3, [], old)


def test_evaluation_that_finds_the_policy_itself_logs_as_its_trainer_does_without_the_trainers_rows(
    script_sweep, project
):
    write_files(project, {"evaluate.py": "from trainer_kit import *\nTextLog('csv').curve([1, 2])"})
    source = "TextLog('csv').curve([50, 60]); open('model.pt', 'w').write('weights')"
    evaluate = {"command": [sys.executable, "evaluate.py"], "metric": "reward"}
    assert script_sweep(source, {"x": 1}, trainer={"scalars": "progress.csv"}, evaluate=evaluate).best.score == 1.5


def test_file_beside_the_working_directory_is_found_by_run_dir(run_script):
    source = "open('../log.csv', 'w').write('step,reward\\n1,4\\n2,5\\n3,6')"
    result = run_script(source, trainer={"scalars": "{run_dir}/../log.csv"})
    assert (result.score, result.log_dir) == (5, "work")
    assert result.warnings == ["The last line of log.csv has no line break, so it may be torn, and was left out."]


@pytest.mark.parametrize(
    ("scalars", "said"),
    [
        ("metrics.csv", "no file metrics.csv was found when it exited"),
        ({"source": "progress.csv", "step": "rewards"}, "progress.csv has no 'rewards'"),
        ({"console": "score (?P<reward>.+)"}, "no line of its output gave a number"),
        ("wandb", "no W&B run file was found"),
    ],
)
def test_log_extraction_error_speaks_of_the_sweeps_own_source(script_sweep, scalars, said):
    with pytest.raises(TooManyLogExtractionErrors, match=said) as error:
        script_sweep("TextLog('csv').curve([1])", {"x": 1}, trainer={"scalars": scalars}, max_log_extraction_errors=0)
    assert "TensorBoard" not in str(error.value)


@pytest.mark.parametrize(
    ("logging", "scalars"),
    [
        (
            "open(f'run_{pid}.csv', 'a').write('epoch,frames,reward\\n' * (i == 0) + f'{i},{64 * i},{i / 2}\\n')",
            {"source": "{run_dir}/run_*.csv", "step": "frames"},
        ),
        ("TextLog('jsonl').scalar(i, i / 2); print(f'reward {i}')", "progress.jsonl"),
        (
            "print(f'Update {i}/99\\n  lr=3e-4, \\x1b[32mreward: {i / 2}\\x1b[0m, loss: {-i}')",
            {"console": [r"\bUpdate\s*(?P<step>[\d,]*\d)", r"\breward:\s*(?P<reward>(?:[-+.\w]|,\d)+)"]},
        ),
    ],
    ids=["csv", "jsonl", "console"],
)
def test_check_finds_the_source_of_a_trainer_that_never_ends_and_its_line_works(project, capsys, logging, scalars):
    script = f"from trainer_kit import *\npid = os.getpid()\nfor i in range(9): {logging}\nhang(False)"
    write_files(project, {"train.py": script, "data/old.csv": "step,reward\n1,2\n"})
    settings = {"command": [sys.executable, "train.py"], "env": {"PYTHONPATH": str(SUPPORT)}}
    write_sweep(project, {"x": {"choice": [1, 2]}}, **settings)
    assert main(["check", "--cfg_file", "sweep.yaml", "--patience", "0.1"]) == 1
    lines = yaml.safe_load(re.search(r" +trainer:\n.*", capsys.readouterr().out)[0])
    assert lines == {"trainer": {"scalars": scalars}}

    write_sweep(project, {}, **settings | lines)
    assert main(["check", "--cfg_file", "sweep.yaml"]) == 0
    assert "It logs reward, last 4 at step" in capsys.readouterr().out
