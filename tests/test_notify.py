import json
import queue
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from isaac_tune import ConfigError, Sweep, SweepFailedError, api, load_sweep, run_sweep
from isaac_tune.cli.main import main
from isaac_tune.notify import notifier
from isaac_tune.store.driver_lock import DriverLock
from isaac_tune.store.paths import SweepFolder
from tests.support.helpers import (
    FAKE_TRAINER,
    commit_all,
    contents,
    fake_sweep,
    reward_trainer,
    write_files,
    write_sweep,
)
from tests.support.pools import ThreadPool
from tests.support.ports import free_port

SECRET = "t0ps3cr3t"
X = {"x": {"choice": [1, 2]}}


@pytest.fixture
def inbox(monkeypatch):
    """A queue of the messages that a server on the loopback gets, at `url`. Sweeps run on threads."""
    messages = queue.Queue()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            messages.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    monkeypatch.setattr(api, "_drive_on_ray", lambda driver, *_: driver.run(ThreadPool(2)))
    monkeypatch.setenv("no_proxy", "*")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        messages.url = f"json://127.0.0.1:{server.server_port}/{SECRET}"
        yield messages
        server.shutdown()


def test_verdict_arrives_beside_a_dead_endpoint_and_no_url_is_kept(inbox, project, capfd, caplog, monkeypatch):
    monkeypatch.setenv("PHONE", inbox.url)
    dead = f"json://user:{SECRET}@127.0.0.1:{free_port()}/"
    write_files(project, {"email.py": ""})  # it must not hide Python's own from the sender
    commit_all(project)
    write_files(project, {"start_sweep.py": f"NOTIFY = {dead!r}"})
    prints_secret = ["sh", "-c", 'echo "$PHONE"; exec "$@"', "sh", *FAKE_TRAINER]
    path = write_sweep(project, X, command=prints_secret, notify=[dead, "$PHONE"])
    result = run_sweep(path, "out")
    message = inbox.get_nowait()
    assert (message["title"], inbox.empty()) == ("Sweep sweep finished", True)
    assert "Best reward: 2 on 1 run\nx=2" in message["message"]

    assert main(["report", "out"]) == 0
    printed = "".join(capfd.readouterr())
    assert "entry 1 did not take a message" in printed
    assert SECRET not in f"{printed} {caplog.text} {contents(result.dir)} {message} {load_sweep(path)!r}"


def test_failure_is_told_with_its_cause(inbox, project):
    with pytest.raises(SweepFailedError):
        run_sweep(Sweep(**fake_sweep({"fault": {"choice": ["oom"]}}, notify=inbox.url)), quiet=True)
    message = inbox.get_nowait()
    assert (message["title"], "CUDA out of memory" in message["message"]) == ("Sweep sweep failed", True)


def test_second_start_of_a_running_sweep_is_no_failure(inbox, project):
    with DriverLock(SweepFolder.at("out")), pytest.raises(ConfigError, match="another sweep"):
        run_sweep(Sweep(**fake_sweep(X, notify=inbox.url)), "out")
    assert inbox.empty()


def test_stall_is_told(inbox, project, monkeypatch):
    monkeypatch.setattr(notifier, "_LIMITS_TO_A_STALL", 0.001)
    crawling = fake_sweep({"x": {"choice": [1]}, "steps": 1, "delay": 2}, notify=inbox.url)
    run_sweep(Sweep(**crawling), quiet=True)
    assert inbox.get_nowait()["title"] == "Sweep sweep has stalled"


def test_killed_driver_is_told_of(inbox, project):
    source = f"""
import os, isaac_tune.api as api
api._drive_on_ray = lambda *_: os.kill(os.getpid(), 9)
api.run_sweep(api.Sweep(**{fake_sweep(X, notify=inbox.url)!r}))
"""
    assert subprocess.run([sys.executable, "-c", source]).returncode == -9
    assert inbox.get(timeout=60)["title"] == "Sweep sweep died"


def test_endpoint_that_never_answers_does_not_hold_the_result(inbox, project, monkeypatch, capsys):
    monkeypatch.setattr(notifier, "_PATIENCE_AT_THE_END", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"json://127.0.0.1:{silent.getsockname()[1]}/?rto=500"
        assert run_sweep(Sweep(**fake_sweep(X, notify=url)), "out").best.score == 2
    assert "may not have arrived" in capsys.readouterr().out


@pytest.mark.parametrize(
    "line", [f"nonesuch://{SECRET}", SECRET, "$NOT_SET", f"{{url: 'json://{SECRET}'}}", f"['json://{SECRET}"]
)
def test_bad_entry_is_refused_before_the_start_and_not_quoted(project, line):
    path = write_sweep(project, X)
    path.write_text(f"{path.read_text()}notify: {line}\n")
    with pytest.raises(ConfigError, match="notify") as refusal:
        run_sweep(path, "out")
    assert (SECRET in str(refusal.value), (project / "out").exists()) == (False, False)


def test_broken_task_is_a_message_of_its_own_and_part_of_the_last(inbox, project):
    space = {"agent.gamma": {"choice": [0.9]}, "task.lived": 0.01}
    run_sweep(Sweep(command=reward_trainer(), hydra_args=space, num_samples=1, notify=inbox.url), "out")
    first, last = inbox.get_nowait(), inbox.get_nowait()
    assert first["title"].endswith("may have a broken task")
    assert "The episodes end at once." in first["message"]
    assert "The defaults (run 0001), fault: The episodes end at once." in last["message"]
