"""No stored value is dropped on the way in or out. The fixture was written by 0.1.0, and is never regenerated."""

import dataclasses
import json
import shutil

import pytest

from isaac_tune import read_result
from isaac_tune.model import (
    Cause,
    CodeVersion,
    Continued,
    Evaluation,
    Guide,
    Miss,
    Outcome,
    Revision,
    Role,
    RunResult,
    Usage,
)
from isaac_tune.store.journal import read_journal
from isaac_tune.store.records import (
    CODE_KEYS,
    CONTINUED_KEYS,
    EVALUATION_KEYS,
    GUIDE_KEYS,
    MISS_KEYS,
    RESULT_KEYS,
    REVISION_KEYS,
    USAGE_KEYS,
    decode_plan,
    decode_result,
    encode_plan,
    encode_result,
)
from tests.support.helpers import ROOT

FIXTURE = ROOT / "tests/fixtures/format-1-every-key"
RECORDS = [json.loads(line) for line in (FIXTURE / "journal.jsonl").read_text().splitlines()]


def records(kind):
    return [record for record in RECORDS if record["type"] == kind]


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        (RunResult, RESULT_KEYS),
        (Usage, USAGE_KEYS),
        (CodeVersion, CODE_KEYS),
        (Continued, CONTINUED_KEYS),
        (Miss, MISS_KEYS),
        (Evaluation, EVALUATION_KEYS),
        (Revision, REVISION_KEYS),
        (Guide, GUIDE_KEYS),
    ],
)
def test_every_field_has_a_stored_key(kind, keys):
    assert sorted(keys.values()) == sorted(field.name for field in dataclasses.fields(kind))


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
        written = encode_plan(decode_plan(launch))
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
