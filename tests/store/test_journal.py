import fcntl
import json
import resource
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from isaac_tune import ConfigError, StorageError
from isaac_tune.model import Cause, Curve, Outcome, Progress, RunPlan, RunResult, Usage
from isaac_tune.store import driver_lock
from isaac_tune.store.driver_lock import DriverLock, has_driver
from isaac_tune.store.files import write_json
from isaac_tune.store.journal import Journal, read_journal
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.records import encode, encode_result
from isaac_tune.store.state import Run
from isaac_tune.store.stored_sweep import lost_result


def write_runs(path, scores):
    with closing(Journal(path)) as journal:
        journal.append("open", format=1, sweep={"name": "é"}, seed=1, project_dir="/", afresh=False)
        for number, score in enumerate(scores):
            journal.append("launch", run=str(number), **encode(RunPlan({"x": "a\nb"})), command=[], node="n")
            result = RunResult(Outcome.COMPLETED, score=score, curve=Curve([0, 1], [float("nan"), score], 2))
            journal.append("end", run=str(number), **encode_result(result))


@given(st.lists(st.floats(-1e9, 1e9), max_size=4), st.data())
def test_journal_cut_at_any_byte_keeps_its_whole_lines_and_is_repaired(tmp_path, scores, data):
    path = tmp_path / "journal.jsonl"
    path.unlink(missing_ok=True)
    write_runs(path, scores)
    kept = path.read_bytes()[: data.draw(st.integers(0, 3000)) % (path.stat().st_size + 1)]
    path.write_bytes(kept + data.draw(st.sampled_from([b"", bytes(50), bytes(50) + b"}\n"])))
    whole = scores[: max(0, kept.count(b"\n") - 1) // 2]
    assert [run.score for run in read_journal(path).with_outcome(Outcome.COMPLETED)] == whole
    with closing(Journal(path)) as journal:
        journal.append("close", state="failed", reason=None)
    assert [json.loads(line)["type"] for line in path.read_bytes().splitlines()][kept.count(b"\n") :] == ["close"]


def test_damage_in_the_middle_is_reported_and_nothing_is_cut(tmp_path):
    path = tmp_path / "journal.jsonl"
    write_runs(path, [1, 2])
    damaged = path.read_bytes().replace(b'"launch"', b"launch", 1)
    path.write_bytes(damaged)
    with pytest.raises(ConfigError, match=r"journal\.jsonl:2: .* damaged"):
        Journal(path)
    assert path.read_bytes() == damaged


def test_newer_format_is_refused(tmp_path):
    (tmp_path / "j").write_text('{"type": "open", "format": 99}\n')
    with pytest.raises(ConfigError, match="newer isaac_tune"):
        read_journal(tmp_path / "j")


def test_full_disk_is_a_clear_error_and_leaves_the_journal_whole(tmp_path):
    path = tmp_path / "journal.jsonl"
    write_runs(path, [1])
    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    with closing(Journal(path)) as journal, pytest.raises(StorageError, match="Finished runs are kept"):  # noqa: PT012
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 10, limits[1]))
        try:
            journal.append("close", state="finished", reason=None)
            journal.flush()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == before


def test_second_driver_is_refused_and_a_dead_one_blocks_nothing(tmp_path):
    folder = SweepFolder.at(tmp_path)
    holder = (
        "import sys, time; from isaac_tune.store.driver_lock import *\n"
        "with DriverLock(SweepFolder.at(sys.argv[1])): print(flush=True); time.sleep(600)"
    )
    with subprocess.Popen([sys.executable, "-c", holder, tmp_path], stdout=subprocess.PIPE) as first:
        first.stdout.readline()
        assert has_driver(folder)
        with pytest.raises(
            ConfigError, match=f"another sweep is running .*process {first.pid} on {socket.gethostname()}"
        ):
            DriverLock(folder).__enter__()
        first.kill()
    assert not has_driver(folder)
    with DriverLock(folder):
        assert has_driver(folder)


def test_heartbeat_guards_a_folder_whose_locks_do_not_reach_other_hosts(tmp_path, monkeypatch):
    monkeypatch.setattr(driver_lock, "HEARTBEAT_TIMEOUT", 3.0)
    folder = SweepFolder.at(tmp_path)

    def beat():
        write_json(
            folder.heartbeat, {"host": "elsewhere", "pid": 1, "time": time.time(), "folder": tmp_path.stat().st_ino}
        )

    def keep_beating():
        while not death.wait(0.1):
            beat()

    death, heart = threading.Event(), threading.Thread(target=keep_beating, daemon=True)
    beat()
    heart.start()
    with pytest.raises(ConfigError, match="on elsewhere"):
        DriverLock(folder).__enter__()
    death.set()
    heart.join()
    with DriverLock(folder):  # the beats have stopped
        assert has_driver(folder)


def test_lock_that_a_dead_node_still_holds_is_replaced(tmp_path, monkeypatch):
    monkeypatch.setattr(driver_lock, "HEARTBEAT_TIMEOUT", 0.3)
    monkeypatch.setattr(driver_lock, "BEAT_SECONDS", 0.1)
    folder = SweepFolder.at(tmp_path)
    with folder.lock.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        write_json(folder.heartbeat, {"host": "dead", "pid": 1, "time": time.time() - 86400})
        assert not has_driver(folder)
        with DriverLock(folder):
            assert has_driver(folder)


@pytest.mark.parametrize(("memory", "outcome"), [(15, "crashed"), (5, "interrupted")])
def test_run_that_is_lost_with_its_full_container_ran_out_of_memory(memory, outcome):
    run = Run("0001", RunPlan({}))
    run.live.add(Progress(started=0, usage=Usage(memory=memory * 2**30, memory_limit=16 * 2**30)))
    assert lost_result(run, "its worker died", Cause.MACHINE).outcome == outcome
