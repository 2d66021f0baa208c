"""Folders that earlier versions wrote. They are never regenerated."""

import json
import shutil
import sys

import pytest
import yaml

from isaac_tune import read_result
from isaac_tune.cli.main import main
from isaac_tune.store.journal import read_journal
from isaac_tune.store.records import decode_result, encode_result
from tests.support.helpers import ROOT, SUPPORT


@pytest.fixture
def stored(project):
    return shutil.copytree(ROOT / "tests/fixtures/format-1", project / "out")


def test_format_1_opens_whole(stored):
    result = read_result(stored)
    assert [run.outcome for run in result.runs] == [
        "completed",
        "crashed",
        "interrupted",
        *["completed"] * 3,
        "stopped",
        *["completed"] * 8,
    ]
    assert (result.state, result.verdict, result.defaults.scores) == ("finished", "gain", [-3, -3])
    assert (result.best.params, result.best.score) == ({"x": 3.11337, "fault": "none"}, pytest.approx(1 - 0.11337**2))
    assert result.best.checkpoint == stored / "runs/0011/work/logs/fake/run/model_9.pt"
    assert result.best.checkpoint.is_file()
    assert result.runs[1].reason.startswith("out of memory")


def test_training_times_of_format_1_survive_results_that_0_2_wrote_again(stored):
    before = [run.training_seconds for run in read_result(stored).runs]
    records = [json.loads(line) for line in (stored / "journal.jsonl").read_text().splitlines()]
    records = [record | {"training_seconds": None} if record["type"] == "end" else record for record in records]
    (stored / "journal.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    assert [run.training_seconds for run in read_result(stored).runs] == before
    assert before[0] > 0


def use_as_trainer(script, project, monkeypatch):
    shutil.copy(SUPPORT / script, project / "train.py")
    shutil.copy(SUPPORT / "trainer_kit.py", project)
    monkeypatch.setenv("PATH", sys.executable.rpartition("/")[0], prepend=":")


def test_format_1_is_extended(stored, project, sweep, monkeypatch):
    use_as_trainer("fake_trainer.py", project, monkeypatch)
    before = read_result(stored).runs
    settings = yaml.safe_load((ROOT / "tests/fixtures/format-1.yaml").read_text())
    after = sweep(**settings | {"strategy": "auto", "num_samples": 20}).runs
    assert (after[:15], len(after)) == (before, 21)


def test_format_1_can_change_its_space(stored, project, sweep, monkeypatch):
    use_as_trainer("fake_trainer.py", project, monkeypatch)
    settings = yaml.safe_load((ROOT / "tests/fixtures/format-1.yaml").read_text())
    settings["hydra_args"] |= {"x": {"uniform": [3.2, 6]}, "peak": {"choice": [3, 4]}}
    before = read_result(stored).runs
    result = sweep(**settings | {"strategy": "auto", "num_samples": 22})
    assert [(run.score, run.params["peak"]) for run in result.runs[:15]] == [(run.score, 3) for run in before]
    assert [run.is_outside for run in result.runs[:15]] == [run.params.get("x", 4) < 3.2 for run in before]
    assert (len(result.runs), result.tuned.params["x"] >= 3.2) == (23, True)


def test_format_1_can_be_compared_and_learnt_from(stored, sweep):
    assert main(["compare", str(stored)]) == main(["report", str(stored)]) == 0
    result = sweep({"x": {"uniform": [0, 9]}}, folder="new", strategy="tpe", num_samples=1, learn_from="out")
    assert result.best.params == {"x": 3.11337}


@pytest.fixture
def format_2(project):
    return shutil.copytree(ROOT / "tests/fixtures/format-2", project, dirs_exist_ok=True)


def test_format_2_opens_whole(format_2):
    tuned, sooner = read_result("tuned"), read_result("sooner")
    assert tuned.best.params == {"x": 3.04004, "delay": 0.001, "unused": 2, "$LEVEL": "a", "config.yaml.gain": 6.08008}
    assert (tuned.best.score, tuned.best.checkpoint.is_file(), tuned.verdict) == (
        pytest.approx(3.04004),
        True,
        "too_few_seeds",
    )
    assert [run.id for run in tuned.runs if run.is_outside] == ["0003", "0004"]
    assert [run.id for run in tuned.runs if run.breaks_require] == ["0005", "0006"]
    assert (tuned.runs[1].params, tuned.runs[1].continued.step) == ({"delay": 0}, 49)
    assert [(run.last_step, run.metrics["evaluate/trained"]) for run in tuned.longer_runs] == [(149, 150)]
    assert [guide.source for guide in read_journal(format_2 / "tuned/journal.jsonl").warm_starts] == ["sooner"]
    assert (sooner.best.params["variant"], sooner.best.task_scores) == ("quick", {"short": 19, "long": 19})
    assert (sooner.runs[1].miss.closest, sooner.runs[1].miss.spent) == (pytest.approx(0.495, abs=0.01), 99)


@pytest.mark.parametrize("name", ["tuned", "sooner", "tuned/continued/to-149"])
def test_format_2_is_written_back_as_it_was_read(format_2, name):
    records = [json.loads(line) for line in (format_2 / name / "journal.jsonl").read_text().splitlines()]
    assert {record["format"] for record in records if record["type"] == "open"} == {2}
    for end in (record for record in records if record["type"] == "end"):
        assert end.items() <= (end | encode_result(decode_result(end))).items()


def test_format_2_is_extended(format_2, sweep, monkeypatch):
    use_as_trainer("saving_trainer.py", format_2, monkeypatch)
    settings = yaml.safe_load((format_2 / "sooner.yaml").read_text())
    before = read_result("sooner").runs
    after = sweep(**settings | {"seeds": [1, 2, 3]}, folder="sooner").runs
    assert (after[:8], [run.seed for run in after[8:]]) == (before, [3] * 4)


def test_steering_records_of_0_2_keep_their_meaning(tmp_path):
    opening = (ROOT / "tests/fixtures/format-1/journal.jsonl").read_text().splitlines()[0]
    records = """
{"type":"add","time":1,"request":"a","params":{"x":9},"words":["x=9"]}
{"type":"add","time":1,"request":"b","params":{"x":8},"words":["x=8"]}
{"type":"add","time":1,"request":"c","params":{"x":7},"words":["x=7"]}
{"type":"hunch_dropped","time":1,"params":{"x":8}}
{"type":"launch","time":2,"run":"0001","params":{"x":9},"seed":null,"role":"search","command":[],"node":"a"}
{"type":"stop_run","time":3,"format":2,"request":"d","run":"0001"}
{"type":"drain","time":3,"request":"e"}
{"type":"end","time":4,"run":"0001","outcome":"stopped","cause":"user","curve":{"steps":[],"values":[],"count":0}}
{"type":"close","time":5,"state":"interrupted","reason":"drained","drained":true}
"""
    (tmp_path / "journal.jsonl").write_text(opening + records)
    result = read_result(tmp_path)
    assert [(run.outcome, run.is_hunch) for run in result.runs] == [("stopped", True)]
    assert [warning.split(".")[0] for warning in result.warnings] == ["Added, and not yet started: 1 configuration"]


@pytest.fixture
def format_3(project):
    return shutil.copytree(ROOT / "tests/fixtures/format-3", project, dirs_exist_ok=True)


def test_format_3_opens_whole_and_is_written_back_as_it_was_read(format_3):
    result = read_result("tuned")
    assert (result.best.params, result.best.scores) == ({"x": 3, "$LEVEL": "a"}, [3, 3])
    assert result.best.checkpoint.is_file()
    assert [(run.score_step, run.checkpoint_step) for run in result.runs if run.continued] == [(19, 19)] * 2
    for record in map(json.loads, (format_3 / "tuned/journal.jsonl").read_text().splitlines()):
        if record["type"] == "end":
            assert record.items() <= (record | encode_result(decode_result(record))).items()


def test_format_3_is_extended_from_its_snapshot(format_3, sweep, monkeypatch):
    monkeypatch.setenv("PATH", sys.executable.rpartition("/")[0], prepend=":")
    settings = yaml.safe_load((format_3 / "tuned.yaml").read_text())
    settings["hydra_args"]["x"]["choice"].append(4)
    result = sweep(**settings, folder="tuned")
    assert (result.best.score, (format_3 / "train.py").exists()) == (4, False)
