import os
import pty
import shlex
import signal
import subprocess
import sys

import pytest

from isaac_tune.cli.main import main
from isaac_tune.text import without_escapes
from tests.support.helpers import (
    cli,
    is_alive,
    ledger_entries,
    processes_below,
    start_cli,
    status,
    wait_until,
    write_sweep,
)

RUN = ("run", "--cfg_file", "sweep.yaml", "--output-dir", "out")


def test_sweep_ends_with_the_best_overrides_and_a_command_that_trains_them_again(project):
    write_sweep(project, {"x": {"uniform": [0, 1]}, "note": "two words"}, strategy="tpe", num_samples=30)
    command = [sys.executable, "-m", "isaac_tune.tuner", "--cfg-file", "sweep.yaml", "--num_samples", "4"]
    done = subprocess.run([*command, "--data_freeze_threshold=60"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    result = status("sweeps/sweep")
    best_x = max(run["params"]["x"] for run in result["runs"])
    assert (result["state"], len(result["runs"]), result["best"]["params"]) == ("finished", 4, {"x": best_x})
    assert f"  x={best_x}\n" in done.stdout
    assert f"Checkpoint: {result['best']['checkpoint']}\n" in done.stdout
    assert "\x1b" not in done.stdout
    subprocess.run(shlex.split(done.stdout.splitlines()[-1]), check=True, capture_output=True)
    assert float((project / "logs/fake/run/model_4.pt").read_text()) == best_x
    assert f"x={best_x:.4g}" in cli("status", "sweeps/sweep").stdout


@pytest.mark.slow
def test_terminal_gets_a_live_table_with_the_time_left(project):
    write_sweep(
        project,
        {"x": {"choice": [1, 2]}, "delay": 0.3, "y": {"choice": ["[red]"]}},
        runner_args={"--max_iterations": 10},
    )
    terminal, inlet = pty.openpty()
    with start_cli(*RUN, stdout=inlet, env=os.environ | {"TERM": "xterm", "COLUMNS": "120"}) as driver:
        os.close(inlet)
        screen = b""
        while b"Train it again" not in screen:
            screen += os.read(terminal, 65536)
        driver.wait()
    os.close(terminal)
    text = without_escapes(screen.decode())
    assert driver.returncode == 0
    assert all(part in text for part in ("progress", "━", "x=2 y=[red]", "0 of 2 runs done", " left"))


@pytest.mark.slow
def test_too_many_extraction_errors_exit_1(project):
    write_sweep(project, {"x": {"int": [1, 9]}, "fault": "silent"})
    done = cli(*RUN, "--max_log_extraction_errors", "1")
    assert done.returncode == 1
    assert done.stderr.startswith("error: LogExtractionError in 2 runs")
    assert "Traceback" not in done.stderr


def test_bad_sweep_file_exits_2_before_ray_is_even_loaded(project):
    (project / "sweep.yaml").write_text("command: python train.py\nmetrik: reward\n")
    done = cli(*RUN, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.returncode == 2
    assert "error: sweep.yaml:2: unknown key 'metrik'. Did you mean 'metric'?" in done.stderr
    assert " ray" not in done.stderr
    assert os.listdir(project) == ["sweep.yaml"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("statsu", "Did you mean 'status'?"),
        ("run --cfg_file missing.yaml", "cannot read missing.yaml"),
        ("run --cfg_file sweep.yaml --num_sample 3", "Did you mean '--num_samples'?"),
        ("run --cfg_file sweep.yaml", "cannot run 'no-such-trainer'"),
        ("status .", "holds no sweep"),
        ("stop nowhere", "holds no sweep"),
    ],
)
def test_bad_command_line_exits_2_with_a_fix(project, capsys, arguments, message):
    (project / "sweep.yaml").write_text("command: no-such-trainer")
    assert main(arguments.split()) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(("wrapper", "noted"), [([], "1"), (["nohup"], "None")])
def test_closed_terminal_is_no_request_to_stop_under_nohup(project, wrapper, noted):
    source = (
        "import signal; from isaac_tune.process.signals import StopRequest\n"
        "with StopRequest().listening() as stop: signal.raise_signal(signal.SIGHUP); print(stop.signal_number)"
    )
    assert subprocess.check_output([*wrapper, sys.executable, "-c", source], text=True).strip() == noted


@pytest.mark.slow
def test_sweep_survives_every_way_of_being_stopped(project):
    ledger = project.parent / "ledger"
    hydra_args = {
        "x": {"int": [1, 3]},
        "fault": {"expr": "'' if x == 1 else 'wait'"},
        "daemon": True,
        "ledger": str(ledger),
    }
    write_sweep(project, hydra_args, max_concurrent=2)
    ways = [
        (lambda driver: os.killpg(driver.pid, signal.SIGINT), 130),
        (lambda driver: os.killpg(driver.pid, signal.SIGTERM), 143),
        (lambda driver: driver.send_signal(signal.SIGHUP), 129),
        (lambda driver: driver.send_signal(signal.SIGUSR1), 138),
        (lambda driver: cli("stop", "out"), 143),
        (lambda driver: driver.kill(), -9),
    ]
    for number, (stop, exit_code) in enumerate(ways):
        with start_cli(*RUN) as driver:
            wait_until(lambda started=3 + 2 * number: len(ledger_entries(ledger, "daemon")) == started)
            if number == 0:
                assert status("out")["state"] == "running"
                assert "another sweep is running" in cli(*RUN).stderr
            family = processes_below(driver.pid)
            stop(driver)
            output = driver.communicate(timeout=120)[0]
        assert driver.returncode == exit_code, output
        assert exit_code == -9 or ("run the same command again" in output and "Traceback" not in output), output
        pids = [entry["pid"] for event in ("start", "daemon") for entry in ledger_entries(ledger, event)]
        pids += [process.pid for process in family]
        wait_until(lambda pids=pids: not any(map(is_alive, pids)), 20)
        assert status("out")["state"] == "interrupted"
    ledger.with_suffix(".go").touch()
    assert cli(*RUN).returncode == 0
    assert [run["outcome"] for run in status("out")["runs"]] == ["completed"] + ["interrupted"] * 12 + ["completed"] * 2
    assert sorted(entry["x"] for entry in ledger_entries(ledger, "end")) == [1, 2, 3]
