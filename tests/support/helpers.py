import contextlib
import json
import subprocess
import sys
import time
from pathlib import Path

import psutil
import yaml

SUPPORT = Path(__file__).parent
ROOT = SUPPORT.parent.parent
FAKE_TRAINER = [sys.executable, str(SUPPORT / "fake_trainer.py")]
LAB_TRAINER = [sys.executable, str(SUPPORT / "lab_trainer.py"), "--rl_library", "rsl_rl"]
CLI = [sys.executable, "-m", "isaac_tune"]


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def processes_below(pid, program=""):
    """Those whose first word holds `program`. Any of them may end while they are looked at."""
    found = []
    for process in psutil.Process(pid).children(recursive=True):
        with contextlib.suppress(psutil.Error):
            found += [process] * (program in "".join(process.cmdline()[:1]))
    return found


def ledger_entries(path, event):
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [entry for entry in map(json.loads, lines) if entry["event"] == event]


def fake_sweep(hydra_args, **settings):
    return {"command": FAKE_TRAINER, "hydra_args": hydra_args, "metric": "reward", "strategy": "grid"} | settings


def write_sweep(folder, hydra_args, **settings):
    path = folder / "sweep.yaml"
    path.write_text(yaml.safe_dump(fake_sweep(hydra_args, **settings), sort_keys=False))
    return path


def cli(*arguments, **options):
    return subprocess.run([*CLI, *map(str, arguments)], capture_output=True, text=True, timeout=500, **options)


class Background(subprocess.Popen):
    def __exit__(self, *exception):
        self.kill()  # or a failed test would wait for it
        super().__exit__(*exception)


def start_cli(*arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return Background([*CLI, *map(str, arguments)], text=True, start_new_session=True, **pipes | options)


def status(folder):
    done = cli("status", folder, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
