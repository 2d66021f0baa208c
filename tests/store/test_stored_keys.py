"""No stored value is dropped on the way in or out. The fixture was written by 0.1.0, and is never regenerated."""

import dataclasses
import json
import math
import shutil

import pytest

from isaac_tune import Sweep, read_result
from isaac_tune.config.sweep import resolved
from isaac_tune.model import (
    Cause,
    Curve,
    Outcome,
    Role,
    RunPlan,
    RunResult,
)
from isaac_tune.store.journal import read_journal
from isaac_tune.store.records import (
    decode,
    decode_result,
    encode,
    encode_result,
    encode_sweep,
)
from tests.support.helpers import ROOT

FIXTURE = ROOT / "tests/fixtures/format-1-every-key"
RECORDS = [json.loads(line) for line in (FIXTURE / "journal.jsonl").read_text().splitlines()]


def records(kind):
    return [record for record in RECORDS if record["type"] == kind]


def test_every_key_of_a_sweep_but_its_secrets_is_recorded():
    record = encode_sweep(resolved(Sweep(command="train")))
    assert Sweep.model_fields.keys() - record.keys() == {"notify"}


def test_text_that_is_no_unicode_and_numbers_that_are_not_finite_are_stored():
    result = RunResult(Outcome.COMPLETED, "\udcff", checkpoint="a\udcff.pt", dumped={"limit": math.inf})
    result = dataclasses.replace(result, last_lines=["\ud800"], warnings=[], survival=[], curve=Curve([0], [1.5], 1))
    assert decode_result(json.loads(json.dumps(encode_result(result)))) == result


def test_fixture_holds_every_type_and_value_of_format_1():
    ends = records("end")
    assert {record["type"] for record in RECORDS} == {"open", "slots", "launch", "end", "checkpoints_deleted", "close"}
    assert len({Outcome(end["outcome"]) for end in ends}) == 8
    assert len({Cause(end["cause"]) for end in ends if end["cause"]}) == 4
    assert len({Role(launch["role"]) for launch in records("launch")}) == 4
    assert {key for end in ends for key, value in end.items() if value} == set(ends[0])
    assert len({key for end in ends for key in end["usage"]}) == 12


def test_every_stored_value_is_written_back_as_it_was_read():
    for end in records("end"):
        written = {"type": "end", "time": end["time"], "run": end["run"], **encode_result(decode_result(end))}
        assert {key: written[key] for key in end} == end
    for launch in records("launch"):
        written = encode(decode(RunPlan, launch))
        assert [written[key] for key in ("params", "seed", "role")] == [launch[k] for k in ("params", "seed", "role")]


def test_fixture_opens_whole(project):
    result = read_result(shutil.copytree(FIXTURE, project / "out"))
    runs = {run.id: run for run in result.runs}
    assert list(runs) == [f"{number:04d}" for number in range(2, 30)]  # the first was set aside for a misspelt key
    assert (result.verdict, result.best.params, result.best.run_id) == ("gain", {"agent.x": 2.62453}, "0005")
    assert result.best.scores == pytest.approx([26.2453, 26.2953])
    assert [run.id for run in result.runs if run.checkpoint] == ["0005", "0025"]
    assert runs["0009"].usage.waits_at.endswith("train.py:18 in <module>")
    assert runs["0009"].usage.gpu_memory_total == 2**34
    assert read_journal(FIXTURE / "journal.jsonl").slots == 2
