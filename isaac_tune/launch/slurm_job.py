"""Inside an allocation: one `srun` starts slurm_node.py on every node, and this process sees the job through."""

from __future__ import annotations

import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from isaac_tune.errors import IsaacTuneError
from isaac_tune.launch.payload import Payload
from isaac_tune.launch.slurm_script import JOB_FILES
from isaac_tune.store.files import read_json, write_json
from isaac_tune.sweep.signals import StopRequest

TOKEN_VARIABLE = "ISAAC_TUNE_JOB_TOKEN"


class Board:
    """Notes that the job's processes leave each other on the shared file system."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def post(self, name: str, **content: Any) -> None:
        write_json(self.folder / name, content)

    def read(self, name: str) -> dict[str, Any] | None:
        return read_json(self.folder / name) if name in self.names() else None

    def names(self) -> list[str]:
        """Listed, because NFS remembers for a while that a file was missing. A board that is gone means the end."""
        try:
            return os.listdir(self.folder)
        except OSError:
            return ["exit"]


def run_in_allocation(payload: Payload, ready_timeout: float, requeues: int | None, say: Callable[[str], None]) -> int:
    """The command's exit code. `requeues` is how often the job may be requeued; None if the job is not ours."""
    job_id, nodes = os.environ["SLURM_JOB_ID"], os.environ.get("SLURM_JOB_NUM_NODES", "1")
    restarts = int(os.environ.get("SLURM_RESTART_COUNT") or 0)
    if requeues is not None and restarts > requeues:
        raise IsaacTuneError(f"the job was restarted {restarts} times, past --max_requeues. Submit it again to resume.")
    JOB_FILES.mkdir(parents=True, exist_ok=True)
    board = Board(Path(tempfile.mkdtemp(prefix=f"job-{job_id}-", dir=JOB_FILES)).resolve())
    board.post("job", words=payload.words, nodes=int(nodes), ready_timeout=ready_timeout)
    step = [
        "srun",
        f"--nodes={nodes}",
        f"--ntasks={nodes}",
        "--ntasks-per-node=1",
        "--whole",
        "--overlap",
        "--cpu-bind=none",
    ]
    step += ["--no-kill", "--kill-on-bad-exit=0", "--wait=0", "--export=ALL", "--input=none", "--mpi=none"]
    environment = os.environ | {TOKEN_VARIABLE: secrets.token_hex(32), "PYTHONUNBUFFERED": "1"}
    try:
        with StopRequest().listening() as stop:
            # In a session of its own, srun misses Ctrl+C, at which it would kill the step.
            agents = [*step, sys.executable, "-m", "isaac_tune.launch.slurm_node", str(board.folder)]
            srun = subprocess.Popen(agents, env=environment, start_new_session=True)
            while srun.poll() is None:
                if stop.signal_number and "stop" not in board.names():
                    board.post("stop", signal=stop.signal_number)
                time.sleep(0.2)
        ending = board.read("exit")
        code: int = ending["code"] if ending else srun.returncode or 1
    finally:
        shutil.rmtree(board.folder, ignore_errors=True)
    if stop.signal_number == signal.SIGUSR1 and code == 128 + signal.SIGUSR1 and requeues is not None:
        if restarts < requeues:
            say(f"The time limit is near. Requeue {restarts + 1} of at most {requeues}.")
            subprocess.run(["scontrol", "requeue", job_id], check=False)
        else:
            say("The time limit is near, and --max_requeues is used up. Submit the same command to resume.")
    return code
