import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import yaml

from isaac_tune.clock import AwakeClock
from isaac_tune.report.observers import Observer

SUPPORT = Path(__file__).parent
ROOT = SUPPORT.parent.parent
FAKE_TRAINER = [sys.executable, str(SUPPORT / "fake_trainer.py")]
LAB_TRAINER = [sys.executable, str(SUPPORT / "lab_trainer.py"), "--rl_library", "rsl_rl"]
SAVING_TRAINER = [sys.executable, str(SUPPORT / "saving_trainer.py")]
SAVING_PROFILE = {
    "length": "{--last}",
    "checkpoints": "out/policy-{step}.weights",
    "resume_args": ["--load", "{checkpoint}"],
}
ENERGY = "env.rewards.energy.weight"
WANDB_OFFLINE = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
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


def reward_trainer(library="rsl_rl"):
    return [sys.executable, str(SUPPORT / "reward_trainer.py"), "--rl_library", library]


def train_by_hand(project, name, *arguments):
    command = [*reward_trainer(), "--seed", "7", *arguments]
    subprocess.run(command, cwd=project, env=os.environ | {"RUN_NAME": name}, check=True, capture_output=True)
    return project / "logs/rsl_rl/task" / name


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


def contents(folder, *skipped):
    """Every file's bytes and every folder, but for those under the skipped names."""
    paths = (path for path in folder.rglob("*") if not set(skipped) & set(path.relative_to(folder).parts))
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in paths}


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    return subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True).stdout.decode()


def commit_all(folder):
    git(folder, "init", "-q")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "work")
    return git(folder, "rev-parse", "HEAD").strip()


def outcomes(result):
    return [run.outcome for run in result.runs]


class After(Observer):
    """Does something once that many runs have ended."""

    def __init__(self, runs, action):
        self._left, self._action = runs, action

    def run_ended(self, run):
        self._left -= 1
        if self._left == 0:
            self._action()


def write_sparse(path, size):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    os.truncate(path, size)


class HurriedClock(AwakeClock):
    """Once the trainer hangs for good, nothing more can happen. Each reading then skips a tenth of the time so far."""

    def __init__(self, work):
        super().__init__()
        self._mark, self._skipped = work / "hangs", 0.0

    def now(self):
        seconds = super().now() + self._skipped
        if self._mark.exists() and seconds < 3600:
            self._skipped += seconds / 10
        return seconds
