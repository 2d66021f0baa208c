"""How findings reach their reader. test_rules.py tests the rules themselves."""

import json
import shlex
import shutil

import pytest

from isaac_tune import read_result
from isaac_tune.cli.main import main
from isaac_tune.report.observers import Observer
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.stored_sweep import read_sweep
from tests.support.hand_runs import write_run
from tests.support.helpers import ENERGY, ROOT, contents

RATE = "env.rewards.action_rate.weight"
BROKEN = {
    "strategy": "auto",
    "default_values": {RATE: -1000.0},
    "num_samples": 2,
    "slots": 1,
    "metric": "term/progress",
}


@pytest.fixture
def say(capsys):
    def say(*words):
        capsys.readouterr()
        assert main(list(map(str, words))) == 0, capsys.readouterr().err
        return capsys.readouterr().out

    return say


def test_status_report_and_diagnose_agree_and_the_command_works(reward_sweep, project, say):
    result = reward_sweep({RATE: {"loguniform": [-0.1, -0.001]}}, **BROKEN)
    (finding,) = [each for each in result.diagnosis if each.severity == "fault"]
    assert (finding.run, finding.role, finding.cause) == ("0001", "defaults", "penalty_dominates")
    first = json.loads(say("diagnose", "out", "--json"))["findings"][0]
    assert first == json.loads(say("status", "out", "--json"))["diagnosis"][0]
    assert first == json.loads(say("diagnose", "out/runs/0001", "--json"))["findings"][0]
    assert "The defaults (run 0001):\n  fault: The penalty action_rate outweighs" in say("status", "out")
    say("report", "out")
    assert finding.summary in (project / "out/report.html").read_text()

    (line,) = [line for line in say("diagnose", "out").splitlines() if "isaac-tune add" in line]
    say(*shlex.split(line)[2:])
    hunch = reward_sweep({RATE: {"loguniform": [-0.1, -0.001]}}, **BROKEN).runs[-1]
    assert hunch.is_hunch
    assert json.loads(say("diagnose", hunch.dir, "--json"))["findings"] == []


def test_key_that_is_not_searched_gets_an_override_and_no_command(reward_sweep):
    result = reward_sweep({RATE: -1000.0, ENERGY: {"choice": [-0.1]}})
    finding = result.diagnosis[0]
    assert (finding.role, finding.command) == ("winner", None)
    assert finding.overrides[0].startswith(f"{RATE}=-")


def test_broken_task_is_told_once_while_its_first_run_still_trains(reward_sweep, capsys):
    class Listener(Observer):
        def defaults_have_fault(self, finding):
            told.append((finding.cause, self.state.runs["0001"].outcome))

        def sweep_started(self, state):
            self.state = state

    told = []
    space = {"agent.gamma": {"choice": [0.9]}, "task.lived": 0.01, "task.delay": 0.05}
    reward_sweep(space, strategy="auto", num_samples=1, observers=[Listener()])
    assert told == [("episodes_end_at_once", None)]
    assert capsys.readouterr().out.count("fault: The episodes end at once.") == 1


def test_run_from_before_diagnoses_is_read_from_its_logs(reward_sweep, project, say):
    reward_sweep({"agent.gamma": {"choice": [0.9]}, "task.lived": 0.01})
    journal = project / "out/journal.jsonl"
    records = [json.loads(line) for line in journal.read_text().splitlines()]
    journal.write_text(
        "".join(json.dumps({k: v for k, v in each.items() if k != "findings"}) + "\n" for each in records)
    )
    assert read_result("out").diagnosis == []
    assert "They last 1 step of 100." in say("diagnose", "out")


def test_sweep_without_its_logs_is_not_called_sound(project, say):
    shutil.copytree(ROOT / "docs/study/auto", project / "out")
    assert say("diagnose", "out").startswith("Too few scalars to tell: 0001")


def test_folder_of_runs_has_its_faults_first_and_is_left_alone(project, say):
    write_run(project / "logs/broken", {"action_rate": -1000.0})
    write_run(project / "logs/faint", {"action_rate": -1e-7})
    write_run(project / "logs/sound")
    write_run(project / "logs/young", steps=range(3))
    before = contents(project)
    diagnosis = json.loads(say("diagnose", "logs", "--json"))
    found = [(each["run"], each["severity"], each["cause"]) for each in diagnosis["findings"]]
    assert found == [("logs/broken", "fault", "penalty_dominates"), ("logs/faint", "hint", "term_too_small")]
    assert say("diagnose", "logs").endswith(
        "No known fault in 1 run: logs/sound.\nToo few scalars to tell: logs/young.\n"
    )
    assert contents(project) == before


def test_evaluation_that_logs_the_same_tag_is_not_diagnosed_in_place_of_the_training(script_sweep):
    source = """
        train, val = Log("logs/train"), Log("logs/val")
        for step in range(100):
            train.scalar(step, min(step, 30))
            val.scalar(step, min(step, 30) if step < 60 else 0)
    """
    script_sweep(source, {"x": {"choice": [1]}}, metric="reward")
    (run,) = read_sweep(SweepFolder.at("out")).state.runs.values()
    assert (run.result.score, list(run.findings)) == (30, [])
