"""What the commands print of keys, bounds and failures."""

import pytest

from isaac_tune import Sweep, read_result
from isaac_tune.cli.main import main
from isaac_tune.model import Outcome, RunPlan, RunResult
from isaac_tune.run.blame import failure_cause
from isaac_tune.text import short_names
from tests.report.recorded import record, record_bounded

ACTOR, CRITIC = "agent.actor.width", "agent.critic.width"
ALIVE, ENERGY = "env.rewards.alive.weight", "env.rewards.energy.weight"


@pytest.fixture
def printed(capsys):
    def run(*words, code=0):
        assert main(list(map(str, words))) == code
        return "".join(capsys.readouterr())

    return run


@pytest.fixture
def one_key_each(tmp_path):
    space = {key: {"uniform": [-9, 9]} for key in (ACTOR, CRITIC, ALIVE, ENERGY)}
    runs = [(RunPlan({ACTOR: 4.0}), {"score": 1}), (RunPlan({ENERGY: -2.0}), {"score": 2})]
    return record(tmp_path, Sweep(command="train", hydra_args=space, metric="reward"), runs)


@pytest.mark.parametrize("command", ["status", "compare"])
def test_lone_key_is_told_from_the_other_searched_keys(one_key_each, printed, command):
    assert {"actor.width=4", "energy.weight=-2"} <= set(printed(command, one_key_each).split())


def test_add_answers_with_names_that_it_takes(one_key_each, printed):
    assert printed("add", one_key_each, f"{CRITIC}=2").startswith("Kept critic.width=2.")
    assert printed("add", one_key_each, "rewards.alive.weight=-0.3").startswith("Kept alive.weight=-0.3.")
    assert "fits several searched keys: alive.weight, energy.weight" in printed("add", one_key_each, "weight=1", code=2)
    assert f"Waiting: {CRITIC}=2, rewards.alive.weight=-0.3." in printed("status", one_key_each)


def test_weight_that_a_variant_searches_keeps_its_term():
    assert short_names([f"{ENERGY}[gentle]"]) == {f"{ENERGY}[gentle]": "energy.weight[gentle]"}


def test_ineligible_configurations_are_named_with_the_bound_and_their_distance(tmp_path, printed):
    assert read_result(record_bounded(tmp_path, strategy="tpe")).warnings == [
        "Ineligible under abs({effort}) <= 0.5 * defaults: 3 configurations. "
        "The defaults (8, 100% above 4), run 0002 (5, 25% above 4), run 0006 (6, 50% above 4)."
    ]
    status = " ".join(printed("status", tmp_path).split())
    assert "[ineligible: abs({effort}) is 5, 25% above 4]" in status
    assert "break `require`: abs({effort}) is 8, 100% above 4." in status
    assert "breaks require: abs({effort}) is 6, 50% above 4" in printed("compare", tmp_path)


def crash(message, statement=None):
    frame = ['  File "/work/env.py", line 8, in load', f"    {statement}"] if statement else []
    return failure_cause(RunResult(Outcome.CRASHED, reason=message, last_lines=[*frame, message]))


@pytest.mark.parametrize("statement", ["open(path)", None])
@pytest.mark.parametrize(
    "paths",
    [
        ["/tmp/tmpk_wzqabc/robot.usd", "/tmp/tmp3xy_q9z1/robot.usd", "/tmp/IsaacLab/usd_xkqz/robot.usd"],
        ["cache/tmpabcdefgh.pt", "cache/tmp0z_y1x2w.pt"],
        ["/scratch/9f1c2d3e-aaaa-4bbb-8ccc-0123456789ab/a", "/scratch/deadbeef-1234-4abc-9def-fedcba987654/a"],
    ],
)
def test_error_is_one_cause_whatever_temporary_path_it_names(paths, statement):
    assert len({crash(f"FileNotFoundError: no such file: '{path}'", statement) for path in paths}) == 1


def test_other_statement_or_other_lasting_name_is_another_cause():
    assert crash("OSError: /tmp/a", "open(path)") != crash("OSError: /tmp/a", "os.remove(path)")
    assert crash("cannot read /data/robot.usd") != crash("cannot read /data/ground.usd")
    assert crash("KeyError: 'Train/reward'", "log[tag]") != crash("KeyError: 'Train/length'", "log[tag]")
